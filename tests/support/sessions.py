"""A seeded synthetic contest in OTTO's layout, with its shares of clicks, carts and orders."""

import shutil

import numpy as np
import pyarrow as pa

from algos.parallel import blocks
from submissions.tables.structured import connect
from tests import ROOT

KINDS = ("clicks", "carts", "orders")
SESSIONS = 12_500_000  # to learn from, at OTTO's size
GROUP = 50  # items; a session mostly keeps to one group

_EVENTS = """
SELECT session, to_json(list({{aid: aid, ts: ts, type: {kinds}[kind + 1]}} ORDER BY ts)) AS events
FROM events WHERE shown GROUP BY session ORDER BY session
"""
_LABELS = """
SELECT session, json_merge_patch('{}', to_json({
    clicks: arg_min(aid, ts) FILTER (kind = 0),
    carts: list(aid ORDER BY ts) FILTER (kind = 1),
    orders: list(aid ORDER BY ts) FILTER (kind = 2)
})) AS labels
FROM events WHERE NOT shown GROUP BY session ORDER BY session
"""


def _events(random, n_sessions, appeal):
    """Return each event's session, item and kind. A cart follows its click; orders come last."""
    sizes = 1 + random.geometric(0.07, n_sessions)
    session, n_clicks = np.repeat(np.arange(n_sessions), sizes), sizes.sum()
    click, first = np.arange(n_clicks), (np.cumsum(sizes) - sizes)[session]
    moves = (click == first) | (random.random(n_clicks) < 0.15)
    homes = (len(appeal) // GROUP * random.random(moves.sum()) ** 3).astype(int) * GROUP
    item = homes[np.cumsum(moves) - 1] + (GROUP * random.random(n_clicks) ** 2.5).astype(int)
    earlier = first + ((click - first) * random.random(n_clicks)).astype(int)
    item = np.where(random.random(n_clicks) < 0.25, item[earlier], item)
    carts = click[random.random(n_clicks) < appeal[item]]
    orders = carts[random.random(len(carts)) < 0.3]
    about = np.concatenate([click, carts, orders])
    kind = np.repeat([0, 1, 2], [n_clicks, len(carts), len(orders)])
    order = np.lexsort((about, kind == 2, session[about]))
    return session[about[order]], item[about[order]], kind[order]


def write_sessions(folder, n_sessions, seed=0):
    """Write the data, the example's config and labels.jsonl. An eighth more sessions are tests."""
    random, n_items = np.random.default_rng(seed), max(n_sessions // 7 // GROUP, 6) * GROUP
    appeal, query = random.beta(1, 10, n_items), _EVENTS.format(kinds=list(KINDS))
    for name in ("train", "test", "labels"):
        (folder / f"{name}.jsonl").write_bytes(b"")
    for first, count in ((0, n_sessions), (n_sessions, n_sessions // 8)):
        for part in blocks(count, 200_000):
            own, item, kind = _events(random, part.stop - part.start, appeal)
            step, session = (
                np.arange(len(own)) - np.searchsorted(own, own),
                first + part.start + own,
            )
            time = 1_660_000_000_000 + session * 2_400_000_000 // n_sessions + 30_000 * step
            shown = step < (random.integers(1, np.bincount(own))[own] if first else np.inf)
            events = {"session": session, "aid": item, "ts": time, "kind": kind, "shown": shown}
            files = {"test": query, "labels": _LABELS} if first else {"train": query}
            for name, own_query in files.items():
                _append(folder / f"{name}.jsonl", own_query, pa.table(events))
    return shutil.copy(ROOT / "examples" / "otto" / "contest.toml", folder)


def _append(path, query, events):
    with connect() as connection, path.open("a") as file:
        connection.register("events", events)
        lines = connection.sql(f"SELECT to_json(line) FROM ({query}) AS line").fetchall()
        file.writelines(f"{line}\n" for (line,) in lines)
