"""Named arrays: the one shape in which fitted things are cached and passed around."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

# Values are NumPy arrays or CSR matrices, never other objects, so nothing needs pickling.
Arrays = dict[str, Any]

_PARTS = ("data", "indices", "indptr", "shape")


def flatten(arrays: Arrays) -> dict[str, np.ndarray]:
    """Return plain arrays only, with each sparse matrix split into its parts."""
    flat: dict[str, np.ndarray] = {}
    for name, value in arrays.items():
        if isinstance(value, csr_array):
            flat |= {f"{part}:{name}": np.asarray(getattr(value, part)) for part in _PARTS}
        else:
            flat[f"array:{name}"] = np.asarray(value)
    return flat


def unflatten(flat: dict[str, np.ndarray]) -> Arrays:
    """Undo `flatten`, keeping the order of the names."""
    arrays: Arrays = {}
    for key, value in flat.items():
        part, _, name = key.partition(":")
        if part == "array":
            arrays[name] = value
        elif part == "shape":
            data, indices, indptr = (flat[f"{piece}:{name}"] for piece in _PARTS[:3])
            arrays[name] = csr_array((data, indices, indptr), shape=tuple(value))
    return arrays


def size_of(arrays: Arrays) -> int:
    """Return how many bytes the arrays take."""
    return sum(values.nbytes for values in flatten(arrays).values())
