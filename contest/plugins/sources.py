"""Make a source of a top-N contest from a plug-in, or from lists that were made elsewhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from algos.data.arrays import Arrays, section
from algos.data.candidates import Candidates, PairScores
from algos.data.histories import Histories
from algos.data.matrices import identity
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.parallel import blocks
from algos.sources import ConfiguredSource
from algos.sources.base import Question, Signal, Source
from blending.features.table import UNKNOWN
from contest.loading import Contest
from contest.plugins.data import Data, frame
from contest.plugins.imported import Imported
from contest.plugins.plugin import Plugin
from contest.plugins.settings import OwnSourceSettings

# A batch has at most this many users x items, so that `score` may return them all.
_MOST_CELLS = 8_000_000


def own_source(contest: Contest, name: str, settings: OwnSourceSettings) -> ConfiguredSource:
    """Return the source that a table with `plugin` or `lists` describes."""
    reader: Imported | Plugin
    if settings.lists:
        reader = Imported.of(contest, name, settings.lists)
        fit, ask, has_list = partial(_fit_lists, reader), partial(_ask_lists, reader), True
    else:
        reader = Plugin.of(contest, name, settings)
        has_list = reader.one_of(("score", "feature"), "a top-N contest") == "score"
        fit, ask = partial(_fit_plugin, reader, has_list), partial(_ask_plugin, reader, has_list)
    source = Source(
        name=name,
        settings=OwnSourceSettings,
        pretrain=(lambda train, own, _: fit(train, own)) if settings.once else None,
        fit=(lambda train, _: train.pretrained[name]) if settings.once else fit,
        ask=ask,
        has_list=has_list,
        fingerprint=reader.fingerprint,
    )
    return ConfiguredSource(source, settings)


def _looking_up(scores: csr_array) -> SparseProduct:
    return SparseProduct(identity(scores.shape[0]), scores)


def _fit_lists(imported: Imported, train: TrainingSet, _: OwnSourceSettings) -> Arrays:
    fold = imported.named(train.fold, train.events, train.seed)
    return {"lists": fold.lists(train.user_counts > 0), "asked": fold.asked}


def _ask_lists(
    imported: Imported, fitted: Arrays, question: Question, _: OwnSourceSettings
) -> dict[str, Signal]:
    users = question.histories.users
    if not fitted["asked"][users].all():
        raise imported.outdated("for other users than are asked about now")
    return {"": Signal(_looking_up(fitted["lists"][users]), detailed=True)}


def _fit_plugin(plugin: Plugin, has_list: bool, train: TrainingSet, _: OwnSourceSettings) -> Arrays:
    fitted = _model(plugin, train)
    if not has_list:  # One pair shows which columns the feature has.
        user = np.argmax(train.user_counts, keepdims=True)
        pair = Candidates.from_padded(np.argmax(train.item_counts, keepdims=True)[None])
        fitted["columns"] = np.array(
            list(_Columns(plugin, fitted, train.histories.take(user)).of(pair))
        )
    return fitted


def _model(plugin: Plugin, train: TrainingSet) -> Arrays:
    fitted: Arrays = {"seed": np.array(train.seed)}
    if not plugin.defines("fit"):
        return fitted
    model = plugin.call("fit", plugin.data(train.dataset, train.events, None, train.seed))
    if not isinstance(model, Mapping):
        raise plugin.error("fit", f"must return a dict of arrays, not {type(model).__name__}")
    for name, value in model.items():
        try:
            stored = csr_array(value) if issparse(value) else np.asarray(value)
        except ValueError:
            stored = np.array(None)
        if stored.dtype == object or not isinstance(name, str):
            raise plugin.error(
                "fit",
                f"returned {name!r}, a {type(value).__name__} that cannot be cached. Return arrays "
                "of numbers or sparse matrices, under names that are text",
            )
        fitted[f"model.{name}"] = stored
    return fitted


def _ask_plugin(
    plugin: Plugin, has_list: bool, fitted: Arrays, question: Question, _: OwnSourceSettings
) -> dict[str, Signal]:
    if has_list:
        return {"": Signal(_Scores(plugin, fitted, question.histories), detailed=True)}
    columns = _Columns(plugin, fitted, question.histories)
    return {
        name if place else "": Signal(_Feature(columns, name), retrieves=False, detailed=True)
        for place, name in enumerate(fitted["columns"].tolist())
    }


@dataclass(frozen=True)
class _Asked:
    plugin: Plugin
    fitted: Arrays
    histories: Histories

    def arguments(self, queries: slice) -> tuple[Data, Arrays]:
        """Return `batch` and `model`."""
        some, seed = self.histories.take(queries), int(self.fitted["seed"])
        batch = self.plugin.data(some.dataset, some.events, some.users, seed)
        return batch, section(self.fitted, "model")


@dataclass(frozen=True)
class _Columns(_Asked):
    last: list[Any] = field(default_factory=list)  # the pairs last asked about, and their columns

    def of(self, wanted: Candidates) -> dict[str, np.ndarray]:
        """Call `feature` once for all of its columns. A sole array has no name."""
        if not self.last or self.last[0] is not wanted:
            pairs = frame({"user": wanted.queries, "item": wanted.items})
            result = self.plugin.call("feature", *self.arguments(slice(None)), pairs)
            named = (
                dict(result)
                if isinstance(result, Mapping) or hasattr(result, "columns")
                else {"": result}
            )
            if not named or not all(isinstance(name, str) for name in named):
                raise self.plugin.error("feature", "must return columns whose names are text")
            check = partial(
                self.plugin.numbers,
                "feature",
                shape=wanted.items.shape,
                meaning="one per pair",
                gaps=True,
            )
            self.last[:] = wanted, {name: check(values) for name, values in named.items()}
        return self.last[1]


@dataclass(frozen=True)
class _Feature:
    columns: _Columns
    name: str

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        return Candidates.from_sparse(csr_array((len(self.columns.histories), 1)))

    def pairs(self, wanted: Candidates) -> PairScores:
        if not len(wanted.items):
            return PairScores(np.empty(0, np.float32))
        if (values := self.columns.of(wanted).get(self.name)) is None:
            raise self.columns.plugin.error("feature", "must return the same columns every time")
        return PairScores(np.fmax(values, UNKNOWN).astype(np.float32))


@dataclass(frozen=True)
class _Scores(_Asked):
    kept: dict[int, SparseProduct] = field(default_factory=dict)  # by a batch's first query

    def _matrix(self, queries: slice) -> csr_array:
        batch, model = self.arguments(queries)
        shape, result = batch.shape, self.plugin.call("score", batch, model)
        checked = partial(self.plugin.numbers, "score", meaning="users x items")
        if not issparse(result):
            values = checked(result, shape)
            # Only positive scores are listed, and a shift keeps a user's order.
            return csr_array((values - values.min(1, keepdims=True, initial=0)).astype(np.float32))
        if result.shape != shape:
            checked(np.broadcast_to(0.0, result.shape), shape)
        matrix = csr_array(result, dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        checked(matrix.data, matrix.data.shape)
        return matrix

    def _batches(self) -> Iterator[tuple[slice, SparseProduct]]:
        """Scores are kept for the block's next question while they are few, or else made again."""
        size = max(_MOST_CELLS // self.histories.dataset.n_items, 1)
        for queries in blocks(len(self.histories), size):
            scores = self.kept.get(queries.start) or _looking_up(self._matrix(queries))
            if sum(each.right.nnz for each in (scores, *self.kept.values())) <= _MOST_CELLS:
                self.kept[queries.start] = scores
            yield queries, scores

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        return Candidates.stack(
            [
                scores.top(k, None if skip is None else skip[queries], prior)
                for queries, scores in self._batches()
            ]
        )

    def pairs(self, wanted: Candidates) -> PairScores:
        totals = []
        for queries, scores in self._batches():
            starts = wanted.indptr[queries.start : queries.stop + 1]
            own = slice(starts[0], starts[-1])
            part = Candidates(starts - starts[0], wanted.items[own], wanted.scores[own])
            totals.append(scores.pairs(part).total)
        return PairScores(np.concatenate(totals))
