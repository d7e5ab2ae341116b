"""Dataclasses of arrays as named arrays, so that nothing needs pickling."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from contest.errors import ContestError
from submissions.tables.arrow import from_bytes, to_bytes
from submissions.tables.text import shown

_MAX_ID_BYTES = 2_000_000_000  # Arrow's plain text has 32-bit offsets


def to_arrays(parts: dict[str, Any]) -> Arrays:
    """Return the parts as numbered arrays, and a JSON outline of how they fit together."""
    arrays: Arrays = {}

    def stored(*values: Any) -> list[str]:
        names = [str(len(arrays) + place) for place in range(len(values))]
        arrays.update(zip(names, values, strict=True))
        return names

    def outline(value: Any) -> tuple[str, Any]:
        if isinstance(value, np.ndarray | csr_array):
            return "array", stored(value)
        if isinstance(value, pa.Array):
            if value.nbytes > _MAX_ID_BYTES:
                raise ContestError(
                    f"the contest's ids, such as {shown(value[0])}, take more than the limit of "
                    f"{_MAX_ID_BYTES:,} bytes. Check the columns, or shorten the ids."
                )
            return "texts", stored(*to_bytes(value))
        if isinstance(value, range):
            return "range", [value.start, value.stop]
        if isinstance(value, dict):
            return "dict", {name: outline(inner) for name, inner in value.items()}
        if is_dataclass(value):
            inner = {part.name: outline(getattr(value, part.name)) for part in fields(value)}
            return type(value).__name__, inner
        return "plain", value

    plan = json.dumps(outline(parts)).encode()
    return arrays | {"outline": np.frombuffer(plan, np.uint8)}


def from_arrays(arrays: Arrays, *classes: type) -> dict[str, Any]:
    """Undo `to_arrays`. Only these dataclasses are made, so a file can run no code."""
    known = {each.__name__: each for each in classes}

    def rebuilt(kind: str, content: Any) -> Any:
        if kind == "plain":
            return tuple(content) if isinstance(content, list) else content
        if kind == "array":
            return arrays[content[0]]
        if kind == "texts":
            return from_bytes(*(arrays[name] for name in content)).cast(pa.string())
        if kind == "range":
            return range(*content)
        inner = {name: rebuilt(*part) for name, part in content.items()}
        return inner if kind == "dict" else known[kind](**inner)

    return rebuilt(*json.loads(arrays["outline"].tobytes()))
