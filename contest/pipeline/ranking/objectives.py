"""Join the blends of a contest's several objectives into one estimate and one submission."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from blending.blend import Blend
from blending.validation.result import Estimate
from contest.errors import ContestError
from contest.pipeline.job import Job
from contest.pipeline.previous_run import Outcomes
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ranking.listing import query_lists
from contest.results import BlendResult, GroupResult


@dataclass(frozen=True)
class Objectives:
    """Its methods are a job's, but take a blend for each objective."""

    job: RankingJob

    @cached_property
    def jobs(self) -> list[RankingJob]:
        """One for each objective."""
        return [self.job.for_objective(number) for number in range(len(self._weights))]

    @property
    def _weights(self) -> dict[str, float]:
        return self.job.contest.config.objective_weights

    def _mean(self, parts: Sequence[Estimate]) -> Estimate:
        """The objectives' errors go together, so the interval's ends are averaged too."""
        counts = Estimate(targets=parts[0].targets, judged=sum(each.judged for each in parts))
        if any(each.interval is None for each in parts):
            return counts
        figures = [(e.estimate, e.best_source_score, e.ceiling, *(e.interval or ())) for e in parts]
        weights = np.array(list(self._weights.values()))
        estimate, best, ceiling, low, high = (weights @ np.array(figures)).tolist()
        return replace(
            counts,
            estimate=estimate,
            interval=(low, high),
            best_source="/".join(dict.fromkeys(each.best_source or "" for each in parts)),
            best_source_score=best,
            ceiling=ceiling,
        )

    def result(self, blends: Sequence[Blend]) -> BlendResult:
        """Return the weighted estimate, and each objective's own result."""
        parts = [job.result(blend) for job, blend in zip(self.jobs, blends, strict=True)]
        groups = {
            name: GroupResult(
                **asdict(self._mean([each.groups[name] for each in parts])),
                method="/".join(dict.fromkeys(each.groups[name].method for each in parts)),
            )
            for name in parts[0].groups
        }
        return BlendResult(
            **asdict(self._mean(parts)),
            metric=parts[0].metric,
            groups=groups,
            quick=parts[0].quick,
            best=parts[0].best,
            objectives=dict(zip(self._weights, parts, strict=True)),
        )

    def outcomes(self, blends: Sequence[Blend]) -> Outcomes:
        """Return all the validation queries, scaled so that their mean is the weighted score."""
        parts = [job.outcomes(blend) for job, blend in zip(self.jobs, blends, strict=True)]
        sizes = np.array([each.weights @ each.denominators for each in parts])
        factors = np.array(list(self._weights.values())) * sizes.sum() / sizes
        return Outcomes(
            metric=parts[0].metric,
            numerators=np.concatenate(
                [each.numerators * factor for each, factor in zip(parts, factors, strict=True)]
            ),
            denominators=np.concatenate([each.denominators for each in parts]),
            weights=np.concatenate([each.weights for each in parts]),
            users=np.concatenate([each.users for each in parts]),
            scale=float(np.average([each.scale for each in parts], weights=factors * sizes)),
            scored=sum(each.scored for each in parts),
            questions=lambda: np.concatenate(
                [each.questions() + np.uint64(at) for at, each in enumerate(parts)]
            ),
        )

    def answers(self, blends: Sequence[Blend]) -> np.ndarray:
        """Return a list for each row of the submission."""
        job, first = self.job, blends[0].retrieval
        # Only an edit by hand sets one objective's candidates apart.
        alike = all(each.retrieval == first for each in blends)
        batches = [blends] if alike else [[each] for each in blends]
        lists = np.hstack([query_lists(job.experiment, job.executor, own) for own in batches])
        return lists[job.experiment.query_of_row, job.contest.targets.objectives]


def one_objective(job: Job, name: str | None) -> Job:
    """Return the job of the named objective, or else of the one that weighs most."""
    weights = job.contest.config.objective_weights
    if name is not None and name.lower() not in weights:
        known = f"Use one of: {', '.join(weights)}." if weights else "The config has none."
        raise ContestError(f"there is no objective `{name}`. {known}")
    if not weights:
        return job
    if name is None:
        name = max(weights, key=weights.__getitem__)
        job.progress.note(f"This is about the objective `{name}`. --objective chooses another.")
    assert isinstance(job, RankingJob)
    return job.for_objective(list(weights).index(name.lower()))
