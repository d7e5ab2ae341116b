"""The error that this package raises."""


class FetchError(Exception):
    """Fetching cannot go on; the message names the cause and the remedy."""
