"""Read the rows of a CSV-like file strictly, each with its line number.

Arrow parses a block in which every line is one whole row. Any other block goes through the
`csv` module, which knows the line of a cell with line breaks, and of a fault.
"""

import csv
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from submissions.errors import FileError
from submissions.tables.arrow import TEXT, is_empty, positions, take, texts
from submissions.tables.header import Header, locate, plain_name
from submissions.tables.table import Batch
from submissions.tables.text import TextBlock, counted, first_lines, read_blocks

# Parsers take one byte as the separator, so this stands in for others, such as `::`.
_STAND_IN = "\x1e"

Rows = tuple[np.ndarray, list[pa.Array]]


def read_delimited(
    path: Path,
    header: Header,
    wanted: Sequence[str],
    encoding: str = "utf-8",
    note: Callable[[str], None] = lambda message: None,
) -> Iterator[Batch]:
    """Yield the wanted columns. Empty rows and repeats of the header are not rows."""
    places = locate(path, header.names, wanted)
    if header.line > 1 and any(map(str.strip, first_lines(path, encoding, header.line - 1))):
        note(f"{path.name}: the header is on line {header.line}; the text above it is not read.")
    blocks = read_blocks(path, encoding, skip=header.line)
    separator = header.separator
    if len(mark := separator.encode()) > 1:
        separator = _STAND_IN
        blocks = (replace(b, data=b.data.replace(mark, _STAND_IN.encode())) for b in blocks)
    width = len(header.names)
    for block in blocks:
        lines, cells = _whole_lines(block, separator, width) or _line_by_line(
            path, block, blocks, separator, width
        )
        kept = _real_rows(cells, header.names)
        chosen = [cells[place] if kept.all() else take(cells[place], kept) for place in places]
        yield Batch(f"{path}, line", lines[kept], chosen)


def _whole_lines(block: TextBlock, separator: str, width: int) -> Rows | None:
    if b'"' in block.data and f'{separator} "'.encode() in block.data:
        return None
    names = [str(place) for place in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block.data),
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(block.data) + 1
            ),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=separator != _STAND_IN and '"'),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != block.n_lines or table[0].num_chunks != 1 or "\n" in table[-1][-1].as_py():
        return None
    cells = [column.chunk(0) for column in table.columns]
    return np.arange(len(table)) + block.first_line, cells


def _line_by_line(
    path: Path, block: TextBlock, later: Iterator[TextBlock], separator: str, width: int
) -> Rows:
    waiting = deque(block.data.decode().split("\n")[:-1])
    record: list[str] = []

    def feed() -> Iterator[str]:
        while True:
            if not waiting:  # only a quoted cell asks for more than the block holds
                if (more := next(later, None)) is None:
                    raise csv.Error
                waiting.extend(more.data.decode().split("\n")[:-1])
            line = waiting.popleft()
            record.append((line.strip() if separator == " " else line) + "\n")
            yield record[-1]

    class Dialect(csv.excel):
        delimiter = separator
        skipinitialspace = True
        quoting = csv.QUOTE_NONE if separator == _STAND_IN else csv.QUOTE_MINIMAL

    reader = csv.reader(feed(), Dialect)
    lines, rows = [], []
    while waiting:
        number = block.first_line + reader.line_num
        record.clear()
        try:
            row = next(reader)
            if len(record) > 1:  # a stray quote must not swallow the rows below it
                next(csv.reader(record, Dialect, strict=True))
        except csv.Error:
            raise FileError(
                f"{path}, line {number}: a quote opens here and is not closed properly. "
                "Close it, and double any quote inside a quoted field."
            ) from None
        if len(row) == width:
            lines.append(number)
            rows.append(row)
        elif any(map(str.strip, row)):
            raise FileError(
                f"{path}, line {number}: has {counted(len(row), 'field')}, but the table has "
                f"{counted(width, 'column')}. Mend or remove the line, and put quotes around a "
                "field that holds the separator."
            )
    return np.array(lines, int), [texts(row[place] for row in rows) for place in range(width)]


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
