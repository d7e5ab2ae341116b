"""Named arrays: the one shape in which fitted things are cached and passed around."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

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


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return float32s, or whole numbers from -1, in the smallest type that holds them exactly."""
    if values.dtype.kind == "i":
        return values.astype(np.min_scalar_type(-1 - max(int(values.max(initial=0)), 0)))
    # A half is a float32 of modest size whose last 13 bits are 0.
    bits, sizes = values.view(np.uint32), np.abs(values)
    too_fine = (bits & 0x1FFF).any() or ((sizes > 0) & (sizes < 2**-14)).any()
    return values if too_fine or (sizes > 65_504).any() else values.astype(np.float16)


def section(arrays: Arrays, prefix: str) -> Arrays:
    """Return the arrays named "prefix.x", by x."""
    start = len(prefix) + 1
    return {key[start:]: value for key, value in arrays.items() if key.startswith(f"{prefix}.")}


def digest(*parts: object) -> str:
    """Hash values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def array_digest(arrays: Arrays) -> str:
    """Hash the names, types, shapes and contents of named arrays."""
    state = hashlib.sha256()
    for name, values in flatten(arrays).items():
        state.update(f"{name}{values.dtype}{values.shape}".encode())
        state.update(np.ascontiguousarray(values).data)
    return state.hexdigest()[:24]


def stacked(parts: Sequence[Any]) -> Any:
    """Join the rows of one or more arrays, or of dicts or dataclasses of arrays, end to end."""
    first = parts[0]
    if hasattr(first, "stack"):
        return first.stack(parts)
    if isinstance(first, csr_array):
        return vstack(parts, "csr")
    if isinstance(first, dict):
        names = dict.fromkeys(name for part in parts for name in part)
        return {name: stacked([part[name] for part in parts if name in part]) for name in names}
    if is_dataclass(first) and not isinstance(first, type):
        own = {f.name: stacked([getattr(part, f.name) for part in parts]) for f in fields(first)}
        return replace(first, **own)
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first


def taken(table: Any, rows: np.ndarray | slice) -> Any:
    """Keep some rows of an array, or of each array in a dict or dataclass."""
    if isinstance(table, dict):
        return {name: taken(column, rows) for name, column in table.items()}
    if is_dataclass(table) and not isinstance(table, type):
        own = {f.name: taken(getattr(table, f.name), rows) for f in fields(table)}
        return replace(table, **own)
    return table[rows] if isinstance(table, np.ndarray | csr_array) else table
