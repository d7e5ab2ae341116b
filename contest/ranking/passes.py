"""Passes over the hold-outs' blocks, for training rows and for trials of a blend."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from algos.matrices import row_lengths
from blending.anneal import annealed_features
from blending.groups import GROUPS
from blending.record import Record
from blending.sampling import Sample
from blending.table import Block, Recipe
from contest.ranking.judging import Trial, try_block, who_was_judged
from contest.ranking.stages import Stages

Samples = dict[str, list[Sample]]  # by group

_WORTH_PER_STEP_BACK = 0.85


class _Outcome(NamedTuple):
    group: str
    features: tuple[str, ...]
    sample: Sample
    trial: Trial | None


@dataclass
class Passes:
    """Samples are cut for `method`. Only one hold-out's fitted sources are held at a time."""

    stages: Stages
    recipe: Recipe
    method: str
    features: tuple[str, ...] = ()  # the recipe's, known once a block has run

    def gather(self, groups: Sequence[str]) -> Samples:
        """Return training rows from the users who are not kept for judging."""
        return self._run(groups, [False], {}, "Learning")[0]

    def judge(
        self, records: Mapping[str, Record], *, everyone: bool = False
    ) -> tuple[Samples, dict[str, Trial]]:
        """Try the records on their groups' judged users, whose training rows come back too."""
        return self._run(list(records), [True, False] if everyone else [True], records, "Judging")

    def _run(
        self, groups: Sequence[str], sides: list[bool], records: Mapping[str, Record], verb: str
    ) -> tuple[Samples, dict[str, Trial]]:
        samples: Samples = {group: [] for group in groups}
        trials = defaultdict(list)
        for number in range(len(self.stages.holdouts)):
            for outcome in self._outcomes(number, groups, sides, records, verb):
                self.features = outcome.features
                samples[outcome.group].append(outcome.sample)
                if outcome.trial:
                    trials[outcome.group].append(outcome.trial)
        return samples, {group: Trial.stack(trials[group]) for group in groups if trials[group]}

    def _outcomes(
        self,
        number: int,
        groups: Sequence[str],
        sides: list[bool],
        records: Mapping[str, Record],
        verb: str,
    ) -> Iterator[_Outcome]:
        setup, (holdout, stage) = self.stages.setup, self.stages.holdouts[number]
        membership = setup.groups.of(holdout.queries.lengths)
        worth = _WORTH_PER_STEP_BACK**number if setup.design.steps_back else 1.0

        def work(block: Block, queries: np.ndarray) -> _Outcome:
            group, answers = GROUPS[membership[queries[0]]], holdout.answers[queries]
            table, trial = block.table_for(answers), None
            if records:
                judged = who_was_judged(holdout, number, queries, setup.metric)
                trial = try_block(block, table, answers, judged, records[group], setup.metric)
            labels, n_answers = table.candidates.among(answers), row_lengths(answers)
            if self.method == "anneal":
                narrow = table.columns(annealed_features(table.names))
                sample = Sample.of(narrow, labels, n_answers, None)
            else:
                random = np.random.default_rng([stage.seed, 10, number, queries[0]])
                sample = replace(Sample.of(table, labels, n_answers, random), worth=worth)
            return _Outcome(group, table.names, sample, trial)

        wanted = np.isin(holdout.judged, sides)
        batches = [np.flatnonzero(wanted & (membership == GROUPS.index(each))) for each in groups]
        label = f"{verb}: hold-out {number + 1} of {len(self.stages.holdouts)}"
        return stage.map(work, self.recipe, batches, label)
