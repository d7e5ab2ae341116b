"""Turn data frames and settings into a contest's files, so that one reader serves both."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from algos.data.arrays import digest
from contest.api.columns import Ids, as_arrow, columns_of, is_frame, write_frame
from contest.errors import ContestError
from contest.storage.cache import file_digest
from contest.storage.workspace import replacing, scratch

# The keys of a table that name its columns.
_EVENT_ROLES = ("user", "item", "time", "weight", "rating", "basket", "event")
_ROLES = (
    *(*_EVENT_ROLES, "id", "to", "numbers", "tags", "tag_weight", "text", "created", "links"),
    *("true_count", "public_ratings", "keep", "label", "chosen", "vectors"),
)
_PATH_KEYS = ("path", "like", "item_map", "plugin", "reads", "lists")
# The roles that a bare frame's columns take by their names, and whose ids an `id` column holds.
_BY_NAME = {
    "interactions": _EVENT_ROLES,
    "targets": ("user", "item", "time"),
    "candidates": ("user", "item"),
}
_ID_OF = {"items": "item", "users": "user", "item_map": "item"}


class Table:
    """A data frame, with the keys that its table would have in contest.toml, but for `path`."""

    def __init__(self, frame: Any, /, **keys: Any) -> None:
        if not is_frame(frame):
            raise ContestError(
                f"Table needs a frame or a sparse matrix, got {type(frame).__name__}."
            )
        self.columns, self.keys = columns_of(frame), keys

    @property
    def names(self) -> list[str]:
        """Its columns' names."""
        return [name for name, _ in self.columns]


@dataclass
class FrameWriter:
    """Files are named by their content, so that contests which share a folder never clash."""

    folder: Path
    has_requests: bool = False  # whose columns may be patterns, and which the targets share
    of_requests: dict[str, Any] = field(default_factory=dict)
    ids: dict[str, Ids] = field(default_factory=lambda: defaultdict(Ids))  # user, item and id
    names: dict[str, str] = field(default_factory=dict)  # the first table's column for each role

    def write(self, settings: Mapping[str, Any]) -> Path:
        """Write the frames and a config that names them, and return the config's path."""
        self.has_requests = settings.get("requests") is not None
        lines = [
            f"{key} = {_toml(self._plain(value, key), key)}\n"
            for key, value in sorted(settings.items(), key=lambda each: each[0] != "requests")
            if value is not None
        ]
        path = self.folder / f"contest-{digest(lines)[:8]}.toml"
        with replacing(path) as temporary:
            temporary.write_text("".join(lines), encoding="utf-8")
        return path

    def _plain(self, value: Any, key: str) -> Any:
        """Return a setting with its frames written out, and its paths made absolute."""
        is_array = pd.api.types.is_list_like(value) and not isinstance(value, Mapping)
        if key == "targets" and is_array and not is_frame(value):
            users = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            value = pa.table({self.names.get("user", "user"): as_arrow(users)})
        if issparse(value):
            value = _of_matrix(value, key)
        elif is_frame(value):
            value = self._by_name(value, key)
        if isinstance(value, Table):
            return self._written(value, key)
        if isinstance(value, Mapping):
            return {k: self._plain(each, k) for k, each in value.items() if each is not None}
        if isinstance(value, list | tuple):
            return [self._plain(each, key) for each in value]
        if isinstance(value, Path) or (isinstance(value, str) and key in _PATH_KEYS):
            return (Path(value).absolute() if key in _PATH_KEYS else Path(value)).as_posix()
        return value.item() if isinstance(value, np.generic) else value

    def _by_name(self, frame: Any, key: str) -> Table:
        if key == "targets" and self.has_requests:
            return Table(frame)
        if key not in _BY_NAME:
            raise ContestError(
                f"{key}: needs its columns' roles. Give Table(frame, id=..., tags=[...]), with "
                "the keys that the table has in contest.toml."
            )
        table = Table(frame)
        for role in _BY_NAME[key]:
            for name in (role, self.names.get(role)):
                if name in table.names:
                    table.keys[role] = name
        needed = {"interactions": ("user", "item"), "targets": ("user",)}.get(key, ("item",))
        for role in needed:
            if role not in table.keys:
                raise ContestError(
                    f"{key}: has no column `{role}`. Name it, as in Table(frame, {role}=...). "
                    f"The columns are: {', '.join(table.names)}."
                )
        return table

    def _written(self, table: Table, key: str) -> dict[str, Any]:
        names, keys = table.names, {k: each for k, each in table.keys.items() if each is not None}
        keys |= {role: _as_names(keys[role]) for role in _ROLES if role in keys}
        wanted = names
        if "query" not in keys and not (self.has_requests and key in ("requests", "targets")):
            wanted = list(_flat([keys[role] for role in _ROLES if role in keys]))
            for name in wanted:
                if (count := names.count(name)) != 1:
                    raise ContestError(
                        f"{key}: has {count or 'no'} column{'s' * (count > 1)} `{name}`. "
                        f"The columns are: {', '.join(names)}."
                    )
        columns = {name: column for name, column in table.columns if name in wanted}
        whose = {"user": "user", "item": "item", "id": _ID_OF.get(key, "id")}
        if key == "requests":
            self.of_requests = keys
        named = self.of_requests | keys if key == "targets" else keys
        for role in (role for role in whose if named.get(role) in columns):
            self.ids[whose[role]].learn(columns[named[role]])
        if key == "interactions" and not self.names:
            self.names = {role: keys[role] for role in _EVENT_ROLES if role in keys}
        with scratch(self.folder) as folder:
            write_frame(list(columns.items()), written := folder / "frame.parquet")
            name = f"{key}-{file_digest(written)[:12]}.parquet"
            written.replace(self.folder / name)
        return self._plain(keys, "") | {"path": name}


def _of_matrix(matrix: Any, key: str) -> Table:
    """Row and column numbers are the ids. Values other than 1 are weights."""
    roles = {"user": "row", "item": "column", "weight": "value"}
    if key in ("items", "users"):
        roles = {"id": "row", "tags": "column", "tag_weight": "value"}
    is_weighted = key != "candidates" and (matrix.tocsr().data != 1).any()
    return Table(matrix, **dict(list(roles.items())[: 2 + is_weighted]))


def _as_names(value: Any) -> Any:
    is_several = isinstance(value, list | tuple | pd.Index)
    return [_as_names(each) for each in value] if is_several else str(value)


def _flat(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _flat(each)
    else:
        yield value


def _toml(value: Any, key: str) -> str:
    """Return a value on one line. JSON spells text and truth as TOML does."""
    if isinstance(value, dict):
        pairs = (f"{_toml(str(k), k)} = {_toml(each, k)}" for k, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_toml(each, key) for each in value)}]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int | float):
        return repr(value)
    raise ContestError(
        f"{key}: cannot be a {type(value).__name__}. Give a frame or a Table for data, "
        "and text, numbers, lists or dicts for settings."
    )
