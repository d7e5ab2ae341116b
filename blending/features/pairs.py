"""The features of a block's candidates: one float32 column per name, NaN where unknown."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays, section
from algos.data.candidates import Candidates
from algos.data.histories import Histories
from algos.data.matrices import inverse_power, row_sums, scaled, unit_rows
from algos.data.tags import is_narrow, tag_columns
from algos.filters import usable_filters
from algos.filters.base import history_extreme
from algos.kernels.sparse import row_dots
from algos.sources import source_of
from algos.sources.base import Signal
from blending.features.items import CATALOGUE
from blending.features.repeats import repeat_features
from blending.features.table import Columns, Feature, Named

FUSED_SCORE = Feature("fusion:score", "fusion", "score")
POPULARITY = Feature("item:popularity", "item", "popularity")


def list_features(candidates: Candidates, signals: Mapping[str, Signal]) -> Columns:
    """Have every signal score every candidate. These need each query's whole list."""
    yield FUSED_SCORE, candidates.scores
    yield Feature("fusion:rank", "fusion", "rank"), candidates.ranks()
    for name, signal in signals.items():
        pairs = signal.scorer.pairs(candidates)
        scored = candidates.rescored(pairs.total)
        views = {"score": pairs.total, "share": scored.shares()}
        if signal.detailed:
            views["rank"] = scored.ranks()
        if signal.detailed and pairs.largest is not None and pairs.contributions is not None:
            views |= {"largest": pairs.largest, "contributions": pairs.contributions}
        for view, values in views.items():
            feature = Feature(f"{name}:{view}", "signal", name, source_of(name))
            yield feature._replace(kind="share") if view == "share" else feature, values


def _item_features(candidates: Candidates, fitted: Mapping[str, Arrays]) -> Columns:
    """What the catalogue and the sources say about each item, whoever asks."""
    for source, arrays in fitted.items():
        for name, values in section(arrays, "item").items():
            feature = Feature(f"item:{source}:{name}", "item", name, source)
            if source == CATALOGUE:  # where "COLUMN.x" is about the item's tags in that column
                feature = feature._replace(source="", column=name.rpartition(".")[0])
            yield feature, values[candidates.items]


def _history_mean(history: csr_array, values: np.ndarray) -> np.ndarray:
    weights = Candidates.from_sparse(history).take(np.isfinite(values[history.indices]))
    total = weights.reduce(np.add, weights.scores * values[weights.items], np.nan)
    with np.errstate(invalid="ignore"):
        return total / weights.reduce(np.add, weights.scores, np.nan)


def _of_user(name: str) -> Feature:
    return Feature(f"user:{name}", "user", name)


def _trait_features(candidates: Candidates, histories: Histories, catalogue: Arrays) -> Columns:
    """Each of an item's numbers, and how far it lies from the history's."""
    for name, values in section(catalogue, "trait").items():
        own = values[candidates.items]
        mean = candidates.spread(_history_mean(histories.weighted, values))
        views = {"item": own, "against_history": own - mean}
        if histories.dataset.ordered:
            views["against_last"] = own - candidates.spread(_history_mean(histories.last, values))
        subject, _, column = name.partition(".")
        for view, each in views.items():
            yield Feature(f"{view}:{name}", "item", subject, column=column), each
        if name == "popularity":
            yield _of_user("mean_popularity"), mean
            for label, extreme in (("most", np.fmax), ("least", np.fmin)):
                edge = history_extreme(histories, values, extreme)
                yield _of_user(f"{label}_popular"), candidates.spread(edge)


def _tag_features(candidates: Candidates, histories: Histories, catalogue: Arrays) -> Columns:
    """The cosine with the history's tags; for narrow tags, how much of the tag the user has."""

    def dots(profiles: csr_array, tags: csr_array) -> np.ndarray:
        return row_dots(profiles, tags, candidates).total

    for name, tags in tag_columns(histories.dataset.items).items():
        vectors = catalogue[f"tags.{name}"]
        views = {"cosine": dots(unit_rows(histories.weighted @ vectors), vectors)}
        if histories.dataset.ordered:
            views["last_cosine"] = dots(unit_rows(histories.last @ vectors), vectors)
        if narrow := is_narrow(tags):
            held = histories.seen @ tags
            views["held"] = dots(held, tags)
            if (keenest := catalogue.get(f"item.{name}.keenest")) is not None:
                views["against_keenest"] = views["held"] / (keenest[candidates.items] + 0.5)
            rare = scaled(histories.seen, columns=inverse_power(catalogue["counts"], 1)) @ tags
            covered = scaled(held, columns=inverse_power(catalogue[f"tag_sizes.{name}"], 1))
            views |= {"held_alone": dots(rare, tags), "covered": dots(covered, tags)}
        for view, values in views.items():
            yield Feature(f"tags:{name}:{view}", "tags", view, column=name), values
        if narrow:
            variety = np.diff(held.indptr) / np.maximum(histories.lengths, 1)
            yield _of_user(f"{name}:variety"), candidates.spread(variety)


def _user_features(histories: Histories) -> Named:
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
    if dataset.ordered and events.basket is not None and events.time is None:
        baskets = own.reduce(np.maximum, histories.steps_back + 1)
        yield "baskets", baskets
        yield "basket_size", own.lengths / np.maximum(baskets, 1)
        yield "last_step_size", np.diff(histories.last.indptr)
    if events.rating is not None:
        yield "mean_rating", own.reduce(np.add, events.rating, np.nan) / np.maximum(own.lengths, 1)
    if len(dataset.kinds) > 1:
        for kind, name in enumerate(dataset.kinds):
            yield f"rows_of_{name}", row_sums(histories.matrix(1, histories.of_kind(kind)))
    for name, values in dataset.users.numbers.items():
        yield f"number.{name}", values[histories.users]


def pair_features(
    candidates: Candidates, histories: Histories, fitted: Mapping[str, Arrays], repeats: bool
) -> Columns:
    """Describe the item, the user, and how the two fit, without asking any source."""
    catalogue = fitted[CATALOGUE]
    yield from _item_features(candidates, fitted)
    for name, rule in usable_filters(histories.dataset).items():
        marks = rule.marks(candidates, histories, catalogue["counts"])
        yield Feature(f"filter:{name}", "filter", name), marks
    for name, values in _user_features(histories):
        yield _of_user(name), candidates.spread(values)
    if histories.dataset.ordered:
        for name in ("rows_per_user", "repeats_at_once", "ends_history"):
            last = _history_mean(histories.last, catalogue[f"item.{name}"])
            yield _of_user(f"last:{name}"), candidates.spread(last)
    yield from _trait_features(candidates, histories, catalogue)
    yield from _tag_features(candidates, histories, catalogue)
    for name, values in repeat_features(candidates, histories) if repeats else ():
        yield Feature(f"repeat:{name}", "repeat", name), values
