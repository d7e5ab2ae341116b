"""Products of dense float32 matrices, in and out of kernels.

Each sum runs in order, so unlike in BLAS a result never depends on the rows or columns beside it.
"""

import numpy as np

from algos.kernels import kernel
from algos.kernels.instructions import TILE_COLUMNS, TILE_ROWS, add_tile
from algos.parallel import blocks, ordered_map

# The right-hand side and the result must be a multiple of this wide.
LANES = 32
_ROWS = 4096
_DEPTH = 128  # of a transposed product, as much as stays in the cache


@kernel
def whole_lanes(width: int) -> int:
    """Round a width up to a multiple of `LANES`."""
    return (width + LANES - 1) // LANES * LANES


def in_lanes(matrix: np.ndarray) -> np.ndarray:
    """Return a float32 copy, padded with zeros to a width of whole lanes."""
    padded = np.zeros((len(matrix), whole_lanes(matrix.shape[1])), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right` for float32 matrices. `left` may be a transpose."""
    wide = right if right.shape[1] % LANES == 0 else in_lanes(right)
    out = np.zeros((len(left), wide.shape[1]), np.float32)
    rows, wide = np.arange(len(left), dtype=np.int32), np.ascontiguousarray(wide, np.float32)
    if left.flags.c_contiguous or not left.flags.f_contiguous:
        add_product(np.ascontiguousarray(left), rows, wide, out)
    else:
        for part in blocks(len(wide), _DEPTH):
            add_product(left[:, part], rows, wide[part], out)
    return np.ascontiguousarray(out[:, : right.shape[1]])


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


def tall_product(tall: np.ndarray, right: np.ndarray, threads: int) -> np.ndarray:
    """Return `tall @ right`, block by block."""
    parts = ordered_map(lambda rows: product(tall[rows], right), blocks(len(tall), _ROWS), threads)
    return np.concatenate(list(parts))


def gram(first: np.ndarray, second: np.ndarray, threads: int) -> np.ndarray:
    """Return `first.T @ second` for two tall matrices, block by block."""
    rows = blocks(len(first), _ROWS)
    return np.sum(
        list(ordered_map(lambda own: product(first[own].T, second[own]), rows, threads)), axis=0
    )
