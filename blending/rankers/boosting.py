"""Grow LightGBM trees under the softmax loss."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from algos.trees import using_lightgbm
from blending.rankers.forest import Forest
from blending.rankers.loss import Softmax
from blending.rankers.sampling import TrainingRows

# What `Forest` and repeatable runs need of any LightGBM model.
FIXED_SETTINGS = {
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "use_missing": False,
    "verbosity": -1,
}


def _settings(n_answers: int) -> dict[str, Any]:
    """Return LightGBM's settings for a sample with this many answers in it."""
    return FIXED_SETTINGS | {
        "num_leaves": int(np.clip(np.sqrt(n_answers) / 6, 4, 20)),
        "min_data_in_leaf": int(np.clip(n_answers / 20, 10, 100)),
        "lambda_l2": 30.0,
        "feature_fraction": 0.4,
        "objective": "none",
    }


class Booster:
    """Grows trees to add to `start`, an earlier score for each row."""

    def __init__(
        self, samples: Sequence[TrainingRows], start: np.ndarray, chosen: Mapping[str, Any]
    ) -> None:
        self._loss = Softmax.of(samples, start)
        settings = _settings(int(self._loss.labels.sum())) | dict(chosen)
        tables = [sample.table.values.T for sample in samples if len(sample.labels)]
        with using_lightgbm() as lightgbm:
            self._booster = lightgbm.Booster(
                settings, lightgbm.Dataset(tables, self._loss.labels, params=settings)
            )

    def grow(self, trees: int) -> Iterator[None]:
        """Add trees, yielding after each."""
        for _ in range(trees):
            with using_lightgbm():
                self._booster.update(fobj=lambda scores, _: self._loss.derivatives(scores))
            yield

    def forest(self) -> Forest:
        """Return the trees so far."""
        return Forest.from_lightgbm(self._booster.model_to_string())
