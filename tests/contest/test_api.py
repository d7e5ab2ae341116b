"""The Python API gives what the command line gives, in frames that join with the user's."""

import re
import subprocess
import sys
import tomllib
import uuid

import numpy as np
import pandas as pd
import pytest

from contest import ContestError, RunOptions, Table, Workbench
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
from tests import ROOT

LOG = pd.DataFrame({"user": [1, 1, 2, 2, 3], "item": [10, 20, 10, 30, 20]})


def test_importing_the_package_loads_no_library():
    code = "import contest, sys; assert not {'numpy', 'pandas', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    described, result = names["described"], names["result"]
    assert len(described) == 5 * names["key"].customer.nunique()
    assert (described.department.astype(int) == described.user % 4).mean() > 0.95
    assert result.interval[0] < names["score"] < result.interval[1]
    assert result.frame().loc["all", "low"] == result.interval[0]
    assert names["why"][0].share > 0
    assert names["bench"].score(names["key"], names["fused"].output)["missing_users"] == 0
    assert names["richer"].features(quick=True)["same_department__score"].max() == 1
    assert names["tried"].previous.verdict == "worse"
    assert names["bench"].history().current.tolist() == [True, False]
    assert names["bench"].score(names["key"], names["lists"])["score"] == names["score"]


def test_a_config_gives_the_commands_results(bench, first, tmp_path):
    own = Workbench.from_config(bench.folder / "contest.toml", tmp_path / "api")
    result = own.blend()
    assert result.submission.read_bytes() == bench.submission.read_bytes()
    assert result.frame().estimate["all"] == first["estimate"]
    assert own.score(next(bench.folder.glob("key.*")))["score"] == bench.score()
    user = own.submission().user[0]
    assert own.explain(user).in_submission
    assert user in own.report(users=1000).read_text(encoding="utf-8")
    assert any(own.split().rglob("*.parquet"))
    printed = {each["name"]: each["score"] for each in bench.run("run-all")["sources"]}
    assert own.run_all().frame().score.to_dict() == printed


@pytest.mark.parametrize("kind", ["ratings"])
def test_frames_give_the_same_bytes_as_their_files(bench, tmp_path):
    def frame(name):
        rows = pd.read_csv(bench.folder / name, dtype={"user": "category"})
        times = pd.to_datetime(rows.time, unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
        return rows.assign(time=times, junk=[object()] * len(rows))

    settings = tomllib.loads((bench.folder / "contest.toml").read_text())
    items = pd.read_csv(bench.folder / "items.csv", dtype={"genre": "category"}, index_col="item")
    own = Workbench.from_frames(
        frame("train.csv").sample(frac=1, random_state=0),
        metric="rmse",
        targets=frame("pairs.csv"),
        items=Table(items, id="item", tags="genre", public_ratings=["critics"]),
        sources=settings["sources"],
        blend=settings["blend"],
        out=tmp_path / "api",
    )
    assert own.blend().submission.read_bytes() == bench.submission.read_bytes()
    pd.testing.assert_frame_equal(own.submission(), pd.read_csv(bench.submission))


@pytest.mark.parametrize(
    "form",
    [
        lambda ids: ids.astype("int32"),
        lambda ids: ids.astype("Int64") + 2**60,
        lambda ids: ids.astype("uint64") + 2**63,
        lambda ids: ids.astype("float32"),
        lambda ids: ids.astype("category"),
        lambda ids: ids.map("{:04}".format),
        lambda ids: ids.map(lambda number: uuid.UUID(int=number)),
        lambda ids: ids.map(lambda number: number if number % 3 else f"x{number}"),
    ],
)
def test_ids_come_back_so_that_they_join(tmp_path, form):
    log = pd.DataFrame({name: form(LOG[name]) for name in LOG})
    found = Workbench.from_frames(log, metric="hits@1", out=tmp_path).candidates("popular")
    for name in ("user", "item"):
        numbers = log[[name]].assign(**{f"{name}_number": LOG[name]}).drop_duplicates()
        found = found.merge(numbers, on=name)
    pairs = sorted(zip(found.user_number, found.item_number, strict=True))
    assert pairs == [(1, 30), (2, 20), (3, 10), (3, 30)]


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days,
        lambda days: days.astype("datetime64[ns]"),
        lambda days: days.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        lambda days: days.dt.date,
        lambda days: days.dt.to_period("D"),
        lambda days: days.astype("category"),
        lambda days: days.astype(str),
    ],
)
def test_times_may_have_any_type(tmp_path, form):
    days = pd.Series(pd.date_range("2024-01-01", periods=len(LOG)))
    facts = Table(LOG.assign(band=pd.cut(LOG.item, 2)), id="item", tags="band")
    log = LOG.assign(time=form(days))
    own = Workbench.from_frames(log, metric="map@1", items=facts, out=tmp_path)
    dataset = load_contest(load_config(own.config), Workspace(tmp_path), Progress()).dataset
    assert sorted(dataset.events.time) == list(1_704_067_200 + 86_400 * np.arange(len(LOG)))
    assert dataset.items.tags["band"].shape == (3, 2)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (LOG.rename(columns={"user": "who"}), {}, "no column `user`.*who, item"),
        (Table(LOG, user="user", item="sku"), {}, "no column `sku`"),
        (pd.concat([LOG, LOG.item], axis=1), {}, "2 columns `item`"),
        (Table(LOG, user="user", item="item", tme="day"), {}, "Did you mean `time`"),
        (LOG.assign(item=[1, 2, None, 3, 4]), {}, "row 3"),
        (LOG[:0], {}, "interactions"),
        (LOG.to_numpy(), {}, "cannot be a ndarray"),
        (LOG, {"items": LOG}, "needs its columns' roles"),
        (LOG, {"holdot": {"kind": "last"}}, "Did you mean `holdout`"),
        (LOG, {"targets": [7, 8]}, "shares no user"),
        (LOG, {"threads": 0}, "threads must be"),
    ],
    ids=range(11),
)
def test_bad_frames_and_settings_raise_one_kind_of_error(tmp_path, data, settings, message):
    with pytest.raises(ContestError, match=message):
        Workbench.from_frames(data, metric="hits@1", out=tmp_path, **settings).run("popular")


def test_calls_that_come_too_early_or_name_nothing_say_so(tmp_path):
    own = Workbench.from_frames(LOG, metric="hits@1", out=tmp_path)
    assert own.history().empty
    for call, message in [
        (own.submission, "no submission yet"),
        (lambda: own.restore(1), "no submission 1"),
        (lambda: own.blend(group="huge"), "no group `huge`"),
        (lambda: own.candidates("popular.x"), "no list `popular.x`"),
        (lambda: own.score("absent.txt", LOG), "absent.txt"),
    ]:
        with pytest.raises(ContestError, match=message):
            call()


@pytest.mark.parametrize("kind", ["lists"])
def test_options_hold_for_one_call_or_for_all(bench, tmp_path):
    config = bench.folder / "contest.toml"
    wanted = bench.run("blend", "--quick", "--seed", 5)["estimate"]
    own = Workbench.from_config(config, tmp_path / "api", options=RunOptions(seed=5))
    assert own.blend(quick=True).estimate == wanted
    plain = Workbench.from_config(config, tmp_path / "api")
    assert plain.explain(plain.submission().user[0]).in_submission
    assert plain.blend(quick=True, seed=5).estimate == wanted != plain.blend(quick=True).estimate
    with pytest.raises(ContestError, match="no option `sead`"):
        plain.run_all(sead=1)


@pytest.mark.parametrize("kind", ["lists"])
def test_check_tune_and_trial_do_as_their_commands(bench, tmp_path):
    own = Workbench.from_config(bench.folder / "contest.toml", bench.folder)
    assert own.check().empty
    lines = bench.submission.read_text().splitlines(keepends=True)
    (twice := tmp_path / "twice.txt").write_text("".join([*lines, lines[0]]))
    assert set(own.check(twice).line) == {1, len(lines) + 1}
    trial = own.trial(1, bench.submission, tmp_path / "mixed.txt", share=0.5)
    assert sum(trial.users.values()) == len(lines)
    assert own.tune("item_knn", trials=2).frame().trials.to_dict() == {"item_knn": 2}
    assert own.tuned_settings() == bench.run("tune", "--show")["settings"]
    assert own.tuned_settings(forget=True) == {}


def test_init_may_be_repeated_but_spares_an_edited_config(tmp_path):
    (data := tmp_path / "data").mkdir()
    LOG.to_csv(data / "train.csv", index=False)
    Workbench.init(data, tmp_path / "out")
    own = Workbench.init(data, tmp_path / "out")
    assert set(own.candidates("popular").user) == {"1", "2", "3"}
    own.config.write_text(edited := own.config.read_text() + "# mine\n")
    with pytest.raises(ContestError, match="already exists"):
        Workbench.init(data, tmp_path / "out")
    assert own.config.read_text() == edited


def test_a_function_is_copied_with_the_variables_that_it_reads(tmp_path):
    liked = {"30": 1.0}

    def fit(data):
        return {"scores": data.items["id"].map(liked).fillna(0) * data.settings["times"]}

    def best(own):
        return set(own.candidates("mine").item)

    keys = {"fit": fit, "score": lambda batch, model: np.tile(model["scores"], (batch.shape[0], 1))}
    plain = Workbench.from_frames(LOG, metric="hits@1", out=tmp_path)
    first = plain.with_plugin("mine", **keys, times=2)
    liked = {"20": 1.0}
    assert (best(first), best(plain.with_plugin("mine", **keys, times=2))) == ({30}, {20})
    with pytest.raises(ContestError, match=r"test_api.py, line \d+.*KeyError: 'times'"):
        best(plain.with_plugin("mine", **keys))
    with pytest.raises(ContestError, match="needs a function"):
        plain.with_plugin("mine", scor=fit)


def test_results_are_tables_in_which_names_stay_text(bench, tmp_path):
    own = Workbench.from_config(bench.folder / "contest.toml", bench.folder)
    key = next(bench.folder.glob("key.*"))
    fused = own.fuse([1, bench.submission], tmp_path / "<b>.txt")
    for result, cell in [
        (own.blend(), "all"),
        (own.run("popular" if "txt" in bench.file else "mean_of_means"), "seconds"),
        (own.compare(1, 1, key), "p_value"),
        (own.explain(own.submission().user[0]), "name"),
        (fused, "&lt;b&gt;.txt"),
    ]:
        assert f"{cell}</th>" in result._repr_html_()
