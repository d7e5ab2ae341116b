"""Work out from `[submission]` how the file is laid out and which ids it uses."""

from dataclasses import replace

import pyarrow as pa

from contest.config import Config
from contest.loading.files import Reader, pair_names, paths_of
from submissions.formats.layout import Layout
from submissions.formats.roles import find_role
from submissions.formats.rows import read_sample_of_rows, roles_of_rows
from submissions.formats.sample import Sample, read_sample
from submissions.tables.arrow import texts
from submissions.tables.header import split_line
from submissions.tables.table import first_rows, pair_codes
from submissions.tables.text import shown, suffix


def sample_of(config: Config) -> Sample | None:
    """Return the sample that `like` names, if any."""
    if not (own := config.submission).like or config.requests:
        return None
    path = paths_of(config, [own.like], "submission", "like")[0]
    return read_sample(path, config.measure.k or None, own.item_separator, own.encoding)


def layout_of(config: Config) -> Layout:
    """Return the layout of the contest's submissions."""
    if config.requests or config.submission.format == "rows":
        return _layout_of_rows(config)
    if sample := sample_of(config):
        layout = sample.layout
        keyed = config.submission.row_id or (config.targets and config.targets.id)
        if layout.format == "ratings" and len(layout.roles) == 2 and not keyed:
            message = 'the sample has one id a row. Set `row_id`, such as "{user}_{item}".'
            raise config.error(message, "submission", "like")
        return layout
    own = config.submission
    ending = suffix(config.folder / own.file)
    form: str = own.format or ("kaggle" if ending in (".csv", ".tsv") else "lists")
    if config.is_rating:
        form = "ratings"
    if form == "trec":
        return Layout(format=form, separator=" ")
    if form == "lists":
        if own.header:
            message = 'lists have no header. Use `first_line`, or format = "kaggle".'
            raise config.error(message, "submission", "header")
        separator = own.separator or (":" if own.user_column else " ")
        return Layout(
            format=form,
            first_line=own.first_line,
            separator=separator,
            item_separator=own.item_separator or ("," if separator == ":" else separator),
            user_column=own.user_column,
        )
    names = _column_names(config, form)
    if own.header and len(own.header) != len(names):
        message = f"`header` needs {len(names)} names, for: {', '.join(names)}. Change it."
        raise config.error(message, "submission", "header")
    separator = own.separator or ("\t" if ending == ".tsv" else ",")
    cells = [texts([name]) for name in own.header or names.values()]
    header = Layout(format=form, separator=separator).table_rows(cells).decode().rstrip("\n")
    return Layout(
        format=form,
        first_line=own.first_line or header,
        separator=separator,
        item_separator=own.item_separator or " ",
        user_column=own.user_column,
        roles=_roles(tuple(names), split_line(own.first_line or header, separator)),
    )


def _layout_of_rows(config: Config) -> Layout:
    """Every shown row, or every candidate, gets a value."""
    own, table = config.submission, config.asked_requests if config.requests else config.candidates
    assert table is not None
    names = {
        "user": getattr(table, "id", None) or table.user or "user",
        "item": table.item or "item",
    }
    separator = own.separator or ("\t" if suffix(config.folder / own.file) == ".tsv" else ",")
    layout = Layout(format="rows", separator=separator, roles=("user", "item", own.value))
    if own.format == "ranks":
        return Layout(format="ranks")
    if own.like:
        path = paths_of(config, [own.like], "submission", "like")[0]
        return read_sample_of_rows(path, names, own.value, own.encoding)
    if not own.user_column:
        return replace(layout, first_line=own.first_line, roles=(own.value,))
    header = own.header or (*names.values(), own.value)
    if own.first_line:
        header = tuple(split_line(own.first_line, separator))
    if len(header) not in (2, 3):
        message = "`header` needs 3 names: for the request, the item and the value. Change it."
        raise config.error(message, "submission", "header")
    line = own.first_line or layout.table_rows([texts([name]) for name in header]).decode().rstrip(
        "\n"
    )
    return replace(layout, first_line=line, roles=roles_of_rows(header, names, own.value))


def _roles(usual: tuple[str, ...], header: list[str]) -> tuple[str, ...]:
    """Put under each name of the header what it says; other columns keep their usual order."""
    if len(header) != len(usual) or len(usual) < 3:
        return usual
    named = {name: role for role in usual if (name := find_role(header, role))}
    if "rank" in usual and "rank" not in named.values():
        values = (find_role(header, role) for role in ("score", "rating", "relevance", "weight"))
        if name := next(filter(None, values), None) or _prediction(header):
            named[name], usual = "score", ("user", "item", "score")
    unnamed = iter([role for role in usual if role not in named.values()])
    return tuple(named.pop(name, "") or next(unnamed) for name in header)


def _prediction(header: list[str]) -> str | None:
    """A last column called `prediction`, beside a user and an item, is a score."""
    return find_role(header[2:], "list")


def read_item_map(reader: Reader) -> tuple[pa.Array, pa.Array] | None:
    """Return the data's item ids and, beside them, the ids that a submission holds instead."""
    source = reader.config.submission.item_map
    if source is None:
        return None
    table = reader.read(source, ("submission", "item_map"), [source.id, source.to])
    own, written = (table.filled(name).find(table[name].values) for name in (source.id, source.to))
    fresh = first_rows(pair_codes(own, written))
    for name, numbers, other in ((source.id, own, source.to), (source.to, written, source.id)):
        problem = f"already has another {shown(other)}. Keep one row for it."
        table.refuse(name, fresh & ~first_rows(numbers), problem)
    return table[source.id].cells(), table[source.to].cells()


def _column_names(config: Config, form: str) -> dict[str, str]:
    own, targets = config.submission, config.targets
    tables = [*filter(None, [targets]), *config.interactions]
    user, item = (next(filter(None, names)) for names in zip(*map(pair_names, tables), strict=True))
    row = (targets and targets.id) or ("id" if config.has_row_ids else None)
    if form == "ratings":
        ids = {"user": row} if row else {"user": user, "item": item}
        return ids | {"rating": config.interactions[0].rating or "rating"}
    if form == "long":
        return {"user": row or user, "item": item, "rank": "rank"}
    return ({"user": row or user} if own.user_column else {}) | {"list": "prediction"}
