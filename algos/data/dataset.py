"""A contest as arrays: events, facts about items and users, and which items may be answers."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import taken

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class Events:
    """One row per interaction, as parallel columns. A column that the contest lacks is None.

    Rows are sorted by user, then oldest first. Rows that neither a time nor `Dataset.ordered`
    orders are sorted by item and their other values, so a file's line order leaves no trace.
    """

    user: np.ndarray  # int32
    item: np.ndarray  # int32
    time: np.ndarray | None = None  # float64 Unix seconds, never NaN
    weight: np.ndarray | None = None  # float32, not negative
    rating: np.ndarray | None = None  # float32
    kind: np.ndarray | None = None  # int16, an index into `Dataset.kinds`
    basket: np.ndarray | None = None  # int32; one user's rows with one value were taken together
    fit: np.ndarray | None = None  # bool; False rows may be asked about but never learned from
    auxiliary: np.ndarray | None = None  # bool; True rows are learned from, but never answers
    numbers: dict[str, np.ndarray] = field(default_factory=dict)  # float32, NaN where unknown

    def __len__(self) -> int:
        return len(self.user)

    @property
    def learnable(self) -> np.ndarray:
        """A mask of the rows that may be learned from."""
        return np.ones(len(self), bool) if self.fit is None else self.fit

    def end(self, rows: np.ndarray) -> float | None:
        """Return the latest time among the masked rows: 0 if there are none, None without times."""
        if self.time is None:
            return None
        return float(self.time[rows].max()) if rows.any() else 0.0

    def newest(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Narrow a mask to its `count` newest rows, and all that tie with the oldest of them."""
        assert self.time is not None
        times = self.time[rows]
        if len(times) <= count:
            return rows
        times.partition(-count)
        return rows & (self.time >= times[-count])

    def pair_codes(self, n_items: int) -> np.ndarray:
        """Return user * n_items + item for each row, in 64 bits."""
        return self.user.astype(np.int64) * n_items + self.item

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the rows that a mask, a slice or an array of positions selects."""
        return taken(self, rows)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What tables say about items or users. Every array has one row per item, or per user.

    Tag and word columns are numbered by a fixed hash of their text, as ids are.
    """

    listed: np.ndarray | None = None  # bool: some table has a row for it; None with no table
    tags: dict[str, csr_array] = field(default_factory=dict)  # rows x tags, float32 weights > 0
    text: dict[str, csr_array] = field(default_factory=dict)  # rows x words, float32 ones
    words: dict[str, np.ndarray] = field(default_factory=dict)  # a hash of each word of `text`
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # float32 rows, NaN if unknown
    numbers: dict[str, np.ndarray] = field(default_factory=dict)  # float32, NaN where unknown
    public_ratings: dict[str, np.ndarray] = field(default_factory=dict)  # likewise
    links: dict[str, np.ndarray] = field(default_factory=dict)  # int32 item, -1 where none
    created: np.ndarray | None = None  # float64 Unix seconds, NaN where unknown
    true_count: np.ndarray | None = None  # float32, NaN where unknown
    # For a tag column whose weights are shares: the number column with what they are shares of.
    totals: dict[str, str] = field(default_factory=dict)
    diversity: dict[str, float] = field(default_factory=dict)  # a tag column's own usual strength


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Which items a list may hold. The matrices are users x items, with sorted rows."""

    allowed: np.ndarray | None = None  # bool per item; None allows all
    only: csr_array | None = None  # each user's own candidates
    forbidden: csr_array | None = None
    asks_for_new: bool = False  # whether the organiser lists items with no interaction as answers


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Everything that algorithms may know about a contest. It holds no id.

    Users are numbered in three runs, each in the order of a fixed hash: those with rows to
    learn from; anonymous ones (one per basket that has no user, or per such row); then those
    who are only asked about. Items likewise: the catalogue, then those that occur only in
    `fit = false` rows. So who else is asked about never moves a learned user or item.
    """

    events: Events
    n_users: int
    n_items: int
    n_catalogue: int  # items below this number occur in rows to learn from or in a table
    anonymous: range = range(0)  # the users that stand in for rows with no user
    ordered: bool = False  # whether a user's rows are in time order (always, with a time)
    kinds: tuple[str, ...] = ()  # the event types' names, sorted
    removals: tuple[int, ...] = ()  # the event types that take an item away from its user
    items: Facts = field(default_factory=Facts)
    users: Facts = field(default_factory=Facts)
    rules: Rules = field(default_factory=Rules)
