"""Keep named arrays on disk, under a key made of everything that they were computed from."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

import numpy as np

from algos.data.arrays import Arrays, digest, flatten, unflatten
from algos.parallel import blocks
from contest.storage.workspace import replacing

_PACKAGES = ("algos", "blending", "contest", "submissions")
_PIECE_BYTES = 1 << 18


def file_digest(path: Path) -> str:
    """Hash a file's content, because its size and date can stay the same when it changes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@cache
def code_digest() -> str:
    """Hash the product's own source, so that an upgrade never meets stale results."""
    root = Path(__file__).parents[2]
    paths = (path for package in _PACKAGES for path in sorted((root / package).rglob("*.py")))
    return digest([file_digest(path) for path in paths])


def _write(path: Path, arrays: Arrays) -> None:
    """Zip each array's bytes, and their layouts as JSON.

    Not `.npz`: where its index is damaged, that gives some of the arrays and no error.
    """
    layouts = {}
    with ZipFile(path, "w") as archive:
        for number, (name, values) in enumerate(flatten(arrays).items()):
            order: Literal["C", "F"] = "F" if np.isfortran(values) else "C"
            layouts[name] = values.dtype.str, values.shape, order
            archive.writestr(str(number), values.ravel(order).view(np.uint8).data)
        archive.writestr("layouts", json.dumps(layouts))


def _read(path: Path) -> Arrays:
    flat = {}
    with ZipFile(path) as archive:
        layouts = json.loads(archive.read("layouts"))
        for number, (name, (dtype, shape, order)) in enumerate(layouts.items()):
            flat[name] = np.empty(shape, dtype, order)
            content = flat[name].ravel(order).view(np.uint8)
            with archive.open(str(number)) as member:
                for piece in blocks(len(content), _PIECE_BYTES):
                    content[piece] = np.frombuffer(member.read(_PIECE_BYTES), np.uint8)
    return unflatten(flat)


def read_arrays(path: Path) -> Arrays | None:
    """Return a file's arrays, or None if it is missing or damaged."""
    try:
        return _read(path)
    except Exception:  # A damaged byte can send `zipfile` to any decompressor and its errors.
        return None


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write arrays that can be computed again, whole or not at all."""
    with replacing(path, durable=False) as temporary:
        _write(temporary, arrays)


@dataclass(frozen=True)
class Cache:
    """A folder with one entry per slot: a new key for a slot replaces the old entry."""

    folder: Path

    def load(self, slot: str, key: str) -> Arrays | None:
        """Return the entry, or None if it is missing, stale or damaged."""
        return read_arrays(self._path(slot, key))

    def has(self, slot: str, key: str) -> bool:
        """Return whether the entry is there, without reading it."""
        return self._path(slot, key).exists()

    def store(self, slot: str, key: str, arrays: Arrays) -> None:
        """Keep `arrays` as the slot's only entry."""
        path = self._path(slot, key)
        for stale in path.parent.glob("[0-9a-f]" * len(path.stem) + ".*"):
            if stale != path:  # which is replaced whole, or not at all
                stale.unlink()
        write_arrays(path, arrays)

    def fetch(self, slot: str, key: str, build: Callable[[], Arrays]) -> Arrays:
        """Return the entry, building and storing it first if need be."""
        arrays = self.load(slot, key)
        if arrays is None:
            arrays = build()
            self.store(slot, key, arrays)
        return arrays

    def sizes(self, pattern: str) -> dict[str, int]:
        """Return the bytes in each slot whose name fits a pattern."""
        paths = self.folder.glob(f"{pattern}/*.zip")
        return {p.parent.relative_to(self.folder).as_posix(): p.stat().st_size for p in paths}

    def remove(self, slot: str) -> None:
        """Delete a slot's entry."""
        for path in (self.folder / slot).glob("*.zip"):
            path.unlink()

    def _path(self, slot: str, key: str) -> Path:
        return self.folder / slot / f"{digest(key, code_digest())}.zip"
