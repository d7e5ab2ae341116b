"""Extra columns and plug-ins in a top-N contest."""

import json
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from algos.sources import ConfiguredSource
from blending.retrieval.block import Block
from contest.plugins import sources
from tests import ROOT
from tests.contest.plugins.conftest import Shop, example

COLUMNS = example("columns.toml")
MINE = '[sources.mine]\nplugin = "mine.py"\n'
SCORE = "def score(batch, model):\n    "
FEATURE = "def feature(batch, model, pairs):\n    "
FIT = "def fit(data):\n    {}\n" + SCORE + "return batch.matrix\n"


@pytest.fixture
def shop(cli, tmp_path):
    shop = Shop.make(tmp_path, cli)
    for name in ("together.py", "size_gap.py"):
        shop.write(name, example(name))
    return shop


@pytest.fixture
def fits(monkeypatch):
    names, fit = [], ConfiguredSource.fit
    monkeypatch.setattr(
        ConfiguredSource, "fit", lambda own, train: names.append(own.source.name) or fit(own, train)
    )
    return names


def listed(shop, name):
    shop.run("run", name)
    return pd.read_parquet(shop.folder / "candidates" / f"{name}.parquet")


def test_columns_gain_and_a_plug_in_refits_nothing_else(shop, fits):
    def blend(*parts):
        fits.clear()
        estimate = shop.configure("\n".join(parts)).run("blend")["estimate"]
        return (estimate + shop.real_score()) / 2

    plain = blend()
    assert blend(COLUMNS) > plain + 0.04
    assert blend(COLUMNS, example("size_gap.toml")) > plain + 0.04
    assert set(fits) == {"size_gap"}
    both = COLUMNS, example("size_gap.toml"), example("together.toml")
    blend(*both)
    assert set(fits) == {"together"}
    shop.write("together.py", example("together.py").replace("pairs.data *", "pairs.data**2 *"))
    blend(*both)
    assert set(fits) == {"together"}
    blend(*both)
    assert not fits


def test_the_documented_source_scores_as_its_formula_says(shop):
    lists = listed(shop.configure(COLUMNS + example("together.toml")), "together")
    log = pd.read_csv(shop.folder / "log.csv", dtype=str)
    baskets = log.groupby("customer")["product"].agg(set)
    assert len(lists) > 1000
    for user, item, score in lists.iloc[::97].itertuples(index=False):
        assert item not in baskets[user]
        brand = {own for own in baskets[user] if int(own) % 6 == int(item) % 6}
        shared = [len(brand & basket) for basket in baskets if item in basket]
        assert score == pytest.approx(sum(shared) / len(shared) ** 0.5, rel=1e-5)


def test_a_feature_is_a_column_but_no_source(shop):
    with (shop.folder / "customers.csv").open() as file:
        shop.write("customers.csv", "".join(line for line in file if line[:5] != "00000"))
    shop.configure(COLUMNS + example("size_gap.toml")).run("features")
    table = pd.read_parquet(shop.folder / "features" / "targets.parquet")
    users, items = (
        pd.read_csv(shop.folder / f"{name}s.csv", dtype={name: str}).set_index(name)["size"]
        for name in ("customer", "product")
    )
    gaps = abs(table["user"].map(users) - table["item"].map(items))
    assert gaps.isna().any()
    np.testing.assert_array_equal(table["size_gap__score"], gaps)
    with shop.open() as job:
        fold, retrieval = job.experiment.targets, job.experiment.retrieval(job.experiment.sources)
        block = Block(retrieval, dict(job.executor.fit_each(fold, retrieval.sources)), fold.queries)
        assert "size_gap" not in block.listed_signals and not block.signals["size_gap"].retrieves


def test_negative_dense_scores_in_small_batches(shop, monkeypatch):
    monkeypatch.setattr(sources, "_MOST_CELLS", 240 * 70)
    code = "users, items = batch.users[['id']].to_numpy(float), batch.items.id.to_numpy(float)\n"
    code += "    return -abs(users / 3 + 0.25 - items)"
    shop.write("mine.py", SCORE + code).configure(MINE)
    first = listed(shop, "mine").groupby("user")["item"].first()
    owned = pd.read_csv(shop.folder / "log.csv", dtype=str).groupby("customer")["product"].agg(set)
    known = set().union(*owned)
    for user in shop.key:
        nearest = min(known - owned[user], key=lambda item: abs(int(user) / 3 + 0.25 - int(item)))
        assert first[user] == nearest
    shop.run("features")
    table = pd.read_parquet(shop.folder / "features" / "targets.parquet")
    shifts = table.mine__score + abs(table.user.astype(int) / 3 + 0.25 - table["item"].astype(int))
    assert shifts.groupby(table.user).std().max() < 1e-3


def test_a_plug_in_sees_no_hidden_row(shop):
    code = "def fit(data):\n    return {'seen': data.matrix, 'rows': len(data.events)}\n"
    code += SCORE + "return batch.matrix + model['seen'][batch.user_numbers]\n"
    with shop.write("mine.py", code).configure(MINE).open() as job:
        for holdout in job.experiment.holdouts:
            retrieval = job.experiment.retrieval(["mine"])
            fitted = dict(job.executor.fit_each(holdout, retrieval.sources))
            block = Block(retrieval, fitted, holdout.queries)
            everything = block.signals["mine"].scorer.top(240)
            assert len(everything.items) and not everything.among(holdout.answers).any()
            assert fitted["mine"]["model.rows"] == holdout.visible.sum()


def test_kept_columns_and_files_that_it_reads_are_watched(shop):
    code = "from pathlib import Path\nimport numpy as np\ndef fit(data):\n"
    code += "    brand = (Path(__file__).parent / 'brand.txt').read_text()\n"
    code += "    return {'liked': data.items['brand'] == brand}\n"
    code += SCORE + "return np.broadcast_to(model['liked'], batch.shape)\n"
    table = '[[items]]\npath = "products.csv"\nid = "product"\nkeep = "brand"\n'
    shop.write("mine.py", code).configure(table + MINE + 'reads = "brand.txt"')

    def brands():
        return set(listed(shop, "mine")["item"].astype(int) % 6)

    assert (shop.write("brand.txt", "Brand 2"), brands())[1] == {2}
    assert (shop.write("brand.txt", "Brand 4"), brands())[1] == {4}
    shop.write("products.csv", (shop.folder / "products.csv").read_text().replace("d 1", "d 4"))
    assert brands() == {1, 4}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = 1\ndef score(:\n", "line 2: [sources.mine] failed while loading with SyntaxError"),
        ("\nimport no_such_thing\n", "line 2: [sources.mine] failed while loading with ModuleNot"),
        ("import sys\nsys.exit(3)\n", "line 2: [sources.mine] failed while loading with SystemEx"),
        ("def scores(a, b): ...\n", "must define `score(batch, model)` or `feature("),
        ("\ndef score(batch): ...\n", "line 2: `score` of [sources.mine] must be `score(batch, m"),
        (SCORE + "...\n" + FEATURE + "...\n", "line 3: `feature` of [sources.mine] cannot stand"),
        (FIT.format("data.items['price']"), "line 2: [sources.mine] failed in `fit` with KeyError"),
        (FIT.format("return data.matrix"), "must return a dict of arrays, not csr_array"),
        (FIT.format("return {'a': {1: 2}}"), "returned 'a', a dict that cannot be cached"),
        (SCORE + "1 / 0\n", "line 2: [sources.mine] failed in `score` with ZeroDivisionError"),
        (SCORE + "pass\n", "not NoneType"),
        (SCORE + "return batch.matrix[:2]\n", "not the shape (2, "),
        (SCORE + "return batch.matrix * float('nan')\n", "line 1: `score` of [sources.mine] ret"),
        (SCORE + "return batch.matrix.toarray() - float('inf')\n", "is infinite"),
        (
            FEATURE + "return pairs.values\n",
            "line 1: `feature` of [sources.mine] must return numbers",
        ),
    ],
)
def test_a_broken_plug_in_is_named_with_its_line(shop, code, words):
    message = shop.write("mine.py", code).configure(MINE).refusal("blend")
    assert "mine.py" in message and words in message


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[sources.mine]\nplugin = "gone.py"', "line 19: there is no file"),
        ('[sources.Popular]\nplugin = "together.py"', "line 18: the name `Popular` is taken"),
        ('[sources.user]\nplugin = "together.py"', "line 18: the name `user` is taken"),
        ('[sources."a.b"]\nplugin = "together.py"', "line 18: 'a.b' cannot name a source"),
        ('[sources.mine]\nplugn = "together.py"', "add `plugin` or `lists`"),
        ('[sources.mine]\nplugin = "together.py"\nlists = "a"', "does not go with `lists`"),
        ('[sources.mine]\nplugin = "together.py"\nsince = 2020-01-01', "line 20: `sources.mine.s"),
        ('[sources.mine]\nplugin = "together.py"\nreads = "gone"', "line 20: there is no file"),
    ],
)
def test_a_bad_table_is_named_with_its_line(shop, table, words):
    assert words in shop.configure(table).refusal("blend")


def test_one_that_is_switched_off_is_not_run(shop):
    result = shop.write("mine.py", "1 / 0").configure(MINE + "enabled = false").run("run-all")
    assert result["skipped"]["mine"] == "it is switched off"


def test_prints_stay_out_of_the_json(shop, capfd):
    code = "import os\nprint('loud')\n" + FIT.format(
        "print('loud'); os.write(1, b'raw'); return {}"
    )
    result = shop.write("mine.py", code).configure(MINE).invoke("run", "mine", "--threads", 3)
    assert json.loads(result.stdout)["sources"][0]["name"] == "mine"
    assert "loud" in result.stderr and tuple(capfd.readouterr()) == ("", "rawraw")


def test_it_runs_in_a_process_that_lacks_its_files(shop):
    with shop.configure(COLUMNS + example("together.toml")).open() as job:
        configured, train = (
            job.experiment.sources["together"],
            job.experiment.targets.training_set(),
        )
        expected, shipped = (
            configured.fit(train)["model.weights"].sum(),
            cloudpickle.dumps(configured),
        )
    assert b"Contest" not in shipped and b"Dataset" not in shipped
    for name in ("together.py", "products.csv", "customers.csv"):
        (shop.folder / name).unlink()
    code = "import pickle, sys; load = lambda: pickle.load(sys.stdin.buffer)\n"
    code += "print(float(load().fit(load())['model.weights'].sum()))"
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=shipped + pickle.dumps(train),
        capture_output=True,
        cwd=ROOT,
    )
    assert float(done.stdout) == expected > 0, done.stderr


def test_run_all_and_run_pass_over_a_feature(shop):
    result = shop.configure(COLUMNS + example("size_gap.toml")).run("run-all")
    assert "size_gap" not in [each["name"] for each in result["sources"]]
    assert "is a feature" in shop.refusal("run", "size_gap")


def test_a_plug_in_is_never_overwritten(shop):
    shop.configure(COLUMNS + example("together.toml") + '[submission]\nfile = "together.py"')
    assert "one of the contest's inputs" in shop.refusal("blend")
