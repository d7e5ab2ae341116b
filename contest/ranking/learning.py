"""Learn a blend on the hold-outs: train on most users, judge on the rest, then train on all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from algos.diversity import main_tags
from algos.matrices import row_lengths
from algos.parallel import ordered_map
from blending.anneal import anneal, annealed_features
from blending.groups import GROUPS
from blending.model import Model, Training
from blending.record import Record
from blending.sampling import Sample
from blending.table import Block, Recipe, Table
from contest.holdouts import Holdout
from contest.ranking.blend import Blend, Verdict, record_key
from contest.ranking.judging import Trial, try_block, who_was_judged
from contest.ranking.stages import Stages

# Below these numbers of queries with an answer in reach, a learned ranker would be noise.
FEWEST_TO_LEARN = 60
_FEWEST_FOR_OWN_WEIGHTS = 300

Samples = dict[str, list[Sample]]  # by group


def _joined(*parts: Samples) -> list[Sample]:
    return [sample for samples in parts for own in samples.values() for sample in own]


def _size(samples: Sequence[Sample]) -> int:
    return sum(sample.n_queries for sample in samples)


@dataclass(frozen=True)
class Learner:
    """Runs the hold-outs' blocks for one recipe and one method."""

    stages: Stages
    recipe: Recipe
    method: str

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.stages.setup.design.seed, *purpose])

    def _sample(self, table: Table, holdout: Holdout, number: int, queries: np.ndarray) -> Sample:
        answers = holdout.answers[queries]
        labels, random = table.candidates.among(answers), self._random(10, number, queries[0])
        if self.method == "anneal":
            return Sample.of(
                table.columns(annealed_features(table.names)), labels, row_lengths(answers), None
            )
        return Sample.of(table, labels, row_lengths(answers), random)

    def gather(self, groups: Sequence[str]) -> Samples:
        """Return training rows from the users who are not kept for judging."""
        return self._pass(groups, None, "Learning", everyone=False)[0]

    def judge(
        self, records: Mapping[str, Record], *, everyone: bool = False
    ) -> tuple[Samples, dict[str, Trial]]:
        """Try the records on their groups' judged users, whose training rows come back too."""
        samples, trials = self._pass(list(records), records, "Judging", everyone)
        return samples, {group: Trial.stack(parts) for group, parts in trials.items() if parts}

    def _pass(
        self, groups: Sequence[str], records: Mapping[str, Record] | None, verb: str, everyone: bool
    ) -> tuple[Samples, dict[str, list[Trial]]]:
        setup, holdouts = self.stages.setup, self.stages.holdouts
        samples: Samples = {group: [] for group in groups}
        trials: dict[str, list[Trial]] = {group: [] for group in groups}

        def run(number: int) -> None:
            holdout, stage = holdouts[number]
            membership = setup.groups.of(holdout.queries.lengths)

            def work(block: Block, queries: np.ndarray) -> tuple[str, Sample, Trial | None]:
                group, table, trial = GROUPS[membership[queries[0]]], block.table(), None
                if records is not None:
                    judged = who_was_judged(holdout, number, queries, setup.metric)
                    answers = holdout.answers[queries]
                    trial = try_block(block, table, answers, judged, records[group], setup.metric)
                return group, self._sample(table, holdout, number, queries), trial

            wanted = everyone | (holdout.judged == (records is not None))
            batches = [np.flatnonzero(wanted & (membership == GROUPS.index(g))) for g in groups]
            label = f"{verb}: hold-out {number + 1} of {len(holdouts)}"
            for group, sample, trial in stage.map(work, self.recipe, batches, label):
                samples[group].append(sample)
                trials[group] += [trial] if trial else []

        for number in range(len(holdouts)):
            run(number)
        return samples, trials

    def _training(self, samples: Sequence[Sample]) -> Training:
        stages = self.stages
        return Training(samples, stages.setup.design.seed, stages.threads, stages.progress.track)

    def annealed(self, samples: Sequence[Sample], group: str, effort: int = 1) -> Record:
        """Return one group's record with annealed weights and strengths."""
        setup, random = self.stages.setup, self._random(11, GROUPS.index(group))
        weights, strengths = anneal(
            samples, setup.metric, effort * setup.blend.anneal_steps, random
        )
        return Record(method="anneal", weights=weights, strengths=strengths)

    def _annealed_groups(self, *parts: Samples) -> dict[str, Record]:
        """A group that is too small to learn from takes weights learned on everyone."""
        own = {group: [each for part in parts for each in part[group]] for group in GROUPS}
        large = [group for group in GROUPS if _size(own[group]) >= _FEWEST_FOR_OWN_WEIGHTS]
        jobs = {group: own[group] for group in large}
        small = [group for group in GROUPS if group not in large]
        if small:
            everything = _joined(*parts)
            jobs[small[0]] = everything[:: 1 + _size(everything) // 4000]
        done = ordered_map(
            lambda group: self.annealed(jobs[group], group), jobs, self.stages.threads
        )
        records = dict(
            zip(jobs, self.stages.progress.track(done, "Annealing", len(jobs)), strict=True)
        )
        return {group: records[group if group in large else small[0]] for group in GROUPS}

    def settle(
        self, records: Mapping[str, Record], trials: Mapping[str, Trial], *, learn: bool = True
    ) -> tuple[dict[str, Record], dict[str, Verdict]]:
        """Give the final records their strengths, and each tried group its verdict."""
        tags, settled, verdicts = main_tags(self.stages.contest.dataset.items), dict(records), {}
        for group, trial in trials.items():
            strengths, gains = trial.settle(
                records[group], tags, self.stages.setup.metric, learn=learn
            )
            settled[group] = replace(records[group], strengths=strengths)
            verdicts[group] = Verdict(
                judged=trial.judged,
                numerators=gains,
                ceilings=trial.ceilings,
                singles=trial.singles,
                record_key="",
            )
        return settled, verdicts

    def learn(self, key: str) -> Blend:
        """Learn every group's record."""
        features, training = self.stages.feature_names(self.recipe), self.gather(GROUPS)
        shared: dict[str, Model] = {}
        epochs, trees = self.stages.setup.blend.epochs, self.stages.setup.blend.trees
        enough = _size(_joined(training)) >= FEWEST_TO_LEARN
        if not enough:
            records = dict.fromkeys(GROUPS, Record(method="fusion"))
        elif self.method == "anneal":
            records = self._annealed_groups(training)
        else:
            shared["judged"] = self._training(_joined(training)).new_model(epochs, trees)
            records = dict.fromkeys(
                GROUPS, Record(method="lightgbm", model=shared["judged"], features=features)
            )
        more, trials = self.judge(records, everyone=not enough)
        records, verdicts = self.settle(records, trials, learn=enough)
        if shared:
            shared["final"] = self._training(_joined(training, more)).continued(
                shared["judged"], -(-epochs // 3)
            )
            records = {
                group: replace(each, model=shared["final"]) for group, each in records.items()
            }
        elif enough:
            refitted = self._annealed_groups(training, more)
            records = {g: replace(each, weights=refitted[g].weights) for g, each in records.items()}
        return Blend(
            key=key,
            method=self.method,
            sources=tuple(self.recipe.plan),
            proposers=dict(self.recipe.proposers or {}),
            features=features,
            records=records,
            verdicts=signed(verdicts, records),
            models=shared,
        )

    def learn_group(self, blend: Blend, group: str) -> Blend | None:
        """Search longer for one group's own record; None if it has too few users to tell."""
        training = self.gather([group])
        if _size(training[group]) < FEWEST_TO_LEARN:
            return None
        epochs, trees = self.stages.setup.blend.epochs, self.stages.setup.blend.trees

        def fit(samples: list[Sample], start: str) -> Record:
            if self.method == "anneal":
                return self.annealed(samples, group, effort=4)
            own = self._training(samples)
            if start in blend.models:
                model = own.continued(blend.models[start], -(-epochs // 2), trees)
            else:
                model = own.new_model(epochs, 2 * trees)
            return Record(method="lightgbm", model=model, features=blend.features)

        records = {group: fit(training[group], "judged")}
        more, trials = self.judge(records)
        if not trials:
            return None
        records, verdicts = self.settle(records, trials)
        final = replace(fit(_joined(training, more), "final"), strengths=records[group].strengths)
        judged_model = records[group].model
        return replace(
            blend,
            records=blend.records | {group: final},
            verdicts=blend.verdicts | signed(verdicts, {group: final}),
            models=blend.models | ({group: judged_model} if judged_model else {}),
        )


def signed(verdicts: Mapping[str, Verdict], records: Mapping[str, Record]) -> dict[str, Verdict]:
    """Mark each verdict as speaking for its group's record."""
    return {g: replace(each, record_key=record_key(records[g])) for g, each in verdicts.items()}
