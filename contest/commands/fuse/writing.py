"""Write a fusion in the layout of its first file, or in the format that its name asks for."""

__lazy_modules__ = ["pyarrow.parquet"]

import json
import re
from itertools import chain
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
from pyarrow.parquet import write_table

from contest.commands.fuse.numbering import Numbering
from contest.commands.fuse.request import Request
from contest.errors import ContestError
from contest.pipeline.output import write_blocks
from contest.storage.workspace import replacing
from submissions.errors import FileError
from submissions.formats.layout import RATING_DECIMALS, Layout
from submissions.formats.sample import read_sample
from submissions.formats.shape import Shape
from submissions.tables.arrow import as_arrow, take
from submissions.tables.structured import format_of
from submissions.tables.text import first_lines, shown, suffix

_ROWS_PER_BLOCK = 100_000


def list_layout(shape: Shape, k: int, request: Request) -> Layout:
    """Return the layout of a file of lists, or a plain table where it cannot be copied."""
    if shape.format in ("trec", "qrels"):
        return Layout(format="trec", separator=" ")
    if shape.format != "lists":
        return table_layout(shape.path, k, ("user", "item", "rank"), request)
    body = first_lines(shape.path)[shape.skip :]
    lines = [re.findall(r"\s*[:,;]\s*|\s+", line.strip()) for line in body]
    marks = [[mark.strip() or mark[0] for mark in line] for line in lines if line]
    after_user = mode([line[0] for line in marks] or [":"])
    # Colons further on belong to the ids.
    between = [mark for line in marks for mark in line[1:] if mark != ":"]
    between_items = mode(between or ["," if after_user == ":" else after_user])
    return Layout(format="lists", separator=after_user, item_separator=between_items)


def table_layout(path: Path, k: int | None, roles: tuple[str, ...], request: Request) -> Layout:
    """Return the layout of a table for lists of `k` items, or for ratings if `k` is None."""
    if format_of(path) == "table":
        try:
            layout = read_sample(path, k).layout
        except FileError:
            request.progress.note(
                f"The layout of {path} cannot be copied, so the columns are {', '.join(roles)}."
            )
        else:
            if k or len(layout.roles) == len(roles):
                return layout
    separator = "\t" if suffix(request.output) == ".tsv" else ","
    form = "long" if k else "ratings"
    return Layout(format=form, first_line=separator.join(roles), separator=separator, roles=roles)


def write_lists(path: Path, layout: Layout, numbering: Numbering, lists: np.ndarray) -> None:
    """Write rows x k item numbers, which end in -1 where a list is short."""
    users, lists = take(numbering.rows, numbering.written), lists[numbering.written]
    if format_of(path) != "table":
        row, place = np.nonzero(lists >= 0)
        items = take(numbering.items, lists[row, place])
        _write_typed(path, {"user": take(users, row), "item": items, "rank": as_arrow(place + 1)})
        return
    used = take(numbering.items, np.flatnonzero(np.bincount(lists[lists >= 0])))
    for ids, unfit in ((users, layout.cannot_hold_users), (used, layout.cannot_hold_items)):
        if (bad := unfit(ids)).any():
            raise ContestError(
                f"{path}: the first file's layout cannot hold the id {shown(ids[bad.argmax()])}. "
                "Put a file with one item a row first, or give an --output that ends in .parquet."
            )
    write_blocks(path, chain([layout.heading()], layout.render(users, numbering.items, lists)))


def write_ratings(path: Path, layout: Layout, ids: dict[str, pa.Array], values: np.ndarray) -> None:
    """Write one rating a row, after its `user` and maybe its `item`."""
    if format_of(path) != "table":
        _write_typed(path, ids | {"rating": as_arrow(np.round(values, RATING_DECIMALS))})
    else:
        rows = layout.rating_rows(ids["user"], ids.get("item"), values)
        write_blocks(path, [layout.heading(), rows])


def _write_typed(path: Path, columns: dict[str, pa.Array]) -> None:
    table = pa.Table.from_arrays(list(columns.values()), list(columns))
    if format_of(path) == "parquet":
        with replacing(path) as temporary:
            write_table(table, temporary)
    else:
        rows = (row for batch in table.to_batches(_ROWS_PER_BLOCK) for row in batch.to_pylist())
        write_blocks(path, (f"{json.dumps(row)}\n".encode() for row in rows))
