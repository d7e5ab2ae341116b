"""The error that this package raises."""


class FileError(Exception):
    """A file cannot be read or written; the message names the file, the line and the remedy."""
