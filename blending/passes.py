"""A pass over the hold-outs' blocks: retrieve candidates, describe them, and keep what is asked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from algos.data.arrays import stacked, taken
from algos.data.matrices import row_lengths
from algos.splits.folds import Holdout
from blending.experiment import Experiment
from blending.features.table import Feature
from blending.groups import runs_by_group
from blending.rankers.anneal import is_annealed
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block, Retrieval
from blending.validation.result import ValidationQueries
from blending.validation.scoring import (
    Shortlists,
    baselines,
    best_items,
    numerators,
    validation_queries,
)

_WEIGHT_PER_STEP_BACK = 0.85


class Part(NamedTuple):
    """One group's queries in one block."""

    group: str
    features: tuple[Feature, ...]
    rows: TrainingRows
    shortlists: Shortlists | None
    queries: ValidationQueries
    fused: np.ndarray  # the numerators of plain rank fusion


@dataclass(frozen=True)
class Pass:
    """What was gathered for some groups, by one way of retrieving."""

    retrieval: Retrieval
    groups: Sequence[str]
    parts: list[Part]

    @property
    def features(self) -> tuple[Feature, ...]:
        """All that describe a candidate; none if no query was asked."""
        return self.parts[0].features if self.parts else ()

    def rows(self, *groups: str) -> list[TrainingRows]:
        """Return the training rows of these groups, or of all, group by group."""
        return [p.rows for group in groups or self.groups for p in self.parts if p.group == group]

    def shortlists(self) -> dict[str, Shortlists]:
        """Return those of each group that has validation queries."""
        own = {name: [p.shortlists for p in self.parts if p.group == name] for name in self.groups}
        return {name: stacked(parts) for name, parts in own.items() if parts}


def training_pass(
    experiment: Experiment, retrieval: Retrieval, method: str, groups: Sequence[str]
) -> Pass:
    """Gather training rows from the users who are not kept for validation."""
    return _run(experiment, retrieval, method, dict.fromkeys(groups), [False], "Learning")


def validation_pass(
    experiment: Experiment,
    retrieval: Retrieval,
    method: str,
    rankers: Mapping[str, GroupRanker],
    *,
    everyone: bool = False,
) -> Pass:
    """Rank for the groups' validation users, whose training rows come back too."""
    sides = [True, False] if everyone else [True]
    return _run(experiment, retrieval, method, rankers, sides, "Validating")


def _run(
    experiment: Experiment,
    retrieval: Retrieval,
    method: str,
    rankers: Mapping[str, GroupRanker | None],
    sides: list[bool],
    verb: str,
) -> Pass:
    """At most two hold-outs' fitted sources are held at a time."""
    metric, executor, parts = experiment.metric, experiment.executor, list[Part]()
    validates, groups = any(rankers.values()), experiment.groups

    def wanted(holdout: Holdout) -> np.ndarray:
        by_group = experiment.by_group(holdout, np.isin(holdout.is_validation, sides))
        return np.concatenate([by_group[name] for name in rankers])

    def blocks(holdout: Holdout) -> Iterator[list[Part]]:
        # `work` may go to a cluster, so it must not refer to the hold-out or the experiment.
        seed, number = holdout.seed, holdout.number
        everyone = validation_queries(holdout, holdout.queries.ids, metric)
        weight = _WEIGHT_PER_STEP_BACK**number if experiment.design.steps_back else 1.0

        def work(block: Block) -> list[Part]:
            lists, queries = block.candidates(), taken(everyone, block.queries.ids)
            random = np.random.default_rng([seed, 10, number, block.queries.ids[0]])
            if validates or method == "anneal":
                table = block.table_of_positives(lists)
                labels = (table.candidates.among(block.answers), row_lengths(block.answers))
                if method == "anneal":
                    rows = TrainingRows.of(table.where(is_annealed), *labels, None)
                else:
                    rows = TrainingRows.of(table, *labels, random)
            else:
                rows = TrainingRows.of_block(block, lists, random)
                table = rows.table
            rows, own = replace(rows, sample_weight=weight), []
            fused = numerators(lists, block.answers, metric)
            plain = None
            if validates:
                plain = baselines(block, table.candidates, queries, metric)
                plain = replace(plain, lists=best_items(lists, metric.k))
            for group, run in runs_by_group(groups.of(queries.lengths)):
                short = None
                if ranker := rankers[group]:
                    best = ranker.shortlist(table.of_queries(run), metric.k)
                    short = Shortlists(best, block.answers[run], taken(plain, run))
                asked = (taken(queries, run), fused[run])
                own.append(Part(group, table.features, rows.of_queries(run), short, *asked))
            return own

        label = f"{verb}: hold-out {number + 1} of {len(experiment.holdouts)}"
        return executor.map(work, holdout, retrieval, [wanted(holdout)], label, portable=True)

    holdouts = [each for each in experiment.holdouts if len(wanted(each))]
    for place, holdout in enumerate(holdouts):
        with executor.fitting_ahead(holdouts[place + 1 :], retrieval.sources):
            parts += chain.from_iterable(blocks(holdout))
    return Pass(retrieval, list(rankers), parts)
