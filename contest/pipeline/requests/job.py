"""The commands of a contest of requests, as a library."""

__lazy_modules__ = ["contest.pipeline.requests.outside_scores"]

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from algos.data.arrays import Arrays
from algos.sources import source_of, with_dependencies
from blending.rankers.group_ranker import editable
from blending.requests.blend import RequestBlend
from blending.requests.train import RequestLearner, single_features
from blending.validation.result import Estimate
from contest.errors import ContestError
from contest.loading import Contest
from contest.pipeline.job import Job
from contest.pipeline.memory import Forecast, of_requests
from contest.pipeline.planning import unknown_source
from contest.pipeline.previous_run import Outcomes, id_hashes
from contest.pipeline.requests.outside_scores import outside_scores
from contest.pipeline.requests.setup import set_up
from contest.pipeline.requests.stored import from_stored_form, stored_form
from contest.plugins.suspects import leak_error, suspects
from contest.progress import Progress
from contest.results import SourceResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import Metric

_AUC = Metric("auc")
_FEATURES_SHOWN = 12
_TOO_GOOD = 0.5  # of the way from the best other feature's AUC to 1
_FEWEST_TO_ACCUSE = 50


class RequestJob(Job[RequestBlend]):
    """A contest whose answers are a score for each shown row."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        super().__init__(contest, workspace, progress, options)
        self.experiment, self.executor = set_up(contest, Cache(workspace.cache), progress, options)
        self.key = self.executor.key

    def _alone(self, sources: Sequence[str], metric: Metric) -> tuple[dict[str, float], int]:
        """Return each feature's score on the validation requests, best first, and their number."""
        own = self.experiment
        rows = own.labelled(own.retrieval(with_dependencies(own.sources, sources)), validation=True)
        scale = len(self.contest.targets) / len(rows) if metric.is_count else 1
        scores = {
            name: scale * metric.total(*outcomes)
            for name, *outcomes in single_features(rows, metric, self.executor.threads)
        }
        return dict(sorted(scores.items(), key=lambda each: -each[1])), int(rows.has_order.sum())

    def _measured(self, sources: Sequence[str], features: int, skipped: dict) -> SourcesResult:
        metric, started = self.experiment.metric, perf_counter()
        metric = metric if metric.sign > 0 else _AUC  # a feature alone gives no chances
        scores = self._alone(sources, metric)[0]
        others = [name for name in scores if source_of(name) not in self.experiment.sources]
        shown = [*(name for name in scores if name in sources), *others[:features]]
        seconds = (perf_counter() - started) / max(len(shown), 1)
        results = [SourceResult(name=n, score=scores[n], seconds=seconds, file=None) for n in shown]
        return SourcesResult(metric=str(metric), sources=results, skipped=skipped)

    def forecast(self, learning: bool) -> Forecast:
        return of_requests(self.contest, self.experiment)

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        self.refuse_leaks()
        return self._measured(
            list(self.experiment.sources), _FEATURES_SHOWN, self.experiment.skipped
        )

    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        own = self.experiment
        if then:
            raise ContestError("--then filters lists, and all shown rows are ranked. Leave it out.")
        if name in own.skipped:
            raise ContestError(f"`{name}` cannot run: {own.skipped[name]}. Run another.")
        if not own.sources:
            raise ContestError("Sources need `user` and `item` in [requests]. Use `run-all`.")
        if name not in own.sources:
            raise ContestError(unknown_source(name, list(own.sources)))
        return self._measured([name], 0, {})

    def refuse_leaks(self) -> None:
        config, sources = self.contest.config, list(self.experiment.sources)
        if not (names := suspects(config, sources, "plugin")):
            return
        scores, size = self._alone(sources, _AUC)
        best = max((score for n, score in scores.items() if source_of(n) not in names), default=0.5)
        for name, score in scores.items():
            if size >= _FEWEST_TO_ACCUSE and score > max(best + _TOO_GOOD * (1 - best), 0.9):
                raise leak_error(
                    config,
                    source_of(name),
                    f"The plug-in `{source_of(name)}` looks as if it saw the labels: alone, its "
                    f"AUC is {score:.2f}, and the best other feature's {best:.2f}",
                )

    def learner(self, method: str | None) -> RequestLearner:
        return RequestLearner(self.experiment, method or self.experiment.settings.method)

    def learn_group(
        self, blend: RequestBlend, group: str, method: str | None
    ) -> RequestBlend | None:
        return self.learner(method or blend.rankers[group].method).learn_group(blend, group)

    def with_edits_validated(self, blend: RequestBlend) -> RequestBlend:
        keys = blend.validation.ranker_keys
        if not (edited := [name for name, own in blend.rankers.items() if own.key != keys[name]]):
            return blend
        self.progress.note(f"Validating the edited blend for: {', '.join(edited)}.")
        return self.learner(blend.method).validate_again(blend)

    def from_scores(self, path: Path) -> tuple[RequestBlend, np.ndarray]:
        return outside_scores(self, path)

    def estimates(self, blend: RequestBlend) -> tuple[dict[str, Estimate], list[float]]:
        return blend.estimates(self.experiment), []

    def outcomes(self, blend: RequestBlend) -> Outcomes:
        own, metric, logged = blend.validation, self.experiment.metric, self.contest.logged_ids
        assert logged is not None
        return Outcomes(
            metric=metric,
            numerators=own.numerators,
            denominators=own.denominators,
            weights=np.ones(len(own.ids)),
            users=self.experiment.requests.clusters(own.ids),
            scale=len(self.contest.targets) * own.denominators.mean() if metric.is_count else 1.0,
            scored=len(self.contest.targets),
            questions=lambda: id_hashes(logged, own.ids),
        )

    def note_limits(self, blend: RequestBlend) -> None:
        if self.experiment.requests.times is not None and not self.experiment.split.by_time:
            self.progress.note(
                "The targets are no later than the log, so hold-outs are drawn at random too."
            )

    def answers(self, blend: RequestBlend) -> np.ndarray:
        return np.concatenate(list(blend.answers(self.experiment, self.experiment.split.targets)))

    def stored_form(self, blend: RequestBlend) -> tuple[dict[str, Any], Arrays]:
        return stored_form(blend, self.key)

    def from_stored_form(self, document: dict[str, Any], arrays: Arrays) -> RequestBlend:
        return from_stored_form(document, arrays, self.experiment, self.store.file)

    def editable(self, blend: RequestBlend) -> dict[str, set[str]]:
        return editable(blend.features) | {"strengths": set()}
