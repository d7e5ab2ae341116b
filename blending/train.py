"""Learn a top-N blend: train on most hold-out users, validate on the rest, then train on all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from algos.data.arrays import stacked
from algos.diversity import main_tags
from algos.parallel import ordered_map
from blending.bias import measure_bias
from blending.blend import Blend
from blending.experiment import Experiment
from blending.groups import GROUPS
from blending.passes import Pass, training_pass, validation_pass
from blending.rankers.anneal import anneal
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.model import Model, Training
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Retrieval
from blending.selection import select_sources
from blending.validation.result import Validation
from blending.validation.scoring import Shortlists

# In queries with an answer among their candidates. Below the first, a learned ranker is noise.
_FEWEST_TO_LEARN = 60
_FEWEST_FOR_OWN_WEIGHTS = 300
_POOLED_FOR_SMALL_GROUPS = 4000
_LONGER_ANNEALING = 4

Rankers = Mapping[str, GroupRanker]  # by group


def _size(rows: Sequence[TrainingRows]) -> int:
    return sum(each.n_queries for each in rows)


@dataclass(frozen=True)
class Learner:
    """The steps of learning by one method."""

    experiment: Experiment
    method: str

    def fit_sources(self) -> Retrieval:
        """Fit every source on a hold-out, and keep those that are worth their time."""
        selected = select_sources(self.experiment.whole)
        return self.experiment.retrieval(selected.sources, selected.retrievers)

    def training_rows(self, retrieval: Retrieval) -> Pass:
        """Retrieve and describe candidates for the users who are not kept for validation."""
        return training_pass(self.experiment, retrieval, self.method, GROUPS)

    def train(self, first: Pass) -> Rankers:
        """Return each group's ranker, which is plain rank fusion with too few rows."""
        if (size := _size(first.rows())) < _FEWEST_TO_LEARN:
            return dict.fromkeys(GROUPS, GroupRanker(method="fusion"))
        if self.method == "anneal":
            return self._annealed_groups(first)
        model = self._training(first).new_model(*self._effort(first)).shrunk(size)
        return dict.fromkeys(GROUPS, self._with_model(model, first))

    def validate(self, rankers: Rankers, first: Pass) -> Blend:
        """Score the rankers on the validation users, and then train on those users too."""
        experiment, shared = self.experiment, rankers[GROUPS[0]]
        learns, final, models = shared.method != "fusion", rankers, {}
        second = validation_pass(
            experiment, first.retrieval, self.method, rankers, everyone=not learns
        )
        if shared.model:
            training = self._training(first, second)
            model = training.refitted(shared.model, *self._effort(first)).shrunk(training.n_queries)
            final = dict.fromkeys(GROUPS, self._with_model(model, first))
            models = {"validated": shared.model, "final": model}
        elif learns:
            final = self._annealed_groups(first, second)
        final, validations = validated(experiment, final, second.shortlists(), rankers, learns)
        blend = Blend(
            method=self.method,
            retrieval=first.retrieval,
            features=first.features or second.features,
            rankers=final,
            validations=validations,
            models=models,
            correction=measure_bias(experiment.whole, first.retrieval),
        )
        # The newest window is validated whole, so there is no sample of its users to correct.
        if not (learns and validations) or experiment.design.traits.is_window:
            return blend
        parts = first.parts + second.parts
        fused = np.concatenate([part.fused for part in parts])
        wider = experiment.estimator(stacked([part.queries for part in parts]), fused=fused)
        correction = blend.estimator(experiment).controlled(blend.validation.corrected, wider)
        return replace(blend, correction=correction)

    def learn_group(self, blend: Blend, group: str) -> Blend | None:
        """Return the blend with a longer search for one group; None if that has too few users."""
        first = training_pass(self.experiment, blend.retrieval, self.method, [group])
        if _size(first.rows()) < _FEWEST_TO_LEARN:
            return None
        epochs, trees = self._effort(first)

        def fit(start: str, *passes: Pass) -> GroupRanker:
            own, shared = self._training(*passes), blend.models.get(start)
            if self.method == "anneal":
                return self._annealed(own.samples, group, _LONGER_ANNEALING)
            if shared is None:
                model = own.new_model(epochs, 2 * trees).shrunk(own.n_queries)
            else:
                model = replace(own.continued(shared, ceil(epochs / 2), trees), trust=shared.trust)
            return self._with_model(model, first)

        ranker = fit("validated", first)
        second = validation_pass(self.experiment, blend.retrieval, self.method, {group: ranker})
        if not second.parts:
            return None
        final, validations = validated(
            self.experiment,
            {group: fit("final", first, second)},
            second.shortlists(),
            {group: ranker},
        )
        return replace(
            blend,
            rankers=blend.rankers | final,
            validations=blend.validations | validations,
            models=blend.models | ({group: ranker.model} if ranker.model else {}),
        )

    def validate_again(self, blend: Blend, groups: Sequence[str]) -> Blend:
        """Return the blend with new validations of some groups' rankers, as they stand."""
        rankers = {group: blend.as_validated(group) for group in groups}
        lists = validation_pass(self.experiment, blend.retrieval, self.method, rankers).shortlists()
        validations = validated(self.experiment, blend.rankers, lists, rankers, learn=False)[1]
        return replace(blend, validations=blend.validations | validations)

    def _training(self, *passes: Pass) -> Training:
        executor, seed = self.experiment.executor, self.experiment.design.seed
        rows, trees = [each for own in passes for each in own.rows()], self.experiment.settings
        return Training(
            rows, seed, executor.threads, executor.track, trees.lightgbm.chosen, trees.networks
        )

    def _effort(self, first: Pass) -> tuple[int, int]:
        """Return how many epochs to train for, and how many trees to grow."""
        settings = self.experiment.settings
        return settings.epochs or self._training(first).usual_epochs, settings.trees

    def _with_model(self, model: Model, first: Pass) -> GroupRanker:
        return GroupRanker(method="lightgbm", model=model, features=first.features)

    def _annealed(self, rows: Sequence[TrainingRows], group: str, effort: int = 1) -> GroupRanker:
        random = np.random.default_rng([self.experiment.design.seed, 11, GROUPS.index(group)])
        steps = effort * self.experiment.settings.anneal_steps
        weights, strengths = anneal(rows, self.experiment.metric, steps, random)
        return GroupRanker(method="anneal", weights=weights, strengths=strengths)

    def _annealed_groups(self, *passes: Pass) -> Rankers:
        """Groups that are too small to learn from share weights learned on everyone."""
        own = {group: [each for part in passes for each in part.rows(group)] for group in GROUPS}
        small = [group for group in GROUPS if _size(own[group]) < _FEWEST_FOR_OWN_WEIGHTS]
        jobs = {group: own[group] for group in GROUPS if group not in small}
        if small:
            pooled = [each for part in passes for each in part.rows() if each.n_queries]
            jobs[small[0]] = pooled[:: 1 + _size(pooled) // _POOLED_FOR_SMALL_GROUPS]
        executor = self.experiment.executor
        done = ordered_map(lambda name: self._annealed(jobs[name], name), jobs, executor.threads)
        rankers = dict(zip(jobs, executor.track(done, "Annealing", len(jobs)), strict=True))
        return {group: rankers[small[0] if group in small else group] for group in GROUPS}


def validated(
    experiment: Experiment,
    final: Rankers,
    shortlists: Mapping[str, Shortlists],
    earlier: Rankers,
    learn: bool = True,
) -> tuple[dict[str, GroupRanker], dict[str, Validation]]:
    """Validate the `earlier` rankers' shortlists, and copy the filter strengths to the `final`."""
    tags, rankers, validations = main_tags(experiment.targets.dataset.items), dict(final), {}

    def validate(group: str) -> tuple[dict[str, float], Validation]:
        own, start = shortlists[group], earlier[group].strengths
        unobserved = experiment.unobserved(own.baselines.queries)
        return own.validated(start, tags, experiment.metric, unobserved, learn=learn)

    results = ordered_map(validate, shortlists, experiment.executor.threads)
    for group, (strengths, validation) in zip(shortlists, results, strict=True):
        rankers[group] = replace(final[group], strengths=strengths)
        validations[group] = replace(validation, ranker_key=rankers[group].key)
    return rankers, validations
