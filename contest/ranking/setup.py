"""What a config means for a top-N run: the sources to plan, the hold-outs, the list sizes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from algos.eligibility import Repeats
from algos.sources import SOURCES
from algos.sources.base import Settings
from blending.groups import Groups
from blending.table import Recipe
from contest.holdouts import HoldoutDesign
from contest.loading import Contest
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


@dataclass(frozen=True)
class Setup:
    """Checked settings. `sources` holds the ones that can run, and `skipped` why others cannot."""

    metric: Metric
    repeats: Repeats
    groups: Groups
    blend: BlendSettings
    design: HoldoutDesign
    sources: dict[str, Settings]
    skipped: dict[str, str]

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


def unknown_source(name: str) -> str:
    """Say that there is no such source, and which there are."""
    close = get_close_matches(name, SOURCES, 1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    return f"there is no source `{name}`.{hint} The sources are: {', '.join(SOURCES)}."


def _event_types(contest: Contest, names: tuple[str, ...], *key: str) -> tuple[int, ...]:
    kinds = contest.dataset.kinds
    for name in names:
        if name not in kinds:
            message = f"no row has the event type `{name}`. Use one of: {', '.join(kinds)}."
            raise contest.config.error(message, *key)
    return tuple(kinds.index(name) for name in names)


def _plan(contest: Contest, repeats: bool) -> tuple[dict[str, Settings], dict[str, str]]:
    config, dataset = contest.config, contest.dataset
    for name in config.sources:
        if name not in SOURCES:
            raise config.error(unknown_source(name), "sources", name)
    sources, skipped = {}, {}
    for name, source in SOURCES.items():
        settings = config.section(source.settings, "sources", name)
        if settings.days and dataset.events.time is None:
            message = "`days` needs `time` in [interactions]. Name that column, or remove `days`."
            raise config.error(message, "sources", name, "days")
        missing = [base for base in source.builds_on if base not in sources]
        if settings.enabled is False:
            skipped[name] = "it is switched off"
        elif lacking := source.lacks(dataset, repeats):
            skipped[name] = f"it needs {lacking}"
        elif missing:
            skipped[name] = f"it builds on {missing[0]}"
        else:
            sources[name] = settings
        if settings.enabled and name in skipped:
            message = f"`{name}` cannot run: {skipped[name]}. Provide that, or remove `enabled`."
            raise config.error(message, "sources", name, "enabled")
    if not sources:
        raise config.error("no source is left to run. Switch one on.", "sources")
    return sources, skipped


def set_up(contest: Contest, seed: int) -> Setup:
    """Check the config's optional tables against the data."""
    config, holdout = contest.config, contest.config.holdout
    blend = config.section(BlendSettings, "blend")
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
        seed=seed,
    )
    groups = config.section(Groups, "groups")
    return Setup(config.measure, repeats, groups, blend, design, *_plan(contest, bool(repeats)))
