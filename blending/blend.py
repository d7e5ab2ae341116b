"""A learned top-N blend, and the estimate that its validation gives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algos.data.arrays import stacked
from blending.experiment import Experiment
from blending.features.table import Feature
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.model import Model
from blending.retrieval.block import Retrieval
from blending.validation.estimate import Correction, Estimator
from blending.validation.result import Estimate, Validation


@dataclass(frozen=True, kw_only=True)
class Blend:
    """A ranker for every group, and a validation for each group that had users for one."""

    method: str  # the one that was asked for
    retrieval: Retrieval
    features: tuple[Feature, ...]
    rankers: dict[str, GroupRanker]
    validations: dict[str, Validation]
    # "validated" and "final": the model for all, before and after it saw the validation users.
    # A group with its own model has the validated form of that under its name.
    models: dict[str, Model]
    correction: Correction

    def as_validated(self, group: str) -> GroupRanker:
        """A final model has seen the validation users, so its earlier self stands in for it."""
        ranker = self.rankers[group]
        if ranker.model is None:
            return ranker
        return replace(ranker, model=self.models[group if group in self.models else "validated"])

    @cached_property
    def validation(self) -> Validation:
        """All groups' together; there must be one."""
        return stacked(list(self.validations.values()))

    def estimator(self, experiment: Experiment) -> Estimator:
        """Return the estimator for the validation, with all that is known about its bias."""
        own = self.validation
        return experiment.estimator(own.queries, correction=self.correction, fused=own.fused)

    def estimates(self, experiment: Experiment) -> tuple[dict[str, Estimate], list[float]]:
        """Return the estimate by group and for "all", then each hold-out's."""
        targets = experiment.groups.masks(experiment.target_lengths)
        sizes = {name: int(np.count_nonzero(own)) for name, own in targets.items()}
        if not self.validations:
            return {name: Estimate(targets=size, judged=0) for name, size in sizes.items()}, []
        estimator, own = self.estimator(experiment), self.validation
        estimates = {
            name: estimator.estimate(own, among, sizes[name])
            for name, among in experiment.groups.masks(own.queries.lengths).items()
        }
        return estimates, estimator.by_holdout(own.corrected)
