"""The error that this package raises."""


class AlgorithmError(Exception):
    """The data or settings do not suit an algorithm; the message names the remedy."""


class SettingError(AlgorithmError):
    """One setting is the cause. `keys` name it, as in ("holdout", "days")."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys
