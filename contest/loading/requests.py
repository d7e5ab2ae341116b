"""Read logged requests and the requests to answer, with ids still as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched, product
from typing import Any

import numpy as np
import pyarrow as pa

from algos.data.arrays import narrowed, taken
from algos.data.candidates import starts_of
from algos.parallel import ordered_map
from contest.config.tables import InteractionsTable, RequestColumns, RequestsTable
from contest.errors import ContestError
from contest.loading.events import Log
from contest.loading.files import Place, Reader
from contest.loading.ids import fixed_hash
from contest.loading.vectors import read_vectors
from submissions.evaluation.metrics import MAX_EXPONENTIAL_GRADE
from submissions.tables.arrow import as_arrow, flatten, take
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Column, Table, among, distinct, first_rows, pair_codes
from submissions.tables.text import shown
from submissions.tables.times import parse_times

MAX_SHOWN = 10_000
_ROLES = ("numbers", "tags", "text")
_CELLS_AT_ONCE = 20_000_000


@dataclass
class RequestLog:
    """One table's requests. Rows are grouped by request, and each column has one value a row."""

    ids: pa.Array  # by request, as are `users` and `times`
    users: Column | None
    times: np.ndarray | None
    starts: np.ndarray
    items: Column  # with no `item`, each row's place from 1
    places: np.ndarray
    file_rows: np.ndarray  # where each row stands in the files
    labels: np.ndarray
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    tags: dict[str, Column] = field(default_factory=dict)
    text: dict[str, Column] = field(default_factory=dict)
    vectors: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's request."""
        return np.repeat(np.arange(len(self.ids), dtype=np.int32), np.diff(self.starts))

    def chosen_rows(self, others: Sequence[Log], has_items: bool) -> Log:
        """Return the chosen rows as interactions, but for those that the others already hold."""
        like = others[0].source if others else None
        users = Column.blank(len(self.ids)) if self.users is None else self.users
        rows = np.flatnonzero((self.labels > 0) & ~users.empty()[self.owners] & has_items)
        for log in others:
            who, what = users.values, self.items.values
            held = pair_codes(log.ids["user"].find(who), log.ids["item"].find(what))
            if self.times is not None and "time" in log.values:
                held = held[log.values["time"] >= self.times.min()]
            chosen = pair_codes(users.find(who)[self.owners[rows]], self.items.find(what)[rows])
            rows = rows[~among(chosen, distinct(held))]
        ids = {"user": users.select(self.owners[rows]), "item": self.items.select(rows)}
        has_time = self.times is not None and (like is None or like.time)
        source = InteractionsTable.model_construct(time="time" if has_time else None)
        log = Log(source, users.values, ids)
        if self.times is not None and has_time:
            log.values["time"] = self.times[self.owners[rows]]
        if like and (like.event or like.event_name):
            log.ids["kind"] = Column.blank(len(rows), "chosen")
        return log


def read_requests(reader: Reader) -> tuple[RequestLog, RequestLog]:
    """Return the log and the targets. The targets' columns go by the log's names."""
    config = reader.config
    assert config.requests
    logged = reader.resolved(config.requests, ("requests",))
    # The targets' patterns are the log's, so that a column which they lack is an error.
    asked = config.model_copy(update={"requests": logged}).asked_requests
    return (
        _read(reader, logged, logged, ("requests",)),
        _read(reader, reader.resolved(asked, ("targets",)), logged, ("targets",)),
    )


def _read(
    reader: Reader, source: RequestColumns, logged: RequestsTable, place: Place
) -> RequestLog:
    label, chosen = (logged.label, logged.chosen) if source is logged else (None, None)
    by_row = list(dict.fromkeys([*source.numbers, *source.tags, *source.text]))
    vector_columns = [reader.matching(source, place, [name]) for name in source.vectors]
    in_passes = reader.is_columnar(source, place)
    wanted = [source.id, source.user, source.time, source.item, chosen, label]
    wanted += [] if in_passes else by_row
    whole = reader.read(source, place, [*wanted, *(name for own in vector_columns for name in own)])
    if not len(whole):
        raise ContestError(f"{', '.join(source.path)}: holds no request. Check the file.")
    id_column = whole.filled(source.id or "")
    ids = take(id_column.values, id_column.codes[first_rows(id_column.codes)]).unique()
    request = id_column.find(ids)
    firsts = np.flatnonzero(first_rows(request))
    users, times = _who_and_when(reader, source, whole, request, firsts)

    def by_shown_row(read: Table, *names: str) -> tuple[Table, np.ndarray]:
        columns = {name: read.columns[name] for name in names}
        if not source.item:
            return Table(columns, whole.lines, whole.origins), np.arange(len(whole))
        columns[source.item] = whole.columns[source.item]
        return Table(columns, whole.lines, whole.origins).spread(source.item, *names)

    table, lines = by_shown_row(whole, *filter(None, [label]))
    reader.check_ids(table, item=source.item)
    sizes = np.bincount(request[lines], minlength=len(ids))
    whole.refuse(source.id or "", (sizes == 0)[request], "shows nothing. Remove the request.")
    problem = f"shows more rows than the limit of {MAX_SHOWN:,}. Check `id`."
    whole.refuse(source.id or "", (sizes > MAX_SHOWN)[request], problem)
    order, starts = np.argsort(request[lines], kind="stable"), starts_of(sizes)
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order)) - np.repeat(starts[:-1], sizes)
    items = table.filled(source.item) if source.item else Column.of(as_arrow(places + 1))
    labels = np.zeros(len(table), np.float32)
    if chosen:
        labels[:] = _chosen(whole, chosen, request, request[lines], items)
    elif label:
        labels = _grades(reader, table, label, source.decimal)
    if source is logged:  # neither the order of lines nor an id's value may matter
        by_hash = np.argsort(fixed_hash(ids))
        rank = by_hash if times is None else by_hash[np.argsort(times[by_hash], kind="stable")]
        item_order = fixed_hash(items.values)[items.codes] if source.item else places
        order = np.lexsort((item_order, np.argsort(rank)[request[lines]]))
        ids, starts = take(ids, rank), starts_of(sizes[rank])
        users, times = users and users.select(rank), taken(times, rank)

    columns: dict[tuple[str, str], Any] = {}  # by role and name

    def read_columns(names: Sequence[str]) -> None:
        part = by_shown_row(reader.read(source, place, names) if in_passes else whole, *names)[0]
        for role, name in product(_ROLES, names):
            if name in getattr(source, role):
                columns[role, name] = _compact(part, name, role, order, source.decimal)

    def named(role: str) -> dict[str, Any]:
        names = zip(getattr(logged, role), getattr(source, role), strict=True)
        return {name: columns[role, own] for name, own in names}

    passes = batched(by_row, max(_CELLS_AT_ONCE // len(table), 1))
    list(ordered_map(read_columns, passes, reader.threads))
    return RequestLog(
        *(ids, users, times, starts, items.select(order), places[order], order, labels[order]),
        numbers=named("numbers"),
        tags=named("tags"),
        text=named("text"),
        vectors={
            name: read_vectors(whole, own, source.decimal)[lines[order]]
            for name, own in zip(logged.vectors, vector_columns, strict=True)
        },
    )


def _compact(
    table: Table, name: str, role: str, order: np.ndarray, decimal: str | None
) -> np.ndarray | Column:
    if role == "numbers":
        return narrowed(parse_numbers(table, name, decimal, dtype=np.float32)[order])
    column = table[name].select(order)
    return Column(narrowed(column.codes), column.values)


def _who_and_when(
    reader: Reader, source: RequestColumns, table: Table, request: np.ndarray, firsts: np.ndarray
) -> tuple[Column | None, np.ndarray | None]:
    users = times = None
    problem = "differs from the request's first row. A request has one {}; check `id`."
    if source.user:
        reader.check_ids(table, user=source.user)
        who = table[source.user].find(table[source.user].values)
        table.refuse(source.user, who != who[firsts][request], problem.format("user"))
        users = table[source.user].select(firsts)
    if source.time:
        when = parse_times(table, source.time, source.time_format, required=True)
        table.refuse(source.time, when != when[firsts][request], problem.format("time"))
        times = when[firsts]
    return users, times


def _chosen(
    table: Table, name: str, request: np.ndarray, owners: np.ndarray, items: Column
) -> np.ndarray:
    """Mark the shown rows that their request's `chosen` cell names."""
    lines, cells = np.arange(len(table)), table[name]
    if (lists := table.lists(name)) is not None:
        lines, elements = flatten(lists)
        cells = Column.of(elements)
    filled, shown_pairs = ~cells.empty(), pair_codes(owners, items.find(items.values))
    pairs = pair_codes(request[lines], cells.find(items.values))
    if (unknown := filled & ~among(pairs, distinct(shown_pairs))).any():
        raise ContestError(
            f"{table.place(lines[unknown.argmax()])}: {name} has {shown(cells[unknown.argmax()])}, "
            "which the request does not show. Add it to the shown items, or remove it."
        )
    return among(shown_pairs, distinct(pairs[filled]))


def _grades(reader: Reader, table: Table, name: str, decimal: str | None) -> np.ndarray:
    labels = parse_numbers(table, name, decimal, required=True, dtype=np.float32)
    table.refuse(name, labels < 0, "is negative. A label is 0, 1 or a higher grade.")
    if reader.config.metric == "logloss":
        table.refuse(name, (labels != 0) & (labels != 1), "is not 0 or 1, which logloss needs.")
    if reader.config.measure.gain == "exponential":
        problem = f"is above {MAX_EXPONENTIAL_GRADE}, the limit for an exponential gain."
        table.refuse(name, labels > MAX_EXPONENTIAL_GRADE, problem)
    return labels
