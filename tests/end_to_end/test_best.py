"""`blend --best`, and testing and fusing past submissions with no key."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests import ROOT
from tests.support.folder import LISTS, TABLE

ORDERED = LISTS.replace("map@3", "mrr@5") + 'ordered = true\n[holdout]\nkind = "last"\n'


def only(*names):
    others = {
        "popular",
        "item_knn",
        "user_knn",
        "rp3beta",
        "next_item",
        "als",
        "graph_filter",
        "slim",
        "ease",
    }
    return "".join(f"[sources.{name}]\nenabled = false\n" for name in sorted(others - set(names)))


@pytest.fixture
def run(folder):
    """Each item follows from the one seven steps back, which co-visitation does not reach."""
    random = np.random.default_rng(0)
    items = random.integers(60, size=(2500, 15))
    for step in range(7, 15):
        follows = random.random(len(items)) < 0.7
        items[follows, step] = (7 * items[follows, step - 7] + 1) % 60
    folder.fill(
        "repeats = true\n" + ORDERED,
        log_txt="".join(f"u{u}:{','.join(map(str, own[:-1]))}\n" for u, own in enumerate(items)),
        key_txt="".join(f"u{u}:{own[-1]}\n" for u, own in enumerate(items)),
    )

    def run(*arguments, out=folder.workspace.out):
        where = ("--config", folder.path / "contest.toml", "--out", out)
        return json.loads(folder.cli(*arguments, *where, "--json").stdout)

    return run


def test_best_beats_the_default_and_says_by_how_much(folder, run):
    pytest.importorskip("torch")
    key = ("--key", folder.path / "key.txt")
    usual = run("score", run("blend")["submission"], *key)["score"]
    best = run("blend", "--best", "--threads", 1)
    real, gain = run("score", best["submission"], *key)["score"], best["over_default"]
    assert best["best"] and gain["verdict"] == "better" and "very roughly" in best["notes"][0]
    assert real - usual == pytest.approx(gain["difference"], abs=0.05) and real > usual + 0.1
    assert best["interval"][0] < real < best["interval"][1]
    assert not any("did not come from" in note for note in run("explain", "u1")["notes"])
    assert "Using the blend stored" in run("blend")["notes"][0]


def test_best_without_the_extra_stops_before_reading_anything(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    message = folder.cli("blend", "--best", *folder.options, status=2).stderr
    assert 'pip install ".[neural]"' in message and "CPU build" in message


def test_the_default_never_imports_torch(folder, run):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "contest",
        "blend",
        "--quick",
        *folder.options,
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr
    assert "numba" in imported and " torch" not in imported


def test_entries_are_compared_and_fused_on_their_hold_outs(folder, run):
    key, team = ("--key", folder.path / "key.txt"), folder.path / "teammate"
    strong = run("blend")
    folder.fill(
        "repeats = true\n" + ORDERED + only("popular") + "[sources.again]\nenabled = false\n"
    )
    run("blend")
    run("blend", out=team)

    tested, real = run("compare", 2, 1), run("compare", 2, 1, *key)
    assert tested["better"] == real["better"] == "second"
    assert tested["second"] == pytest.approx(strong["estimate"])
    assert tested["difference"] == pytest.approx(real["difference"], abs=0.04)
    assert run("compare", team, 1)["difference"] == tested["difference"]

    def fused(*arguments):
        result = run("fuse", *arguments, "--output", folder.path / "fused.txt")
        return result, run("score", result["output"], *key)["score"]

    result, score = fused(1, team)
    assert result["method"] == "hold-outs" and result["best_entry"] == "1"
    assert result["interval"][0] < score < result["interval"][1]
    assert score > fused(1, 2, "--weights", "1,1")[1]
    assert fused(1, 2, "--weights", "1,0")[1] == pytest.approx(real["second"])

    def refused(*arguments):
        return folder.cli(*arguments, *folder.options, status=2).stderr

    run("blend", "--seed", 1)
    assert "different hold-outs" in refused("compare", 1, 3)
    assert "Give --key" in refused("compare", 1, strong["submission"])
    assert "one number for each" in refused(
        "fuse", 1, 2, "--weights", "1", "--output", folder.path / "f.txt"
    )


PLUGIN = """
import numpy as np

def fit(data):
    with open(data.settings["log"], "a") as log:
        print(len(data.events), file=log)
    return {"ids": data.items.id.astype(int).to_numpy()}

def feature(batch, model, pairs):
    back = batch.events.groupby("user").nth(-7).set_index("user").item.reindex(pairs.user)
    follows = (7 * model["ids"][back.fillna(0).astype(int)] + 1) % 60 == model["ids"][pairs.item]
    return {"noise": np.zeros(len(pairs)), "follows": follows}
"""


def test_a_plug_in_gives_several_columns_and_may_be_fitted_once(folder, run):
    log = folder.path / "fits.log"
    table = f"[sources.mine]\nplugin = 'mine.py'\nonce = true\nlog = '{log}'\n"
    folder.fill("repeats = true\n" + ORDERED + table, mine_py=PLUGIN)
    assert run("blend")["estimate"] > 0.65
    assert log.read_text().split() == [str(2500 * (14 - 3))]
    assert run("split")["rows"]["targets/common.parquet"] == 2500 * (14 - 3)


def test_best_serves_ratings_and_never_writes_the_worse_blend(folder, log):
    pytest.importorskip("torch")
    config = (
        TABLE.replace("map@3", "rmse")
        + 'rating = "r"\n[targets]\npath = "pairs.csv"\nuser = "user"\nitem = "item"\n'
    )
    rows = log.drop_duplicates(["user", "item"])
    folder.fill(
        config, log_csv=rows[100:1500].to_csv(index=False), pairs_csv=rows[:100].to_csv(index=False)
    )
    result = json.loads(folder.cli("blend", "--best", *folder.options, "--json").stdout)
    gain = result["over_default"]
    assert gain["paired"] > 1000 and result["best"] == (gain["difference"] < 0)
    assert result["estimate"] == pytest.approx(
        gain["estimate"] + min(gain["difference"], 0), abs=1e-4
    )
