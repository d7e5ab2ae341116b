"""The columns of a log of requests, joined with the item and user tables, and keys to count by."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from algos.data.dataset import SECONDS_PER_DAY, Dataset, Facts
from algos.data.requests import FEWEST_REPEATS, Requests
from algos.diversity import main_tags
from algos.parallel import ordered_map
from algos.splits.request_folds import never_validating
from blending.requests.screening import Screen

ITEM, USER = "item", "user"
_FEWEST_KEYS, _MOST_KEYS, _INDEXED_ROWS = 8, 32, 200_000_000
_SCREENED_ROWS = 500_000_000  # over all the keys
_MOST_LEVELS = 8
_RARE_SHARE = 0.002  # of the log

Key = tuple[str, ...]  # the columns whose values a row must share


def most_keys(requests: Requests) -> int:
    """Each key indexes every row of the log, so a long log gets fewer."""
    return min(max(_INDEXED_ROWS // requests.logged_rows.stop, _FEWEST_KEYS), _MOST_KEYS)


@dataclass(frozen=True)
class LogColumns:
    """All that is decided here rests on the logged requests alone, never on the targets."""

    requests: Requests
    dataset: Dataset
    seed: int
    threads: int

    def _joined(self, facts: Facts, who: np.ndarray | None, noun: str) -> tuple[dict, dict]:
        """Return the numbers and the tags that a table gives each request's user or row's item."""
        if who is None:
            return {}, {}
        numbers = facts.numbers | facts.public_ratings
        tags = {n: main_tags(Facts(tags={n: own}))[n] for n, own in facts.tags.items()}
        return (
            {f"{noun}.{n}": np.where(who < 0, np.nan, each[who]) for n, each in numbers.items()},
            {f"{noun}.{n}": np.where(who < 0, -1, each[who]) for n, each in tags.items()},
        )

    @cached_property
    def _of_items(self) -> tuple[dict, dict]:
        own = self.requests
        return self._joined(self.dataset.items, own.items if own.has_items else None, ITEM)

    @cached_property
    def _of_users(self) -> tuple[dict, dict]:
        return self._joined(self.dataset.users, self.requests.users, USER)

    @cached_property
    def row_numbers(self) -> dict[str, np.ndarray]:
        """With each item's age, and each row's place where that matters and is no leak."""
        own, created = self.requests, self.dataset.items.created
        numbers = own.row_numbers | self._of_items[0]
        if created is not None and own.times is not None:
            numbers["item.days_old"] = (
                own.times[own.owners] - created[own.items]
            ) / SECONDS_PER_DAY
        return numbers | ({"place in the list": own.places} if self._place_matters() else {})

    def _place_matters(self) -> bool:
        """Lists that are nearly all sorted by their labels were sorted after the fact."""
        own, rows = self.requests, self.requests.logged_rows
        owners, labels, places = own.owners[rows], own.labels[rows], own.places[rows]
        surprise = labels - (np.bincount(owners, labels) / own.sizes[: own.n_logged])[owners]
        middle = (own.sizes[owners] - 1) / 2
        steps = np.diff(labels[np.lexsort((places, owners))]) * (np.diff(owners) == 0)
        rises, falls = (
            np.bincount(owners[1:], s, own.n_logged) > 0 for s in (steps > 0, steps < 0)
        )
        if min(rises.sum(), falls.sum()) <= 0.02 * (rises | falls).sum():
            return False
        trends = (
            np.bincount(owners, surprise * x) for x in (places, places == 0, abs(places - middle))
        )
        return any(abs(each.sum()) > 3 * np.sqrt(each @ each) for each in trends)

    @cached_property
    def request_numbers(self) -> dict[str, np.ndarray]:
        """With the list's length and the time of day."""
        own = self.requests
        numbers = own.request_numbers | self._of_users[0] | {"list length": own.sizes}
        if own.times is not None:
            numbers["hour of the day"] = own.times % SECONDS_PER_DAY / 3600
        return numbers

    @cached_property
    def row_tags(self) -> dict[str, np.ndarray]:
        """With the item itself."""
        own = self.requests
        return ({ITEM: own.items} if own.has_items else {}) | own.row_tags | self._of_items[1]

    @cached_property
    def request_tags(self) -> dict[str, np.ndarray]:
        """With the user."""
        own = self.requests
        return (
            ({} if own.users is None else {USER: own.users}) | own.request_tags | self._of_users[1]
        )

    def values(self, column: str, rows: np.ndarray | slice) -> np.ndarray:
        """Return a tag column's value for some rows."""
        if column in self.row_tags:
            return self.row_tags[column][rows].astype(np.int32)
        return self.request_tags[column][self.requests.owners[rows]].astype(np.int32)

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        """For each tag column, how many logged requests, or rows, have each value."""
        own = self.requests
        logged = {name: each[: own.n_logged] for name, each in self.request_tags.items()}
        logged |= {name: each[own.logged_rows] for name, each in self.row_tags.items()}
        counts = ordered_map(
            lambda each: np.bincount(each[each >= 0]), logged.values(), self.threads
        )
        return dict(zip(logged, counts, strict=True))

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """Each tag column's common values, the commonest first."""
        levels, own = {}, self.requests
        for name, counts in self.counts.items():
            size = own.logged_rows.stop if name in self.row_tags else own.n_logged
            common = np.flatnonzero(counts >= max(counts.sum() / 50, _RARE_SHARE * size, 10))
            levels[name] = common[np.argsort(-counts[common], kind="stable")[:_MOST_LEVELS]]
        return levels

    def _repeating(self, columns: dict[str, np.ndarray]) -> list[str]:
        counts = ((name, self.counts[name]) for name in columns)
        return [n for n, own in counts if 1 < np.count_nonzero(own) <= own.sum() / FEWEST_REPEATS]

    @cached_property
    def request_keys(self) -> list[str]:
        """The request's columns whose values come again."""
        return self._repeating(self.request_tags)

    @cached_property
    def row_keys(self) -> list[Key]:
        """Each row's column that comes again; then pairs with a request's, the user's first."""
        own = self._repeating(self.row_tags)
        crosses = sorted(
            product(self.request_keys, own), key=lambda k: (k[0] != USER, k[1] != ITEM)
        )
        keys: list[Key] = [*((name,) for name in own), *crosses]
        if len(keys) <= (most := most_keys(self.requests)):
            return keys
        # When an item was shown tells much, whatever its click rate does.
        evidence = self._evidence(own) | dict.fromkeys([(ITEM,), (USER, ITEM)], np.inf)
        best = set(sorted(keys, key=lambda key: -evidence.get(key, 0))[:most])
        return [key for key in keys if key in best]

    def _evidence(self, columns: list[str]) -> dict[Key, float]:
        """Labels choose the keys, so they must be none that the estimate rests on."""
        own, others = self.requests, self.request_keys
        ids = np.flatnonzero(never_validating(own, self.seed))[::-1]
        earlier_rows = np.cumsum(own.sizes[ids]) - own.sizes[ids]
        ids = ids[earlier_rows * len(columns) * (1 + len(others)) < _SCREENED_ROWS]
        if not len(ids):
            return {}
        rows = own.rows_of(ids)
        screen = Screen(
            own.lists(ids), own.labels[rows], [self.request_tags[n][ids] for n in others]
        )
        scores = ordered_map(lambda n: screen.evidence(self.values(n, rows)), columns, self.threads)
        return {
            key: score
            for name, own_scores in zip(columns, scores, strict=True)
            for key, score in zip([(name,), *product(others, [name])], own_scores, strict=True)
        }

    def codes(self, key: Key) -> np.ndarray:
        """Number each row's values from 1. A row with an unknown one gets 0."""
        codes = self.values(key[0], slice(None)) + 1
        for column in key[1:]:
            other = self.values(column, slice(None)) + 1
            pairs = (codes.astype(np.int64) << 32 | other) * ((codes > 0) & (other > 0))
            codes = np.unique(np.append(0, pairs), return_inverse=True)[1][1:]
        return codes.astype(np.int32, copy=False)
