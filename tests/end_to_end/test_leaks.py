"""Columns and plug-ins that have seen the hidden rows are caught, and honest ones are not."""

import numpy as np
import pandas as pd
import pytest

from tests.support.folder import TABLE

CONFIG = TABLE + 'time = "time"\nrating = "r"\n'
DERIVED = {
    "count": lambda rows: rows.size(),
    "log count": lambda rows: np.log1p(rows.size()).round(2),
    "rank": lambda rows: rows.size().rank(ascending=False, method="first"),
    "mean": lambda rows: rows.r.mean().round(1),
    "last": lambda rows: rows.time.max(),
    "recent": lambda rows: rows.time.agg(lambda t: (t > 1_700_000_000 + 53 * 86_400).sum()),
}
PLUG_IN = """from pathlib import Path
import pandas as pd
def fit(data):
    rows = pd.read_csv(Path(__file__).parent / "other.csv", dtype=str)
    seen = pd.crosstab(rows.user, rows.item).reindex(columns=data.items["id"], fill_value=0)
    return {"together": (seen.T @ seen).to_numpy(float)}
def score(batch, model):
    return batch.matrix @ model["together"]
"""


def facts(folder, log, noun, column, role="numbers", top=""):
    table = f'[[{noun}s]]\npath = "facts.csv"\nid = "{noun}"\n{role} = ["x"]\n'
    files = {"log_csv": log.to_csv(index=False), "facts_csv": column.rename("x").to_csv()}
    return getattr(getattr(folder.load(top + CONFIG + table, **files).dataset, f"{noun}s"), role)


@pytest.mark.parametrize("noun", ["item", "user"])
@pytest.mark.parametrize("name", DERIVED)
def test_a_column_computed_from_the_rows_is_dropped(folder, log, noun, name):
    column = DERIVED[name](log.groupby(noun))
    assert not facts(folder, log, noun, column)
    assert f"The {noun} column `x` is not used" in folder.notes
    assert facts(folder, log, noun, column, top='allow_leaks = ["x"]\n')


def test_tiers_of_popularity_are_dropped(folder, log):
    tiers = pd.qcut(log.groupby("item").size(), 3, ["rare", "usual", "hit"])
    assert not facts(folder, log, "item", tiers, "tags")


@pytest.mark.parametrize("favourite", [lambda own: own.mode()[0], lambda own: own.iloc[-1]])
def test_a_users_favourite_or_last_category_is_dropped(folder, log, favourite):
    log = log.sort_values("time").assign(kind=log.item % 6)
    folder.fill(kinds_csv=log.groupby("item").kind.first().to_csv())
    top = 'items = [{path = "kinds.csv", id = "item", tags = ["kind"]}]\n'
    assert not facts(folder, log, "user", log.groupby("user").kind.agg(favourite), "tags", top)


def test_true_popularity_and_quality_are_kept(folder, log):
    items = pd.Series(np.arange(300), pd.RangeIndex(300, name="item"))
    for column in (0.99**items, np.sin(items), items % 2):
        assert facts(folder, log, "item", column)
    assert facts(folder, log, "item", items // 100, "tags")
    assert not folder.notes


@pytest.mark.parametrize("reads", ['reads = ["other.csv"]', ""])
@pytest.mark.parametrize("leaks", [True, False])
def test_a_plug_in_is_stopped_if_it_read_the_hidden_rows(folder, leaks, reads):
    random = np.random.default_rng(0)
    log, other = (
        pd.DataFrame(
            {"user": random.integers(800, size=6000), "item": random.integers(900, size=6000)}
        )
        .drop_duplicates()
        .to_csv(index=False)
        for _ in range(2)
    )
    config = f'{TABLE}[sources.mine]\nplugin = "mine.py"\n{reads}'
    folder.fill(config, log_csv=log, other_csv=log if leaks else other, mine_py=PLUG_IN)
    done = folder.cli("blend", "--quick", *folder.options, status=2 * leaks)
    assert ("`mine` looks as if it saw the hidden rows" in done.stderr) == leaks
