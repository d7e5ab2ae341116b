"""What `contest split` notes beside each stage, so that lists cannot meet other hold-outs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from algos.data.dataset import Events
from algos.parallel import blocks
from contest.errors import ContestError
from contest.loading import Contest
from contest.loading.ids import fixed_hash, scramble

MANIFEST = "_split.json"
TRAIN, USERS, PAIRS = "train.parquet", "users.parquet", "pairs.parquet"
HISTORY, CANDIDATES = "history.parquet", "candidates.parquet"
_ROWS_PER_BLOCK = 1_000_000


class Manifest(BaseModel):
    """One stage of a split."""

    format_version: Literal[1] = 1
    rows: str  # a hash of the visible ones
    seed: int
    stages: list[str]  # all that were exported with it

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        """Return the manifest in a stage's folder."""
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except ValidationError:
            raise ContestError(
                f"{folder / MANIFEST}: is damaged, or from a later release. Run `contest split` "
                "with another --output."
            ) from None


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
