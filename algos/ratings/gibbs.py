"""Gibbs sampling for a factorization machine whose features come in blocks.

After Rendle, "Scaling Factorization Machines to Relational Data". Two departures: each rating has
its own noise precision, and a block may enter the linear term alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack

from algos.kernels import vector_kernel


@dataclass(frozen=True, kw_only=True)
class FeatureBlock:
    """Features that many ratings share, such as a user's, stored once."""

    groups: list[csr_array]  # each is block rows x features, and has a prior of its own
    known: np.ndarray  # the block row of each rating
    asked: np.ndarray  # the block row of each row to predict
    interacts: bool = True


class Sampler:
    """One chain. Layer 0 of its parameters holds the linear weights, and the others the factors."""

    def __init__(
        self,
        blocks: Sequence[FeatureBlock],
        ratings: np.ndarray,
        rank: int,
        start_spread: float,
        rng: np.random.Generator,
    ) -> None:
        blocks = sorted(blocks, key=lambda block: not block.interacts)
        self._rng = rng
        self._interacting = sum(block.interacts for block in blocks)
        matrices = [hstack(block.groups) for block in blocks]
        self._row_starts = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
        self._column_starts = np.cumsum([0, *(matrix.shape[1] for matrix in matrices)])
        self.features = block_diag(matrices, format="csc", dtype=np.float64)
        offsets = self._row_starts[:-1, None]
        self.known = (np.array([block.known for block in blocks]) + offsets).astype(np.uint32)
        self.asked = (np.array([block.asked for block in blocks]) + offsets).astype(np.uint32)
        self._columns = (
            self.features.indptr.astype(np.uint64),
            self.features.indices.astype(np.uint32),
            self.features.data,
        )
        sizes = [group.shape[1] for block in blocks for group in block.groups if group.shape[1]]
        self._group_sizes = np.array(sizes)
        self._group_of = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
        self._prior_means = np.zeros((1 + rank, len(sizes)))

        self._factored = int(self._column_starts[self._interacting])
        self.intercept = 0.0
        self.parameters = np.zeros((1 + rank, self.features.shape[1]))
        self.parameters[1:, : self._factored] = rng.normal(0, start_spread, (rank, self._factored))
        self._draws = np.zeros_like(self.parameters)
        # Per block row: each layer's sum of x * parameter, and all that the row adds by itself.
        self._sums = np.ascontiguousarray((self.features @ self.parameters.T).T)
        squares = self.features.power(2) @ (self.parameters[1:] ** 2).sum(axis=0)
        self._alone = ((self._sums[1:] ** 2).sum(axis=0) - squares) / 2
        self.errors = ratings - self.predict(self.known)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return the current draw's prediction for `known` or `asked`."""
        predicted = self.intercept + self._alone[rows].sum(axis=0)
        for sums in self._sums[1:]:
            for first, second in combinations(sums.take(rows[: self._interacting]), 2):
                predicted += first * second
        return predicted

    def sweep(self, precisions: np.ndarray) -> None:
        """Draw every prior and parameter once, given each rating's noise precision."""
        precision = precisions.sum() + 1
        mean = (precisions * (self.errors + self.intercept)).sum() / precision
        drawn = self._rng.normal(mean, precision**-0.5)
        self.errors -= drawn - self.intercept
        self.intercept = drawn

        prior_precisions = self._draw_priors()
        self._rng.standard_normal(out=self._draws[0])
        for draws in self._draws[1:]:
            self._rng.standard_normal(out=draws[: self._factored])
        _draw_parameters(
            *(self.known, self._interacting, self._row_starts, self._column_starts, *self._columns),
            *(self._group_of, self._prior_means, prior_precisions, self._draws, precisions),
            *(self.parameters, self._sums, self._alone, self.errors),
        )

    def _draw_priors(self) -> np.ndarray:
        sizes, means = self._group_sizes, self._prior_means
        starts = np.cumsum(sizes) - sizes
        sums = np.add.reduceat(self.parameters, starts, axis=1)
        squares = np.add.reduceat(self.parameters**2, starts, axis=1)
        scatter = squares - 2 * means * sums + (sizes + 1) * means**2
        precisions = self._rng.gamma((sizes + 2) / 2, 2 / (1 + scatter))
        self._prior_means = self._rng.normal(sums / (sizes + 1), ((sizes + 1) * precisions) ** -0.5)
        return precisions


@vector_kernel
def _draw_parameters(
    rows: np.ndarray,
    interacting: int,
    row_starts: np.ndarray,
    column_starts: np.ndarray,
    entry_starts: np.ndarray,
    entry_rows: np.ndarray,
    entry_values: np.ndarray,
    group_of: np.ndarray,
    prior_means: np.ndarray,
    prior_precisions: np.ndarray,
    draws: np.ndarray,
    precisions: np.ndarray,
    parameters: np.ndarray,
    sums: np.ndarray,
    alone: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Draw each parameter from its conditional, keeping `sums`, `alone` and `errors` current.

    A parameter's slope for a rating is x * (inside + outside): the factor's sum over the rest of
    its block, and over the other blocks. A linear weight has 0 inside and 1 outside.
    """
    n_ratings = len(errors)
    total = np.empty(n_ratings)
    # Per block row, over its ratings and weighted by precision: 1, outside, outside squared,
    # error and error * outside. Then the row's sum, and the change in what it adds alone.
    state = np.empty((len(alone), 7))
    for layer in range(len(parameters)):
        paired = 1.0 if layer else 0.0
        layer_sums = sums[layer]
        for rating in range(n_ratings):
            total[rating] = 1 - paired
        for block in range(interacting if layer else 0):
            for rating in range(n_ratings):
                total[rating] += layer_sums[rows[block, rating]]

        for block in range(interacting if layer else len(rows)):
            for row in range(row_starts[block], row_starts[block + 1]):
                for cell in range(7):
                    state[row, cell] = 0.0
                state[row, 5] = layer_sums[row]
            for rating in range(n_ratings):
                at, weight, error = rows[block, rating], precisions[rating], errors[rating]
                outside = total[rating] - paired * layer_sums[at]
                state[at, 0] += weight
                state[at, 1] += weight * outside
                state[at, 2] += weight * outside * outside
                state[at, 3] += weight * error
                state[at, 4] += weight * error * outside

            for column in range(column_starts[block], column_starts[block + 1]):
                old, curvature, gradient = parameters[layer, column], 0.0, 0.0
                for entry in range(entry_starts[column], entry_starts[column + 1]):
                    at, x = entry_rows[entry], entry_values[entry]
                    inside = paired * (state[at, 5] - x * old)
                    squares = inside * (state[at, 0] * inside + 2 * state[at, 1]) + state[at, 2]
                    curvature += x * x * squares
                    gradient += x * (inside * state[at, 3] + state[at, 4])
                prior = prior_precisions[layer, group_of[column]]
                pull = old * curvature + gradient + prior * prior_means[layer, group_of[column]]
                new = (pull + draws[layer, column] * (curvature + prior) ** 0.5) / (
                    curvature + prior
                )
                parameters[layer, column] = new
                for entry in range(entry_starts[column], entry_starts[column + 1]):
                    at, x = entry_rows[entry], entry_values[entry]
                    inside, step = paired * (state[at, 5] - x * old), (new - old) * x
                    state[at, 3] -= step * (state[at, 0] * inside + state[at, 1])
                    state[at, 4] -= step * (state[at, 1] * inside + state[at, 2])
                    state[at, 5] += step
                    state[at, 6] += step * inside

            for rating in range(n_ratings):
                at = rows[block, rating]
                step = state[at, 5] - layer_sums[at]
                errors[rating] -= (total[rating] - paired * layer_sums[at]) * step + state[at, 6]
                total[rating] += paired * step
            for row in range(row_starts[block], row_starts[block + 1]):
                alone[row] += state[row, 6] + (1 - paired) * (state[row, 5] - layer_sums[row])
                layer_sums[row] = state[row, 5]
