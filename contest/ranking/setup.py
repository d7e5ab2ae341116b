"""What a config means for a top-N run: the sources to plan, the hold-outs, the list sizes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from algos.eligibility import Repeats
from algos.sources import Plan
from blending.groups import Groups
from blending.table import Recipe
from contest.holdouts import HoldoutDesign
from contest.loading import Contest
from contest.ranking.planning import plan_sources
from contest.run_options import RunOptions
from submissions.metrics import Metric


class BlendSettings(BaseModel):
    """The `[blend]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["lightgbm", "anneal"] = "lightgbm"
    # None leaves a size to the data or the metric.
    queries: int | None = Field(None, ge=100)
    proposals: int | None = Field(None, ge=1, le=10_000)
    candidates: int | None = Field(None, ge=1, le=10_000)
    epochs: PositiveInt | None = None
    trees: PositiveInt = 30
    anneal_steps: PositiveInt = 1500


_QUICK = {"queries": 12_000, "candidates": 60, "epochs": 6, "trees": 10}


@dataclass(frozen=True)
class Setup:
    """Checked settings. `sources` holds the ones that can run, and `skipped` why others cannot."""

    metric: Metric
    repeats: Repeats
    groups: Groups
    blend: BlendSettings
    design: HoldoutDesign
    sources: Plan
    skipped: dict[str, str]
    quick: bool

    def recipe(
        self, sources: Iterable[str], proposers: Mapping[str, float] | None = None
    ) -> Recipe:
        """Return how to make candidates from some of the sources."""
        k = self.metric.k
        depth = max(self.blend.candidates or max(150, min(12 * k, 240), 3 * k), k)
        return Recipe(
            plan={name: self.sources[name] for name in sources},
            repeats=self.repeats,
            k=k,
            proposals=max(self.blend.proposals or max(depth // 2, 2 * k), k),
            depth=depth,
            proposers=proposers,
        )


def _event_types(contest: Contest, names: tuple[str, ...], *key: str) -> tuple[int, ...]:
    kinds = contest.dataset.kinds
    for name in names:
        if name not in kinds:
            message = f"no row has the event type `{name}`. Use one of: {', '.join(kinds)}."
            raise contest.config.error(message, *key)
    return tuple(kinds.index(name) for name in names)


def set_up(contest: Contest, options: RunOptions) -> Setup:
    """Check the config's optional tables against the data."""
    config, holdout = contest.config, contest.config.holdout
    blend = config.section(BlendSettings, "blend")
    if options.quick:
        blend = blend.model_copy(update=_QUICK)
    repeats: Repeats = (
        config.repeats
        if isinstance(config.repeats, bool)
        else _event_types(contest, config.repeats, "repeats")
    )
    n_rows = int(contest.dataset.events.learnable.sum())
    design = HoldoutDesign(
        kind=holdout.kind,
        items=holdout.items,
        share=holdout.share,
        days=holdout.days,
        given=contest.given,
        others=holdout.users == "others",
        repeats=repeats,
        answer_kinds=_event_types(contest, holdout.answers, "holdout", "answers") or None,
        liked=config.liked,
        queries=blend.queries or min(max(n_rows // 7, 60_000), 120_000),
        seed=options.seed,
    )
    groups = config.section(Groups, "groups")
    sources, skipped = plan_sources(contest, bool(repeats))
    return Setup(config.measure, repeats, groups, blend, design, sources, skipped, options.quick)
