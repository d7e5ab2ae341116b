"""The output folder: its layout, its lock, and writes that are whole or absent."""

from __future__ import annotations

__lazy_modules__ = ["filelock"]

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from os import fsdecode, fsencode, fsync, getpid, urandom, walk
from os.path import relpath
from pathlib import Path
from shutil import rmtree
from urllib.parse import quote

from filelock import FileLock, Timeout

from contest.errors import ContestError

_CONFIG_FILES = ("blend.json", "quick.json", "best.json", "trials.json", "objectives")
_ANY_PARTIAL = ".partial-[0-9]*-*"


@dataclass(frozen=True)
class Workspace:
    """Everything that a command writes goes under `out`."""

    out: Path
    slot: str = ""  # names the config in use, unless that is the folder's first
    objective: str = ""  # names the objective in use, where the config has several

    @property
    def state(self) -> Path:
        """The folder of stored blends and fetched facts: users' data."""
        return self.out / ".contest"

    @property
    def config_state(self) -> Path:
        """The folder of one config's blends and trials."""
        folder = self.state / "configs" / self.slot if self.slot else self.state
        return (
            folder / "objectives" / quote(self.objective, "+").replace(".", "%2E")
            if self.objective
            else folder
        )

    def for_config(self, config: Path, metric: str) -> Workspace:
        """Return the workspace as one config sees it. Needs the lock.

        The first config to store something has the top of `state`, for as long as it exists.
        """
        name = Path(relpath(config.resolve(), self.out.resolve())).as_posix()
        if config.resolve().is_relative_to(self.state.resolve()):
            # One that was made from frames gets another file at every change of a row.
            name = f"{Path(name).parent.as_posix()}#{metric}"
        own = replace(self, slot=f"{Path(name).stem}-{sha256(fsencode(name)).hexdigest()[:8]}")
        marker = self.state / "first-config"
        first = fsdecode(marker.read_bytes()) if marker.exists() else None
        if first == name:
            return self
        is_used = any((self.state / each).exists() for each in _CONFIG_FILES)
        is_taken = first and is_used and (self.out / first.partition("#")[0]).exists()
        if is_taken or own.config_state.exists():
            return own
        with replacing(marker) as temporary:
            temporary.write_bytes(fsencode(name))
        return self

    @property
    def cache(self) -> Path:
        """The only folder that is safe to delete."""
        return self.state / "cache"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder and keep other runs out of it."""
        self.cache.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(timeout=0)
        except Timeout:
            raise ContestError(
                f"{self.out}: another run is using this folder. Wait for it, or give another --out."
            ) from None
        with lock:
            inner = [Path(folder) for folder, _, _ in walk(self.state)]
            for folder in (self.out, self.out / "candidates", *inner):
                _sweep(folder)
            yield


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Return whether writing `path` would replace one of the others, under any name or link."""
    return any(
        path.samefile(each) if path.exists() and each.exists() else path.resolve() == each.resolve()
        for each in others
    )


@contextmanager
def _holding(lock: Path, timeout: float) -> Iterator[Path]:
    """Take the lock of a scratch folder and yield the folder's path; remove both afterwards."""
    folder = lock.with_name(f"{lock.name}.d")
    held = FileLock(lock).acquire(timeout)
    try:
        with held:
            try:
                yield folder
            finally:
                rmtree(folder, ignore_errors=True)
    finally:
        lock.unlink(missing_ok=True)


def _sweep(parent: Path) -> None:
    """Remove the scratch folders of killed runs. A live run still holds the lock of its own."""
    for lock in filter(Path.is_file, list(parent.glob(_ANY_PARTIAL))):
        with suppress(OSError), _holding(lock, timeout=0):
            pass


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield an empty folder that is removed afterwards, or by a later run if this one is killed."""
    parent.mkdir(parents=True, exist_ok=True)
    _sweep(parent)
    with _holding(parent / f".partial-{getpid()}-{urandom(4).hex()}", timeout=-1) as folder:
        folder.mkdir()
        yield folder


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path with the same name, which replaces `path` if all goes well.

    Files that can be rebuilt pass `durable=False` and skip the wait for the disk.
    """
    with scratch(path.parent) as folder:
        temporary = folder / path.name
        yield temporary
        if durable:
            with temporary.open("r+b") as written:
                fsync(written.fileno())
        temporary.replace(path)
