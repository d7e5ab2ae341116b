"""The hot loops. Each releases the GIL, so a thread pool can run it over fixed blocks."""

import numba
import numpy as np
from scipy.sparse import csr_array

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
# Reordered sums let dot products use vector instructions; the order is still fixed per CPU.
vector_kernel = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}
)

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def unsigned(indices: np.ndarray) -> np.ndarray:
    """Return indices as uint32, which spares a kernel the test for negative ones."""
    return np.ascontiguousarray(indices, dtype=np.int32).view(np.uint32)


def rows_of(matrix: csr_array) -> Rows:
    """Return (indptr, indices, data) in the one set of types that kernels are compiled for."""
    data = np.ascontiguousarray(matrix.data, dtype=np.float32)
    return unsigned(matrix.indptr), unsigned(matrix.indices), data
