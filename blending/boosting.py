"""Grow LightGBM trees under the softmax loss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from blending.forest import Forest
from blending.loss import Softmax
from blending.sampling import Sample


def _settings(n_answers: int) -> dict[str, Any]:
    """Return LightGBM's settings for a sample with this many answers in it."""
    return {
        "num_leaves": int(np.clip(np.sqrt(n_answers) / 6, 4, 20)),
        "min_data_in_leaf": int(np.clip(n_answers / 20, 10, 100)),
        "lambda_l2": 30.0,
        "feature_fraction": 0.4,
        "max_bin": 63,
        "bin_construct_sample_cnt": 30_000,
        "feature_pre_filter": False,
        "objective": "none",
        "deterministic": True,
        "force_col_wise": True,
        "use_missing": False,
        "verbosity": -1,
    }


class Booster:
    """Grows trees on some of the features, to add to `start`: an earlier score for each row."""

    def __init__(
        self,
        samples: Sequence[Sample],
        features: np.ndarray,
        start: np.ndarray,
        rate: float,
        seed: int,
        threads: int,
    ) -> None:
        import lightgbm

        self._features, self._loss = features, Softmax.of(samples, start)
        settings = _settings(int(self._loss.labels.sum()))
        settings |= {"learning_rate": rate, "seed": seed, "num_threads": threads}
        tables = [sample.table.features[features].T for sample in samples if len(sample.labels)]
        self._booster = lightgbm.Booster(
            settings, lightgbm.Dataset(tables, self._loss.labels, params=settings)
        )

    def grow(self, trees: int) -> Iterator[None]:
        """Add trees, yielding after each."""
        for _ in range(trees):
            self._booster.update(fobj=lambda scores, _: self._loss.derivatives(scores))
            yield

    def forest(self) -> Forest:
        """Return the trees so far."""
        forest = Forest.from_lightgbm(self._booster.model_to_string())
        return replace(forest, features=self._features[forest.features].astype(np.int32))
