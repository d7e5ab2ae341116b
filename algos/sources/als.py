"""Implicit ALS (Hu, Koren and Volinsky, 2008), solved by conjugate gradients."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.matrices import row_lengths, transposed
from algos.data.training_set import TrainingSet
from algos.kernels import Rows, rows_of, vector_kernel
from algos.kernels.dense import DenseProduct, fetch_row
from algos.kernels.product import gram, product, tall_product
from algos.parallel import blocks, ordered_map
from algos.sources.base import Question, Settings, Signal, Source


class AlsSettings(Settings):
    factors: int = Field(128, gt=0, le=2048)
    iterations: PositiveInt = 4
    confidence: PositiveFloat = 60.0  # a seen item weighs 1 + this, an unseen one 1
    regularization: PositiveFloat = 80.0


def solve(
    seen: csr_array, start: np.ndarray, other: np.ndarray, scales: np.ndarray, steps: int
) -> np.ndarray:
    """Improve one side's vectors, given the other side's, whose Gram matrix must be diagonal.

    `seen` holds the extra confidences, and `scales` that diagonal plus the regularization.
    """
    solved = start.copy()
    _conjugate_gradients(rows_of(seen), solved, other, scales, steps)
    return solved


def fit(train: TrainingSet, settings: AlsSettings) -> Arrays:
    """Alternate between users and the items that more than one user has."""
    items = np.flatnonzero(train.item_counts > 1).astype(np.int32)
    seen = train.seen[:, items] * np.float32(settings.confidence)
    seen = seen[row_lengths(seen) > 0]
    seen_by, random = transposed(seen), np.random.default_rng(train.seed)

    def rotated(fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Scores survive a rotation, and a diagonal Gram matrix makes each step linear in factors.
        energies, axes = np.linalg.eigh(gram(fixed, fixed, train.threads))
        turned = tall_product(fixed, axes, train.threads)
        return turned, axes, np.maximum(energies, 0) + settings.regularization

    def half_step(rows: csr_array, free: np.ndarray, fixed: np.ndarray) -> list[np.ndarray]:
        fixed, axes, scales = rotated(fixed)

        def improve(own: slice) -> None:
            free[own] = solve(rows[own], product(free[own], axes), fixed, scales, 2)

        list(ordered_map(improve, blocks(len(free), 2048), train.threads))
        return [free, fixed]

    vectors = 0.1 * random.standard_normal((len(items), settings.factors), np.float32)
    users = np.zeros((seen.shape[0], settings.factors), np.float32)
    for _ in range(settings.iterations):
        users, vectors = half_step(seen, users, vectors)
        vectors, users = half_step(seen_by, vectors, users)
    vectors, _, scales = rotated(vectors)
    return {"items": items, "vectors": vectors, "scales": scales}


def ask(fitted: Arrays, question: Question, settings: AlsSettings) -> dict[str, Signal]:
    """Solve for each history's vector; a query need not have been fitted on."""
    histories, items, vectors = question.histories, fitted["items"], fitted["vectors"]
    start = np.zeros((len(histories), settings.factors), np.float32)

    def scorer(history: csr_array) -> DenseProduct:
        seen = history[:, items] * np.float32(settings.confidence)
        return DenseProduct(solve(seen, start, vectors, fitted["scales"], 6), vectors, items)

    # Searching the whole catalogue would cost more than all the sparse sources, for little.
    signals = {"": Signal(scorer(histories.weighted), retrieves=False)}
    if histories.dataset.ordered:
        signals["recent"] = Signal(scorer(histories.recent), retrieves=False)
    return signals


def cost(train: TrainingSet, settings: AlsSettings) -> float:
    """Three passes over the entries for each side and iteration."""
    return 12.0 * settings.iterations * train.seen.nnz * settings.factors


@vector_kernel
def _conjugate_gradients(
    seen: Rows, solved: np.ndarray, other: np.ndarray, scales: np.ndarray, steps: int
) -> None:
    """Solve (diag(scales) + sum c y y^T) x = sum (1 + c) y, preconditioned by that diagonal."""
    starts, columns, confidences = seen
    width = len(scales)
    residual, direction = np.empty(width, np.float32), np.empty(width, np.float32)
    image, inverses = np.empty(width, np.float32), np.empty(width, np.float32)
    for f in range(width):
        inverses[f] = 1 / scales[f]
    for row in range(len(solved)):
        for f in range(width):
            residual[f], direction[f] = -scales[f] * solved[row, f], 0
        for position in range(starts[row], starts[row + 1]):
            fetch_row(other, columns[min(position + 4, len(columns) - 1)])
            partner, score = columns[position], np.float32(0)
            for f in range(width):
                score += other[partner, f] * solved[row, f]
            pull = np.float32(1) + confidences[position] * (np.float32(1) - score)
            for f in range(width):
                residual[f] += pull * other[partner, f]
        previous = np.float32(1)
        for _ in range(steps):
            size, curvature = np.float32(0), np.float32(0)
            for f in range(width):
                image[f] = residual[f] * inverses[f]
                size += residual[f] * image[f]
            if size < 1e-12:
                break
            for f in range(width):
                direction[f] = image[f] + size / previous * direction[f]
                image[f] = scales[f] * direction[f]
            for position in range(starts[row], starts[row + 1]):
                partner, score = columns[position], np.float32(0)
                for f in range(width):
                    score += other[partner, f] * direction[f]
                pull = confidences[position] * score
                for f in range(width):
                    image[f] += pull * other[partner, f]
            for f in range(width):
                curvature += direction[f] * image[f]
            stride, previous = size / curvature, size
            for f in range(width):
                solved[row, f] += stride * direction[f]
                residual[f] -= stride * image[f]


SOURCE = Source(name="als", settings=AlsSettings, fit=fit, ask=ask, cost=cost)
