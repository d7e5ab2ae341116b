"""Past submissions with their settings, estimates and leaderboard scores: users' data."""

__lazy_modules__ = ["contest.config", "contest.storage.cache", "submissions.evaluation.metrics"]

import math
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import ConfigDict, Field, TypeAdapter, with_config

from contest.config import Config
from contest.errors import ContestError
from contest.progress import Progress
from contest.storage.cache import file_digest
from contest.storage.versioned import VersionedFile
from contest.storage.workspace import Workspace, is_among, replacing, scratch
from submissions.evaluation.metrics import Metric

# Goes up when estimates change in kind, since old gaps to the leaderboard then no longer hold.
ESTIMATOR_VERSION = 2


@with_config(ConfigDict(allow_inf_nan=False, extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Entry:
    """One submission. Of a file that was only `found` in place, nothing else is known."""

    id: int
    created: datetime
    file: str  # its name under `--out`
    content: Annotated[str, Field(pattern="^[0-9a-f]+$")]  # the hash of its bytes
    metric: str
    origin: Literal["blend", "scores", "feedback", "found"] = "found"
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    judged: int = 0
    estimator: int = 1
    holdout: str | None = None  # a hash of who was judged
    leaderboard: float | None = None
    seed: int | None = None
    quick: bool = False
    best: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    config: str | None = None  # the text of contest.toml


_ENTRY = TypeAdapter(Entry)
# Entries that agree in these are one submission, whatever else changed in the config.
_IDENTITY = ("file", "content", "metric", "origin", "estimate", "seed", "quick", "best")


@dataclass(frozen=True)
class History:
    """One small file for each entry, written after the compressed copy that it names.

    So a crash leaves no entry without its copy, and no write touches another entry.
    """

    workspace: Workspace

    @property
    def folder(self) -> Path:
        """Where the entries and their copies are kept."""
        return self.workspace.state / "history"

    def entries(self) -> list[Entry]:
        """Return every entry, oldest first."""
        paths = (path for path in self.folder.glob("*.json") if path.stem.isdecimal())
        return sorted(map(self._read, paths), key=lambda each: each.id)

    def entry(self, number: int) -> Entry:
        """Return the entry with this id."""
        if not self._path(number).exists():
            raise ContestError(
                f"{self.workspace.out}: has no submission {number} in its history. "
                "`contest history` lists them; give both commands the same --out."
            )
        return self._read(self._path(number))

    def last_made(self, config: Config) -> Entry | None:
        """Return the run behind this config's submission: the one in place, or else the last."""
        file = config.submission.file
        known = [self.current(file), *reversed(self.entries())]
        made = [each for each in known if each and each.origin != "found"]
        made.sort(key=lambda each: (each.file != file, each.metric != config.metric))
        return next(iter(made), None)

    def current(self, file: str | None = None) -> Entry | None:
        """Return the newest entry whose submission is in place, under this name or any."""
        entries = [each for each in self.entries() if file in (None, each.file)]
        paths = {each.file: self.workspace.out / each.file for each in entries}
        contents = {name: file_digest(path) for name, path in paths.items() if path.is_file()}
        return next((e for e in reversed(entries) if contents.get(e.file) == e.content), None)

    def submit(
        self, file: str, write: Callable[[], object], progress: Progress, **details: Any
    ) -> Entry:
        """Keep what is in place, let `write` replace it, and keep that. Needs the folder's lock."""
        found = self._keep_in_place(file, details["metric"])
        write()
        entry = self._new(file, **details)
        self._copy(entry)
        if found and found.content != entry.content:
            _note_kept(found, progress)
        entries = self.entries()
        for known in entries:
            if all(getattr(known, part) == getattr(entry, part) for part in _IDENTITY):
                return known
        for known in entries:
            # Our own file, left by a run that was killed before it could say so.
            if (known.origin, known.file, known.content) == ("found", file, entry.content):
                entry = replace(entry, id=known.id, leaderboard=known.leaderboard)
        return self._save(entry)

    def restore(self, number: int, progress: Progress, inputs: Iterable[Path] = ()) -> Entry:
        """Put a past submission back under its name, keeping the file that is there."""
        entry = self.entry(number)
        path = self.workspace.out / entry.file
        if not path.resolve().is_relative_to(self.workspace.out.resolve()):
            raise _file(self._path(number)).damaged(f"its file, {entry.file}, is outside --out")
        if is_among(path, inputs):
            raise ContestError(f"{path}: is now one of the contest's inputs. Rename that first.")
        with self.workspace.locked():
            if found := self._keep_in_place(entry.file, entry.metric):
                _note_kept(found, progress)
            self.extract(entry, path)
        return entry

    def extract(self, entry: Entry, path: Path) -> None:
        """Write an entry's submission to `path`, byte for byte or not at all."""
        copy = self._copy_path(entry)
        damaged = ContestError(
            f"{copy}: is missing or damaged, so submission {entry.id} cannot be read. Bring it "
            f"back from a backup, or delete it and {self._path(entry.id).name}."
        )
        with replacing(path) as temporary:
            try:
                with copy.open("rb") as packed, temporary.open("wb") as file:
                    shutil.copyfileobj(pa.input_stream(packed, "zstd"), file)
            except OSError as error:
                # A full disk has a number; a stream that cannot be unpacked has none.
                raise (error if error.errno and copy.exists() else damaged) from None
            if file_digest(temporary) != entry.content:
                raise damaged

    def record(self, number: int, score: float | None) -> Entry:
        """Set or correct an entry's leaderboard score; None removes it."""
        entry = self.entry(number)
        bounded = Metric.parse(entry.metric).is_share
        if score is not None and not (math.isfinite(score) and score >= 0):
            raise ContestError(f"{score:g} is not a score. Give a number that is 0 or more.")
        if score is not None and bounded and score > 1:
            raise ContestError(
                f"{entry.metric} lies between 0 and 1, got {score:g}. Divide a percentage by 100."
            )
        return self._save(replace(entry, leaderboard=None if score is None else float(score)))

    def keep(self, path: Path, progress: Progress) -> bool:
        """If a submission's file is about to be replaced, keep what it holds and return True."""
        for entry in reversed(self.entries()):
            if (self.workspace.out / entry.file).resolve() == path.resolve():
                if found := self._keep_in_place(entry.file, entry.metric):
                    _note_kept(found, progress)
                return True
        return False

    def _keep_in_place(self, file: str, metric: str) -> Entry | None:
        """Return a new entry if the file is one that the history did not hold."""
        if not (self.workspace.out / file).is_file():
            return None
        entry = self._new(file, metric=metric)
        self._copy(entry)
        if any((each.file, each.content) == (file, entry.content) for each in self.entries()):
            return None
        return self._save(entry)

    def _new(self, file: str, **details: Any) -> Entry:
        return Entry(
            id=max((each.id for each in self.entries()), default=0) + 1,
            created=datetime.now(UTC).replace(microsecond=0),
            file=file,
            content=file_digest(self.workspace.out / file),
            **details,
        )

    def _path(self, number: int) -> Path:
        return self.folder / f"{number}.json"

    def holdout_path(self, entry: Entry) -> Path:
        """Return where an entry's `HoldoutRecord` is, if it has one."""
        return self.folder / f"{entry.id}-{entry.content}.npz"

    def _copy_path(self, entry: Entry) -> Path:
        return self.folder / f"{entry.content}.zst"

    def _copy(self, entry: Entry) -> None:
        if self._copy_path(entry).exists():
            return
        with (
            replacing(self._copy_path(entry)) as temporary,
            (self.workspace.out / entry.file).open("rb") as file,
            pa.output_stream(temporary.open("wb"), "zstd") as packed,
        ):
            shutil.copyfileobj(file, packed)

    def _save(self, entry: Entry) -> Entry:
        _file(self._path(entry.id)).write(as_json(entry))
        return entry

    def _read(self, path: Path) -> Entry:
        with (file := _file(path)).checking():
            entry = _ENTRY.validate_python(file.read()[1])
        if path != self._path(entry.id):
            raise file.damaged(f"holds the id {entry.id}, which is not its name")
        return entry


def as_json(entry: Entry) -> dict[str, Any]:
    """Return an entry as values that JSON can hold."""
    return asdict(entry) | {"created": entry.created.isoformat()}


def _file(path: Path) -> VersionedFile:
    return VersionedFile(path, "an entry of the history", "Mend it, or move it out of that folder.")


def _note_kept(found: Entry, progress: Progress) -> None:
    progress.note(
        f"The {found.file} that was in place was edited, or written by something else. It is kept: "
        f"`contest history --restore {found.id}` brings it back."
    )


@contextmanager
def unpacked(history: History, entry: Entry, own: Workspace | None = None) -> Iterator[Path]:
    """Yield a temporary copy of an entry's submission, in `own` if the history is another's."""
    with scratch((own or history.workspace).cache) as folder:
        path = folder / Path(entry.file).name
        history.extract(entry, path)
        yield path
