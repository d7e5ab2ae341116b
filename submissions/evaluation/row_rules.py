"""Test a file in the `rows` or `ranks` format against the rows that the requests show."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from submissions.evaluation.rules import Fault, faults_where
from submissions.formats.layout import Layout
from submissions.formats.rows import RowValues, Shown, holds_ranks
from submissions.formats.shape import starts_as
from submissions.tables.ranks import ranks_in_lists
from submissions.tables.table import among, distinct
from submissions.tables.text import shown


def row_faults(
    path: Path, found: RowValues, wanted: Shown, layout: Layout, needs_chances: bool
) -> Iterator[Fault]:
    """Yield the rules that the file breaks."""
    top, rows, lines = np.ones(1, int), wanted.rows_in(found), found.lines
    if holds_ranks(path) != (layout.format == "ranks"):
        remedy = f"The contest takes the {layout.format} format."
        yield Fault("wrong format", remedy, top, lambda _: "this file has another")
    elif layout.first_line and not starts_as(path, layout):
        remedy = f"It must be {layout.first_line!r}."
        yield Fault("wrong first line", remedy, top, lambda _: "the file starts otherwise")

    def name(row: int) -> str:
        ids = [shown(each[row]) for each in (found.requests, found.items) if each is not None]
        return ", ".join([*ids, f"the value {found.values[row]:g}"])

    codes, offered = wanted.codes(found.requests, found.items, len(lines))
    known, uses = (
        among(offered, distinct(codes)),
        np.bincount(rows + 1, minlength=len(lines) + 1)[1:],
    )
    yield from faults_where("unknown row", "It is not shown. Remove it.", ~known, lines, name)
    yield from faults_where("repeated row", "Give each row once.", known & (uses == 0), lines, name)
    missing = (rows < 0) | (uses[rows] > 1)
    remedy = "Give every shown row a value."
    yield from faults_where("missing row", remedy, missing, 0 * rows, wanted.name)
    if needs_chances:
        bad = (found.scores < 0) | (found.scores > 1)
        yield from faults_where("not a chance", "Give a number from 0 to 1.", bad, lines, name)
    if missing.any():
        return
    if found.are_ranks:
        wrong = found.values[rows] != ranks_in_lists(wanted.starts, found.scores[rows]) + 1
        remedy = "Number each request's rows from 1, with no gap or tie."
        yield from faults_where("wrong rank", remedy, wrong, lines[rows], wanted.name)
    order = np.arange(len(rows)) if holds_ranks(path) else np.argsort(wanted.file_rows)
    early = np.diff(rows[order], prepend=-1) < 0
    remedy = "Keep the order of the targets' file."
    yield from faults_where(
        "wrong order", remedy, early, lines[rows[order]], lambda row: wanted.name(order[row])
    )
