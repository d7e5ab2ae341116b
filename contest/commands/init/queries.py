"""Write the `query` for a table whose cells hold lists, or ids that are spelt as decimals."""

from dataclasses import replace

import pyarrow.compute as pc

from contest.commands.init.survey import Survey, overlap
from submissions.formats.roles import find_role
from submissions.tables.header import plain_name
from submissions.tables.table import LIST_SEPARATOR

_LIST_MARKS = r"\s,|;\[\]'" + '"'


def with_lists_spread(file: Survey) -> Survey:
    """Return the file with a row for each item, if it has users and a list of items in a cell."""
    if file.format != "table" or not find_role(file.names, "user"):
        return file
    for role, pattern in (("list", r"^\[|\S[\s,|;]+\S"), ("item", r"^\[|^\d+([ ,|;]+\d+)+$")):
        if not (name := find_role(file.names, role)):
            continue
        column, query = file.table[name], None
        if not column.holds_lists():
            if file.share(name, pattern) < 0.3:
                continue
            values = pc.replace_substring_regex(column.values, f"[{_LIST_MARKS}]+", LIST_SEPARATOR)
            column = replace(column, values=pc.utf8_trim(values, LIST_SEPARATOR))
            marks = _LIST_MARKS.replace("'", "''")
            query = _respelling([name], f"regexp_extract_all({{}}, '[^{marks}]+')")
        table = replace(file.table, columns=file.table.columns | {name: column}).spread(name)
        return replace(file, table=table, list_column=name, query=query)
    return file


def with_whole_ids(log: Survey, pair: tuple[str, str], others: list[Survey]) -> Survey:
    """Return the log with ids such as `17.0` as `17`, if that is how the other files spell them.

    A program that holds ids as numbers writes them so once a column has a gap.
    """
    whole = {}
    for name in pair if log.header and not log.query else ():
        if log.share(name, r"^\d+\.0$") == 1:
            column = log.table[name]
            plain = replace(column, values=pc.replace_substring(column.values, ".0", ""))
            elsewhere = [
                file.table[n] for file in others for n in file.names if _fits(file, n, name)
            ]
            if any(overlap(plain, other) > 0.5 for other in elsewhere):
                whole[name] = plain
    if not whole:
        return log
    table = replace(log.table, columns=log.table.columns | whole)
    return replace(log, table=table, query=_respelling(list(whole), "replace({}, '.0', '')"))


def _fits(file: Survey, own: str, name: str) -> bool:
    """Return whether a file's column may be the log's `name`: it is called so, or has no name."""
    return plain_name(own) == plain_name(name) or (file.format, own) == ("lists", "user")


def _respelling(names: list[str], expression: str) -> str:
    quoted = ('"{}"'.format(name.replace('"', '""')) for name in names)
    changes = ", ".join(f"{expression.format(name)} AS {name}" for name in quoted)
    return f"SELECT * REPLACE ({changes}) FROM source"
