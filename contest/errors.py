"""The error that this package raises."""


class ContestError(Exception):
    """The contest cannot be run as configured; the message names the cause and the remedy."""
