"""Drop the item and user columns that were computed from the interactions.

Such a column has seen the rows that a hold-out hides, and none of the test's. A blend learns to
read the answers from it, and fails on the targets. The sources compute the same figures anyway.

A column is derived if it fits some statistic of the rows far better than it fits that statistic
of a resample of the rows. A fact from outside knows nothing of this sample's noise.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array

from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events, Facts
from algos.data.matrices import binary, row_lengths, row_numbers, summed, transposed
from algos.data.ranks import ranked
from contest.config import Config
from contest.loading.derived_vectors import are_derived
from contest.progress import Progress

_SAMPLE = 5000  # items or users
_FEWEST = 30
_FEWEST_UNUSUAL = 10  # with another value than the commonest
_FAR_BETTER = 0.15
_LEAST_MISFIT = 0.002  # of a resample; below it, the rows have no noise to tell anything by
_MOST_TIERS = 20
_WINDOW_DAYS = (1, 7, 14, 30, 90, 365)
_PRIOR_RATINGS = (0, 5, 25)
_EXACT = 0.999


def without_derived_columns(dataset: Dataset, config: Config, progress: Progress) -> Dataset:
    """Return the dataset without them, and say which they are."""
    for section, noun in (("items", "item"), ("users", "user")):
        tables, facts = getattr(config, section), getattr(dataset, section)
        names = {name for table in tables for name in table.checked_columns}
        if not (names := names - set(config.allow_leaks)):
            continue
        rows = _Rows.of(dataset, noun)
        for role, name, values in list(_columns(facts, tables)):
            if name in names and (statistic := rows.origin_of(role, values)):
                progress.note(
                    f"The {noun} column `{name}` is not used: it follows {statistic} in the "
                    "interactions, so it would give a hold-out's answers away. If it comes from "
                    f'elsewhere, set allow_leaks = ["{name}"].'
                )
                own = getattr(facts, role)
                rest = (
                    {n: v for n, v in own.items() if n != name} if isinstance(own, dict) else None
                )
                facts = replace(facts, **{role: rest})
        dataset = replace(dataset, **{section: facts})
    return dataset


def _columns(facts: Facts, tables: tuple) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each column's role, name and values. A sole tag comes as its number."""
    for role in ("numbers", "public_ratings", "vectors"):
        yield from ((role, name, values) for name, values in getattr(facts, role).items())
    for role in ("created", "true_count"):
        name = next(filter(None, (getattr(table, role) for table in tables)), None)
        if name and getattr(facts, role) is not None:
            yield role, name, getattr(facts, role)
    for name, tags in facts.tags.items():
        if row_lengths(tags).max() == 1:
            numbers = np.full(tags.shape[0], np.nan)
            numbers[row_lengths(tags) > 0] = tags.indices
            yield "tags", name, numbers


@dataclass(frozen=True)
class _Rows:
    """The rows of a sample of the items, or of the users, each of which is an `owner`."""

    dataset: Dataset
    events: Events
    chosen: np.ndarray
    owner: np.ndarray  # for each row, a position in `chosen`
    of_users: bool

    @classmethod
    def of(cls, dataset: Dataset, noun: str) -> _Rows:
        ids, learnable = getattr(dataset.events, noun), dataset.events.learnable
        active = np.flatnonzero(np.bincount(ids[learnable]))
        chosen = active[:: 1 + len(active) // _SAMPLE]
        rows = learnable & np.isin(ids, chosen)
        owner = np.searchsorted(chosen, ids[rows])
        return cls(dataset, dataset.events.take(rows), chosen, owner, noun == "user")

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, np.nan_to_num(values), len(self.chosen))

    def _latest(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        latest = np.full(len(self.chosen), values.min(), float)
        np.maximum.at(latest, self.owner[weights > 0], values[weights > 0])
        return latest

    def _statistics(self, weights: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        events, counts = self.events, self._sum(weights)
        yield "the number of rows", counts
        first = np.zeros(len(events))
        first[np.unique(events.pair_codes(self.dataset.n_items), return_index=True)[1]] = 1
        yield f"the number of {'items' if self.of_users else 'users'}", self._sum(weights * first)
        for number, kind in enumerate(self.dataset.kinds[:_MOST_TIERS]):
            yield f"the number of `{kind}` rows", self._sum(weights * (events.kind == number))
        for name, values in {"weight": events.weight, **events.numbers}.items():
            if values is not None:
                yield f"the sum of `{name}`", self._sum(weights * values)
        if events.rating is not None:
            total = self._sum(weights * (events.rating - events.rating.mean()))
            for prior in _PRIOR_RATINGS:
                yield "the mean rating", total / np.maximum(counts + prior, 1)
        if events.time is not None:
            yield "the time of the last row", self._latest(events.time, weights)
            end = self.dataset.events.end(self.dataset.events.learnable) or 0
            for days in _WINDOW_DAYS:
                recent = events.time > end - days * SECONDS_PER_DAY
                yield "the number of recent rows", self._sum(weights * recent)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows as they are, and a resample of them."""
        size = len(self.events)
        return np.ones(size), np.random.default_rng(0).poisson(1, size).astype(float)

    @cached_property
    def _paired_statistics(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        pairs = zip(*map(self._statistics, self._weights), strict=True)
        return [(name, exact, resampled) for (name, exact), (_, resampled) in pairs]

    @cached_property
    def _seen(self) -> csr_array:
        """Items x users, or users x items."""
        dataset, events = self.dataset, self.dataset.events.take(self.dataset.events.learnable)
        seen = binary(summed(events.user, events.item, 1, (dataset.n_users, dataset.n_items)))
        return seen if self.of_users else transposed(seen)

    def origin_of(self, role: str, column: np.ndarray) -> str | None:
        """Name the statistic that a column was computed from, if there is one."""
        if role == "vectors":
            return "which users have which items" if are_derived(column, self._seen) else None
        known = np.isfinite(column[self.chosen])
        values = column[self.chosen][known]
        counts = np.unique(values, return_counts=True)[1]
        if len(values) < _FEWEST or len(values) - counts.max() < _FEWEST_UNUSUAL:
            return None
        if role == "true_count":  # it is meant to include the hidden rows, and the test's too
            equal = (np.mean(exact[known] == values) for _, exact, _ in self._paired_statistics[:2])
            return "the number of rows" if max(equal) >= _EXACT else None
        if role == "created" and self.events.time is not None:
            first = -self._latest(-self.events.time, self._weights[0])
            if np.mean(first[known] == values) >= _EXACT:
                return "the time of the first row"
        if role == "tags":
            values = np.unique(values, return_inverse=True)[1]
        for name, *both in (
            self._paired_statistics if role != "tags" or len(counts) <= _MOST_TIERS else ()
        ):
            exact, resampled = (each[known] for each in both)
            # Tiers, such as low, middle and high, are put in the statistic's order.
            own = (
                (np.bincount(values, ranked(exact)) / counts)[values] if role == "tags" else values
            )
            if _fits_far_better(_misfit(own, exact), _misfit(own, resampled)):
                return name
        return self._favourite_tag(values, known) if role == "tags" and self.of_users else None

    def _favourite_tag(self, labels: np.ndarray, known: np.ndarray) -> str | None:
        for name, tags in self.dataset.items.tags.items():
            for how, weigh in (("commonest", self._by_count), ("last", self._by_recency)):
                held = (csr_array(weigh(each) @ tags)[known] for each in self._weights)
                if _fits_far_better(*(_not_on_top(labels, each) for each in held)):
                    return f"each user's {how} `{name}`"
        return None

    def _by_count(self, weights: np.ndarray) -> csr_array:
        return summed(
            self.owner, self.events.item, weights, (len(self.chosen), self.dataset.n_items)
        )

    def _by_recency(self, weights: np.ndarray) -> csr_array:
        places = np.arange(len(weights))
        return self._by_count(1.0 * (places == self._latest(places, weights)[self.owner]))


def _fits_far_better(misfit: float, of_resample: float) -> bool:
    return of_resample > _LEAST_MISFIT and misfit < _FAR_BETTER * of_resample


def _misfit(values: np.ndarray, statistic: np.ndarray) -> float:
    """Return the share of variance in rank that no monotone function of a statistic explains."""
    ranks, level = ranked(values), np.unique(statistic, return_inverse=True)[1]
    sizes = np.bincount(level)
    means = np.bincount(level, ranks) / sizes
    fits = (isotonic_regression(means, weights=sizes, increasing=up).x for up in (True, False))
    return min(np.mean((ranks - fit[level]) ** 2) for fit in fits) / (ranks.var() or 1)


def _not_on_top(labels: np.ndarray, held: csr_array) -> float:
    """Return the share of users whose label does not go with a tag that they hold most."""
    most = held.max(axis=1).toarray().ravel()
    rows = row_numbers(held)
    top = (held.data == most[rows]) & (held.data > 0)
    together = summed(labels[rows[top]], held.indices[top], 1, (labels.max() + 1, held.shape[1]))
    agreeing = together.max(axis=1).toarray().sum()
    return 1 - agreeing / max(np.count_nonzero(most), 1)
