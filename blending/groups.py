"""User groups, by the number of distinct items in the history."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

GROUPS = ("cold", "light", "medium", "heavy")


class Groups(BaseModel):
    """The longest history of a light and of a medium user. A cold user has none."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    light: PositiveInt = 4
    medium: PositiveInt = 10

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.medium <= self.light:
            raise ValueError(f"medium must be above light ({self.light}), got {self.medium}")
        return self

    def of(self, lengths: np.ndarray) -> np.ndarray:
        """Return each history's group, as a position in GROUPS."""
        return np.searchsorted([0, self.light, self.medium], lengths)

    def shared_by(self, lengths: np.ndarray) -> str:
        """Return the group of some histories that are all in one."""
        return GROUPS[self.of(lengths[:1])[0]]

    def masks(self, lengths: np.ndarray) -> dict[str, np.ndarray]:
        """Mark the histories of each group, and then of "all"."""
        return masks_of(self.of(lengths))


def masks_of(membership: np.ndarray) -> dict[str, np.ndarray]:
    """Like `Groups.masks`, from positions in GROUPS."""
    return {name: membership == at for at, name in enumerate(GROUPS)} | {"all": membership >= 0}


def runs_by_group(membership: np.ndarray) -> Iterator[tuple[str, slice]]:
    """Yield each run of queries that are in one group, with the group's name."""
    for start, stop in pairwise(
        [*np.flatnonzero(np.diff(membership, prepend=-1)), len(membership)]
    ):
        yield GROUPS[membership[start]], slice(start, stop)
