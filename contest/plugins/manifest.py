"""What `contest split` notes beside each fold, so that lists cannot meet other hold-outs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from algos.data.dataset import Events
from algos.parallel import blocks
from contest.loading import Contest
from contest.loading.ids import fixed_hash, scramble
from contest.storage.versioned import VersionedFile

MANIFEST = "_split.json"
TRAIN, USERS, PAIRS = "train.parquet", "users.parquet", "pairs.parquet"
HISTORY, CANDIDATES, COMMON = "history.parquet", "candidates.parquet", "common.parquet"
_ROWS_PER_BLOCK = 1_000_000


class Manifest(BaseModel):
    """One fold of a split."""

    rows: str  # a hash of the visible ones
    seed: int
    stages: list[str]  # all that were exported with it

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        """Return the manifest in a fold's folder."""
        with (file := export_manifest(folder / MANIFEST)).checking():
            return cls.model_validate(file.read()[1])


def export_manifest(path: Path) -> VersionedFile:
    """Return the file that describes an exported folder."""
    return VersionedFile(path, "a manifest", "Export again with another --output.")


@dataclass(frozen=True)
class RowHasher:
    """Hashes rows by their ids, so that a new item table or column leaves a split valid."""

    users: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, contest: Contest) -> RowHasher:
        """Hash the contest's ids."""
        return cls(*(fixed_hash(ids) for ids in (contest.user_ids, contest.item_ids)))

    def __call__(self, events: Events) -> str:
        total = 0
        for block in blocks(len(events), _ROWS_PER_BLOCK):
            rows = events.take(block)
            mixed = scramble(scramble(self.users[rows.user]) + self.items[rows.item])
            for values in (rows.time, rows.weight, rows.rating, rows.kind):
                if values is not None:
                    mixed = scramble(mixed + values.astype(np.float64).view(np.uint64))
            total += int(mixed.sum())
        return f"{total % 2**64:016x}"
