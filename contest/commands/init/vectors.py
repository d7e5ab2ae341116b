"""Find the vectors that describe a table's rows: list columns, runs of columns and .npy files."""

import re
from contextlib import suppress
from glob import escape

import numpy as np

from contest.commands.init.files import Files
from contest.commands.init.survey import Survey, is_called
from contest.loading.vectors import with_lists_in_text
from submissions.tables.arrow import list_lengths

_FEWEST_DIMENSIONS = 8
_FRACTION = r"\d\.\d"


def vector_columns(file: Survey) -> dict[str, list[str]]:
    """Return each name for `vectors`, with the columns that it takes."""
    found, runs = {}, dict[str, list[str]]()
    for name in file.names:
        if file.share(name, _FRACTION) < 0.5:
            continue
        if (lists := with_lists_in_text(file.table, name).lists(name)) is not None:
            lengths = list_lengths(lists)
            if np.mean(lengths == lengths.max()) > 0.5 and lengths.max() >= _FEWEST_DIMENSIONS:
                found[name] = [name]
        elif numbered := re.fullmatch(r"(.*?)\d+", name):
            runs.setdefault(f"{escape(numbered[1])}[0-9]*", []).append(name)
    return found | {name: own for name, own in runs.items() if len(own) >= _FEWEST_DIMENSIONS}


def vector_files(files: Files, table: Survey, are_items: bool) -> list[str]:
    """Return the .npy files with a row for each of the table's, unless named for the other side."""
    found = []
    for path in files.paths:
        if path.suffix.lower() == ".npy" and not is_called(
            path.name, "user" if are_items else "item"
        ):
            with suppress(ValueError):
                shape = np.lib.format.open_memmap(path, "r").shape
                if len(shape) == 2 and table.whole and shape[0] == len(table.table):
                    found.append(files.relative(path))
    return found
