"""What a config means for a top-N run: the sources to plan, the hold-outs, the list sizes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from algos.data.histories import Histories
from algos.data.matrices import kept, row_lengths
from algos.eligibility import Repeats
from algos.sources import Sources
from algos.splits.baskets import cuts_between_steps
from algos.splits.holdouts import HoldoutDesign
from blending.groups import Groups
from blending.rankers.tree_settings import TreeSettings
from blending.retrieval.block import Retrieval
from contest.loading import Contest
from contest.pipeline.ranking.planning import plan_sources
from contest.run_options import RunOptions
from submissions.evaluation.metrics import Metric


class BlendSettings(BaseModel):
    """The `[blend]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["lightgbm", "anneal"] = "lightgbm"
    # None leaves a size to the data or the metric.
    queries: int | None = Field(None, ge=100)
    proposals: int | None = Field(None, ge=1, le=10_000)
    candidates: int | None = Field(None, ge=1, le=10_000)
    epochs: PositiveInt | None = None
    trees: PositiveInt = 20
    anneal_steps: PositiveInt = 1500
    rows: PositiveInt = 5_000_000
    lightgbm: TreeSettings = TreeSettings()


_QUICK = {"queries": 10_000, "epochs": 6, "trees": 10}
_QUICK_CANDIDATES = 50
_MANY_NEW_CANDIDATES = 0.1
_ENOUGH_BY_CHANCE = 10


@dataclass(frozen=True)
class Setup:
    """Checked settings. `sources` holds the ones that can run, and `skipped` why others cannot."""

    metric: Metric
    repeats: Repeats
    groups: Groups
    blend: BlendSettings
    design: HoldoutDesign
    sources: Sources
    skipped: dict[str, str]
    quick: bool
    most_rows: int | None  # that sources learn from; None where older rows still help

    def retrieval(
        self, sources: Iterable[str], retrievers: Mapping[str, float] | None = None
    ) -> Retrieval:
        """Return how to make candidates from some of the sources."""
        k = self.metric.k
        depth = max(self.blend.candidates or max(150, min(12 * k, 240), 3 * k), k)
        return Retrieval(
            plan={name: self.sources[name] for name in sources},
            repeats=self.repeats,
            k=k,
            proposals=max(self.blend.proposals or max(depth // 2, 2 * k), k),
            depth=depth,
            retrievers=retrievers,
        )


def _event_types(contest: Contest, names: tuple[str, ...], *key: str) -> tuple[int, ...]:
    kinds = contest.dataset.kinds
    for name in names:
        if name not in kinds:
            message = f"no row has the event type `{name}`. Use one of: {', '.join(kinds)}."
            raise contest.config.error(message, *key)
    return tuple(kinds.index(name) for name in names)


def _quick(blend: BlendSettings, k: int) -> BlendSettings:
    most = _QUICK | {"candidates": max(_QUICK_CANDIDATES, 3 * k), "anneal_steps": 300}
    sizes = {name: min(getattr(blend, name) or size, size) for name, size in most.items()}
    return blend.model_copy(update=sizes)


def _hides_whole_steps(contest: Contest) -> bool:
    holdout, dataset = contest.config.holdout, contest.dataset
    if holdout.kind not in ("last", "cut") or holdout.baskets:
        return False
    everyone = Histories.of_everyone(dataset)
    items = holdout.items if holdout.kind == "last" else None
    return cuts_between_steps(everyone, contest.targets.users, items)


def _has_new_answers(contest: Contest) -> bool:
    """The data can seldom tell whether new items are answers or padding, so the config must."""
    candidates, lists = contest.config.candidates, contest.dataset.rules.only
    if candidates is None or lists is None or not lists.nnz:
        return False
    events = contest.dataset.events
    is_new = np.isin(lists.indices, events.item[events.learnable], invert=True)
    new, sizes = is_new.mean(), row_lengths(lists)
    # If chance would fill many lists with new items alone, and none is, each has an old answer.
    all_new = np.count_nonzero((sizes > 0) & (row_lengths(kept(lists, ~is_new)) == 0))
    is_padding = not all_new and (new ** sizes[sizes > 0]).sum() > _ENOUGH_BY_CHANCE
    if candidates.new_answers is None and _MANY_NEW_CANDIDATES < new < 1 and not is_padding:
        raise contest.config.error(
            f"{new:.0%} of the users' candidates are new items, with no interaction. Set "
            "`new_answers = true` in [candidates] if they can be answers, or `false` if they only "
            "pad the lists: the lists and the estimate depend on it.",
            "candidates",
        )
    return bool(candidates.new_answers or new == 1)


def set_up(contest: Contest, options: RunOptions) -> Setup:
    """Check the config's optional tables against the data."""
    config, holdout = contest.config, contest.config.holdout
    blend = config.section(BlendSettings, "blend")
    blend = blend.model_copy(update={"trees": blend.lightgbm.num_iterations or blend.trees})
    if options.quick:
        blend = _quick(blend, config.measure.k)
    repeats: Repeats = (
        config.repeats
        if isinstance(config.repeats, bool)
        else _event_types(contest, config.repeats, "repeats")
    )
    n_rows = int(contest.dataset.events.learnable.sum())
    whole_steps = _hides_whole_steps(contest)
    has_baskets = contest.dataset.events.basket is not None
    next_basket = whole_steps and has_baskets and holdout.kind == "last" and not holdout.sized
    design = HoldoutDesign(
        kind=holdout.kind,
        items=None if next_basket else holdout.items,
        baskets=1 if next_basket else holdout.baskets,
        whole_steps=whole_steps and not next_basket,
        new_answers=_has_new_answers(contest),
        share=holdout.share,
        days=holdout.days,
        given=contest.given,
        others=holdout.users == "others",
        repeats=repeats,
        answer_kinds=_event_types(contest, holdout.answers, "holdout", "answers") or None,
        liked=config.liked,
        queries=blend.queries or min(max(n_rows // 7, 60_000), 120_000),
        quick=options.quick,
        seed=options.seed,
    )
    groups = config.section(Groups, "groups")
    sources, skipped = plan_sources(contest, bool(repeats))
    # Old rows say little about the next window, but true counts must be set against all of them.
    forgets = holdout.kind == "window" and contest.dataset.items.true_count is None
    most_rows = blend.rows if forgets and n_rows > blend.rows else None
    return Setup(
        config.measure, repeats, groups, blend, design, sources, skipped, options.quick, most_rows
    )
