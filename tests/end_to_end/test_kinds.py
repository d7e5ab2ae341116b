"""Each config of docs/kinds.md loads its files, and a source runs on its hold-out."""

import re

import numpy as np
import pandas as pd
import pytest

from tests import ROOT

PAGE = (ROOT / "docs" / "kinds.md").read_text(encoding="utf-8")
CONFIGS = dict(re.findall(r"^## ([^\n]+)\n.*?```toml\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))


def tables():
    random, n = np.random.default_rng(0), 3000
    user = random.integers(200, size=n)
    log = pd.DataFrame({"user": user, "item": user % 4 * 25 + random.geometric(0.1, n) % 25})
    log["time"] = 1_700_000_000 + random.integers(60, size=n) * 86_400
    log["order"] = log.groupby(["user", "time"]).ngroup()
    log = log.assign(
        session=user, stars=log.item % 5 + 1, type=random.choice(["click", "order"], n)
    )
    items, users = np.arange(120), pd.DataFrame({"user": range(200)})
    shown = log.sort_values(["user", "time"]).assign(request=np.arange(n) // 5, price=log.item)
    shown = shown.drop_duplicates(["request", "item"])
    shown[["user", "time"]] = shown.groupby("request")[["user", "time"]].transform("first")
    shown["clicked"] = (random.random(len(shown)) < 0.3).astype(int)
    return {
        "train": log,
        "test_sessions": log[:200].assign(session=log.session + 1000),
        "abroad": log.assign(user=user + 1000),
        "items": pd.DataFrame({"item": items, "category": items // 25}).assign(
            title=[f"book on topic{item % 9}" for item in items]
        ),
        "new_items": pd.DataFrame({"item": items[100:]}),
        "users": users.assign(age=20 + users.user % 50, region=users.user % 4),
        "targets": users,
        "candidates": users.merge(pd.DataFrame({"item": items[:100:3]}), how="cross"),
        "pairs": users.assign(item=users.user % 100),
        "shown": shown[shown.request < 500],
        "test_shown": shown[shown.request >= 500].drop(columns="clicked"),
    }


def test_each_kind_in_the_table_has_a_config():
    assert re.findall(r"\| \[([^]]+)\]\(#", PAGE) == list(CONFIGS)
    assert len(CONFIGS) == PAGE.count("```toml")


@pytest.mark.parametrize("kind", CONFIGS)
def test_the_config_runs(folder, kind):
    for name, table in tables().items():
        table.to_csv(folder.path / f"{name}.csv", index=False)
    for name, first in (("train", 0), ("test", 100)):
        lines = (f"{n % 3} qid:{first + n // 5} 1:{n % 7} 2:{n % 4}\n" for n in range(500))
        folder.write(f"{name}.svm", "".join(lines))
    assert len(folder.load(CONFIGS[kind]).targets)
    source = {"Ratings": ["run", "mean_of_means"], "Learning to rank": ["run-all"]}
    folder.cli(*source.get(kind, ["run", "popular"]), *folder.options)
