"""Write the `query` for a table that is not one user and one item a row."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from contest.commands.init.survey import Survey
from submissions.formats.roles import find_role
from submissions.tables.arrow import as_arrow, glue, matches, positions, texts
from submissions.tables.header import plain_name
from submissions.tables.structured import format_of
from submissions.tables.table import LIST_SEPARATOR, Column
from submissions.tables.text import ARCHIVES, WORKBOOKS

_LIST_MARKS = r"\s,|;\[\]'" + '"'
_NUMPY_SCALAR = r"np\.\w+\(([^)]*)\)"  # as NumPy prints a list's elements
_FEWEST_PRODUCTS = 5
_TRAIT = r"[Ii]s[_ A-Z].*|(?i:sex|gender|married)"
_STEP = "(step|seq|sequence)(no|num|number|index)?|(order|basket|visit|event)(no|num|number|index)"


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


def with_owners(lines: Survey, orders: Survey, path: str) -> Survey | None:
    """Return orders' lines with the user, and the time or step, that a table of orders gives.

    `path` is that table's, as the config gives it.
    """
    basket, user = find_role(lines.names, "basket"), find_role(orders.names, "user")
    if not (basket in orders.names and user and find_role(lines.names, "item")):
        return None
    has_own = find_role(lines.names, "user") or lines.query or orders.query or orders.parts
    if has_own or orders.variety(basket) < len(orders.table):
        return None
    own = [name for name in orders.names if name not in lines.names]
    when = find_role(own, "time") or _step_among(orders, own)
    ids = orders.table[basket]
    rows = positions(lines.table[basket].values, ids.values.take(as_arrow(ids.codes)))
    rows = rows[lines.table[basket].codes]
    if not when or (rows < 0).all():
        return None
    table, owners = (
        lines.table.select(np.flatnonzero(rows >= 0)),
        orders.table.select(rows[rows >= 0]),
    )
    table.columns.update({name: owners[name] for name in (user, when)})
    opened = "'{}'".format(path.replace("'", "''"))
    if format_of(orders.path) == "table":
        opened = f"read_csv({opened}, all_varchar = true)"
    key = _quoted(basket)
    query = (
        f"SELECT source.*, o.{_quoted(user)}, o.{_quoted(when)} FROM source "
        f"JOIN {opened} AS o ON source.{key}::VARCHAR = o.{key}::VARCHAR"
    )
    return replace(lines, table=table, query=query, whole=lines.whole and orders.whole)


def can_open(file: Survey, encoding: str) -> bool:
    """Return whether a query can read a file by its path."""
    is_packed = file.path.suffix.lower() in {*ARCHIVES, *WORKBOOKS} - {".gz"}
    has_title = file.header is not None and file.header.line > 1
    return not (is_packed or has_title or file.path.is_dir()) and encoding == "utf-8"


def in_steps(file: Survey, pair: tuple[str, str], taken: list[str]) -> Survey:
    """Find a column that numbers each user's rows, and sort by it if need be."""
    step = _step_among(file, [name for name in file.names if name not in (*pair, *taken)])
    if step is None or (steps := file.numbers(step)) is None:
        return file
    users = file.table[pair[0]].codes
    order = np.argsort(users, kind="stable")
    falls = (np.diff(users[order]) == 0) & (np.diff(steps[order]) < 0)
    if not (falls.any() or file.query):
        return replace(file, step=step)
    user, item = map(_quoted, pair)
    rows = f"({file.query})" if file.query else "source"
    query = f"FROM {rows} ORDER BY {user}, {_quoted(step)}::DOUBLE, {item}"
    return replace(file, step=step, query=query)


def _step_among(file: Survey, names: list[str]) -> str | None:
    for name in names:
        steps = file.numbers(name) if re.fullmatch(_STEP, plain_name(name)) else None
        if steps is not None and steps.min() in (0, 1):
            return name
    return None


def unpivoted(file: Survey) -> Survey | None:
    """Return a table with a row for each user and a 0/1 column for each item, as its pairs."""
    if file.format != "table" or file.query or len(file.table) < 2:
        return None
    user = find_role(file.names, "user") or file.names[0]
    flags = [name for name in file.names if name != user and file.share(name, "^[01]$") == 1]
    products = [name for name in flags if not re.fullmatch(_TRAIT, name)]
    flags = products if len(products) > len(flags) / 2 else flags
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
