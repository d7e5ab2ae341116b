"""Decide on a hold-out which costly sources stay, and how much each signal's proposals count."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from algos.data.candidates import Candidates
from algos.kernels.sparse import values_at
from algos.parallel import ordered_map
from algos.sources import Sources, with_dependencies
from algos.sources.base import Source
from algos.splits.holdouts import Holdout
from blending.features.pairs import source_of
from blending.rankers.ablation import LinearAblation
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block
from blending.retrieval.fusion import mixture_weights
from contest.pipeline.ranking.stage import Stage
from contest.pipeline.ranking.stages import Stages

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
    """The sources to use and, unless all count the same, the proposing signals' weights."""

    sources: tuple[str, ...]
    retrievers: dict[str, float] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)  # why each was


@dataclass(frozen=True)
class _Retrieved:
    """One block's proposals."""

    block: Block
    queries: np.ndarray
    proposals: dict[str, Candidates]


@dataclass(frozen=True)
class _Proposals:
    """What every signal proposed for some queries, and where their answers stand in it."""

    retrieved: list[_Retrieved]
    holdout: Holdout
    threads: int

    @cached_property
    def _answers(self) -> list[Candidates]:
        """Each block's, scored by their worth: one of many counts less than a sole answer."""
        blocks = [
            Candidates.from_sparse(self.holdout.answers[each.queries]) for each in self.retrieved
        ]
        return [own.rescored(own.spread(own.lengths**-0.5)) for own in blocks]

    def _of_answers(self, number: int, lists: Candidates) -> np.ndarray:
        return values_at(lists.as_sparse(self.holdout.answers.shape[1]), self._answers[number])

    @cached_property
    def _evidence(self) -> dict[str, tuple[np.ndarray, float]]:
        """By signal: its score for each answer, and the sum of all its scores."""
        evidence = {}
        for name in self.retrieved[0].proposals:
            lists = [each.proposals[name] for each in self.retrieved]
            scores = np.concatenate([self._of_answers(*pair) for pair in enumerate(lists)])
            evidence[name] = scores, float(sum(own.scores.sum() for own in lists))
        return evidence

    def _mixture(self, names: list[str]) -> tuple[dict[str, float], dict[str, float]]:
        """Return each signal's share of the answers, and its weight in the union."""
        scores, totals = zip(*(self._evidence[name] for name in names), strict=True)
        worth = np.concatenate([own.scores for own in self._answers])
        shares, weights = mixture_weights(np.array(scores), np.array(totals), worth)
        return dict(zip(names, shares, strict=True)), dict(
            zip(names, weights.round(6).tolist(), strict=True)
        )

    def _found(self, names: list[str]) -> np.ndarray:
        """Return each answer's worth in the signals' union: less further down, and 0 outside."""
        weights = self._mixture(names)[1]

        def found(number: int) -> np.ndarray:
            union = self.retrieved[number].block.union(self.retrieved[number].proposals, weights)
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
                # The charts are all that a user with no history has.
                needed = source_of(name) == "popular" or shares[name] > _LARGEST_SPARE_SHARE
                if not needed and self._found(rest).sum() >= (1 - spare) * found.sum():
                    names = rest
        return self._mixture(names)[1]


def costly(plan: Sources) -> list[str]:
    """Return the sources that must earn their place."""
    return [
        name
        for name, each in plan.items()
        if each.source.cost is not Source.cost and not each.settings.enabled
    ]


def _dropped(stages: Stages, stage: Stage, samples: list[TrainingRows]) -> dict[str, str]:
    """Drop the source that pays least for its cost, and so on until all the rest pay."""
    plan, train = stages.setup.sources, stage.train()
    entries = max(train.seen.nnz, _FEWEST_ENTRIES)
    prices = {
        name: _PRICE * (plan[name].source.cost(train, plan[name].settings) or 0) / entries
        for name in costly(plan)
    }
    if sum(sample.n_queries for sample in samples) < _FEWEST_QUERIES:
        return {}
    probe = LinearAblation(samples, stages.threads)
    dropped: dict[str, str] = {}
    owners = [source_of(name) for name in samples[0].table.names]

    def features(*sources: str) -> list[int]:
        return [place for place, owner in enumerate(owners) if owner in sources]

    while prices and len(dropped) < len(plan) - 1:
        gains = {name: probe.gain(features(name), features(*dropped)) for name in prices}
        worst = min(prices, key=lambda name: gains[name] - prices[name])
        if gains[worst] >= prices[worst]:
            break
        dropped[worst] = (
            "it did not improve the hold-out enough for its time (the loss fell by "
            f"{gains[worst]:.2g}, against {prices.pop(worst):.2g} needed); "
            "`enabled = true` keeps it"
        )
    return dropped


def _select(stages: Stages) -> SelectedSources:
    plan, quick = stages.setup.sources, stages.setup.quick
    left_out = costly(plan) if quick and len(costly(plan)) < len(plan) else []
    everyone = list(with_dependencies(plan, set(plan) - set(left_out)))
    dropped = dict.fromkeys(left_out, "it is too slow for --quick; `enabled = true` keeps it")
    usable = [pair for pair in stages.holdouts if (~pair[0].judged).sum() >= _FEWEST_QUERIES]
    if not usable:
        return SelectedSources(tuple(everyone), {}, dropped)
    holdout, stage = usable[0]
    queries = np.random.default_rng(stage.seed).permutation(np.flatnonzero(~holdout.judged))

    def retrieve(block: Block, positions: np.ndarray) -> _Retrieved:
        names = [name for name, signal in block.signals.items() if signal.retrieves]
        return _Retrieved(block, positions, {n: block.retrieved(n) for n in names})

    retrieval = stages.setup.retrieval(everyone)
    queries = np.sort(queries[: _QUICK_QUERIES if quick else _QUERIES])
    retrieved = list(stage.map(retrieve, retrieval, [queries], "Trying the sources"))
    proposals = _Proposals(retrieved, holdout, stages.threads)
    weights = proposals.weights(everyone)

    def sample(each: _Retrieved) -> TrainingRows:
        answers, random = holdout.answers[each.queries], np.random.default_rng(each.queries[0])
        return TrainingRows.of_block(
            each.block, each.block.union(each.proposals, weights), answers, random
        )

    if not quick and costly(plan):
        dropped = _dropped(stages, stage, list(ordered_map(sample, retrieved, stages.threads)))
    sources = list(with_dependencies(plan, set(everyone) - set(dropped)))
    dropped = {name: reason for name, reason in dropped.items() if name not in sources}
    return SelectedSources(
        tuple(sources), proposals.weights(sources, _QUICK_SPARE if quick else _SPARE), dropped
    )


def select_sources(stages: Stages) -> SelectedSources:
    """Return the selection. It depends on the data, the settings and the seed, never on a clock."""

    def build() -> dict[str, np.ndarray]:
        return {"json": np.array(json.dumps(asdict(_select(stages))))}

    selected = SelectedSources(
        **json.loads(str(stages.cache.fetch("selection/sources", stages.key, build)["json"]))
    )
    return replace(selected, sources=tuple(selected.sources))
