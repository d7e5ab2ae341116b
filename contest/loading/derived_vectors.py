"""Tell vectors that were learned from the interactions, as a factorisation's are, from others.

Split the users in two. Each half says what goes with an item, and errs from what the item's
vector predicts. For a vector from outside, the two errors are unrelated or alike. A learned one
lies between the halves, so they oppose each other.
"""

import numpy as np
from scipy.sparse import csr_array

from algos.data.matrices import inverse_power, row_lengths, transposed
from algos.data.vectors import centred_directions, unit_vectors

_SAMPLE = 5000
_FEWEST, _FEWEST_PER_DIMENSION = 200, 3
# The errors' correlation. Content gave 0 to .6, and factorisations of sparse data down to -.6.
_OPPOSED = -0.1


def are_derived(vectors: np.ndarray, seen: csr_array) -> bool:
    """`seen` has a row for each vector, and a 1 for each user, or item, that it has met."""
    directions = centred_directions(vectors, vectors[row_lengths(seen) > 0])
    chosen = np.flatnonzero(directions.any(axis=1) & (row_lengths(seen) > 1))
    chosen = chosen[:: 1 + len(chosen) // _SAMPLE]
    columns = np.unique(seen[chosen].indices)
    halves = [_neighbours(seen[:, columns[half::2]], directions, chosen) for half in (0, 1)]
    usable = halves[0].any(axis=1) & halves[1].any(axis=1)
    if usable.sum() < max(_FEWEST, _FEWEST_PER_DIMENSION * vectors.shape[1]):
        return False
    inputs = np.column_stack([directions[chosen], np.ones(len(chosen))])[usable]
    one, other = (
        each[usable] - inputs @ np.linalg.lstsq(inputs, each[usable], 1e-4)[0] for each in halves
    )
    return bool(np.vdot(one, other) < _OPPOSED * np.linalg.norm(one) * np.linalg.norm(other) - 1e-6)


def _neighbours(rows: csr_array, directions: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the mean direction of the other rows that share a column with each chosen one."""
    by_column, own = transposed(rows), rows[chosen]
    damping = inverse_power(row_lengths(by_column), 0.5)
    total = own @ ((by_column @ directions) * damping[:, None])
    total -= (own @ damping)[:, None] * directions[chosen]
    return unit_vectors(total * (np.abs(total).max(axis=1, keepdims=True) > 1e-4))
