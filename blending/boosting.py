"""Train LightGBM to rank each query's candidates, with a softmax loss over the list.

The loss makes exp(score) proportional to the chance of being an answer, which is what filters
multiply. It also allows an exact correction for sampled negatives, and has no limit on a list's
length; lambdarank has neither.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from algos.candidates import starts_of
from algos.kernels import kernel
from blending.forest import Forest
from blending.sampling import Sample

_FIXED = {
    "objective": "none",
    "deterministic": True,
    "force_col_wise": True,
    "use_missing": False,
    "verbosity": -1,
}


def tree_settings(n_answers: int) -> dict[str, Any]:
    """Return LightGBM's settings for a sample with this many answers in it."""
    return {
        "learning_rate": 0.07,
        "num_leaves": int(np.clip(np.sqrt(n_answers) / 4, 4, 48)),
        "min_data_in_leaf": int(np.clip(n_answers / 20, 10, 100)),
        "lambda_l2": 30.0,
        "feature_fraction": 0.25,
        "max_bin": 63,
        "bin_construct_sample_cnt": 50_000,
    }


class Booster:
    """Grows trees on some samples, starting from an earlier forest's scores if there is one."""

    def __init__(
        self,
        samples: Sequence[Sample],
        start: Forest | None,
        seed: int,
        threads: int,
        rate: float = 1,
        **extra: Any,
    ) -> None:
        import lightgbm

        samples = [sample for sample in samples if len(sample.labels)]
        labels = np.concatenate([sample.labels for sample in samples])
        lengths = np.concatenate([sample.table.candidates.lengths for sample in samples])
        # A kept negative stands for 1 / chance of them.
        offsets = np.concatenate([np.where(s.labels, 0, -np.log(s.chances)) for s in samples])
        if start is not None:
            rows = np.arange(len(samples[0].table.names))
            offsets += np.concatenate([start.predict(s.table.features, rows) for s in samples])
        settings = tree_settings(int(labels.sum())) | extra | _FIXED
        settings["learning_rate"] *= rate
        settings |= {"seed": seed, "num_threads": threads}
        data = lightgbm.Dataset(
            [sample.table.features.T for sample in samples], labels, params=settings
        )
        self._start = start
        self._booster = lightgbm.Booster(settings, data)
        self._loss = _softmax_loss(starts_of(lengths), labels, offsets.astype(np.float32))

    def grow(self, trees: int) -> Iterator[None]:
        """Add trees, yielding after each."""
        for _ in range(trees):
            self._booster.update(fobj=self._loss)
            yield

    def forest(self) -> Forest:
        """Return all the trees so far, with those of the start."""
        grown = Forest.from_lightgbm(self._booster.model_to_string())
        return grown if self._start is None else self._start + grown


def _softmax_loss(
    indptr: np.ndarray, labels: np.ndarray, offsets: np.ndarray
) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    gradients, hessians = np.empty_like(offsets), np.empty_like(offsets)

    def derivatives(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        np.add(scores, offsets, out=hessians, casting="unsafe")
        np.exp(np.clip(hessians, -60, 60, out=hessians), out=hessians)
        _softmax_derivatives(indptr, labels, gradients, hessians)
        return gradients, hessians

    return derivatives


@kernel
def _softmax_derivatives(
    indptr: np.ndarray, labels: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    """On entry `hessians` holds exp(score). A query with n answers weighs sqrt(n)."""
    for query in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[query]), np.uint64(indptr[query + 1])
        total, answers = np.float32(0), np.float32(0)
        for entry in range(start, stop):
            total += hessians[entry]
            answers += labels[entry]
        weight = np.sqrt(answers)
        for entry in range(start, stop):
            chance = hessians[entry] / total
            gradients[entry] = weight * (chance - labels[entry] / answers)
            hessians[entry] = weight * chance * (np.float32(1) - chance)
