"""Keep named arrays on disk, under a key made of everything that they were computed from."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from algos.arrays import Arrays, flatten, unflatten
from contest.workspace import replacing

_PACKAGES = ("algos", "blending", "contest", "submissions")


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


def file_digest(path: Path) -> str:
    """Hash a file's content, because its size and date can stay the same when it changes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@cache
def code_digest() -> str:
    """Hash the product's own source, so that an upgrade never meets stale results."""
    root = Path(__file__).parent.parent
    paths = (path for package in _PACKAGES for path in sorted((root / package).rglob("*.py")))
    return digest([file_digest(path) for path in paths])


@dataclass(frozen=True)
class Cache:
    """A folder with one entry per slot: a new key for a slot replaces the old entry."""

    folder: Path

    def load(self, slot: str, key: str) -> Arrays | None:
        """Return the entry, or None if it is missing, stale or damaged."""
        try:
            with self._path(slot, key).open("rb") as file, np.load(file) as stored:
                return unflatten(dict(stored))
        except (OSError, ValueError, EOFError, KeyError, RuntimeError, BadZipFile):
            return None

    def store(self, slot: str, key: str, arrays: Arrays) -> None:
        """Keep `arrays` as the slot's only entry."""
        path = self._path(slot, key)
        for stale in path.parent.glob("*.npz"):
            stale.unlink()
        with replacing(path, durable=False) as temporary:
            np.savez(temporary, allow_pickle=False, **flatten(arrays))

    def fetch(self, slot: str, key: str, build: Callable[[], Arrays]) -> Arrays:
        """Return the entry, building and storing it first if need be."""
        arrays = self.load(slot, key)
        if arrays is None:
            arrays = build()
            self.store(slot, key, arrays)
        return arrays

    def _path(self, slot: str, key: str) -> Path:
        return self.folder / slot / f"{digest(key, code_digest())}.npz"
