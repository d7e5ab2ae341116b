"""Hold every file's spelling of user and item ids against the other files'."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.tables.arrow import is_empty, matches, positions, take
from submissions.tables.spelling import DECIMAL, PADDED, Ids, two_spellings
from submissions.tables.table import Table


class DecimalIds(Exception):
    """One file has only ids such as 17.0, and another has 17. Loading starts again, mended."""


@dataclass
class Spellings:
    """What the files so far have held, by role."""

    note: Callable[[str], None]
    mended: set[str] = field(default_factory=set)  # the roles whose 17.0 is read as 17
    seen: dict[str, list[Ids]] = field(default_factory=dict)

    def check(self, role: str, table: Table, name: str) -> None:
        """Take in a column of users or of items."""
        if role in self.mended:
            whole = pc.replace_substring_regex(table[name].values, r"^(-?\d+)\.0+$", r"\1")
            table.columns[name] = replace(table[name], values=whole)
        for own in _by_spelling(table, name):
            self.add(role, own)

    def add(self, role: str, own: Ids) -> None:
        """Take in one file's ids."""
        for other in self.seen.setdefault(role, []):
            for ids, others in ((own[1], other[1]), (other[1], own[1])):
                if role not in self.mended and _are_decimals_of(ids, others):
                    self.mended.add(role)
                    self.seen.clear()
                    raise DecimalIds(
                        f"Ids of {role}s such as 17.0 are read as 17, as other files have them."
                    )
            if doubt := two_spellings(role, own, other):
                self.note(doubt)
        self.seen[role].append(own)


def _are_decimals_of(ids: pa.Array, others: pa.Array) -> bool:
    if not (matches(ids[:9], DECIMAL).any() and (matches(ids, DECIMAL) | is_empty(ids)).all()):
        return False
    whole = pc.replace_substring_regex(take(ids, ~is_empty(ids)), r"\.0+$", "")
    return bool((positions(whole, others) >= 0).any())


def _by_spelling(table: Table, name: str) -> list[Ids]:
    """Return a table's ids, in one part for each way in which its files spell them."""
    column = table[name]
    style = matches(column.values, DECIMAL) + 2 * matches(column.values, PADDED)
    files = [(next(own)[0], label) for label, own in groupby(table.origins, lambda own: own[1])]
    if len(files) < 2 or not style.any():
        return [(label.rpartition(",")[0], column.values) for _, label in files[:1]]
    parts: dict[int, tuple[str, np.ndarray]] = {}
    for (_, label), codes in zip(
        files, np.split(column.codes, [at for at, _ in files[1:]]), strict=True
    ):
        unused = (label.rpartition(",")[0], np.zeros(len(style), bool))
        parts.setdefault(int(np.bitwise_or.reduce(style[codes])), unused)[1][codes] = True
    return [(label, take(column.values, used)) for label, used in parts.values()]
