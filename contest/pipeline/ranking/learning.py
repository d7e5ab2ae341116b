"""Learn a blend on the hold-outs: train on most users, judge on the rest, then train on all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from algos.diversity import main_tags
from algos.parallel import ordered_map
from blending.groups import GROUPS
from blending.rankers.anneal import anneal
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.model import Model, Training
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Retrieval
from blending.validation.scoring import ValidationLists
from contest.pipeline.ranking.bias import measure_bias
from contest.pipeline.ranking.blend import Blend, Validation, ranker_key
from contest.pipeline.ranking.outcomes import estimator_of, joined
from contest.pipeline.ranking.passes import Passes, Samples
from contest.pipeline.ranking.stages import Stages

# In queries with an answer among their candidates. Below the first, a learned ranker is noise.
_FEWEST_TO_LEARN = 60
_FEWEST_FOR_OWN_WEIGHTS = 300
_POOLED_FOR_SMALL_GROUPS = 4000
_LONGER_ANNEALING = 4


def _joined(*parts: Samples) -> list[TrainingRows]:
    return [sample for samples in parts for own in samples.values() for sample in own]


def _size(samples: Sequence[TrainingRows]) -> int:
    return sum(sample.n_queries for sample in samples)


class Learner:
    """Learns records by one method, for candidates made by one retrieval."""

    def __init__(self, stages: Stages, retrieval: Retrieval, method: str) -> None:
        self.stages, self.retrieval, self.method = stages, retrieval, method
        self.settings, self.passes = stages.setup.blend, Passes(stages, retrieval, method)

    def learn(self) -> Blend:
        """Learn every group's ranker."""
        training = self.passes.gather(GROUPS)
        models: dict[str, Model] = {}
        learns = _size(_joined(training)) >= _FEWEST_TO_LEARN
        if not learns:
            rankers = dict.fromkeys(GROUPS, GroupRanker(method="fusion"))
            trials = self.passes.judge(rankers, everyone=True)[1]
            rankers, validations = self._settle(rankers, rankers, trials, learn=False)
        elif self.method == "anneal":
            tried = self._annealed_groups(training)
            more, trials = self.passes.judge(tried)
            rankers, validations = self._settle(
                tried, self._annealed_groups(training, more), trials
            )
        else:
            epochs, trees = self._epochs(training), self.settings.trees
            judged = (
                self._training(training).new_model(epochs, trees).shrunk(_size(_joined(training)))
            )
            tried = dict.fromkeys(GROUPS, self._with_model(judged))
            more, trials = self.passes.judge(tried)
            final = self._training(training, more).refitted(judged, epochs, trees)
            final = final.shrunk(_size(_joined(training, more)))
            refitted = dict.fromkeys(GROUPS, self._with_model(final))
            rankers, validations = self._settle(tried, refitted, trials)
            models = {"judged": judged, "final": final}
        blend = Blend(
            key=self.stages.key,
            method=self.method,
            sources=tuple(self.retrieval.plan),
            retrievers=dict(self.retrieval.retrievers or {}),
            features=self.passes.features,
            rankers=rankers,
            validations=validations,
            models=models,
            correction=measure_bias(self.stages, self.retrieval),
        )
        # The newest window is judged whole, so there is no sample of its users to correct.
        if not (learns and validations) or self.stages.setup.design.kind == "window":
            return blend
        estimator, wider = estimator_of(self.stages, blend), self.passes.fusion_so_far()
        return replace(blend, correction=estimator.controlled(joined(blend, "corrected"), wider))

    def learn_group(self, blend: Blend, group: str) -> Blend | None:
        """Return the blend with a longer search for one group; None if that has too few users."""
        training = self.passes.gather([group])
        if _size(training[group]) < _FEWEST_TO_LEARN:
            return None
        epochs, trees = self._epochs(training), self.settings.trees

        def fit(start: str, *parts: Samples) -> GroupRanker:
            if self.method == "anneal":
                return self._annealed(_joined(*parts), group, _LONGER_ANNEALING)
            own, shared = self._training(*parts), blend.models.get(start)
            if shared is None:
                return self._with_model(own.new_model(epochs, 2 * trees).shrunk(own.n_queries))
            model = own.continued(shared, ceil(epochs / 2), trees)
            return self._with_model(replace(model, trust=shared.trust))

        tried = fit("judged", training)
        more, trials = self.passes.judge({group: tried})
        if not trials:
            return None
        refitted = fit("final", training, more)
        rankers, validations = self._settle({group: tried}, {group: refitted}, trials)
        return replace(
            blend,
            rankers=blend.rankers | rankers,
            validations=blend.validations | validations,
            models=blend.models | ({group: tried.model} if tried.model else {}),
        )

    def judge_again(self, blend: Blend, groups: Sequence[str]) -> Blend:
        """Return the blend with new validations on some groups' rankers, as they stand."""
        rankers = {group: blend.rankers[group] for group in groups}
        tried = {group: blend.as_judged(group) for group in groups}
        validations = self._settle(tried, rankers, self.passes.judge(tried)[1], learn=False)[1]
        return replace(blend, validations=blend.validations | validations)

    def _training(self, *parts: Samples) -> Training:
        stage, trees = self.stages.real, self.settings.lightgbm.chosen
        return Training(_joined(*parts), stage.seed, stage.threads, stage.progress.track, trees)

    def _epochs(self, samples: Samples) -> int:
        return self.settings.epochs or self._training(samples).usual_epochs

    def _with_model(self, model: Model) -> GroupRanker:
        return GroupRanker(method="lightgbm", model=model, features=self.passes.features)

    def _annealed(
        self, samples: Sequence[TrainingRows], group: str, effort: int = 1
    ) -> GroupRanker:
        random = np.random.default_rng([self.stages.real.seed, 11, GROUPS.index(group)])
        steps = effort * self.settings.anneal_steps
        weights, strengths = anneal(samples, self.stages.setup.metric, steps, random)
        return GroupRanker(method="anneal", weights=weights, strengths=strengths)

    def _annealed_groups(self, *parts: Samples) -> dict[str, GroupRanker]:
        """Groups that are too small to learn from share weights learned on everyone."""
        own = {group: [each for part in parts for each in part[group]] for group in GROUPS}
        small = [group for group in GROUPS if _size(own[group]) < _FEWEST_FOR_OWN_WEIGHTS]
        jobs = {group: own[group] for group in GROUPS if group not in small}
        if small:
            pooled = [each for each in _joined(*parts) if each.n_queries]
            jobs[small[0]] = pooled[:: 1 + _size(pooled) // _POOLED_FOR_SMALL_GROUPS]
        done = ordered_map(lambda name: self._annealed(jobs[name], name), jobs, self.stages.threads)
        tracked = self.stages.progress.track(done, "Annealing", len(jobs))
        rankers = dict(zip(jobs, tracked, strict=True))
        return {group: rankers[small[0] if group in small else group] for group in GROUPS}

    def _settle(
        self,
        tried: Mapping[str, GroupRanker],
        final: Mapping[str, GroupRanker],
        trials: Mapping[str, ValidationLists],
        *,
        learn: bool = True,
    ) -> tuple[dict[str, GroupRanker], dict[str, Validation]]:
        """Copy the validated filter strengths and scores to the refitted rankers."""
        tags, metric = main_tags(self.stages.contest.dataset.items), self.stages.setup.metric
        rankers, validations = dict(final), {}
        settled = ordered_map(
            lambda group: trials[group].settle(tried[group], tags, metric, learn=learn),
            trials,
            self.stages.threads,
        )
        for (group, trial), (strengths, numerators) in zip(trials.items(), settled, strict=True):
            rankers[group] = replace(final[group], strengths=strengths)
            validations[group] = Validation(
                judged=trial.judged,
                numerators=numerators,
                corrected=trial.corrected(
                    numerators, strengths, tags, metric, self.stages.unobserved(trial.judged)
                ),
                ceilings=trial.ceilings,
                fused=trial.fused,
                singles=trial.singles,
                ranker_key=ranker_key(rankers[group]),
            )
        return rankers, validations
