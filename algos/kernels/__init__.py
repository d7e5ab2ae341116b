"""The hot loops. Each releases the GIL, so a thread pool can run it over fixed blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from scipy.sparse import csr_array


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function when it is first called, and keep the result if any folder allows."""
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return jit(cache=True)
    except RuntimeError:  # Neither the package's folder nor the home folder can be written to.
        return jit()


# Reordered sums let dot products use vector instructions; the order is still fixed per CPU.
vector_kernel = partial(kernel, fastmath={"reassoc", "contract"})

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def unsigned(indices: np.ndarray) -> np.ndarray:
    """Return indices as uint32, which spares a kernel the test for negative ones."""
    return np.ascontiguousarray(indices, dtype=np.int32).view(np.uint32)


def rows_of(matrix: csr_array) -> Rows:
    """Return (indptr, indices, data) in the one set of types that kernels are compiled for."""
    data = np.ascontiguousarray(matrix.data, dtype=np.float32)
    return unsigned(matrix.indptr), unsigned(matrix.indices), data
