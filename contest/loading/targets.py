"""Read the rows that a submission must answer, in the order to write them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contest.errors import ContestError
from contest.loading.files import Reader, pair_names
from contest.loading.ids import require_overlap
from contest.loading.layout import sample_of
from submissions.formats.layout import fill_template
from submissions.tables.arrow import concat, positions, take
from submissions.tables.table import Column
from submissions.tables.text import counted, shown
from submissions.tables.times import parse_times


@dataclass(frozen=True)
class TargetRows:
    """The targets, with ids still as text."""

    users: Column
    row_ids: pa.Array
    items: Column | None = None
    times: np.ndarray | None = None
    objectives: np.ndarray | None = None

    def select(self, rows: np.ndarray) -> TargetRows:
        """Return the rows at these positions."""
        items = None if self.items is None else self.items.select(rows)
        times = None if self.times is None else self.times[rows]
        objectives = None if self.objectives is None else self.objectives[rows]
        return TargetRows(
            self.users.select(rows), take(self.row_ids, rows), items, times, objectives
        )

    def for_objectives(self, templates: Sequence[str]) -> TargetRows:
        """Return a row for each target and objective, target by target."""
        target, objective = np.divmod(np.arange(len(self.users) * len(templates)), len(templates))
        fields = dict.fromkeys(("user", "id"), self.row_ids)
        ids = concat(fill_template(each, fields) for each in templates)
        ids = take(ids, objective * len(self.users) + target)
        return TargetRows(self.users.select(target), ids, objectives=objective.astype(np.int16))


def read_targets(
    reader: Reader, named: pa.Array, may_be_new: Callable[[Column], bool]
) -> TargetRows:
    """Return the rows to answer. `named` holds every user of the interactions, once.

    Targets who are all new are taken for a misspelling, unless they `may_be_new`.
    """
    config = reader.config
    sample, template = sample_of(config), config.submission.row_id
    if config.targets:
        rows = _from_table(reader)
        label = ", ".join(config.targets.path)
    elif sample and not config.has_row_ids:
        ids = sample.ids()
        # The sample's spelling is the organiser's, so it is never mended.
        if reader.spellings:
            reader.spellings.add("user", (str(sample.path), ids))
        rows, label, sample = TargetRows(Column.of(ids), ids), str(sample.path), None
    else:
        keys = pa.RecordBatch.from_arrays([pc.utf8_length(named), named], ["length", "id"])
        order = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")])
        ids, label = named.take(order), "the interactions"
        rows = TargetRows(Column.of(ids), fill_template(template or "{user}", {"user": ids}))
    if not len(rows.users):
        raise ContestError(f"{label}: there is no user to answer for. Check the file.")
    if not may_be_new(rows.users):
        require_overlap(label, "user", rows.users, named)
    if config.objectives:
        rows = rows.for_objectives([each.row_id for each in config.objectives])
    if sample is None or (config.is_rating and "item" in sample.layout.roles):
        return rows
    wanted = sample.ids()
    order = positions(wanted, rows.row_ids)
    # With `row_id` one run may fill a part of the sample, such as the rows of one event type.
    if config.targets and not (template and not config.is_rating) and (order < 0).any():
        raise ContestError(
            f"{sample.path}: has a row for {shown(wanted[(order < 0).argmax()])}, which is not in "
            f"{label} (that starts with {shown(rows.row_ids[0])}). Make [targets] name the "
            "sample's rows, or set `row_id`."
        )
    left_out = positions(rows.row_ids, wanted) < 0
    if config.targets and left_out.any():
        reader.progress.note(
            f"{sample.path.name} has no row for {counted(left_out.sum(), 'target')}, so it gives "
            f"only the layout. The rows are those of {label}."
        )
        return rows
    if left_out.all():
        raise ContestError(
            f"{sample.path}: has no row for {shown(rows.row_ids[left_out.argmax()])} of {label}. "
            "Make [targets] name the sample's rows, or use `format` instead of `like`."
        )
    return rows.select(order[order >= 0])


def _from_table(reader: Reader) -> TargetRows:
    config, source = reader.config, reader.config.targets
    assert source is not None
    user, item = pair_names(source)
    item = item if config.is_rating else ""
    table = reader.read(source, ("targets",), [user, item, source.id, source.time])
    reader.check_ids(table, user=user, item=item)
    named = {"user": user, "item": item, "id": source.id}
    fields = {role: table.filled(name).cells() for role, name in named.items() if name}
    template = config.submission.row_id or ("{id}" if source.id else "{user}")
    row_ids = fill_template(template, fields)
    times = None
    if source.time:
        times = parse_times(table, source.time, source.time_format, required=True)
    rows = TargetRows(table[user], row_ids, table[item] if item else None, times)
    if config.is_rating and template == "{user}":
        return rows
    first = positions(row_ids, row_ids)
    who = table[user].find(table[user].values)
    fresh = first == np.arange(len(first))
    clash = ~fresh if config.is_rating else who != who[first]
    table.refuse(source.id or user, clash, "makes a row id that is taken. Give each row its own.")
    long_tables = filter(None, (*config.interactions, config.candidates))
    is_long = any(each.path == source.path for each in long_tables)
    if not (source.is_lists or is_long) and (n_again := np.count_nonzero(~fresh)):
        reader.progress.note(
            f"{', '.join(source.path)}: an earlier target comes again on "
            f"{counted(n_again, 'row')}. Each is answered once, in its first place."
        )
    return rows.select(np.flatnonzero(fresh))
