"""Read submissions and keys with the help of a contest's config."""

__lazy_modules__ = ["submissions.formats.rows"]

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from contest.config import Config
from contest.loading.files import Reader
from contest.loading.layout import layout_of, read_item_map
from contest.progress import Progress
from submissions.formats.layout import fill_template
from submissions.formats.reading import Key, Lists, read_submission
from submissions.formats.roles import Hints
from submissions.formats.rows import RowValues, read_row_values
from submissions.formats.shape import Shape
from submissions.formats.sniff import find_shape
from submissions.tables.arrow import as_numpy, concat, glue, positions, take
from submissions.tables.table import Column


def hints_of(config: Config) -> Hints:
    """Return the names that the config's tables give to each role."""
    if config.requests:  # each request is scored as a user is
        both = (config.asked_requests, config.requests)
        names = {"user": [t.id for t in both], "item": [t.item for t in both]}
        names |= {"relevance": [config.requests.label], "list": [config.requests.chosen]}
        return {role: list(filter(None, own)) for role, own in names.items()}
    tables = [*filter(None, [config.targets]), *config.interactions]
    keys = {"user": "user", "item": "item", "rating": "rating", "event": "event", "row": "id"}
    return {
        role: [name for table in tables if (name := getattr(table, key, None))]
        for role, key in keys.items()
    }


def read_own_submission(
    path: Path, config: Config, row_ids: Callable[[], pa.Array], *, lists: bool = False
) -> tuple[Shape, Lists]:
    """Read a submission. In a layout with no user column, line n is for the n-th of `row_ids`."""
    layout = layout_of(config)
    shape = find_shape(path, hints_of(config), layout, lists=lists)
    found = read_submission(shape)
    if shape.layout and not shape.layout.user_column:
        ids, line = row_ids(), as_numpy(found.users.cast(pa.int64())) - 1
        named = concat([ids, glue(["line ", found.users])])
        rows = np.where(line < len(ids), line, len(ids) + np.arange(len(line)))
        found = replace(found, users=take(named, rows))
    return shape, found


def read_own_rows(path: Path, config: Config) -> RowValues:
    """Read a submission that gives each shown row a value."""
    return read_row_values(path, hints_of(config), layout_of(config))


def in_submission_terms(key: Key, submission: Lists, config: Config) -> Key:
    """Return the key under the submission's row ids and item ids, if it is in the data's own."""
    truth, template = key.lists, config.submission.row_id
    if template and not (positions(truth.users, submission.users) >= 0).any():
        users = fill_template(template, dict.fromkeys(("user", "item", "id"), truth.users))
        truth = replace(truth, users=users)
    if mapping := read_item_map(Reader(config, Progress())):
        own, written = mapping

        def is_own(items: pa.Array) -> bool:
            return bool((positions(items, own) >= 0).sum() > (positions(items, written) >= 0).sum())

        items = truth.items.values
        if is_own(items) and not is_own(submission.items.values):
            # An answer with no mapped id still counts, and can match nothing.
            row = positions(items, own)
            row = np.where(row >= 0, row, len(own) + np.arange(len(items)))
            spelt = take(concat([written, glue(["\n", items])]), row)
            filled = ~truth.items.empty()
            column = Column(truth.items.codes[filled], spelt)
            truth = replace(
                truth,
                items=column,
                user=truth.user[filled],
                lines=truth.lines[filled],
                grades=None if truth.grades is None else truth.grades[filled],
            )
    return replace(key, lists=truth)
