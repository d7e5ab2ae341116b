"""Passes over the hold-outs' blocks, for training rows and for trials of a blend."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from algos.data.matrices import row_lengths
from algos.splits.holdouts import Holdout
from blending.groups import GROUPS, runs_by_group
from blending.rankers.anneal import annealed_features
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block, FeatureTable, Retrieval
from blending.validation.estimate import Estimator, ValidationQueries
from blending.validation.scoring import (
    ValidationLists,
    numerators,
    single_scores,
    try_table,
    validation_queries,
)
from contest.pipeline.ranking.stages import Stages
from submissions.evaluation.metrics import Metric

Samples = dict[str, list[TrainingRows]]  # by group

_WORTH_PER_STEP_BACK = 0.85


class _Outcome(NamedTuple):
    group: str
    features: tuple[str, ...]
    sample: TrainingRows
    trial: ValidationLists | None
    asked: ValidationQueries
    fused: np.ndarray  # the numerators of plain rank fusion


def _sample(
    table: FeatureTable, answers: csr_array, method: str, random: np.random.Generator
) -> TrainingRows:
    labels, n_answers = table.candidates.among(answers), row_lengths(answers)
    if method == "anneal":
        return TrainingRows.of(
            table.columns(annealed_features(table.names)), labels, n_answers, None
        )
    return TrainingRows.of(table, labels, n_answers, random)


def _trials(
    block: Block,
    table: FeatureTable,
    answers: csr_array,
    judged: ValidationQueries,
    runs: Mapping[str, slice],
    rankers: Mapping[str, GroupRanker],
    metric: Metric,
) -> dict[str, ValidationLists]:
    """Try each group's ranker on its run of the block's queries."""
    singles, trials = single_scores(block, table.candidates, answers, metric), {}
    for group, run in runs.items():
        own = {name: scores[run] for name, scores in singles.items()}
        parts = (table.of_queries(run), answers[run], judged.take(run), own)
        trials[group] = try_table(*parts, rankers[group], metric)
    return trials


@dataclass
class Passes:
    """Makes training rows for `method`, holding two hold-outs' fitted sources at most."""

    stages: Stages
    retrieval: Retrieval
    method: str
    features: tuple[str, ...] = ()  # the retrieval's, known once a block has run
    _fused: list[tuple[ValidationQueries, np.ndarray]] = field(default_factory=list)

    def gather(self, groups: Sequence[str]) -> Samples:
        """Return training rows from the users who are not kept for judging."""
        return self._run(groups, [False], {}, "Learning")[0]

    def judge(
        self, rankers: Mapping[str, GroupRanker], *, everyone: bool = False
    ) -> tuple[Samples, dict[str, ValidationLists]]:
        """Try the rankers on their groups' judged users, whose training rows come back too."""
        return self._run(list(rankers), [True, False] if everyone else [True], rankers, "Judging")

    def fusion_so_far(self) -> Estimator:
        """Return an estimator over every query that was asked, with plain rank fusion's score."""
        asked, fused = zip(*self._fused, strict=True)
        return replace(
            self.stages.estimator(ValidationQueries.stack(asked)), fused=np.concatenate(fused)
        )

    def _run(
        self,
        groups: Sequence[str],
        sides: list[bool],
        rankers: Mapping[str, GroupRanker],
        verb: str,
    ) -> tuple[Samples, dict[str, ValidationLists]]:
        samples: Samples = {group: [] for group in groups}
        trials = defaultdict(list)
        asked = {
            number: queries
            for number, (holdout, _) in enumerate(self.stages.holdouts)
            if len(queries := self._queries(holdout, groups, sides))
        }
        for place, (number, own) in enumerate(asked.items()):
            with self.stages.fitting_next(list(asked)[place + 1 :], self.retrieval.plan):
                for outcome in chain.from_iterable(self._outcomes(number, own, rankers, verb)):
                    self.features = outcome.features
                    samples[outcome.group].append(outcome.sample)
                    self._fused.append((outcome.asked, outcome.fused))
                    if outcome.trial:
                        trials[outcome.group].append(outcome.trial)
        return samples, {
            group: ValidationLists.stack(trials[group]) for group in groups if trials[group]
        }

    def _queries(self, holdout: Holdout, groups: Sequence[str], sides: list[bool]) -> np.ndarray:
        """Return the positions of the queries to ask, group by group."""
        membership = self.stages.setup.groups.of(holdout.queries.lengths)
        wanted = np.isin(holdout.judged, sides)
        own = [np.flatnonzero(wanted & (membership == GROUPS.index(each))) for each in groups]
        return np.concatenate(own)

    def _outcomes(
        self,
        number: int,
        asked: np.ndarray,
        rankers: Mapping[str, GroupRanker],
        verb: str,
    ) -> Iterator[list[_Outcome]]:
        setup, (holdout, stage) = self.stages.setup, self.stages.holdouts[number]
        metric, method, seed, all_answers = setup.metric, self.method, stage.seed, holdout.answers
        membership = setup.groups.of(holdout.queries.lengths)
        everyone = validation_queries(holdout, number, np.arange(len(membership)), metric)
        sample_weight = _WORTH_PER_STEP_BACK**number if setup.design.steps_back else 1.0

        def work(block: Block, queries: np.ndarray) -> list[_Outcome]:
            answers, runs = all_answers[queries], dict(runs_by_group(membership[queries]))
            random, trials = np.random.default_rng([seed, 10, number, queries[0]]), {}
            lists, asked = block.candidates(), everyone.take(queries)
            fused = numerators(lists.take(lists.places < metric.k), answers, metric)
            if rankers or method == "anneal":
                table = block.table_for(answers, lists)
                if rankers:
                    trials = _trials(block, table, answers, asked, runs, rankers, metric)
                names, sample = table.names, _sample(table, answers, method, random)
            else:
                sample = TrainingRows.of_block(block, lists, answers, random)
                names = sample.table.names
            sample = replace(sample, sample_weight=sample_weight)
            return [
                _Outcome(
                    group,
                    names,
                    sample.of_queries(run),
                    trials.get(group),
                    asked.take(run),
                    fused[run],
                )
                for group, run in runs.items()
            ]

        label = f"{verb}: hold-out {number + 1} of {len(self.stages.holdouts)}"
        return stage.map(work, self.retrieval, [asked], label, portable=True)
