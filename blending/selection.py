"""Decide on a hold-out which costly sources stay, and how much each signal's list counts."""

from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np

from algos.data.candidates import Candidates
from algos.kernels.sparse import values_at
from algos.parallel import ordered_map
from algos.sources import Sources, source_of, with_dependencies
from algos.splits.folds import Holdout
from blending.experiment import Experiment
from blending.rankers.linear import LinearRanker
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block
from blending.retrieval.fusion import mixture_weights

_QUERIES = 3000
_QUICK_QUERIES = 1000
_FEWEST_QUERIES = 100
# Retrievers are dropped, weakest first, until the union loses this share of its weighted recall.
_SPARE, _QUICK_SPARE = 0.003, 0.02
_LARGEST_SPARE_SHARE = 0.12
_FEWEST_FOUND = 200
_RANK_OFFSET = 30
# What a source must gain, in nats an answer, for each multiply-add that its fit spends on one
# entry of the data. Small data counts as this many entries, since it is quick whatever runs.
_PRICE = 7e-7
_FEWEST_ENTRIES = 200_000


@dataclass(frozen=True)
class SelectedSources:
    """The sources to use and, unless all count the same, the retrieving signals' weights."""

    sources: list[str]
    retrievers: dict[str, float] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)  # why each was


@dataclass(frozen=True)
class _Retrieved:
    """One block, and what each signal retrieved for it."""

    block: Block
    lists: dict[str, Candidates]


@dataclass(frozen=True)
class _Mixture:
    """What every signal retrieved for some queries, and where their answers stand in it."""

    retrieved: list[_Retrieved]
    threads: int

    @cached_property
    def _answers(self) -> list[Candidates]:
        """Each block's, scored by their weight: one of many counts less than a sole answer."""
        blocks = [Candidates.from_sparse(each.block.answers) for each in self.retrieved]
        return [own.rescored(own.spread(own.lengths**-0.5)) for own in blocks]

    def _of_answers(self, number: int, lists: Candidates) -> np.ndarray:
        return values_at(
            lists.as_sparse(self.retrieved[0].block.answers.shape[1]), self._answers[number]
        )

    @cached_property
    def _evidence(self) -> dict[str, tuple[np.ndarray, float]]:
        """By signal: its score for each answer, and the sum of all its scores."""
        evidence = {}
        for name in self.retrieved[0].lists:
            lists = [each.lists[name] for each in self.retrieved]
            scores = np.concatenate([self._of_answers(*pair) for pair in enumerate(lists)])
            evidence[name] = scores, float(sum(own.scores.sum() for own in lists))
        return evidence

    def _mixture(self, names: list[str]) -> tuple[dict[str, float], dict[str, float]]:
        """Return each signal's share of the answers, and its weight in the union."""
        scores, totals = zip(*(self._evidence[name] for name in names), strict=True)
        sample_weight = np.concatenate([own.scores for own in self._answers])
        shares, weights = mixture_weights(np.array(scores), np.array(totals), sample_weight)
        return dict(zip(names, shares, strict=True)), dict(
            zip(names, weights.round(6).tolist(), strict=True)
        )

    def _found(self, names: list[str]) -> np.ndarray:
        """Return each answer's weight in the signals' union: less further down, and 0 outside."""
        weights = self._mixture(names)[1]

        def found(number: int) -> np.ndarray:
            union = self.retrieved[number].block.union(self.retrieved[number].lists, weights)
            nearness = union.rescored((union.places + _RANK_OFFSET) ** -0.5)
            return self._of_answers(number, nearness) * self._answers[number].scores

        return np.concatenate(list(ordered_map(found, range(len(self.retrieved)), self.threads)))

    def weights(self, sources: list[str], spare: float = 0) -> dict[str, float]:
        """Weight the sources' signals, leaving out those without which only `spare` is lost."""
        names = [name for name in self._evidence if source_of(name) in sources]
        if spare and np.count_nonzero(found := self._found(names)) >= _FEWEST_FOUND:
            shares = self._mixture(names)[0]
            for name in sorted(names, key=shares.__getitem__):
                rest = [other for other in names if other != name]
                # Popular items are all that a user with no history has.
                needed = source_of(name) == "popular" or shares[name] > _LARGEST_SPARE_SHARE
                if not needed and self._found(rest).sum() >= (1 - spare) * found.sum():
                    names = rest
        return self._mixture(names)[1]


def costly(sources: Sources) -> list[str]:
    """Return the sources that stay only if they improve a hold-out enough for their cost."""
    return [
        name
        for name, each in sources.items()
        if each.source.states_cost and not each.settings.enabled
    ]


def _dropped(experiment: Experiment, holdout: Holdout, rows: list[TrainingRows]) -> dict[str, str]:
    """Drop the source that pays least for its cost, and so on until all the rest pay."""
    sources, train = experiment.sources, holdout.training_set()
    entries = max(train.seen.nnz, _FEWEST_ENTRIES)
    prices = {
        name: _PRICE * (sources[name].source.cost(train, sources[name].settings) or 0) / entries
        for name in costly(sources)
    }
    if sum(each.n_queries for each in rows) < _FEWEST_QUERIES:
        return {}
    ranker = LinearRanker.of_rows(rows, experiment.executor.threads)
    dropped: dict[str, str] = {}

    def features(*names: str) -> list[int]:
        return [at for at, each in enumerate(rows[0].table.features) if each.source in names]

    while prices and len(dropped) < len(sources) - 1:
        gains = {name: ranker.gain(features(name), features(*dropped)) for name in prices}
        worst = min(prices, key=lambda name: gains[name] - prices[name])
        if gains[worst] >= prices[worst]:
            break
        dropped[worst] = (
            "it did not improve the hold-out enough for its time (the loss fell by "
            f"{gains[worst]:.2g}, against {prices.pop(worst):.2g} needed); "
            "`enabled = true` keeps it"
        )
    return dropped


def _select(experiment: Experiment) -> SelectedSources:
    known, quick, executor = experiment.sources, experiment.design.quick, experiment.executor
    left_out = costly(known) if quick and len(costly(known)) < len(known) else []
    everyone = list(with_dependencies(known, set(known) - set(left_out)))
    dropped = dict.fromkeys(left_out, "it is too slow for --quick; `enabled = true` keeps it")
    usable = (h for h in experiment.holdouts if (~h.is_validation).sum() >= _FEWEST_QUERIES)
    if (holdout := next(usable, None)) is None:
        return SelectedSources(everyone, {}, dropped)

    def retrieve(block: Block) -> _Retrieved:
        names = [name for name, signal in block.signals.items() if signal.retrieves]
        return _Retrieved(block, {name: block.retrieved(name) for name in names})

    queries = [holdout.sample(_QUICK_QUERIES if quick else _QUERIES, ~holdout.is_validation)]
    retrieval = experiment.retrieval(everyone)
    retrieved = list(executor.map(retrieve, holdout, retrieval, queries, "Trying the sources"))
    mixture = _Mixture(retrieved, executor.threads)
    weights = mixture.weights(everyone)

    def describe(each: _Retrieved) -> TrainingRows:
        random = np.random.default_rng(each.block.queries.ids[0])
        return TrainingRows.of_block(each.block, each.block.union(each.lists, weights), random)

    if not quick and costly(known):
        rows = list(ordered_map(describe, retrieved, executor.threads))
        dropped = _dropped(experiment, holdout, rows)
    sources = list(with_dependencies(known, set(everyone) - set(dropped)))
    dropped = {name: reason for name, reason in dropped.items() if name not in sources}
    retrievers = mixture.weights(sources, _QUICK_SPARE if quick else _SPARE)
    return SelectedSources(sources, retrievers, dropped)


def select_sources(experiment: Experiment) -> SelectedSources:
    """Return the selection. It depends on the data, the settings and the seed, never on a clock."""
    kept = experiment.executor.remembered("selection", None, lambda: asdict(_select(experiment)))
    return SelectedSources(**kept)
