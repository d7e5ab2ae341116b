"""A learned blend for requests, and the estimate that its validation gives."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from algos.splits.request_folds import RequestFold
from blending.features.table import Feature, FeatureTable
from blending.groups import GROUPS
from blending.rankers.calibration import Calibration
from blending.rankers.group_ranker import GroupRanker
from blending.requests.experiment import RequestExperiment
from blending.retrieval.block import Retrieval
from blending.validation.result import Estimate
from submissions.evaluation.significance import clustered_margin

_FEWEST_FOR_INTERVAL = 10  # fewer requests can all score alike by chance
_TIME_BLOCKS = 12


@dataclass(frozen=True, kw_only=True)
class RequestValidation:
    """One value for each validation request."""

    ids: np.ndarray
    lengths: np.ndarray  # of the histories
    numerators: np.ndarray
    denominators: np.ndarray
    best_feature: str  # the one that ranks best alone; empty where the metric needs chances
    of_best_feature: np.ndarray
    ranker_keys: dict[str, str]  # by group; another key shows an edit by hand


@dataclass(frozen=True, kw_only=True)
class RequestBlend:
    """A ranker for every group and, where labels are 0 or 1, its calibration."""

    method: str
    retrieval: Retrieval
    features: tuple[Feature, ...]
    rankers: dict[str, GroupRanker]
    stand_ins: dict[str, GroupRanker]  # each model before it saw the validation requests
    calibrations: dict[str, Calibration]
    validation: RequestValidation

    def values(self, table: FeatureTable, groups: np.ndarray) -> np.ndarray:
        """Return each row's chance, or its score where labels are grades."""
        values, by_key = np.empty(table.values.shape[1]), {}
        for place in np.unique(groups):
            ranker, rows = self.rankers[GROUPS[place]], table.candidates.spread(groups == place)
            if ranker.key not in by_key:
                by_key[ranker.key] = ranker.predict(table)
            scores, calibration = by_key[ranker.key], self.calibrations.get(GROUPS[place])
            values[rows] = (calibration.chances(table, scores) if calibration else scores)[rows]
        return values

    def answers(self, experiment: RequestExperiment, fold: RequestFold) -> Iterator[np.ndarray]:
        """Yield `values` for a fold's rows, in their order."""
        for ids, table in experiment.tables(fold, self.retrieval):
            yield self.values(table, experiment.groups.of(experiment.lengths(fold, ids)))

    def estimates(self, experiment: RequestExperiment) -> dict[str, Estimate]:
        """Return the estimate by group and for "all"."""
        fold, groups = experiment.split.targets, experiment.groups
        targets = groups.masks(experiment.lengths(fold, fold.ids))
        return {
            name: self._estimate(experiment, among, int(np.count_nonzero(targets[name])))
            for name, among in groups.masks(self.validation.lengths).items()
        }

    def _estimate(self, experiment: RequestExperiment, among: np.ndarray, targets: int) -> Estimate:
        own, metric = self.validation, experiment.metric
        if not (counted := among & (own.denominators > 0)).any():
            return Estimate(targets=targets, judged=0)
        sizes, ids = own.denominators[counted], own.ids[counted]
        scale = targets * counted.sum() / among.sum() if metric.is_count else 1.0
        values = scale * own.numerators[counted] / sizes
        clusterings = [experiment.requests.clusters(ids)]
        # A day's news moves all of its requests.
        if experiment.split.by_time and len(ids) > _TIME_BLOCKS:
            clusterings.append(np.argsort(np.argsort(ids)) * _TIME_BLOCKS // len(ids))
        margin = max(clustered_margin(values, sizes, each, targets) or 0 for each in clusterings)
        estimate = float(np.average(values, weights=sizes))
        alone = float(scale * own.of_best_feature[counted].sum() / sizes.sum())
        low, high = np.clip([estimate - margin, estimate + margin], 0, metric.highest(targets))
        return Estimate(
            targets=targets,
            judged=len(ids),
            estimate=estimate,
            interval=(float(low), float(high)) if len(ids) >= _FEWEST_FOR_INTERVAL else None,
            best_source=own.best_feature or None,
            best_source_score=alone if own.best_feature else None,
        )
