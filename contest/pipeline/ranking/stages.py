"""Set a contest's stages up: the real one, and one for each hold-out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import vstack

from algos.data.histories import Histories
from algos.sources import Sources
from algos.splits.holdouts import Holdout, draw_holdouts
from algos.splits.matching import answer_chances
from blending.validation.estimate import Estimator, ValidationQueries
from blending.validation.unobserved_positives import UnobservedPositives
from contest.loading import Contest
from contest.loading.contest import to_arrays
from contest.pipeline.ranking.setup import Setup
from contest.pipeline.ranking.stage import Stage
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache, array_digest, digest

# Left out of the key while unset, so that blends stored without them still match.
_ONLY_IF_SET = ("baskets", "whole_steps", "new_answers")


@dataclass(frozen=True)
class Stages:
    """Each is made when first needed. The real stage asks about each target user once."""

    contest: Contest
    setup: Setup
    cache: Cache
    progress: Progress
    options: RunOptions

    @property
    def threads(self) -> int:
        """How many threads a step may use."""
        return self.options.threads

    @cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.contest.targets.users, return_inverse=True)

    @property
    def query_of_row(self) -> np.ndarray:
        """For each row of the submission, its user's position among the real stage's queries."""
        return self._targets[1]

    def _facing(self, queries: Histories) -> Histories:
        """Say whether answers follow the history. A new session's age counts from its own end."""
        design = self.setup.design
        now = -np.inf if design.others and design.kind != "window" else queries.now
        return replace(queries, now=now, looks_ahead=design.kind != "random")

    @cached_property
    def real(self) -> Stage:
        """Every row that may be learned from, and the targets."""
        dataset, users = self.contest.dataset, self._targets[0]
        candidates, now = (
            self.contest.config.candidates,
            dataset.events.end(dataset.events.learnable),
        )
        return Stage(
            name="targets",
            dataset=dataset,
            data_key=array_digest(to_arrays({"dataset": dataset})),
            queries=self._facing(Histories.of(dataset, dataset.events, users, now)),
            most_rows=self.setup.most_rows,
            now=now,
            only=None if dataset.rules.only is None else dataset.rules.only[users],
            active_days=candidates.active_days if candidates else None,
            drifts=self.setup.design.kind == "window",
            cache=self.cache,
            progress=self.progress,
            options=self.options,
        )

    @cached_property
    def holdouts(self) -> list[tuple[Holdout, Stage]]:
        """The hold-outs, newest first."""
        drawn = draw_holdouts(self.contest.dataset, self.setup.design, self.real.queries)
        if not drawn and self.setup.design.days is not None:
            raise self.contest.config.error(
                f"no window of {self.setup.design.days:g} days has both answers in it and rows "
                "before it. Check the `time` column, or give fewer `days`.",
                "holdout",
                "days",
            )
        return [
            (
                holdout,
                replace(
                    self.real,
                    name=f"{'quick-' * self.setup.quick}holdout-{number}",
                    queries=self._facing(holdout.queries),
                    now=holdout.queries.now,
                    only=holdout.only,
                    visible=holdout.visible,
                    possible=holdout.possible,
                ),
            )
            for number, holdout in enumerate(drawn, 1)
        ]

    @cached_property
    def key(self) -> str:
        """A hash of the inputs and settings, on which a learned blend depends."""
        setup, real, config = self.setup, self.real, self.contest.config
        given = {} if setup.design.given is None else {"given": setup.design.given}
        design = asdict(replace(setup.design, given=None))
        return digest(
            real.data_key,
            real.active_days,
            real.most_rows,
            array_digest({"targets": real.queries.users, **given}),
            setup.metric.ungraded,
            {name: value for name, value in design.items() if value or name not in _ONLY_IF_SET},
            # Only what the user wrote, so that a release with more settings keeps the blend.
            [config.groups, config.blend, config.sources],
            [each.source.fingerprint for each in setup.sources.values() if each.source.fingerprint],
            setup.quick,
        )

    def fitting_next(self, numbers: Sequence[int], plan: Sources) -> AbstractContextManager[None]:
        """Fit the first of these hold-outs, if there is one, while the caller does other work."""
        return self.holdouts[numbers[0]][1].fitting_ahead(plan) if numbers else nullcontext()

    def unobserved(self, judged: ValidationQueries) -> UnobservedPositives | None:
        """Describe the organiser's hidden share, if its items can be among these queries' lists."""
        if not self.setup.design.share or self.contest.dataset.rules.only is not None:
            return None
        holdouts, n_users = [each for each, _ in self.holdouts], self.contest.dataset.n_users
        asked = np.concatenate(
            [at * n_users + each.queries.users.astype(int) for at, each in enumerate(holdouts)]
        )
        rows = np.searchsorted(asked, judged.holdouts * n_users + judged.users)
        return UnobservedPositives(
            self.setup.design.share, vstack([each.drawn for each in holdouts], "csr")[rows]
        )

    @cached_property
    def _answer_chances(self) -> np.ndarray | None:
        dataset, design = self.contest.dataset, self.setup.design
        if not design.share or design.others or self.setup.metric.is_count:
            return None
        everyone = Histories.of_everyone(dataset)
        return answer_chances(everyone.lengths, self.contest.targets.users, design.share)

    def estimator(self, judged: ValidationQueries) -> Estimator:
        """Return the estimator that lets these queries stand for the targets."""
        design, lengths = self.setup.design, self.real.queries.lengths[self.query_of_row]
        matched = design.kind != "window"
        return Estimator(
            self.setup.metric, judged, lengths, matched, design.steps_back, self._answer_chances
        )
