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


def runs_by_group(membership: np.ndarray) -> Iterator[tuple[str, slice]]:
    """Yield each run of queries that are in one group, with the group's name."""
    for start, stop in pairwise(
        [*np.flatnonzero(np.diff(membership, prepend=-1)), len(membership)]
    ):
        yield GROUPS[membership[start]], slice(start, stop)
