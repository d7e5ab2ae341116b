"""The features of a block's candidates: one float32 column per name, NaN where unknown."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY
from algos.data.histories import Histories
from algos.data.matrices import identity, inverse_power, row_sums, scaled, unit_rows
from algos.data.tags import is_narrow, tag_columns
from algos.filters import usable_filters
from algos.filters.base import history_extreme
from algos.kernels.sparse import SparseProduct, row_dots
from algos.sources.base import Signal
from blending.features.items import section

Columns = Iterator[tuple[str, np.ndarray]]

SHARE_SUFFIX = ":share"
FILTER_PREFIX = "filter:"


def signal_features(candidates: Candidates, signals: Mapping[str, Signal]) -> Columns:
    """Have every signal score every candidate."""
    for name, signal in signals.items():
        pairs = signal.scorer.pairs(candidates)
        scored = candidates.rescored(pairs.total)
        yield f"{name}:score", pairs.total
        yield name + SHARE_SUFFIX, scored.shares()
        if signal.detailed:
            yield f"{name}:rank", scored.ranks()
        if signal.detailed and pairs.largest is not None and pairs.contributions is not None:
            yield f"{name}:largest", pairs.largest
            yield f"{name}:contributions", pairs.contributions


def item_features(candidates: Candidates, fitted: Mapping[str, Arrays]) -> Columns:
    """What the catalogue and the sources say about each item, whoever asks."""
    for source, arrays in fitted.items():
        for name, values in section(arrays, "item").items():
            yield f"item:{source}:{name}", values[candidates.items]


def filter_features(candidates: Candidates, histories: Histories, catalogue: Arrays) -> Columns:
    """Whether each filter marks the candidate."""
    for name, rule in usable_filters(histories.dataset).items():
        yield FILTER_PREFIX + name, rule.marks(candidates, histories, catalogue["counts"])


def _history_mean(history: csr_array, values: np.ndarray) -> np.ndarray:
    weights = Candidates.from_sparse(history).take(np.isfinite(values[history.indices]))
    total = weights.reduce(np.add, weights.scores * values[weights.items], np.nan)
    with np.errstate(invalid="ignore"):
        return total / weights.reduce(np.add, weights.scores, np.nan)


def _trait_features(candidates: Candidates, histories: Histories, catalogue: Arrays) -> Columns:
    """Each trait, and how far it lies from the history's."""
    for name, values in section(catalogue, "trait").items():
        own, mean = (
            values[candidates.items],
            candidates.spread(_history_mean(histories.weighted, values)),
        )
        yield f"item:{name}", own
        yield f"against_history:{name}", own - mean
        if histories.dataset.ordered:
            last = candidates.spread(_history_mean(histories.last, values))
            yield f"against_last:{name}", own - last
        if name == "popularity":
            yield "user:mean_popularity", mean
            for label, extreme in (("most", np.fmax), ("least", np.fmin)):
                edge = history_extreme(histories, values, extreme)
                yield f"user:{label}_popular", candidates.spread(edge)


def _tag_features(candidates: Candidates, histories: Histories, catalogue: Arrays) -> Columns:
    """The cosine with the history's tags; for narrow tags, how much of the tag the user has."""
    for name, tags in tag_columns(histories.dataset.items).items():
        vectors = catalogue[f"tags.{name}"]
        profile = unit_rows(histories.weighted @ vectors)
        yield f"tags:{name}:cosine", row_dots(profile, vectors, candidates).total
        if histories.dataset.ordered:
            last = unit_rows(histories.last @ vectors)
            yield f"tags:{name}:last_cosine", row_dots(last, vectors, candidates).total
        if is_narrow(tags):
            held = histories.seen @ tags
            covered = scaled(held, columns=inverse_power(catalogue[f"tag_sizes.{name}"], 1))
            own = row_dots(held, tags, candidates).total
            yield f"tags:{name}:held", own
            if (keenest := catalogue.get(f"item.{name}.keenest")) is not None:
                yield f"tags:{name}:against_keenest", own / (keenest[candidates.items] + 0.5)
            rare = scaled(histories.seen, columns=inverse_power(catalogue["counts"], 1)) @ tags
            yield f"tags:{name}:held_alone", row_dots(rare, tags, candidates).total
            yield f"tags:{name}:covered", row_dots(covered, tags, candidates).total
            variety = np.diff(held.indptr) / np.maximum(histories.lengths, 1)
            yield f"user:{name}:variety", candidates.spread(variety)


def _user_features(histories: Histories) -> Columns:
    """One value per query."""
    events, dataset = histories.events, histories.dataset
    own = Candidates(histories.starts, events.item, histories.strengths)
    yield "items", histories.lengths
    yield "rows_per_item", own.lengths / np.maximum(histories.lengths, 1)
    if events.time is not None:
        yield "steps", own.reduce(np.maximum, histories.steps_back + 1)
        yield "days_idle", own.reduce(np.fmin, histories.days_back, np.nan)
        yield "days_known", own.reduce(np.fmax, histories.days_back, np.nan)
        yield "last_step_size", np.diff(histories.last.indptr)
    if events.rating is not None:
        yield "mean_rating", own.reduce(np.add, events.rating, np.nan) / np.maximum(own.lengths, 1)
    if len(dataset.kinds) > 1:
        for kind, name in enumerate(dataset.kinds):
            yield f"rows_of_{name}", row_sums(histories.matrix(1, histories.of_kind(kind)))
    for name, values in dataset.users.numbers.items():
        yield f"number.{name}", values[histories.users]


def _repeat_features(candidates: Candidates, histories: Histories) -> Columns:
    """The user's own past with the candidate."""
    events, itself = histories.events, identity(histories.dataset.n_items)
    own = Candidates(histories.starts, events.item, histories.strengths)

    def over_events(values: np.ndarray) -> tuple[Any, ...]:
        """Return the sum, maximum and count of positive values over the pair's events."""
        left = own.rescored(values).as_sparse(histories.dataset.n_items)
        return tuple(SparseProduct(left, itself).pairs(candidates))

    _, nearness, rows = over_events(1 / (1 + histories.steps_back))
    yield "repeat:rows", rows
    if histories.dataset.ordered:
        steps = candidates.spread(own.reduce(np.maximum, histories.steps_back + 1))
        yield "repeat:nearness", nearness
        # Users go back and forth, so the very last item is not simply the nearest.
        yield "repeat:is_last", nearness == 1
        yield "repeat:is_previous", over_events(1.0 * (histories.steps_back == 1))[1]
        yield "repeat:share_of_steps", rows / (steps + 1)
        yield "repeat:first_step", over_events(1 + histories.steps_back)[1]
    if events.time is not None:
        days = histories.days_back + 1 / SECONDS_PER_DAY
        since_first, freshest = over_events(days)[1], over_events(1 / days)[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            since_last = np.where(rows > 0, 1 / freshest, np.nan)
            gap = np.where(rows > 1, (since_first - since_last) / (rows - 1), np.nan)
            yield "repeat:days_since_last", since_last
            yield "repeat:days_since_first", since_first
            yield "repeat:days_between", gap
            yield "repeat:overdue", since_last / (gap + 1)
    for name, values in events.numbers.items():
        total = over_events(np.fmax(values, 0))[0]
        yield f"repeat:total_{name}", total
        everything = own.reduce(np.add, np.fmax(values, 0)) / np.maximum(own.lengths, 1)
        yield f"repeat:relative_{name}", total / (rows * candidates.spread(everything) + 1e-6)


def context_features(
    candidates: Candidates, histories: Histories, catalogue: Arrays, repeats: bool
) -> Columns:
    """Describe the item, the user, and how the two fit, without asking any source."""
    for name, values in _user_features(histories):
        yield f"user:{name}", candidates.spread(values)
    if histories.dataset.ordered:
        for name in ("rows_per_user", "repeats_at_once", "ends_history"):
            last = _history_mean(histories.last, catalogue[f"item.{name}"])
            yield f"user:last:{name}", candidates.spread(last)
    yield from _trait_features(candidates, histories, catalogue)
    yield from _tag_features(candidates, histories, catalogue)
    if repeats:
        yield from _repeat_features(candidates, histories)


def source_of(name: str) -> str:
    """Return the source behind a signal or a feature, if there is one."""
    return name.removeprefix("item:").partition(":")[0].partition(".")[0]
