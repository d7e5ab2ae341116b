"""What a config means for a top-N run: the sources, the hold-outs and the list sizes."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from algos.data.arrays import array_digest, digest
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.matrices import kept, row_lengths
from algos.data.queries import Queries
from algos.sources import SOURCES, ConfiguredSource, Sources
from algos.splits.baskets import cuts_between_steps
from algos.splits.folds import Fold
from algos.splits.holdouts import as_asked
from algos.splits.new_items import MOST_MADE_NEW
from algos.splits.splitters import HoldoutDesign, Objective
from blending.experiment import Experiment
from blending.groups import Groups
from blending.rankers.settings import RankerSettings
from contest.extras import require_extra
from contest.loading import Contest
from contest.pipeline.executor import CachingExecutor
from contest.pipeline.planning import choose
from contest.plugins.sources import own_source
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.records import to_arrays

_QUICK = {"queries": 10_000, "epochs": 6, "trees": 10, "anneal_steps": 300}
_QUICK_CANDIDATES = 50
_MANY_NEW_CANDIDATES = 0.1
_ENOUGH_BY_CHANCE = 10
_LEAST_MADE_NEW = 0.05


def set_up(
    contest: Contest, cache: Cache, progress: Progress, options: RunOptions
) -> tuple[Experiment, CachingExecutor]:
    """Check the config's optional tables against the data."""
    config, dataset = contest.config, contest.dataset
    settings = _settings(contest, options.quick)
    design = _design(contest, settings, options)
    groups, (sources, skipped) = (
        config.section(Groups, "groups"),
        usable_sources(contest, bool(design.repeats)),
    )
    users, query_of_row = np.unique(contest.targets.users, return_inverse=True)
    now, only = dataset.events.end(dataset.events.learnable), dataset.rules.only
    histories = as_asked(Histories.of(dataset, dataset.events, users, now), design)
    # Old rows say little about the next window, but true counts must be set against all of them.
    forgets = design.traits.is_window and dataset.items.true_count is None
    targets = Fold(
        queries=Queries.of(histories, None if only is None else only[users]),
        most_rows=settings.rows
        if forgets and dataset.events.learnable.sum() > settings.rows
        else None,
        now=now,
        active_days=config.candidates.active_days if config.candidates else None,
        drifts=design.traits.is_window,
        incomplete=np.isin(np.arange(dataset.n_users), users)
        if design.traits.is_random and not design.others
        else None,
        seed=options.seed,
    )
    data_key = array_digest(to_arrays({"dataset": dataset}))
    key = digest(
        data_key,
        array_digest(to_arrays({"targets": users, "design": design})),
        [targets.active_days, config.measure.ungraded, config.groups, config.blend, config.sources],
        [each.source.fingerprint for each in sources.values()],
    )
    executor = CachingExecutor(data_key, key, cache, progress, options, lambda: experiment.holdouts)
    experiment: Experiment = Experiment(
        targets=targets,
        query_of_row=query_of_row,
        design=design,
        metric=config.measure,
        groups=groups,
        settings=settings,
        sources=sources,
        skipped=skipped,
        executor=executor,
    )
    return experiment, executor


def usable_sources(contest: Contest, repeats: bool) -> tuple[Sources, dict[str, str]]:
    """Return the sources that can run, and why each of the others cannot."""
    config, dataset = contest.config, contest.dataset

    def obstacle(configured: ConfiguredSource, earlier: Collection[str]) -> str | None:
        source = configured.source
        if configured.settings.days and dataset.events.time is None:
            message = "`days` needs `time` in [interactions]. Name that column, or remove `days`."
            raise config.error(message, "sources", source.name, "days")
        if source.neural:
            require_extra(f"{config.path}: [sources.{source.name}]", "torch")
        if needed := source.missing(dataset, repeats):
            return f"it needs {needed}"
        absent = [base for base in source.depends_on if base not in earlier]
        return f"it builds on {absent[0]}" if absent else None

    sources, skipped = choose(
        config,
        {name: source.settings for name, source in SOURCES.items()},
        "source",
        built_in=lambda name, settings: ConfiguredSource(SOURCES[name], settings),
        own=partial(own_source, contest),
        obstacle=obstacle,
    )
    if not any(each.source.has_list for each in sources.values()):
        raise config.error("only features are left, which list no items. Add a source.", "sources")
    return sources, skipped


def _settings(contest: Contest, quick: bool) -> RankerSettings:
    settings = contest.config.section(RankerSettings, "blend")
    sizes = dict(settings) | {"trees": settings.lightgbm.num_iterations or settings.trees}
    if quick:
        most = _QUICK | {"candidates": max(_QUICK_CANDIDATES, 3 * contest.config.measure.k)}
        sizes |= {name: min(sizes[name] or size, size) for name, size in most.items()}
    return settings.model_copy(update=sizes)


def _hides_whole_steps(contest: Contest) -> bool:
    holdout, dataset = contest.config.holdout, contest.dataset
    if holdout.kind not in ("last", "cut") or holdout.baskets:
        return False
    everyone = Histories.of_everyone(dataset)
    items = holdout.items if holdout.kind == "last" else None
    return cuts_between_steps(everyone, contest.targets.users, items)


def _refuse_unclear_new_items(contest: Contest) -> None:
    """The data can seldom tell whether new items are answers or padding, so the config must."""
    candidates, lists = contest.config.candidates, contest.dataset.rules.only
    if candidates is None or lists is None or not lists.nnz or contest.dataset.rules.asks_for_new:
        return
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


def _answer_kinds(contest: Contest) -> tuple[int, ...] | None:
    """Return the event types that can be answers; None for all."""
    config, dataset = contest.config, contest.dataset
    named = [
        *config.holdout.answers,
        *(name for each in config.objectives for name in each.answers),
    ]
    if named or not dataset.removals:
        return tuple(map(dataset.kinds.index, named)) or None
    return tuple(kind for kind in range(len(dataset.kinds)) if kind not in dataset.removals)


def _new_share(dataset: Dataset) -> float:
    """Hide as many items as the contest has new ones, within reason."""
    n_seen = len(np.unique(dataset.events.item[dataset.events.learnable]))
    return float(np.clip(dataset.n_catalogue / n_seen - 1, _LEAST_MADE_NEW, MOST_MADE_NEW))


def _design(contest: Contest, settings: RankerSettings, options: RunOptions) -> HoldoutDesign:
    config, holdout, dataset = contest.config, contest.config.holdout, contest.dataset
    _refuse_unclear_new_items(contest)
    n_rows = int(dataset.events.learnable.sum())
    objectives = tuple(
        Objective(tuple(map(dataset.kinds.index, each.answers)), each.items)
        for each in config.objectives
    )
    design = HoldoutDesign(
        **holdout.model_dump(include={"kind", "items", "baskets", "share", "days", "shown"}),
        whole_steps=_hides_whole_steps(contest),
        given=contest.given,
        others=holdout.users == "others",
        repeats=contest.repeats,
        answer_kinds=_answer_kinds(contest),
        objectives=objectives,
        liked=config.liked,
        queries=settings.queries or min(max(n_rows // 7, 60_000), 120_000),
        rounds=settings.rounds,
        quick=options.quick,
        seed=options.seed,
    )
    if holdout.kind == "new_items":
        return replace(design, share=None, new_share=holdout.share or _new_share(dataset))
    if objectives and holdout.kind == "cut" and not holdout.sized:
        return replace(design, items=None)
    is_next_basket = design.traits.takes_the_newest and dataset.events.basket is not None
    if design.whole_steps and is_next_basket and not holdout.sized:
        return replace(design, items=None, baskets=1, whole_steps=False)
    return design
