"""Learn a blend for requests, in the steps that every kind of contest takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algos.errors import SettingError
from algos.parallel import ordered_map
from blending.groups import GROUPS
from blending.rankers.calibration import Calibration
from blending.rankers.forest import Forest
from blending.rankers.group_ranker import GroupRanker
from blending.requests.blend import RequestBlend, RequestValidation
from blending.requests.experiment import RequestExperiment
from blending.requests.labelled import Labelled
from blending.requests.rankers import RankerFitter
from blending.retrieval.block import Retrieval
from submissions.evaluation.metrics import Metric

_FEWEST_REQUESTS = 10
_FEWEST_FOR_A_GROUP = 300
_LEVEL_TREES = 60


@dataclass(frozen=True)
class LoggedRows:
    """What a blend is learned from. No training row's features rest on a validation label."""

    retrieval: Retrieval
    training: Labelled
    validation: Labelled


@dataclass(frozen=True)
class Fitted:
    """Rankers that have not seen the validation requests."""

    rankers: dict[str, GroupRanker]
    used: np.ndarray | None  # the features that trees read
    level: Forest | None


def single_features(
    rows: Labelled, metric: Metric, threads: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each feature's outcomes when it ranks alone, in the direction that suits it."""
    surprise, ranks = rows.lists.centred(rows.labels), rows.table.rows_by_subject("share")

    def alone(name: str) -> tuple[str, np.ndarray, np.ndarray]:
        values = rows.table.values[ranks[name]]
        return name, *rows.outcomes(metric, values if values @ surprise >= 0 else -values)

    yield from ordered_map(alone, list(ranks), threads)


@dataclass(frozen=True)
class RequestLearner:
    """`method` is "lightgbm" or "anneal"."""

    experiment: RequestExperiment
    method: str

    @cached_property
    def _fitter(self) -> RankerFitter:
        return RankerFitter(self.experiment)

    def fit_sources(self) -> Retrieval:
        """Every source scores the shown rows, and is fitted when a fold first asks for it."""
        return self.experiment.retrieval(self.experiment.sources)

    def training_rows(self, retrieval: Retrieval) -> LoggedRows:
        """Describe the logged requests."""
        own = self.experiment
        training, validation = (own.labelled(retrieval, each) for each in (False, True))
        if not any(each.kind == "share" for each in training.table.features):
            message = "nothing tells a request's rows apart. Name `numbers`, `tags` or `item`."
            raise SettingError(message, "requests")
        if (count := np.count_nonzero(training.has_order)) < _FEWEST_REQUESTS:
            raise SettingError(
                f"only {count} of the requests to learn from have both chosen and other rows, and "
                f"it takes {_FEWEST_REQUESTS}. Check the labels, or give a longer log.",
                "requests",
            )
        return LoggedRows(retrieval, training, validation)

    def _fit(self, rows: Labelled, used: np.ndarray | None = None) -> GroupRanker:
        if self.method == "anneal":
            return self._fitter.annealed(rows)
        return self._fitter.model(
            rows, self._fitter.useful_features(rows) if used is None else used
        )

    def train(self, rows: LoggedRows) -> Fitted:
        """One model serves all groups. Weights are annealed for each group that is large enough."""
        own, training, level = self.experiment, rows.training, None
        used = None if self.method == "anneal" else self._fitter.useful_features(training)
        rankers = dict.fromkeys(GROUPS, self._fit(training, used))
        for group in GROUPS if self.method == "anneal" else ():
            if (members := self._members(training, group)) and len(members) < len(training):
                rankers[group] = self._fit(members)
        chosen = training.lists.reduce(np.add, training.labels)
        if not own.requests.is_graded and np.mean(chosen != np.median(chosen)) > 0.05:
            every = np.arange(len(training.table.features))
            settings = {"objective": "binary", "learning_rate": 0.1}
            level = self._fitter.pointwise(training, every, _LEVEL_TREES, **settings)
        return Fitted(rankers, used, level)

    def _members(self, rows: Labelled, group: str) -> Labelled | None:
        among = self.experiment.groups.masks(rows.lengths)[group]
        return rows.where(among) if (among & rows.has_order).sum() >= _FEWEST_FOR_A_GROUP else None

    def validate(self, fitted: Fitted, rows: LoggedRows) -> RequestBlend:
        """Measure the rankers, and then let the model learn from the validation requests too."""
        blend = self._validated(fitted.rankers, fitted.level, rows.retrieval, rows.validation)
        if self.method == "anneal":
            return blend
        every = Labelled.stack([rows.training, self.experiment.to_learn_from(rows.validation)])
        final = self._fit(every, fitted.used)
        return _finished(blend, dict.fromkeys(GROUPS, final))

    def _validated(
        self,
        rankers: dict[str, GroupRanker],
        level: Forest | None,
        retrieval: Retrieval,
        rows: Labelled,
    ) -> RequestBlend:
        own, calibrations = self.experiment, dict[str, Calibration]()
        for key, ranker in {each.key: each for each in rankers.values()}.items():
            if not own.requests.is_graded:
                scores = ranker.predict(rows.table)
                calibration = Calibration.fit(rows.table, scores, rows.labels, level)
                calibrations |= {name: calibration for name in GROUPS if rankers[name].key == key}
        blend = RequestBlend(
            method=self.method,
            retrieval=retrieval,
            features=rows.table.features,
            rankers=rankers,
            stand_ins={name: each for name, each in rankers.items() if each.model},
            calibrations=calibrations,
            validation=self.validation(rows, np.zeros(len(rows.labels))),
        )
        values = blend.values(rows.table, own.groups.of(rows.lengths))
        outcomes = rows.outcomes(own.metric, values)[0]
        return _finished(
            replace(blend, validation=replace(blend.validation, numerators=outcomes)), rankers
        )

    def validation(self, rows: Labelled, values: np.ndarray) -> RequestValidation:
        """Return how some values of the validation rows do, beside the best single feature."""
        own = self.experiment
        numerators, denominators = rows.outcomes(own.metric, values)
        singles = (
            single_features(rows, own.metric, own.executor.threads) if own.metric.sign > 0 else ()
        )
        name, best, _ = max(singles, key=lambda each: each[1].sum(), default=("", numerators, None))
        return RequestValidation(
            ids=rows.ids,
            lengths=rows.lengths,
            numerators=numerators,
            denominators=denominators,
            best_feature=name,
            of_best_feature=best,
            ranker_keys={},
        )

    def validate_again(self, blend: RequestBlend, **changed: GroupRanker) -> RequestBlend:
        """Measure a blend after edits, or with other rankers for some groups."""
        unseen = {
            name: blend.stand_ins.get(name, each) if each.model else each
            for name, each in blend.rankers.items()
        }
        level = next((each.level for each in blend.calibrations.values()), None)
        rows = self.experiment.labelled(blend.retrieval, validation=True)
        validated = self._validated(unseen | changed, level, blend.retrieval, rows)
        stand_ins = blend.stand_ins | validated.stand_ins
        return _finished(
            replace(validated, method=blend.method, stand_ins=stand_ins), blend.rankers | changed
        )

    def learn_group(self, blend: RequestBlend, group: str) -> RequestBlend | None:
        """Fit a ranker to one group's requests alone; None if they are too few."""
        members = self._members(self.experiment.labelled(blend.retrieval, validation=False), group)
        return self.validate_again(blend, **{group: self._fit(members)}) if members else None


def _finished(blend: RequestBlend, rankers: dict[str, GroupRanker]) -> RequestBlend:
    """Put in the rankers that answer the targets, for which the validation speaks."""
    keys = {name: ranker.key for name, ranker in rankers.items()}
    return replace(blend, rankers=rankers, validation=replace(blend.validation, ranker_keys=keys))
