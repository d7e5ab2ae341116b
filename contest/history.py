"""Past submissions with their settings, estimates and leaderboard scores: users' data."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from contest.cache import file_digest
from contest.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One submission."""

    id: int
    created: datetime
    file: str  # its name under `--out`
    content: str  # the hash of its bytes
    metric: str
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    leaderboard: float | None = None
    seed: int | None = None
    quick: bool = False


@dataclass(frozen=True)
class History:
    """One small file for each entry."""

    workspace: Workspace

    @property
    def folder(self) -> Path:
        """Where the entries and their files are kept."""
        return self.workspace.state / "history"

    def entries(self) -> list[Entry]:
        """Return every entry, oldest first."""
        documents = (json.loads(path.read_bytes()) for path in self.folder.glob("[0-9]*.json"))
        return sorted(map(TypeAdapter(Entry).validate_python, documents), key=lambda each: each.id)

    def current(self) -> Entry | None:
        """Return the newest entry whose submission is in place."""
        for entry in reversed(self.entries()):
            path = self.workspace.out / entry.file
            if path.is_file() and file_digest(path) == entry.content:
                return entry
        return None
