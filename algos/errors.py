"""The error that this package raises."""


class AlgorithmError(Exception):
    """The data or settings do not suit an algorithm; the message names the remedy."""
