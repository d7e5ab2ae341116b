"""Find a delimited file's header and separator from the names of the columns it should hold."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from submissions.errors import FileError
from submissions.tables.text import MAX_LINE, first_lines, shown

MAX_COLUMNS = 20_000
SEPARATORS = ("\t", "::", ",", ";", "|", " ")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


@dataclass(frozen=True)
class Header:
    """A table's columns and separator. Its rows follow line `line`, which is 0 with no header."""

    names: tuple[str, ...]
    separator: str
    line: int


def split_line(line: str, separator: str) -> list[str]:
    """Return one line's trimmed fields."""
    if len(separator) > 1:
        fields = line.split(separator)
    else:
        line = line.strip() if separator == " " else line
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def plain_name(name: str) -> str:
    """Return a column's name without letter case, spacing or a RecBole type."""
    name = _RECBOLE_TYPE.sub("", unicodedata.normalize("NFKC", name).strip().casefold())
    return re.sub(r"[\s_\-\ufeff]+", "", name)


def require_few_columns(path: Path | str, count: int) -> None:
    """Refuse a table that is too wide."""
    if count > MAX_COLUMNS:
        raise FileError(
            f"{path}: has {count:,} columns; the limit is {MAX_COLUMNS:,}. Check the file's "
            "`format` and its line ends."
        )


def locate(path: Path | str, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the position of each wanted column. An exact name beats one spelt differently."""
    require_few_columns(path, len(names))
    found = []
    for name in wanted:
        places = [place for place, other in enumerate(names) if other == name] or [
            place for place, other in enumerate(names) if plain_name(other) == plain_name(name)
        ]
        if len(places) != 1:
            problem = "more than one column" if places else "no column"
            raise FileError(
                f"{path}: has {problem} named {shown(name)}. Its columns are "
                f"{', '.join(map(shown, names[:40]))}. Correct the name in the file or the "
                "config; for a file with no header, set `columns` or `format`."
            )
        found.append(places[0])
    return found


def possible_headers(lines: Sequence[str], separator: str | None = None) -> Iterator[Header]:
    """Yield each way to read a filled line as a header: top first, then most columns first."""
    for number, line in enumerate(lines, 1):
        marks = [separator] if separator else [mark for mark in SEPARATORS if mark in line]
        if not separator and marks in ([], [" "]):
            marks.append(",")
        readings = [Header(tuple(split_line(line, mark)), mark, number) for mark in marks]
        readings.sort(key=lambda header: (header.separator == " ", -len(header.names)))
        if any(readings[0].names):
            yield from readings


def find_header(
    path: Path,
    wanted: Sequence[str],
    separator: str | None = None,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
) -> Header:
    """Return the first line that holds the wanted names, or how `columns` fit a file with none."""
    lines = first_lines(path, encoding)
    readings = list(possible_headers(lines, separator))
    if not readings:
        raise FileError(f"{path}: is empty. Check that this is the right file.")
    if columns:
        top = [header for header in readings if header.line == readings[0].line]
        width = len(columns)
        fitting = [h for h in top if len(h.names) >= width and not any(h.names[width:])]
        if not fitting:
            return Header(tuple(columns), top[0].separator, 0)
        return Header((*columns, *fitting[0].names[width:]), fitting[0].separator, 0)
    plain = set(map(plain_name, wanted))

    def fit(header: Header) -> int:
        if header.separator == " " and not separator:
            # A title is words between spaces too, but the next line is not as wide as it.
            below = next((line for line in lines[header.line :] if line.strip()), "")
            if len(split_line(below, " ")) != len(header.names):
                return -1
        return len(plain.intersection(map(plain_name, header.names[:MAX_COLUMNS])))

    best = max(readings, key=fit)
    locate(f"{path}, line {best.line}", best.names, wanted)
    return best
