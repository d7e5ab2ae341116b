"""Read the interaction tables, and put their rows in an order that owes nothing to the files'."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from algos.data.dataset import Events
from algos.parallel import ordered_map
from contest.config import Config
from contest.config.tables import InteractionsTable
from contest.errors import ContestError
from contest.loading.files import Place, Reader, pair_names
from contest.loading.ids import numbered, scramble
from contest.loading.strays import off_the_scale, without_stray_times
from submissions.tables.arrow import as_arrow, as_numpy, concat, folded, texts
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Column
from submissions.tables.text import counted
from submissions.tables.times import parse_times

_MAX_KINDS = 1_000
_ROWS_PER_SORT = 16_000


@dataclass
class Log:
    """One table's interactions, with ids still as text."""

    source: InteractionsTable
    named: pa.Array  # users who may have no row to learn from, such as a list's lone users
    ids: dict[str, Column]  # user, item, and maybe basket and kind
    values: dict[str, np.ndarray] = field(default_factory=dict)  # maybe time, weight and rating
    numbers: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids["item"])

    def keep(self, rows: np.ndarray) -> None:
        """Drop the rows that the mask does not select."""
        if not rows.all():
            self.ids = {name: column.select(rows) for name, column in self.ids.items()}
            self.values = {name: values[rows] for name, values in self.values.items()}
            self.numbers = {name: values[rows] for name, values in self.numbers.items()}


def read_log(reader: Reader, source: InteractionsTable, place: Place) -> Log:
    """Read one table of interactions."""
    source = reader.resolved(source, place)
    user, item = pair_names(source)
    others = (source.time, source.weight, source.rating, source.basket, source.event)
    table = reader.read(source, place, [user, item, *others, *source.numbers])
    reader.check_ids(table, user=user)
    in_lists = source.is_lists or table.lists(item) is not None
    everyone, (table, rows) = (
        table[user],
        table.spread(item, *filter(None, others), *source.numbers),
    )
    reader.check_ids(table, item=item)
    filled = ~(table[item] if in_lists else table.filled(item)).empty()
    learned = np.zeros(len(everyone), bool)
    learned[rows[filled]] = source.fit
    named = everyone.select(~learned).values
    if not filled.all():
        table = table.select(np.flatnonzero(filled))
    ids = {"user": table[user], "item": table[item]}
    log = Log(
        source, named, {n: c.select(slice(None)) for n, c in ids.items()} if in_lists else ids
    )
    if source.basket:
        log.ids["basket"] = table[source.basket]
    if source.event or source.event_name:
        same = Column.blank(len(table), source.event_name or "")
        kind = table.filled(source.event) if source.event else same
        log.ids["kind"] = replace(kind, values=folded(kind.values))
    if source.time:
        log.values["time"] = parse_times(table, source.time, source.time_format, required=True)
    for role, name in (("weight", source.weight), ("rating", source.rating)):
        if name:
            log.values[role] = parse_numbers(
                table, name, source.decimal, required=True, dtype=np.float32
            )
    if source.weight:
        problem = "is negative. Remove such rows, or list the column under `numbers` instead."
        table.refuse(source.weight, log.values["weight"] < 0, problem)
    for name in source.numbers:
        log.numbers[name] = parse_numbers(table, name, source.decimal, dtype=np.float32)
    kept = np.ones(len(table), bool)
    if source.time and not source.keep_outliers:
        log.values["time"] = without_stray_times(
            table, source.time, log.values["time"], reader.progress.note
        )
    if source.rating and not source.keep_outliers:
        ratings = log.values["rating"]
        off = off_the_scale(table, source.rating, ratings, reader.progress.note)
        if reader.config.is_rating:
            kept &= ~off
        elif off.any():  # still an interaction, but no sign of liking
            log.values["rating"] = np.where(off, ratings[~off].min(), ratings)
    log.keep(kept)
    files = ", ".join(source.path)
    if source.fit and not len(log):
        raise ContestError(f"{files}: holds no interaction. Check the file and its `format`.")
    if (nameless := log.ids["user"].empty()).any():
        unit = "basket" if source.basket else "row"
        use = f"Each such {unit} counts as an anonymous user" if source.fit else "They are unused"
        reader.progress.note(
            f"{files}: {nameless.sum():,} of {counted(len(log), 'row')} have no user. {use}."
        )
        log.keep(~nameless | source.fit)
    return log


def event_kinds(config: Config, logs: list[Log]) -> tuple[str, ...]:
    """Return the event types' names, having checked the ones that the config mentions."""
    found = concat(log.ids["kind"].values for log in logs if "kind" in log.ids).unique()
    if len(found) > _MAX_KINDS:
        message = f"`event` has {len(found):,} values; the limit is {_MAX_KINDS:,}. Check the name."
        raise config.error(message, "interactions", "event")
    kinds = tuple(sorted(found.to_pylist()))
    repeats = config.repeats if isinstance(config.repeats, tuple) else ()
    mentions: list[tuple[tuple[str, ...], Place]] = [
        (repeats, ("repeats",)),
        (config.removals, ("removals",)),
        (config.holdout.answers, ("holdout", "answers")),
        *(
            (each.answers, ("objectives", at, "answers"))
            for at, each in enumerate(config.objectives)
        ),
    ]
    for names, keys in mentions:
        for name in names:
            if name not in kinds:
                message = (
                    f"no row has the event type {name!r}. Use one of: {', '.join(kinds[:20])}."
                )
                raise config.error(message, *keys)
    return kinds


def join_logs(
    logs: list[Log],
    learned: pa.Array,
    asked: pa.Array,
    items: pa.Array,
    kinds: tuple[str, ...],
    threads: int,
) -> tuple[Events, range]:
    """Return all rows in canonical order, and the anonymous users' numbers. Empties `logs`."""
    sizes = [len(log) for log in logs]

    def numbers_of(role: str, ids: pa.Array) -> np.ndarray:
        columns = [log.ids.pop(role, Column.blank(n)) for log, n in zip(logs, sizes, strict=True)]
        return np.concatenate([column.find(ids) for column in columns])

    def joined(parts: list[np.ndarray | None], gap: float) -> np.ndarray | None:
        if len(parts) == 1 or all(part is None for part in parts):
            return parts[0]
        return np.concatenate(
            [
                np.full(size, gap, np.float32) if part is None else part
                for part, size in zip(parts, sizes, strict=True)
            ]
        )

    baskets = numbered(log.ids["basket"].values for log in logs if "basket" in log.ids)
    fit, auxiliary = [log.source.fit for log in logs], [log.source.auxiliary for log in logs]
    events = Events(
        user=numbers_of("user", concat([learned, asked])),
        item=numbers_of("item", items),
        kind=numbers_of("kind", texts(kinds)).astype(np.int16) if kinds else None,
        basket=numbers_of("basket", baskets) if len(baskets) else None,
        fit=None if all(fit) else np.repeat(fit, sizes),
        auxiliary=np.repeat(auxiliary, sizes) if any(auxiliary) else None,
        time=joined([log.values.pop("time", None) for log in logs], 0),
        weight=joined([log.values.pop("weight", None) for log in logs], 1),
        rating=joined([log.values.pop("rating", None) for log in logs], 0),
        numbers={
            name: values
            for name in sorted({name for log in logs for name in log.numbers})
            if (values := joined([log.numbers.pop(name, None) for log in logs], np.nan)) is not None
        },
    )
    ordered = [log.source.ordered for log in logs]
    line = None
    if all(ordered) or (any(ordered) and events.time is not None):
        line = np.arange(len(events), dtype=np.uint32) * np.repeat(ordered, sizes)
    logs.clear()
    pa.default_memory_pool().release_unused()
    user, anonymous = _with_anonymous(events, len(learned))
    events = replace(events, user=user)
    events = events.take(_canonical_order(events, line, threads))
    if events.basket is not None:  # a row with no basket is a basket of its own
        alone = np.flatnonzero(events.basket < 0)
        events.basket[alone] = len(baskets) + np.arange(len(alone))
    return events, anonymous


def _with_anonymous(events: Events, n_learned: int) -> tuple[np.ndarray, range]:
    rows = np.flatnonzero(events.user < 0)
    if not len(rows):
        return events.user, range(n_learned, n_learned)
    nameless = events.take(rows)
    # Numbering by content first keeps line order out of it.
    group = np.empty(len(rows), np.int64)
    group[_canonical_order(nameless, None)] = np.arange(len(rows))
    if nameless.basket is not None:
        rank = np.unique(nameless.basket, return_inverse=True)[1]
        group = np.where(nameless.basket >= 0, -1 - rank, group)
    distinct, number = np.unique(scramble(group), return_inverse=True)
    user = np.where(events.user >= n_learned, events.user + len(distinct), events.user)
    user[rows] = n_learned + number
    return user, range(n_learned, n_learned + len(distinct))


def _canonical_order(events: Events, line: np.ndarray | None, threads: int = 1) -> np.ndarray:
    keys = [events.user, events.time, line, events.item, events.kind, events.rating]
    keys += [events.weight, events.basket, events.fit, events.auxiliary, *events.numbers.values()]
    present = {str(at): key for at, key in enumerate(keys) if key is not None}
    # Grouping by user first lets the sort on all keys work within the processor's cache.
    order = np.argsort(events.user)
    users = events.user[order]
    edges = np.unique([*np.searchsorted(users, users[::_ROWS_PER_SORT]), len(users)])

    def sort(rows: np.ndarray) -> np.ndarray:
        columns = [as_arrow(key[rows]) for key in present.values()]
        batch = pa.RecordBatch.from_arrays(columns, list(present))
        return rows[as_numpy(pc.sort_indices(batch, [(name, "ascending") for name in present]))]

    parts = [order[start:end] for start, end in pairwise(edges)]
    for part, ordered in zip(parts, ordered_map(sort, parts, threads), strict=True):
        part[:] = ordered
    return order
