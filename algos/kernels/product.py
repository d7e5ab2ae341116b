"""Products of float32 matrices for use inside kernels.

Each sum runs in order, so unlike in BLAS a result never depends on the rows or columns beside it.
"""

import numpy as np

from algos.kernels import kernel
from algos.kernels.instructions import TILE_COLUMNS, TILE_ROWS, add_tile

# The right-hand side and the result must be a multiple of this wide.
LANES = 32


@kernel
def whole_lanes(width: int) -> int:
    """Round a width up to a multiple of `LANES`."""
    return (width + LANES - 1) // LANES * LANES


def in_lanes(matrix: np.ndarray) -> np.ndarray:
    """Return a float32 copy, padded with zeros to a width of whole lanes."""
    padded = np.zeros((len(matrix), whole_lanes(matrix.shape[1])), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded


@kernel
def add_product(left: np.ndarray, rows: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Add left[rows[i], :len(right)] @ right to out[i], for the int32 `rows`."""
    for top in range(0, len(rows), TILE_ROWS):
        for side in range(0, right.shape[1], TILE_COLUMNS):
            add_tile(left, rows, right, out, top, side)


@kernel
def set_product(left: np.ndarray, rows: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Like `add_product`, but from zero."""
    for row in range(len(rows)):
        for column in range(out.shape[1]):
            out[row, column] = 0
    add_product(left, rows, right, out)
