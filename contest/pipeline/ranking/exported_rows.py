"""The rows of the exported feature table, which scores from outside must match."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from blending.blend import Blend
from blending.retrieval.block import Retrieval

if TYPE_CHECKING:
    from contest.pipeline.ranking.job import RankingJob

TARGETS_FOLD = 0  # hold-outs count from 1, the newest
_SLOT = "features/origin"


def current_retrieval(job: RankingJob) -> tuple[Retrieval, Blend | None]:
    """Return how the stored blend makes candidates, or else how a new one would."""
    if job.contest.config.objectives:
        raise job.contest.config.error(
            "a ranker of your own takes one objective at a time. Give it a config with `answers` "
            "in [holdout] and `row_id` in [submission], instead of [[objectives]].",
            "objectives",
        )
    blend = job.load()
    return blend.retrieval if blend else job.learner(None).fit_sources(), blend


@dataclass(frozen=True)
class Origin:
    """What a table was made from. The last export's is kept, to explain rows that do not match."""

    key: str
    seed: int
    quick: bool

    @classmethod
    def of(cls, job: RankingJob) -> Origin:
        """Describe this run."""
        return cls(job.key, job.options.seed, job.options.quick)

    def remember(self, job: RankingJob) -> None:
        """Note that a table was exported."""
        job.executor.cache.store(_SLOT, "", {"json": np.array(json.dumps(asdict(self)))})

    def difference(self, job: RankingJob) -> str | None:
        """Say how the last export differs from this run, if that is known."""
        stored = job.executor.cache.load(_SLOT, "")
        last = Origin(**json.loads(str(stored["json"]))) if stored else self
        if last.quick != self.quick:
            return f"{'with' if last.quick else 'without'} --quick"
        if last.seed != self.seed:
            return f"with --seed {last.seed}"
        return None if last == self else "from other data, settings or plug-ins"
