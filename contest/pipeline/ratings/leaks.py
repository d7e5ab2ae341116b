"""Stop when predictions from elsewhere look as if they saw the rows that a fold hides."""

from itertools import product

import numpy as np

from algos.ratings import MODELS
from algos.ratings.model import ratings_of
from contest.config import Config
from contest.pipeline.ratings.predictions import Predictions
from contest.plugins.suspects import STANDARD_ERRORS, leak_error, reads_outside_data, suspects

_TOO_SMALL_AN_ERROR = 0.9  # against the best built-in model's RMSE


def refuse_leaky_predictions(config: Config, predictions: Predictions) -> None:
    """Stop for a rating model from outside that is far better than every built-in one."""
    models = predictions.setup.models
    names, ours = suspects(config, models, "lists", "plugin"), [n for n in models if n in MODELS]
    names = [n for n in names if "lists" in config.sources[n] or reads_outside_data(config, n)]
    if not names or not ours:
        return
    made = predictions.of([*names, *ours], predictions.holdouts)
    for name, (at, fold) in product(names, enumerate(predictions.holdouts)):
        errors = {each: made[each][at]["values"] - ratings_of(fold.asked) for each in made}
        best = min(ours, key=lambda each: np.mean(errors[each] ** 2))
        # A feature, such as an item's mean, may be a poor prediction and still give much away.
        inputs = np.column_stack([errors[name] - errors[best], np.ones(len(errors[best]))])
        joint = errors[best] - inputs @ np.linalg.lstsq(inputs, errors[best])[0]
        own, rival = (np.mean(each**2) ** 0.5 for each in (joint, errors[best]))
        saved = errors[best] ** 2 - joint**2
        noise = saved.std() / len(saved) ** 0.5
        if own < _TOO_SMALL_AN_ERROR * rival and saved.mean() > STANDARD_ERRORS * noise:
            raise leak_error(
                config,
                name,
                f"The predictions of `{name}` for {fold.name} look as if they saw the hidden "
                f"rows: they take the best built-in model's RMSE ({best}) from {rival:.4f} to "
                f"{own:.4f}",
            )
