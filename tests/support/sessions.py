"""A seeded synthetic contest in OTTO's layout, with its shares of clicks, carts and orders."""

import json
import shutil

import numpy as np

from tests import ROOT

KINDS = ("clicks", "carts", "orders")
GROUP = 50  # items; a session mostly keeps to one group


def _events(random, start, n_items, appeal):
    home = random.integers(n_items // GROUP) * GROUP
    events, carted = [], []
    for _ in range(1 + random.geometric(0.09)):
        if random.random() < 0.15:
            home = random.integers(n_items // GROUP) * GROUP
        again = events and random.random() < 0.25
        aid = (
            events[random.integers(len(events))][0]
            if again
            else home + GROUP * random.random() ** 2.5
        )
        events.append((int(aid), "clicks"))
        if random.random() < appeal[int(aid)]:
            events.append((int(aid), "carts"))
            carted.append(int(aid))
    events += [(aid, "orders") for aid in carted if random.random() < 0.3]
    return [
        {"aid": aid, "ts": start + 30_000 * step, "type": kind}
        for step, (aid, kind) in enumerate(events)
    ]


def write_sessions(folder, n_sessions, seed=0):
    """Write the data, the example's config and labels.jsonl. An eighth more sessions are tests."""
    random, n_items = np.random.default_rng(seed), max(n_sessions // 7 // GROUP, 6) * GROUP
    appeal = random.beta(1, 10, n_items)
    files = {name: [] for name in ("train", "test", "labels")}
    for session in range(n_sessions + n_sessions // 8):
        start = 1_660_000_000_000 + session * 2_400_000_000 // n_sessions
        events = _events(random, start, n_items, appeal)
        if session < n_sessions:
            files["train"].append({"session": session, "events": events})
            continue
        cut = random.integers(1, len(events))
        later = {k: [e["aid"] for e in events[cut:] if e["type"] == k] for k in KINDS}
        labels = {k: own[0] if k == "clicks" else own for k, own in later.items() if own}
        files["test"].append({"session": session, "events": events[:cut]})
        files["labels"].append({"session": session, "labels": labels})
    for name, lines in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
    return shutil.copy(ROOT / "examples" / "otto" / "contest.toml", folder)
