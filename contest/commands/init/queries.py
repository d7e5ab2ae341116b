"""Write the `query` for a table that is not one user and one item a row."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from contest.commands.init.survey import Survey
from submissions.formats.roles import find_role
from submissions.tables.arrow import as_arrow, glue, matches, texts
from submissions.tables.table import LIST_SEPARATOR, Column

_LIST_MARKS = r"\s,|;\[\]'" + '"'
_NUMPY_SCALAR = r"np\.\w+\(([^)]*)\)"  # as NumPy prints a list's elements
_FEWEST_PRODUCTS = 5


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def with_lists_spread(file: Survey) -> Survey:
    """Return the file with a row for each item, if it has a list of items in a cell.

    Where no column names whose list it is, each row is a session of its own.
    """
    has_user = find_role(file.names, "user") or find_role(file.names, "row")
    for role, pattern in (("list", r"^\[|\S[\s,|;]+\S"), ("item", r"^\[|^\d+([ ,|;]+\d+)+$")):
        if file.format != "table" or not (name := find_role(file.names, role)):
            continue
        columns, selected = dict(file.table.columns), "*"
        if file.table.lists(name) is None:
            if file.share(name, pattern if has_user else r"^\[") < 0.3:
                continue
            column, cell = file.table[name], _quoted(name)
            if matches(column.values, _NUMPY_SCALAR).any():
                cell = rf"regexp_replace({cell}, '{_NUMPY_SCALAR}', '\1', 'g')"
            values = pc.replace_substring_regex(column.values, _NUMPY_SCALAR, r"\1")
            values = pc.replace_substring_regex(values, f"[{_LIST_MARKS}]+", LIST_SEPARATOR)
            columns[name] = replace(column, values=pc.utf8_trim(values, LIST_SEPARATOR))
            marks = _LIST_MARKS.replace("'", "''")
            selected += f" REPLACE (regexp_extract_all({cell}, '[^{marks}]+') AS {_quoted(name)})"
        if not has_user:
            prefix = "".join(filter(str.isalnum, file.path.name.partition(".")[0])) + "-"
            numbers = as_arrow(np.arange(len(file.table)) + 1)
            columns = {"session": Column.of(glue([prefix, numbers]))} | columns
            selected = f"'{prefix}' || row_number() OVER () AS session, {selected}"
        table = replace(file.table, columns=columns).spread(name, *columns)[0]
        query = None if selected == "*" else f"SELECT {selected} FROM source"
        return replace(file, table=table, list_column=name, query=query)
    return file


def unpivoted(file: Survey) -> Survey | None:
    """Return a table with a row for each user and a 0/1 column for each item, as its pairs."""
    if file.format != "table" or file.query or len(file.table) < 2:
        return None
    user = find_role(file.names, "user") or file.names[0]
    flags = [name for name in file.names if name != user and file.share(name, "^[01]$") == 1]
    if len(flags) < max(_FEWEST_PRODUCTS, len(file.names) / 2) or file.variety(user) < len(
        file.table
    ):
        return None
    rows, items = np.nonzero(np.transpose([file.numbers(name) == 1 for name in flags]))
    table = replace(file.table, columns={user: file.table[user]}).select(rows)
    table.columns["item"] = Column(items.astype(np.int32), texts(flags))
    names = ", ".join(map(_quoted, flags))
    query = (
        f"SELECT {_quoted(user)}, item FROM (UNPIVOT source ON {names} INTO NAME item VALUE held) "
        "WHERE held::INTEGER = 1"
    )
    return replace(file, table=table, query=query, unpivoted=flags)
