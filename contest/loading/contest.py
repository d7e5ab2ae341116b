"""A loaded contest, and its form as named arrays for the cache."""

import json
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset, Events, Facts, Rules
from contest.config import Config
from contest.errors import ContestError
from submissions.tables.arrow import from_bytes, to_bytes
from submissions.tables.text import shown

_MAX_ID_BYTES = 2_000_000_000  # Arrow's plain text has 32-bit offsets


@dataclass(frozen=True, kw_only=True)
class Targets:
    """One entry per row of the submission, in the order to write them."""

    users: np.ndarray  # int32; a user may have several rows when rows have ids or items
    row_ids: pa.Array  # what starts each row: the user's id, the `id` column, or `row_id` filled in
    items: np.ndarray | None = None  # int32, in a rating contest
    times: np.ndarray | None = None  # float64 Unix seconds

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True, kw_only=True)
class Contest:
    """A dataset with the ids that its numbers stand for, and the rows to answer."""

    config: Config
    dataset: Dataset
    user_ids: pa.Array  # empty for anonymous users
    item_ids: pa.Array
    targets: Targets
    given: csr_array | None = None  # users x items: the answers of a `given` hold-out
    item_names: pa.Array | None = None  # empty where an item has none
    written_item_ids: pa.Array | None = None  # after `item_map`; empty where it has none
    input_paths: tuple[Path, ...] = ()  # the config too


_RECORDS = {record.__name__: record for record in (Dataset, Events, Facts, Rules, Targets)}


def to_arrays(parts: dict[str, Any]) -> Arrays:
    """Return parts of a contest as numbered arrays, and a JSON outline of how they fit together."""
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


def from_arrays(arrays: Arrays) -> dict[str, Any]:
    """Undo `to_arrays`."""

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
        return inner if kind == "dict" else _RECORDS[kind](**inner)

    return rebuilt(*json.loads(arrays["outline"].tobytes()))
