"""The rows of the exported feature table, which scores from outside must match."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from algos.splits.holdouts import Holdout
from blending.groups import GROUPS
from blending.retrieval.block import Retrieval
from contest.pipeline.ranking.blend import Blend, load_blend
from contest.pipeline.ranking.selection import select_sources
from contest.pipeline.ranking.stages import Stages
from contest.storage.blend_store import BlendStore

TARGETS_FOLD = 0  # hold-outs count from 1, the newest
_SLOT = "features/origin"


def current_retrieval(stages: Stages, store: BlendStore) -> tuple[Retrieval, Blend | None]:
    """Return how the stored blend makes candidates, or else how a new one would."""
    blend = load_blend(store, stages.key)
    selected = blend or select_sources(stages)
    return stages.setup.retrieval(selected.sources, selected.retrievers), blend


def judged_batches(stages: Stages, holdout: Holdout) -> list[np.ndarray]:
    """Return the positions of each group's judged queries."""
    membership = stages.setup.groups.of(holdout.queries.lengths)
    return [np.flatnonzero(holdout.judged & (membership == at)) for at in range(len(GROUPS))]


@dataclass(frozen=True)
class Origin:
    """What a table was made from. The last export's is kept, to explain rows that do not match."""

    key: str
    seed: int
    quick: bool

    @classmethod
    def of(cls, stages: Stages) -> Origin:
        """Describe this run."""
        return cls(stages.key, stages.options.seed, stages.options.quick)

    def remember(self, stages: Stages) -> None:
        """Note that a table was exported."""
        stages.cache.store(_SLOT, "", {"json": np.array(json.dumps(asdict(self)))})

    def difference(self, stages: Stages) -> str | None:
        """Say how the last export differs from this run, if that is known."""
        stored = stages.cache.load(_SLOT, "")
        last = Origin(**json.loads(str(stored["json"]))) if stored else self
        if last.quick != self.quick:
            return f"{'with' if last.quick else 'without'} --quick"
        if last.seed != self.seed:
            return f"with --seed {last.seed}"
        return None if last == self else "from other data, settings or plug-ins"
