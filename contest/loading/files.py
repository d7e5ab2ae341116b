"""Find and read the files that a table of the config names."""

__lazy_modules__ = ["contest.loading.query", "contest.storage.foreign_files"]

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from contest.config import Config, load_config
from contest.config.document import Key
from contest.config.tables import FactTable, InputTable, PairTable
from contest.errors import ContestError
from contest.loading.query import query_columns, run_query
from contest.loading.spellings import Spellings
from contest.progress import Progress
from contest.storage.foreign_files import without_outputs
from submissions.formats.lists import read_lists, skipped_note
from submissions.formats.sniff import header_lines, recognise_header
from submissions.tables.delimited import read_delimited
from submissions.tables.header import Header, find_header, locate, plain_name
from submissions.tables.structured import column_names, format_of, read_structured
from submissions.tables.table import Batch, Table
from submissions.tables.text import first_lines

Place = tuple[Key, ...]


def natural_key(name: str) -> tuple[str, str]:
    """Sort `part2` before `part10`."""
    return re.sub(r"\d+", lambda run: run[0].zfill(20), name), name


def expand(folder: Path, pattern: str) -> list[Path]:
    """Return the file of this name, a folder's files, or a pattern's, in natural order.

    What `contest` wrote is no input unless it is named in full.
    """
    pattern = os.fsdecode(pattern.encode())  # a config is UTF-8 under any locale
    if (path := folder / pattern).is_file():
        return [path]
    if path.is_dir():  # of partitions, beside which writers leave files such as `_SUCCESS`
        pattern = f"{glob.escape(pattern)}/**/[!_.]*"
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    names.sort(key=natural_key)
    return without_outputs([folder / name for name in names if (folder / name).is_file()])


def paths_of(config: Config, patterns: Sequence[str], *place: Key) -> list[Path]:
    """Return the files of these patterns, each once. A pattern with no file is an error."""
    paths = []
    for pattern in patterns:
        if not (found := expand(config.folder, pattern)):
            raise config.error(
                f"there is no file {config.folder / pattern}. Correct the path; it is relative "
                "to the config's folder.",
                *place,
            )
        paths += found
    return list(dict.fromkeys(paths))


def input_paths(config: Config) -> list[Path]:
    """Return every file that loading the contest reads, apart from the config."""
    paths = []
    for place, source in config.tables():
        paths += paths_of(config, source.path, *place, "path")
        paths += paths_of(config, getattr(source, "vector_files", ()), *place, "vectors")
        # A query may open further files by name, and a change in them must be noticed too.
        for literal in re.findall(r"""['"]([^'"\n]{1,200}\.\w+)['"]""", source.query or ""):
            paths += expand(config.folder, literal)
    if config.submission.like:
        paths += paths_of(config, [config.submission.like], "submission", "like")
    return list(dict.fromkeys(paths))


@dataclass(frozen=True)
class Reader:
    """Reads a config's tables. Queries may spill into `scratch`."""

    config: Config
    progress: Progress
    scratch: Path | None = None
    threads: int = 1
    spellings: Spellings | None = None

    def paths(self, source: InputTable, place: Place) -> list[Path]:
        """Return a table's files."""
        return paths_of(self.config, source.path, *place, "path")

    def read(self, source: InputTable, place: Place, columns: Sequence[str | None]) -> Table:
        """Return the columns that are named, from all of the table's files."""
        wanted = list(dict.fromkeys(filter(None, columns)))
        if source.query:
            return Table.collect(wanted, run_query(self, source, place, wanted), self.threads)
        paths = self.paths(source, place)
        if not {_form(source, path) for path in paths} & {"table", "lists"}:
            for key in ("separator", "columns"):
                if getattr(source, key):
                    message = f"`{key}` is for delimited text, which {paths[0].name} is not."
                    raise self.config.error(f"{message} Remove it.", *place, key)
        files = (self.batches(source, path, wanted) for path in paths)
        return Table.collect(wanted, chain.from_iterable(files), self.threads)

    def is_columnar(self, source: InputTable, place: Place) -> bool:
        """Return whether some of a table's columns can be read without parsing the others."""
        forms = {_form(source, path) for path in self.paths(source, place)}
        return forms == {"parquet"} and not source.query

    def matching(self, source: InputTable, place: Place, patterns: Sequence[str]) -> list[str]:
        """Return the columns that these names stand for; a name may be a pattern such as `f*`."""
        if not any(re.search(r"[*?\[]", pattern) for pattern in patterns):
            return list(patterns)
        if source.query:
            names = query_columns(self, source, place)
        else:
            names = self.names(source, self.paths(source, place)[0])
        # A pattern never takes a column that has another role, such as the label.
        taken = {plain_name(value) for value in dict(source).values() if isinstance(value, str)}
        found = []
        for pattern in patterns:
            fits = [name for name in names if fnmatchcase(name.lower(), pattern.lower())]
            fits = (
                [pattern] if pattern in names else [n for n in fits if plain_name(n) not in taken]
            )
            if not fits and re.search(r"[*?\[]", pattern):
                message = f"no column fits `{pattern}`. The columns are: {', '.join(names[:40])}."
                raise self.config.error(message, *place)
            found += fits or [pattern]
        return list(dict.fromkeys(found))

    def resolved[Source: InputTable](self, source: Source, place: Place) -> Source:
        """Return a table's settings with every pattern in its lists of columns spelt out."""
        lists: dict[str, tuple] = {}
        for key in ("tags", "text", "numbers", "public_ratings", "keep"):
            own = getattr(source, key, ())
            if isinstance(source, FactTable) and key == "tags":  # several columns may be one tag
                singles = (self.matching(source, place, g) if len(g) == 1 else None for g in own)
                groups = (
                    [(n,) for n in s] if s else [g] for g, s in zip(own, singles, strict=True)
                )
                lists[key] = tuple(chain.from_iterable(groups))
            elif own:
                lists[key] = tuple(self.matching(source, place, own))
        return source.model_copy(update=lists)

    def check_ids(self, table: Table, **columns: str | None) -> None:
        """Hold a table's `user` and `item` columns against the other tables'."""
        for role, name in columns.items():
            if name and self.spellings:
                self.spellings.check(role, table, name)

    def names(self, source: InputTable, path: Path) -> list[str]:
        """Return all the columns of one file, before any query."""
        if (form := _form(source, path)) == "lists":
            return ["user", "item"]
        if form != "table":
            return column_names(path, form, source.encoding)
        header = find_header(path, [], source.separator, source.columns, source.encoding)
        if not (source.separator or source.columns):  # with no names to look for, a title fits too
            header = recognise_header(first_lines(path, source.encoding)) or header
        return [name for name in header.names if name]

    def batches(self, source: InputTable, path: Path, wanted: Sequence[str]) -> Iterator[Batch]:
        """Yield the wanted columns of one file, before any query."""
        form = _form(source, path)
        if form == "lists":
            places = locate(path, ("user", "item"), wanted)
            if skip := header_lines(path, first_lines(path, source.encoding)):
                self.progress.note(skipped_note(path, skip))
            for batch in read_lists(path, source.encoding, source.separator, skip=skip):
                yield replace(batch, cells=[batch.cells[place] for place in places])
        elif form == "table":
            header = find_header(path, wanted, source.separator, source.columns, source.encoding)
            if source.columns:
                header = self._below_own_header(path, header, source.encoding)
            yield from read_delimited(path, header, wanted, source.encoding, self.progress.note)
        else:
            yield from read_structured(path, form, wanted, source.encoding)

    def _below_own_header(self, path: Path, header: Header, encoding: str) -> Header:
        """Where `columns` renames a table that has a header after all, that line is no row."""
        own = recognise_header(first_lines(path, encoding, 1), by_names_only=True)
        if own is None or re.search(r"\d", "".join(own.names)):
            return header
        self.progress.note(f"{path.name}: line 1 is a header; `columns` replaces its names.")
        return replace(header, line=1)


def _form(source: InputTable, path: Path) -> str:
    return format_of(path) if source.format == "table" else source.format


def pair_names(source: PairTable) -> tuple[str, str]:
    """Return the names of the user and item columns; one that the table lacks is empty."""
    return ("user", "item") if source.is_lists else (source.user or "", source.item or "")


def inputs_if_readable(config_path: Path) -> list[Path]:
    """Return the files that a config names, or none if it is absent or broken."""
    with suppress(ContestError):
        config = load_config(config_path)
        return [*input_paths(config), *config.own_source_paths]
    return []
