"""Per-user candidate lists for a hold-out, where the organiser gives such lists to the targets.

An organiser's list holds the answer, so these must too, and nothing else may set it apart: not
the list's length, not being the only item to suit the user, and not having been seen before.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.histories import Histories
from algos.data.matrices import (
    binary,
    column_lengths,
    kept,
    row_lengths,
    row_numbers,
    summed,
    transposed,
    unit_rows,
)
from algos.data.ranks import ranks_among
from algos.kernels.sparse import pruned_product
from algos.splits.hideable import Hidden
from algos.splits.new_items import MOST_MADE_NEW

_SAMPLED_USERS = 300
# How much of a list must suit its own user better than another's does, beyond its answers.
_PERSONAL = 0.1
_SELDOM, _STRAY_SHARE = 3, 0.02


@dataclass(frozen=True)
class CandidateLists:
    """Lends the targets' lists to a hold-out's queries."""

    lists: csr_array  # users x items
    seen: csr_array  # likewise: what may be learned from
    histories: csr_array  # likewise, with the rows that may only be asked about
    answers_each: float

    @cached_property
    def _donors(self) -> np.ndarray:
        return np.flatnonzero(row_lengths(self.lists))

    @cached_property
    def _is_new(self) -> np.ndarray:
        return column_lengths(self.seen) == 0

    @property
    def new_share(self) -> float:
        """The share of the lists' entries that nobody has interacted with."""
        return float(self._is_new[self.lists.indices].mean()) if self.lists.nnz else 0.0

    @cached_property
    def pool(self) -> np.ndarray | None:
        """Mark the items that the lists were drawn from; None if they may not show them all.

        An answer from outside that pool would be an item that is listed only once, or seldom.
        """
        times = column_lengths(self.lists)
        seldom = np.count_nonzero((times > 0) & (times <= _SELDOM))
        return (
            times > 0
            if seldom < _STRAY_SHARE * min(len(self._donors), int(np.count_nonzero(times)))
            else None
        )

    @cached_property
    def are_personal(self) -> bool:
        """Whether the lists were chosen to suit their users, as a first stage's are."""
        donors = self._donors[row_lengths(self.histories)[self._donors] > 0][:_SAMPLED_USERS]
        if len(donors) < 2:
            return False
        seen, own = unit_rows(self.seen), self.lists[donors]
        peers = pruned_product(self.histories[donors], transposed(seen), 200, 1)
        suits = peers @ seen

        def values(lists: csr_array) -> np.ndarray:
            return np.asarray(suits[row_numbers(lists), lists.indices])

        theirs = self.lists[np.roll(donors, 1)]
        theirs = kept(theirs, ~Candidates.from_sparse(theirs).among(self.histories[donors]))
        if not theirs.nnz:
            return False
        excess = 2 * ranks_among(values(own), values(theirs)).mean() / theirs.nnz - 1
        return bool(excess - self.answers_each / row_lengths(own).mean() > _PERSONAL)

    def with_new_items(
        self, hidden: Hidden, items: np.ndarray, random: np.random.Generator
    ) -> tuple[Hidden, np.ndarray]:
        """Hide every row of some items, and keep the answers as often new as the lists are.

        `items` has the item of each row. The mask of the items that were made new comes back too.
        """
        wanted, made = self.new_share, min(self.new_share, MOST_MADE_NEW)
        new = ~self._is_new & (random.random(len(self._is_new)) < made)
        stays = random.random(len(items)) * wanted * (1 - made) <= made * (1 - wanted)
        return Hidden(hidden.rows | new[items], hidden.answers & (new[items] | stays)), new

    def lend(
        self,
        queries: Histories,
        answers: csr_array,
        random: np.random.Generator,
        made_new: np.ndarray | None,
    ) -> csr_array:
        """Return each query's answers among the items of some target's list, at that list's size.

        Items that were `made_new` take the places of the list's new ones.
        """
        if not len(self._donors) or not len(queries):
            return answers
        lent = self.lists[self._donors_for(queries, random)]
        sizes, items = row_lengths(lent), lent.indices.copy()
        if made_new is not None:
            old = self.lists.indices[~(self._is_new | made_new)[self.lists.indices]]
            for leaving, spare in ((self._is_new, np.flatnonzero(made_new)), (made_new, old)):
                if len(spare):
                    places = leaving[lent.indices]
                    items[places] = random.choice(spare, np.count_nonzero(places))
            lent = summed(row_numbers(lent), items, 1, lent.shape)
        others = Candidates.from_sparse(lent)
        others = others.take(~others.among(answers))
        others = others.rescored(random.random(len(others.items))).best()
        room = sizes - row_lengths(answers)
        others = others.take(others.places < others.spread(room))
        return binary(summed(others.queries, others.items, 1, lent.shape) + answers)

    def _donors_for(self, queries: Histories, random: np.random.Generator) -> np.ndarray:
        """Draw at random, unless the lists are personal: then take the most similar user's."""
        donors = random.choice(self._donors, len(queries))
        if self.are_personal:
            theirs = transposed(unit_rows(self.histories[self._donors]))
            nearest = pruned_product(queries.seen, theirs, 1, 1)
            donors[row_numbers(nearest)] = self._donors[nearest.indices]
        return donors
