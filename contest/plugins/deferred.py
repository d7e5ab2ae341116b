"""A value that is read from files when first needed, and that travels without them."""

from collections.abc import Callable
from threading import Lock
from typing import Any

from contest.errors import ContestError
from submissions.errors import FileError


class Deferred[Value]:
    """Sent to another process, it takes its value or its error along, and leaves `read` behind."""

    def __init__(self, read: Callable[[], Value]) -> None:
        self._read, self._lock = read, Lock()
        self._outcome: Value | ContestError | FileError | None = None

    def _settled(self) -> Value | ContestError | FileError:
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = self._read()
                except (ContestError, FileError) as error:
                    self._outcome = error
            return self._outcome

    def get(self) -> Value:
        """Return the value, or raise what reading it raised."""
        outcome = self._settled()
        if isinstance(outcome, ContestError | FileError):
            raise outcome
        return outcome

    def __getstate__(self) -> dict[str, Any]:
        return {"_outcome": self._settled()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())
