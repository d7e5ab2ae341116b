"""SLIM (Ning and Karypis, 2011): regress each item on its nearest neighbours, weights >= 0."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.matrices import kept, pruned, row_sums, transposed
from algos.data.training_set import TrainingSet
from algos.kernels import Rows, kernel, rows_of
from algos.kernels.sparse import SparseProduct
from algos.parallel import blocks, ordered_map
from algos.sources.base import Question, Settings, Signal, Source


class SlimSettings(Settings):
    neighbours: PositiveInt = 60
    sweeps: PositiveInt = 3
    l1: NonNegativeFloat = 0.1
    l2: PositiveFloat = 30.0
    users_per_item: PositiveInt = 2000


def fit(train: TrainingSet, settings: SlimSettings) -> Arrays:
    """Minimise |x_j - X w|^2 / 2 + l1 |w| + l2 |w|^2 / 2 for each item j."""
    nearest = pruned(train.fitted["item_knn"]["similar"], settings.neighbours, train.threads)
    users = rows_of(train.capped(train.seen_by, settings.users_per_item, by_item=True))
    penalties = (np.float32(settings.l1), np.float32(settings.l2))

    def regress(block: slice) -> Candidates:
        inputs = Candidates.from_sparse(nearest[block]).best()
        weights = np.zeros(len(inputs.items), np.float32)
        lists = rows_of(inputs.as_sparse(nearest.shape[1]))
        _descend(
            users, train.dataset.n_users, block.start, lists, weights, settings.sweeps, *penalties
        )
        return inputs.rescored(weights)

    parts = ordered_map(regress, blocks(nearest.shape[0], 1024), train.threads)
    by_target = Candidates.stack(list(parts)).as_sparse(nearest.shape[1])
    weights = transposed(kept(by_target, by_target.data > 0))
    return {
        "weights": weights,
        "item.explained": row_sums(by_target),
        "item.exposure": train.exposure(weights),
    }


def ask(fitted: Arrays, question: Question, settings: SlimSettings) -> dict[str, Signal]:
    """Apply the regressions to the history."""
    return {"": Signal(SparseProduct(question.histories.weighted, fitted["weights"]))}


def cost(train: TrainingSet, settings: SlimSettings) -> float:
    """Two scattered passes over each neighbour's users per sweep."""
    return 10.0 * settings.sweeps * settings.neighbours * train.seen.nnz


@kernel
def _descend(
    users: Rows,
    n_users: int,
    first_item: int,
    inputs: Rows,
    weights: np.ndarray,
    sweeps: int,
    l1: np.float32,
    l2: np.float32,
) -> None:
    """Coordinate descent on one residual per user."""
    starts, members, _ = users
    input_starts, input_items, _ = inputs
    residual = np.zeros(n_users, np.float32)
    for row in range(len(input_starts) - 1):
        target = first_item + row
        for position in range(starts[target], starts[target + 1]):
            residual[members[position]] = 1
        for _ in range(sweeps):
            for entry in range(input_starts[row], input_starts[row + 1]):
                start, stop = starts[input_items[entry]], starts[input_items[entry] + 1]
                size, overlap = np.float32(stop - start), np.float32(0)
                for position in range(start, stop):
                    overlap += residual[members[position]]
                weight = max((overlap + size * weights[entry] - l1) / (size + l2), np.float32(0))
                change, weights[entry] = weight - weights[entry], weight
                if change != 0:
                    for position in range(start, stop):
                        residual[members[position]] -= change
        for entry in range(input_starts[row], input_starts[row + 1]):
            for position in range(starts[input_items[entry]], starts[input_items[entry] + 1]):
                residual[members[position]] = 0
        for position in range(starts[target], starts[target + 1]):
            residual[members[position]] = 0


SOURCE = Source(
    name="slim", settings=SlimSettings, fit=fit, ask=ask, depends_on=("item_knn",), cost=cost
)
