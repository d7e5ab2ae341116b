"""Make a rating model from a plug-in, or from predictions that were made elsewhere."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from algos.data.dataset import Dataset, Events
from algos.ratings.model import RatingModel, learnable, ratings_of
from contest.loading import Contest
from contest.plugins.columns import event_columns
from contest.plugins.data import frame
from contest.plugins.imported import Imported
from contest.plugins.plugin import Plugin
from contest.plugins.settings import OwnSourceSettings


class OwnModel(RatingModel):
    """Its fields, but for the function, are what its cached predictions depend on."""

    settings: dict[str, Any]
    fingerprint: str
    function: Callable[[Dataset, Events, int], np.ndarray] = Field(exclude=True)

    def predict(self, dataset: Dataset, asked: Events, seed: int = 0) -> np.ndarray:
        """Unlike the built-in models, it works in the contest's own unit."""
        if not len(asked):
            return np.empty(0)
        known, pairs = learnable(dataset), Events(user=asked.user, item=asked.item, time=asked.time)
        ratings = ratings_of(known.events)
        return np.clip(self.function(known, pairs, seed), ratings.min(), ratings.max())

    def estimate(self, known: Dataset, asked: Events, rng: np.random.Generator) -> np.ndarray:
        """Return the same, in whatever unit `known` has."""
        return self.predict(known, asked, int(rng.integers(2**31)))


def own_model(contest: Contest, name: str, settings: OwnSourceSettings) -> RatingModel:
    """Return the model that a table with `plugin` or `lists` describes."""
    for key in filter(partial(getattr, settings), ("days", "once")):
        message = f"a rating model does not use `{key}`. Remove it, or give it another name."
        raise contest.config.error(message, "sources", name, key)
    reader: Imported | Plugin
    if settings.lists:
        reader = Imported.of(contest, name, settings.lists)
        function = partial(_imported, reader)
    else:
        reader = Plugin.of(contest, name, settings)
        reader.one_of(["predict"], "a rating contest")
        function = partial(_predicted, reader)
    own = settings.model_dump(exclude={"enabled"})
    return OwnModel(settings=own, fingerprint=reader.fingerprint, function=function)


def _imported(imported: Imported, known: Dataset, asked: Events, seed: int) -> np.ndarray:
    return imported.matching(known.events, seed).predictions(asked)


def _predicted(plugin: Plugin, known: Dataset, asked: Events, seed: int) -> np.ndarray:
    data, pairs = plugin.data(known, known.events, None, seed), frame(event_columns(asked, ()))
    result = plugin.call("predict", data, pairs)
    return plugin.numbers("predict", result, asked.user.shape, "one per pair")
