"""The output folder: its layout, its lock, and writes that are whole or absent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import fsync, getpid
from pathlib import Path

from contest.errors import ContestError

_PARTIAL = ".partial-"


@dataclass(frozen=True)
class Workspace:
    """Everything that a command writes goes under `out`."""

    out: Path

    @property
    def state(self) -> Path:
        """The folder of stored blends and fetched facts: users' data."""
        return self.out / ".contest"

    @property
    def cache(self) -> Path:
        """The only folder that is safe to delete."""
        return self.state / "cache"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder and keep other runs out of it."""
        from filelock import FileLock, Timeout

        self.cache.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(timeout=0)
        except Timeout:
            raise ContestError(
                f"{self.out}: another run is using this folder. Wait for it, or give another --out."
            ) from None
        with lock:
            # A killed run leaves these. `fetch` does not take this lock, so its own are spared.
            for folder in (self.out, self.state, self.out / "candidates"):
                for leftover in folder.glob(f"{_PARTIAL}*"):
                    if "github" not in leftover.name:
                        leftover.unlink(missing_ok=True)
            yield


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path with the same suffixes, which replaces `path` if all goes well.

    Files that can be rebuilt pass `durable=False` and skip the wait for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{_PARTIAL}{getpid()}-{path.name}")
    try:
        yield temporary
        if durable:
            with temporary.open("r+b") as written:
                fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
