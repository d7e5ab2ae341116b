"""What a config means for a rating run: the rows to learn from and to rate, and the models."""

from dataclasses import dataclass, replace
from functools import partial

from algos.data.dataset import Dataset, Events
from algos.ratings import MODELS
from algos.ratings.model import RatingModel, learnable
from blending.groups import Groups
from blending.rankers.settings import RatingSettings
from contest.loading import Contest
from contest.pipeline.planning import choose, unknown_source
from contest.plugins.rating_models import own_model
from contest.progress import Progress

_QUICK_TREES = 100
_NOUN = "rating model"


@dataclass(frozen=True)
class RatingSetup:
    """Checked settings. `models` holds the ones that can run, and `skipped` why others cannot."""

    dataset: Dataset  # the rows to learn from, with times only if the targets have them
    targets: Events
    groups: Groups
    blend: RatingSettings
    models: dict[str, RatingModel]
    skipped: dict[str, str]


def unknown_model(name: str) -> str:
    """Say that there is no such model, and which there are."""
    return unknown_source(name, MODELS, _NOUN)


def set_up(contest: Contest, progress: Progress, *, quick: bool = False) -> RatingSetup:
    """Check the config's optional tables against the data."""
    config, targets, dataset = contest.config, contest.targets, learnable(contest.dataset)
    if len(dataset.events) < len(contest.dataset.events):
        progress.note("Rating models do not use the rows of a table with fit = false.")
    assert targets.items is not None
    timed = dataset.events.time is not None and targets.times is not None
    asked = Events(user=targets.users, item=targets.items, time=targets.times if timed else None)
    # A hold-out that knew its rows' times would promise what the targets cannot deliver.
    seen = dataset if timed else replace(dataset, events=replace(dataset.events, time=None))
    if not timed and dataset.events.time is not None:
        progress.note("[targets] has no `time`, so the models do not use the ratings' times.")

    models, skipped = choose(
        config,
        MODELS,
        _NOUN,
        built_in=lambda _, model: model,
        own=partial(own_model, contest),
        obstacle=lambda model, _: (need := model.missing(seen)) and f"it needs {need}",
    )
    groups, blend = config.section(Groups, "groups"), config.section(RatingSettings, "blend")
    trees = blend.lightgbm.num_iterations or blend.trees
    blend = blend.model_copy(update={"trees": min(trees, _QUICK_TREES) if quick else trees})
    return RatingSetup(seen, asked, groups, blend, models, skipped)
