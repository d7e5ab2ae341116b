"""Read a CSV-like file with Arrow, strictly, each row with its line number."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from submissions.errors import FileError
from submissions.tables.arrow import TEXT, is_empty, matches, positions, take, texts
from submissions.tables.header import Header, locate, plain_name
from submissions.tables.table import Batch
from submissions.tables.text import MAX_LINE, TextBlock, counted, first_lines, read_blocks

# Arrow takes one byte as the separator, so the first stands in for others, such as `::`. The
# second stands in for a line break inside quotes, so that each row is one line.
_SEPARATOR, _BREAK = "\x1e", "\x1d"


def read_delimited(
    path: Path,
    header: Header,
    wanted: Sequence[str],
    encoding: str = "utf-8",
    note: Callable[[str], None] = lambda message: None,
) -> Iterator[Batch]:
    """Yield the wanted columns. Empty rows and repeats of the header are not rows."""
    places, mark = locate(path, header.names, wanted), header.separator
    if header.line > 1 and any(map(str.strip, first_lines(path, encoding, header.line - 1))):
        note(f"{path.name}: the header is on line {header.line}; the text above it is not read.")
    for block in (blocks := _one_ahead(read_blocks(path, encoding, skip=header.line))):
        data, separator = block.data, mark if len(mark.encode()) == 1 else _SEPARATOR
        if separator != mark:
            data = data.replace(mark.encode(), separator.encode())
        elif b'"' in data:
            data = _with_plain_quotes(path, block, blocks, separator)
        if mark == " " and (b"  " in data or b" \n" in data or b"\n " in b"\n" + data):
            data = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?= |$)', rb"\1", data)
        lines = np.arange(block.n_lines) + block.first_line
        if has_breaks := b'"' in data and data is not block.data:
            ends = np.frombuffer(re.sub(b"[^\n\x1d]+", b"", data), np.uint8) == ord("\n")
            lines = np.append(0, np.flatnonzero(ends)[:-1] + 1) + block.first_line
        lines, cells = _parsed(path, data, lines, separator, len(header.names))
        kept = _real_rows(cells, header.names)
        chosen = [cells[place] if kept.all() else take(cells[place], kept) for place in places]
        if has_breaks:
            chosen = [pc.replace_substring(each, _BREAK, "\n") for each in chosen]
        yield Batch(f"{path}, line", lines[kept], chosen)


def _one_ahead(blocks: Iterator[TextBlock]) -> Iterator[TextBlock]:
    """Decoding a block takes as long as parsing one, so the two overlap."""
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = helper.submit(next, blocks, None)
            yield block


def _with_plain_quotes(
    path: Path, block: TextBlock, later: Iterator[TextBlock], mark: str
) -> bytes:
    """Respell quoted fields as the standard has them. One that runs on brings later blocks in.

    Quotes inside a field are doubled, or follow a backslash. Between tabs, a quote that is not
    closed before the next tab is text, since many programs write tabs and never quote.
    """
    data, own, inner = block.data, re.escape(mark), '[^"\t]' if mark == "\t" else '[^"]'
    plain = rf'^(("([^"\t\n]|"")*"| *[^" \n{own}][^\n{own}]*| *)[\n{own}])*$'
    if matches(texts([data.decode()]), plain).all():
        return data
    field = re.compile(
        rf'(?<![^\n{own}]) *"(?:(?P<doubled>(?:{inner}++|"")*+)"|(?P<escaped>(?:\\"|[^"\n])*+)")'
        rf' *(?=[\n{own}])|(?<![^\n{own}]) *(?P<open>"(?:{inner}++|"")*+\Z)'
        rf'|(?<![^\n{own}]) *(?P<stray>"[^\n{own}]*)'.encode()
    )

    while (last := deque(field.finditer(data), 1)) and last[0].lastgroup == "open":
        if len(last[0][0]) > MAX_LINE or (more := next(later, None)) is None:
            break
        data += more.data

    def respelt(found: re.Match[bytes]) -> bytes:
        kind = found.lastgroup or ""
        if kind == "doubled":
            return b'"%s"' % found[kind].replace(b"\n", _BREAK.encode())
        if kind == "escaped":
            return b'"%s"' % found[kind].replace(b'\\"', b'""')
        text, end, rest = found[kind].partition(b"\n")
        if mark == "\t" or (kind == "stray" and not text.count(b'"') % 2):
            return b'"%s"' % text.replace(b'"', b'""') + end + rest
        line = block.first_line + data.count(b"\n", 0, found.start())
        raise FileError(
            f"{path}, line {line}: a quote opens here and is not closed properly. "
            "Close it, and double any quote inside a quoted field."
        )

    return field.sub(respelt, data)


def _parsed(
    path: Path, data: bytes, lines: np.ndarray, separator: str, width: int
) -> tuple[np.ndarray, list[pa.Array]]:
    names, odd = [str(place) for place in range(width)], list[csv.InvalidRow]()

    def skip(row: csv.InvalidRow) -> str:
        odd.append(row)
        return "error" if row.text.strip(f' \t"{separator}') else "skip"

    quote = separator != _SEPARATOR and '"'
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=separator,
                quote_char=quote,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        raise FileError(
            f"{path}, line {lines[odd[-1].number - 1]}: has "
            f"{counted(odd[-1].actual_columns, 'field')}, but the table has "
            f"{counted(width, 'column')}. Mend or remove the line, and put quotes around a "
            "field that holds the separator."
        ) from None
    skipped = np.array([row.number - 1 for row in odd], int)
    return np.delete(lines, skipped), [column.combine_chunks() for column in table.columns]


def _real_rows(cells: list[pa.Array], names: Sequence[str]) -> np.ndarray:
    kept = np.ones(len(cells[0]), bool)
    first = pc.utf8_trim_whitespace(cells[0])
    blank = np.flatnonzero(is_empty(first))
    for column in cells[1:]:
        blank = blank[is_empty(pc.utf8_trim_whitespace(take(column, blank)))]
    kept[blank] = False
    # Files that were joined end to end repeat their header.
    if names[0]:
        for row in np.flatnonzero(positions(first, texts([names[0], "\ufeff" + names[0]])) >= 0):
            found = [plain_name(column[row].as_py()) for column in cells]
            kept[row] = found != list(map(plain_name, names))
    return kept
