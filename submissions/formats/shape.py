"""How a submission or a key is laid out, and how to read its columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.formats.layout import Layout
from submissions.formats.lists import read_lists
from submissions.tables.arrow import as_numpy, take
from submissions.tables.delimited import read_delimited
from submissions.tables.header import Header
from submissions.tables.structured import read_structured
from submissions.tables.table import Batch, Table
from submissions.tables.text import counted, first_lines, read_blocks, shown

TREC_COLUMNS = {
    "trec": ("user", "Q0", "item", "position", "score", "tag"),
    "qrels": ("user", "0", "item", "relevance"),
}
_USUAL = (":", ",", " ", "\t", ", ")


@dataclass(frozen=True)
class Shape:
    """A file as `lists`, `table`, `parquet`, `jsonl`, `trec` or `qrels`."""

    path: Path
    format: str
    columns: dict[str, str] = field(default_factory=dict)  # a column's name, by its role
    names: tuple[str, ...] = ()  # all of its columns
    header: Header | None = None
    layout: Layout | None = None  # the contest's own layout, if the file is in it
    skip: int = 0  # lines above lists, such as a title
    comments: bool = False  # whether lines that start with # are passed over
    doubt: str | None = None  # why these lists may really be a table with no header

    def read(self, wanted: Sequence[str]) -> Table:
        """Return these columns."""
        if self.format == "lists":
            return Table.collect(["user", "item"], self._lists())
        if self.header:
            return Table.collect(wanted, read_delimited(self.path, self.header, wanted))
        if self.format in TREC_COLUMNS:
            return Table.collect(wanted, self._trec(wanted))
        return Table.collect(wanted, read_structured(self.path, self.format, wanted))

    def unclear(self, what: str, names: str) -> FileError:
        """Return the error for a table in which a needed column cannot be told."""
        return FileError(
            f"{self.path}, line {self.header.line if self.header else 1}: cannot tell which of "
            f"{', '.join(map(shown, self.names))} holds {what}. Name the columns {names}."
        )

    def _lists(self) -> Iterator[Batch]:
        if (layout := self.layout) is None:
            return read_lists(self.path, skip=self.skip, comments=self.comments)
        return read_lists(
            self.path,
            separator=None if layout.separator in _USUAL else layout.separator,
            item_separator=None if layout.item_separator in _USUAL else layout.item_separator,
            skip=self.skip or int(starts_as(self.path, layout)),
            comments=self.comments,
            user_column=layout.user_column,
        )

    def _trec(self, wanted: Sequence[str]) -> Iterator[Batch]:
        width = len(self.names)
        for block in read_blocks(self.path):
            numbers, lines = block.filled_lines(comments=True)
            fields = pc.ascii_split_whitespace(lines)
            sizes = as_numpy(pc.list_value_length(fields))
            if (bad := sizes != width).any():
                raise FileError(
                    f"{self.path}, line {numbers[bad.argmax()]}: has "
                    f"{counted(sizes[bad.argmax()], 'field')}, but a TREC line has {width}: "
                    f"{' '.join(self.names)}. Mend or remove the line."
                )
            starts = np.arange(len(lines)) * width
            cells = [take(fields.flatten(), starts + self.names.index(name)) for name in wanted]
            yield Batch(f"{self.path}, line", numbers, cells)


def starts_as(path: Path, layout: Layout) -> bool:
    """Return whether the file starts with the layout's header or fixed line."""
    top = first_lines(path, count=1)
    return bool(top and layout.first_line and top[0].strip() == layout.first_line.strip())


def as_lists(path: Path, layout: Layout | None = None) -> Shape:
    """Return the shape of a file that is known to be lists."""
    return Shape(path, "lists", {"user": "user", "item": "item"}, layout=layout)
