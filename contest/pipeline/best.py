"""The recipe of `blend --best`: larger settings, which whatever the user wrote overrides."""

from typing import Any

from algos.data.dataset import Dataset
from algos.neural.settings import TrainingSettings, has_long_histories
from contest.config import Config
from contest.loading import Contest

_ON = {"enabled": True}
_LISTS: dict[str, Any] = {
    "sources": {
        "als": _ON | {"factors": 256, "iterations": 8},
        "graph_filter": _ON | {"rank": 512},
        "slim": _ON | {"neighbours": 120},
        "ease": _ON | {"items": 6000},
    },
    "blend": {"networks": 5, "trees": 40},
}
_REQUESTS: dict[str, Any] = {
    "sources": {},
    "blend": {"networks": 5, "trees": 900, "lightgbm": {"learning_rate": 0.025}},
}
_RATINGS: dict[str, Any] = {
    "sources": {"bayesian_fm": {"rank": 32, "sweeps": 500}},
    "blend": {},
}
_WIDER = {"width": 96, "dropout": 0.15}
_WIDER_EPOCHS = 1.5  # times the usual number
_CANDIDATES, _CANDIDATES_PER_PLACE = 250, 4
# On two cores: for a row in an epoch of the transformer, and for a row in all the rest.
_EPOCH_SECONDS, _ROW_SECONDS, _LEAST_SECONDS = 2.8e-5, 3.5e-4, 60
_RATING_SECONDS = 3e-3


def _transformer(dataset: Dataset) -> dict[str, Any]:
    """Long histories bear a wider model and longer training."""
    sizes = (len(dataset.events), dataset.n_users)
    if not has_long_histories(*sizes):
        return _ON
    epochs = TrainingSettings().sized(*sizes, dataset.n_items).epochs or 0
    return _ON | _WIDER | {"epochs": round(_WIDER_EPOCHS * epochs)}


def _recipe(contest: Contest) -> dict[str, Any]:
    config = contest.config
    if config.requests or config.is_rating:
        return _REQUESTS if config.requests else _RATINGS
    blend = _LISTS["blend"] | {
        "candidates": max(_CANDIDATES, _CANDIDATES_PER_PLACE * config.measure.k)
    }
    if contest.dataset.ordered:  # more hold-outs would leave the transformer fewer rows
        sources = _LISTS["sources"] | {"transformer": _transformer(contest.dataset)}
        return {"sources": sources, "blend": blend}
    return _LISTS | {"blend": blend | {"rounds": 2}}


def with_best_settings(contest: Contest) -> Config:
    """Return the config with the recipe's settings wherever it has none of its own."""
    config, recipe = contest.config, _recipe(contest)
    blend = recipe["blend"] | config.blend
    sources = {name: own | config.sources.get(name, {}) for name, own in recipe["sources"].items()}
    return config.model_copy(update={"sources": config.sources | sources, "blend": blend})


def expected_minutes(contest: Contest, threads: int) -> int:
    """Return roughly how long a first run takes with no GPU, from the sizes alone."""
    dataset = contest.dataset
    rows = len(contest.requests.items) if contest.requests else len(dataset.events)
    seconds = (
        _LEAST_SECONDS + (_RATING_SECONDS if contest.config.is_rating else _ROW_SECONDS) * rows
    )
    if own := _recipe(contest)["sources"].get("transformer"):
        sizes = (rows, dataset.n_users, dataset.n_items)
        epochs = TrainingSettings(epochs=own.get("epochs")).sized(*sizes).epochs or 0
        seconds += _EPOCH_SECONDS * rows * epochs
    return round(seconds / 60 * (2 / threads) ** 0.6) or 1
