"""Load a contest from the cache, or from its files when their content or the config changed."""

import hashlib
from pathlib import Path

from algos.data.arrays import Arrays, digest
from algos.parallel import ordered_map
from contest.config import Config
from contest.loading.build import build
from contest.loading.contest import PARTS, Contest
from contest.loading.files import Reader, input_paths
from contest.loading.spellings import DecimalIds, Spellings
from contest.progress import Progress
from contest.storage.cache import Cache
from contest.storage.records import from_arrays, to_arrays
from contest.storage.workspace import Workspace
from submissions.tables.structured import partitions

_NOT_READ = {"groups", "sources", "blend"}
_PIECE_BYTES = 4_000_000


class _Notes(Progress):
    """Keeps the notes, so that they can be given again on a cache hit."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        self.notes.append(message)


def load_contest(
    config: Config, workspace: Workspace, progress: Progress, threads: int = 1
) -> Contest:
    """Return the contest. A `github.csv` in the workspace is read as a last item table."""
    paths = input_paths(config)
    fetched = workspace.out / "github.csv"
    use_fetched = fetched.is_file() and not any(map(fetched.samefile, paths))
    if use_fetched:
        paths.append(fetched)
        progress.note(f"Using the facts in {fetched}, which `contest fetch` wrote.")
    contents = _contents(paths, threads)
    key = digest(config.model_dump(mode="json", exclude=_NOT_READ), list(contents.values()))

    def read() -> Arrays:
        notes = _Notes()
        reader = Reader(config, notes, workspace.cache, threads, Spellings(notes.note))
        while True:
            try:
                parts = build(reader, fetched if use_fetched else None)
                return to_arrays(parts | {"notes": list(dict.fromkeys(notes.notes))})
            except DecimalIds as found:
                notes.note(str(found))

    parts = from_arrays(Cache(workspace.cache).fetch("dataset", key, read), *PARTS)
    for note in parts.pop("notes"):
        progress.note(note)
    return Contest(
        config=config, input_paths=(config.path, *paths, *config.own_source_paths), **parts
    )


def _contents(paths: list[Path], threads: int) -> dict[Path, str]:
    """Hash the files piece by piece, so that the threads can share one large file.

    Sizes and dates would be quicker, but they can stay the same when a file changes.
    """

    def hashed(piece: tuple[Path, int]) -> tuple[int, str]:
        path, start = piece
        with path.open("rb") as file:
            file.seek(start)
            return start, hashlib.sha256(file.read(_PIECE_BYTES)).hexdigest()

    pieces = [(p, start) for p in paths for start in range(0, p.stat().st_size + 1, _PIECE_BYTES)]
    hashes: dict[Path, list] = {path: [partitions(path)] for path in paths}
    for (path, _), piece in zip(pieces, ordered_map(hashed, pieces, threads), strict=True):
        hashes[path].append(piece)
    return {path: digest(own) for path, own in hashes.items()}
