"""Read the key of a contest with several objectives, as one row for each target and objective."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from contest.config import Config
from contest.errors import ContestError
from submissions.formats.layout import fill_template
from submissions.formats.nested_key import is_nested
from submissions.formats.reading import Key
from submissions.formats.shape import Shape
from submissions.tables.arrow import matches, texts
from submissions.tables.table import Column
from submissions.tables.text import shown


def key_of_objectives(config: Config, shape: Shape, read: Callable[[tuple[str, ...]], Key]) -> Key:
    """`read` gives the answers of some event types, or of all for none."""
    if is_nested(shape) or "event" in shape.columns:
        keys = [_as_rows(read(each.answers), each.row_id) for each in config.objectives]
        key = Key.stack(keys)
        numbers = np.repeat(np.arange(len(keys)), [len(each.lists.users) for each in keys])
    else:
        key = read(())
        numbers = _by_row_id(config, shape, key)
    weights = config.objective_weights
    return replace(key, objectives=Column(numbers, texts(weights)), weights=weights)


def _as_rows(key: Key, template: str) -> Key:
    rows = fill_template(template, dict.fromkeys(("user", "id"), key.lists.users))
    return replace(key, lists=replace(key.lists, users=rows))


def _by_row_id(config: Config, shape: Shape, key: Key) -> np.ndarray:
    """Return each row's objective: of those whose `row_id` fits it, the one that says most."""
    rows, templates = key.lists.users, [each.row_id for each in config.objectives]
    numbers = np.full(len(rows), -1)
    for template in sorted(templates, key=len):
        pattern = ".+".join(map(re.escape, re.split(r"\{\w+\}", template)))
        numbers[matches(rows, f"^{pattern}$")] = templates.index(template)
    if (unknown := numbers < 0).any():
        row = unknown.argmax()
        raise ContestError(
            f"{shape.path}, line {key.lists.user_lines[row]}: {shown(rows[row])} is no objective's "
            f"row. Name rows as in {templates[0]}, or add a column of event types."
        )
    return numbers
