"""The SQLite file that keeps every answer as it arrives, so that no run asks twice."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from extra_data.errors import FetchError

FORMAT_VERSION = 1
APPLICATION_ID = 0x746F706E  # "topn"
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE state (server TEXT NOT NULL, round INTEGER NOT NULL, refreshing INTEGER NOT NULL);
INSERT INTO state VALUES ('', 0, 0);
CREATE TABLE answers (
    kind TEXT, key TEXT, body TEXT NOT NULL, fetched_at REAL NOT NULL, round INTEGER NOT NULL,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Record[Answer: BaseModel]:
    """An answer, its time in Unix seconds, and how many refreshes had begun by then."""

    answer: Answer
    fetched_at: float
    round: int


class Store:
    """Answers by kind and key. A kind is a model's class name, so those are part of the format."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        state = database.execute("SELECT server, round, refreshing FROM state").fetchone()
        if state is None:
            raise sqlite3.DatabaseError("its state is missing")
        self.server: str = state[0]
        self.round: int = state[1]
        self.refreshing = bool(state[2])

    def get[Answer: BaseModel](self, kind: type[Answer], key: str) -> Record[Answer] | None:
        """Return the stored answer, or None if there is none."""
        row = self._database.execute(
            "SELECT body, fetched_at, round FROM answers WHERE kind = ? AND key = ?",
            (kind.__name__, key),
        ).fetchone()
        if row is None:
            return None
        try:
            return Record(kind.model_validate_json(row[0]), float(row[1]), int(row[2]))
        except (ValidationError, ValueError):
            raise sqlite3.DatabaseError("a record cannot be read") from None

    def put(self, answers: Iterable[tuple[str, BaseModel]], now: float) -> None:
        """Commit (key, answer) pairs, all or none."""
        rows = [
            (type(answer).__name__, key, answer.model_dump_json(), now, self.round)
            for key, answer in answers
        ]
        with self._database:
            self._database.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", rows)

    def has_found_repos(self) -> bool:
        """Whether it holds any fact, rather than nothing or only names that led nowhere."""
        query = (
            "SELECT 1 FROM answers WHERE kind = 'Basics' AND json_extract(body, '$.outcome') = ?"
        )
        return self._database.execute(query, ("found",)).fetchone() is not None

    def belong_to(self, server: str) -> None:
        """Tie the store to one server, since a name means another repo on another server."""
        if server == self.server:
            return
        if self.has_found_repos():
            raise FetchError(
                f"This folder's facts came from {self.server}, not {server}. "
                "Give the same --api-url as before, or another --out."
            )
        with self._database:
            # What a mistyped address called missing says nothing about the right one.
            self._database.execute("DELETE FROM answers")
            self._database.execute("UPDATE state SET server = ?", (server,))
        self.server = server

    def begin_refresh(self) -> None:
        """Start a new round, unless the last one was cut short: that one goes on."""
        if not self.refreshing:
            self._set_round(self.round + 1, refreshing=True)

    def end_refresh(self) -> None:
        """Let the next refresh start from the top."""
        self._set_round(self.round, refreshing=False)

    def _set_round(self, number: int, *, refreshing: bool) -> None:
        with self._database:
            self._database.execute(
                "UPDATE state SET round = ?, refreshing = ?", (number, refreshing)
            )
        self.round, self.refreshing = number, refreshing


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Open or create the store and keep other runs out. A newer or damaged one is left as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            _check_or_create(database, path)
            store = Store(database)
            # A commit then survives a killed process without waiting for the disk.
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE; COMMIT"
            )
            yield store
    except sqlite3.DatabaseError as error:
        raise FetchError(f"{path}: {_explain(error)}") from None


def _check_or_create(database: sqlite3.Connection, path: Path) -> None:
    def pragma(name: str) -> Any:
        return database.execute(f"PRAGMA {name}").fetchone()[0]

    if pragma("page_count") == 0:
        database.executescript(SCHEMA)
    version = pragma("user_version")
    if version > FORMAT_VERSION:
        raise FetchError(
            f"{path}: this store has format {version}, newer than the {FORMAT_VERSION} that this "
            "version reads. Upgrade topn-contest, or give another --out."
        )
    if (pragma("application_id"), version) != (APPLICATION_ID, FORMAT_VERSION):
        raise sqlite3.DatabaseError("it is another program's database")
    if pragma("quick_check(1)") != "ok":
        raise sqlite3.DatabaseError("it fails SQLite's check")
    if database.execute("SELECT 1 FROM answers WHERE NOT json_valid(body)").fetchone():
        raise sqlite3.DatabaseError("a record is not JSON")


def _explain(error: sqlite3.DatabaseError) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_BUSY"):
        return "another fetch is using this store. Wait for it, or give another --out."
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return f"{error}. Check the permissions and the free space, then run again."
    return f"this store is damaged ({error}). Restore a copy, or move it away to fetch anew."
