"""Read a key whose JSON lines hold each event type's answers, as OTTO's labels do."""

import json

import numpy as np

from submissions.errors import FileError
from submissions.formats.reading import Key, Lists
from submissions.formats.shape import Shape
from submissions.tables.arrow import matches, texts
from submissions.tables.table import Column
from submissions.tables.text import first_lines, shown


def is_nested(shape: Shape) -> bool:
    """Return whether the lines are like {"session": 1, "labels": {"clicks": 5, "carts": [6]}}."""
    if shape.format != "jsonl" or not {"user", "list"} <= set(shape.columns):
        return False
    return bool(matches(texts(first_lines(shape.path)), r'":\s*\{').any())


def read_nested_key(shape: Shape, events: tuple[str, ...]) -> Key:
    """Return a row `USER_TYPE` for each type, and the types as the key's parts.

    If `events` names some types, there is one row `USER` with the answers of those.
    """
    user, labels = shape.columns["user"], shape.columns["list"]
    table = shape.read([user, labels])
    rows: dict[str, tuple[int, str, list[str]]] = {}
    cells = (table.filled(name).cells().to_pylist() for name in (user, labels))
    for line, who, cell in zip(table.lines.tolist(), *cells, strict=True):
        try:
            by_type = json.loads(cell, parse_int=str, parse_float=str).items()
        except (ValueError, AttributeError):
            raise FileError(
                f"{shape.path}, line {line}: {shown(cell)} does not give answers by event type, "
                "as other lines do. Mend the line."
            ) from None
        for kind, answers in by_type:
            if answers is not None and (not events or kind.lower() in events):
                row = rows.setdefault(who if events else f"{who}_{kind}", (line, kind, []))
                row[2].extend(map(str, answers if isinstance(answers, list) else [answers]))
    lines = np.array([line for line, _, _ in rows.values()], np.uint32)
    owner = np.repeat(np.arange(len(rows)), [len(items) for *_, items in rows.values()])
    lists = Lists(
        users=texts(rows),
        user_lines=lines,
        user=owner,
        items=Column.of(texts(item for *_, items in rows.values() for item in items)),
        lines=lines[owner],
        again=(owner[:0], lines[:0]),
    )
    kinds = Column.of(texts(kind for _, kind, _ in rows.values()))
    if events:
        return Key(lists=lists)
    note = (
        f"{shape.path.name}: the total counts the rows of all event types together. For a "
        "weighted mean of the types, as OTTO's score is, give a config with [[objectives]]."
    )
    return Key(lists=lists, usage=kinds, notes=[note])
