"""How a submission's blend did on each validation query, so that entries can be tested unaided."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from contest.errors import ContestError
from contest.storage.workspace import replacing

_VERSION = 1
# Two draws share some queries by chance, mostly those of users with little to hide.
_SAME_HOLDOUT = 0.9


@dataclass(frozen=True, kw_only=True)
class HoldoutRecord:
    """One value for each query. Ids are hashed, so any copy of the contest gives the same ones."""

    convention: str
    questions: np.ndarray  # a hash of what each asks
    numerators: np.ndarray
    denominators: np.ndarray
    weights: np.ndarray
    users: np.ndarray
    scale: float
    # Only where one list answers each query:
    items: np.ndarray | None = None  # a hash of each item's id
    lists: np.ndarray | None = None  # queries x k positions in `items`, padded with -1
    hits: np.ndarray | None = None  # which of those are answers
    n_answers: np.ndarray | None = None

    def save(self, path: Path) -> None:
        """Write it, whole or not at all."""
        parts = {name: value for name, value in vars(self).items() if value is not None}
        with replacing(path) as temporary:
            np.savez_compressed(temporary, format_version=_VERSION, **parts)

    @classmethod
    def load(cls, path: Path) -> HoldoutRecord:
        """Undo `save`."""
        try:
            with path.open("rb") as file, np.load(file) as stored:
                parts = {name: stored[name][()] for name in stored}
            if parts.pop("format_version") == _VERSION:
                return cls(**parts)
        except (OSError, ValueError, TypeError, EOFError, KeyError, BadZipFile):
            pass
        raise ContestError(
            f"{path}: is damaged, or from a later release. Delete it and run that blend again."
        )


def shared_queries(questions: Sequence[np.ndarray]) -> list[np.ndarray] | None:
    """Return where each side has the queries that all have; None if the hold-outs differ."""
    shared = reduce(np.intersect1d, questions, np.unique(questions[0]))
    if len(shared) < _SAME_HOLDOUT * min(len(np.unique(each)) for each in questions):
        return None
    return [np.intersect1d(each, shared, return_indices=True)[1] for each in questions]
