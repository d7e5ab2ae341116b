"""Open a text file, compressed or not, and hand it out in blocks of whole lines."""

__lazy_modules__ = ["fastexcel", "pyarrow"]

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from submissions.errors import FileError
from submissions.tables.arrow import from_bytes, is_empty, matches, take

MAX_LINE = 4_000_000
# A compressed file may unpack to this many bytes, plus this many times the bytes read so far.
FREE_BYTES, MAX_RATIO = 32_000_000, 400

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVES = (*_OPENERS, ".zip")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DAMAGED = (EOFError, OSError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class TextBlock:
    """Whole lines in UTF-8, each ending in a line feed, and the number of the first."""

    data: bytes
    first_line: int
    n_lines: int

    def filled_lines(self, comments: bool = False) -> tuple[np.ndarray, pa.Array]:
        """Return the numbers and the trimmed text of the lines that are not blank, or comments."""
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1
        lines = pc.utf8_trim_whitespace(from_bytes(np.append(0, ends), self.data))
        filled = matches(lines, "^[^#]") if comments else ~is_empty(lines)
        return np.flatnonzero(filled) + self.first_line, take(lines, filled)


def suffix(path: Path) -> str:
    """Return the lower-case suffix under any compression: `.csv` for `a.CSV.gz`."""
    ending = path.suffix.lower()
    return Path(path.stem).suffix.lower() if ending in ARCHIVES else ending


@contextmanager
def open_text(
    path: Path, encoding: str = "utf-8", newline: str | None = None
) -> Iterator[tuple[io.TextIOWrapper, BinaryIO]]:
    """Yield the text, and the file beneath it. Undecodable bytes become lone surrogates."""
    if not path.is_file():
        raise FileError(f"{path}: there is no such file. Check the path.")
    try:
        with ExitStack() as stack:
            binary: Any
            binary = raw = stack.enter_context(path.open("rb"))
            if suffix(path) in WORKBOOKS:
                binary, encoding = _sheet_as_csv(path, raw.read()), "utf-8"
            elif path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(raw))
                binary = archive.open(_only_member(path, archive))
            elif opener := _OPENERS.get(path.suffix.lower()):
                binary = opener(raw, "rb")
            with io.TextIOWrapper(binary, encoding, "surrogateescape", newline) as file:
                yield file, raw
    except _DAMAGED as error:
        if getattr(error, "errno", None):  # the system's fault, not the archive's
            raise
        raise FileError(f"{path}: cannot be unpacked ({error}). Get the file again.") from None
    except UnicodeError:
        raise FileError(f"{path}: is not {encoding} text. Correct `encoding`.") from None


def read_blocks(path: Path, encoding: str = "utf-8", skip: int = 0) -> Iterator[TextBlock]:
    """Yield the file after its first `skip` lines, with no BOM and any line end as a line feed."""
    with open_text(path, encoding) as (file, raw):
        unpacked = 0
        for _ in range(skip):
            file.readline(MAX_LINE + 1)
        line = skip + 1
        while content := file.read(MAX_LINE) + file.readline(MAX_LINE + 1):
            content = content.removeprefix("\ufeff") if line == 1 else content
            data = _encode(content if content.endswith("\n") else content + "\n", path, line)
            block = TextBlock(
                data, line, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            )
            line += block.n_lines
            unpacked += len(data)
            if len(content) - content.rfind("\n", 0, -1) - 2 > MAX_LINE:
                raise FileError(
                    f"{path}, line {line - 1}: is longer than the limit of {MAX_LINE:,} "
                    "characters. Check that this is the right file, or split the line."
                )
            if unpacked > FREE_BYTES + MAX_RATIO * raw.tell():
                raise FileError(
                    f"{path}: unpacks to over {MAX_RATIO} times its size, which is the limit. "
                    "If that is right, unpack it first."
                )
            yield block


def first_lines(path: Path, encoding: str = "utf-8", count: int = 200) -> list[str]:
    """Return up to `count` lines from the top of the file, without their line ends."""
    for block in read_blocks(path, encoding):
        return [line.decode() for line in block.data.split(b"\n", count)[:-1]]
    return []


def shown(value: object) -> str:
    """Quote a value from a file for a message, cut short if it is long."""
    content = str(value)
    return repr(content if len(content) <= 70 else content[:67] + "...")


def counted(count: int | np.integer, noun: str) -> str:
    """Return `1 row` or `1,234 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _encode(content: str, path: Path, first_line: int) -> bytes:
    try:
        if (position := content.find("\0")) < 0:
            return content.encode()
    except UnicodeEncodeError as error:
        position = error.start
    line = first_line + content.count("\n", 0, position)
    raise FileError(
        f"{path}, line {line}: is not text in the expected encoding. Save the file as UTF-8, or "
        'set `encoding` (such as "cp1252" or "utf-16") for its table in the config; `init` takes '
        "it as --encoding."
    )


def _sheet_as_csv(path: Path, content: bytes) -> BinaryIO:
    """A sheet may have a title above its header as any table may, so it goes the same way."""
    try:
        book = fastexcel.read_excel(content)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        sheets = [sheet for sheet in map(load, book.sheet_names) if sheet.height]
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise FileError(f"{path}: is not a readable workbook ({cause}). Save it again.") from None
    if len(sheets) != 1:
        raise FileError(f"{path}: has {len(sheets)} sheets with data. Give each a file of its own.")
    written = io.BytesIO()
    csv.write_csv(sheets[0].to_arrow(), written, csv.WriteOptions(include_header=False))
    return io.BytesIO(written.getvalue())


def _only_member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX/")
    ]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise FileError(f"{path}: a zip must hold one file, with no password. Unpack it first.")
    return members[0]


def as_text(path: Path | str | bytes) -> str:
    """Return a path as a config or a query spells it, whatever the locale."""
    return os.fsencode(path).decode(errors="replace")
