"""`contest tune` on contests in which one setting is known to be wrong."""

import json
import tomllib

import numpy as np
import pytest

from algos.ratings import MODELS
from algos.sources import SOURCES
from contest.commands.tune.budget import Budget
from contest.commands.tune.objective import SEARCH, VALIDATION, Objective
from contest.commands.tune.ranking import RankingObjective
from contest.config import load_config
from contest.pipeline.flow import open_job
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.tuned import Trials, Tuned, task_of, with_tuned_settings
from contest.storage.workspace import Workspace
from tests.support.ratings import CONFIG, made_up, write_contest

LISTS = """metric = "ndcg@5"
[interactions]
path = "data.txt"
format = "lists"
[blend]
queries = 1000
method = "anneal"
anneal_steps = 20
"""


def only(registry, *names):
    return "".join(f"[sources.{name}]\nenabled = false\n" for name in registry if name not in names)


def store(folder, **sources):
    Tuned(tasks={task_of(load_config(folder / "contest.toml")): sources}).save(Workspace(folder))


@pytest.fixture
def folder(tmp_path):
    """Ten tastes. item_knn was last tuned to a single neighbour, which is far too few."""
    random = np.random.default_rng(0)
    rows = {
        f"u{user}:i{user % 10 * 20 + item}" for user in range(500) for item in random.choice(20, 4)
    }
    (tmp_path / "data.txt").write_text("\n".join(sorted(rows)))
    (tmp_path / "contest.toml").write_text(LISTS + only(SOURCES, "popular", "item_knn"))
    store(tmp_path, item_knn={"neighbours": 1})
    return tmp_path


@pytest.fixture
def run(cli, tmp_path):
    def invoke(*arguments, status=0, as_json=True):
        shared = ("--config", tmp_path / "contest.toml", "--out", tmp_path, "--threads", 1)
        result = cli(arguments[0], *shared, *arguments[1:], *["--json"] * as_json, status=status)
        return json.loads(result.stdout) if as_json and not status else result

    return invoke


def tried(folder):
    return [trial.values for trial in Trials.load(Workspace(folder)).sources["item_knn"]]


def cached(folder):
    return {path: path.stat().st_mtime_ns for path in Workspace(folder).cache.rglob("*.zip")}


def test_better_settings_are_kept_and_blend_gains_by_them(folder, run):
    config, before, cache = (folder / "contest.toml").read_bytes(), run("blend"), cached(folder)
    found = run("tune", "item_knn", "--trials", 4)
    (source,) = found["sources"]
    assert source["kept"] and source["interval"][0] > 0 and found["after"] > found["before"]
    assert found["settings"]["item_knn"]["neighbours"] > 1
    assert cache
    assert cache.items() <= cached(folder).items()
    assert (folder / "contest.toml").read_bytes() == config
    after = run("blend")
    assert after["estimate"] > before["estimate"]
    assert any("tuned settings for item_knn" in note for note in after["notes"])


def test_a_gain_within_the_noise_is_not_kept_or_judged_twice(folder, run, monkeypatch):
    judge = Objective.validate
    monkeypatch.setattr(Objective, "validate", lambda *given: (judge(*given)[0], 0.01, 0.02))
    found = run("tune", "item_knn", "--trials", 4)
    assert (found["sources"][0]["gain"], found["sources"][0]["kept"]) == (0.01, False)
    assert found["settings"] == {"item_knn": {"neighbours": 1}}
    monkeypatch.setattr(Objective, "gain", lambda *_: -1)
    assert run("tune", "item_knn", "--trials", 1)["sources"][0]["gain"] is None


def test_the_sides_share_no_user_with_each_other_or_with_the_estimate(folder):
    with open_job(folder / "contest.toml", folder, RunOptions(threads=1), Progress()) as job:
        bench = RankingObjective(job, Budget())
        judged = {
            user for h in job.experiment.holdouts for user in h.queries.users[h.is_validation]
        }
        search, verdict = (set(bench._users(side)) for side in (SEARCH, VALIDATION))
        assert judged and not (search & verdict or judged & (search | verdict))
        same = bench.baseline.settings["item_knn"]
        assert bench.gain("item_knn", same) == pytest.approx(0, abs=1e-5)


def test_a_search_goes_on_after_ctrl_c_as_if_it_had_not_stopped(folder, run, monkeypatch):
    run("tune", "item_knn", "--trials", 4)
    undisturbed = tried(folder)
    run("tune", "--forget")
    store(folder, item_knn={"neighbours": 1})
    gain = Objective.gain

    def interrupted(*given):
        if Trials.load(Workspace(folder)).sources and len(tried(folder)) == 3:
            raise KeyboardInterrupt
        return gain(*given)

    with monkeypatch.context() as patch:
        patch.setattr(Objective, "gain", interrupted)
        assert "are kept" in run("tune", "item_knn", "--trials", 4, status=130).stderr
    assert "Going on from 2 earlier trials." in run("tune", "item_knn", "--trials", 2)["notes"]
    assert tried(folder) == undisturbed


def test_changed_inputs_start_the_search_afresh(folder, run):
    run("tune", "item_knn", "--trials", 2)
    assert run("tune", "item_knn", "--trials", 1)["sources"][0]["trials"] == 3
    data = folder / "data.txt"
    data.write_text(data.read_text() + "\nu1:i199")
    assert run("tune", "item_knn", "--trials", 1)["sources"][0]["trials"] == 1


def test_written_settings_are_not_searched_and_win(folder, run):
    path = folder / "contest.toml"
    path.write_text(path.read_text() + "[sources.item_knn]\nneighbours = 2\n")
    store(folder, item_knn={"neighbours": 1, "items_per_user": 400}, gone={"factors": 1})
    joined = with_tuned_settings(load_config(path), Workspace(folder), Progress()).sources
    assert joined["item_knn"] == {"neighbours": 2, "items_per_user": 400} and "gone" not in joined
    run("tune", "--trials", 4)
    assert all("neighbours" not in values for values in tried(folder))


def test_settings_are_shown_as_toml_and_dropped_by_source(folder, run):
    sources = {"item_knn": {"neighbours": 1}, "rp3beta": {"beta": 0.5}}
    store(folder, **sources)
    assert tomllib.loads(run("tune", "--show", as_json=False).stdout) == {"sources": sources}
    assert run("tune", "--forget", "item_knn")["settings"] == {"rp3beta": {"beta": 0.5}}
    assert run("tune", "--forget")["forgotten"] == ["rp3beta"]
    assert run("tune", "--show") == {"settings": {}, "notes": []}


def test_settings_of_another_task_or_release_are_not_used(folder, run):
    store(folder, item_knn={"no_such_setting": 1})
    assert "no longer suit" in run("tune", "--show")["notes"][0]
    store(folder, item_knn={"neighbours": 1})
    (folder / "contest.toml").write_text(LISTS.replace("ndcg@5", "map@12"))
    shown = run("tune", "--show")
    assert shown["settings"] == {} and "another metric" in shown["notes"][0]


@pytest.mark.parametrize("name", ["tuned.json", "trials.json"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format_version": 2}', "format version 2"),
        ('{"format_version": 1, "tasks": [], "sources": []}', "Mend it"),
        ('{"format_ver', "not valid JSON"),
        ("[]", "not written by"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left(folder, run, name, text, cause):
    (path := folder / ".contest" / name).write_text(text)
    message = run("tune", "--trials", 1, status=2).stderr
    assert name in message and cause in message and path.read_text() == text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["item_kn"], "Did you mean `item_knn`?"),
        (["als"], "switched off"),
        (["--show", "--minutes", 1], "on its own"),
        (["--minutes", "nan"], "--minutes"),
    ],
)
def test_bad_usage_is_explained(folder, run, arguments, cause):
    assert cause in run("tune", *arguments, status=2).stderr


def test_it_says_when_it_lacks_optuna_time_or_users(folder, run, monkeypatch):
    assert "give more --minutes" in run("tune", "--minutes", 1e-9)["notes"][-1]
    (folder / "data.txt").write_text("a:1,2,3\nb:2,3\nc:1,3\n")
    assert "too few" in run("tune", status=2).stderr
    monkeypatch.setattr("contest.extras.find_spec", lambda _: None)
    assert "pip install optuna" in run("tune", status=2).stderr


def test_a_rating_model_is_tuned(tmp_path, run):
    tables = CONFIG.partition("[sources")[0] + only(MODELS, "mean_of_means", "explicit_als")
    write_contest(tmp_path, made_up(n_users=200), tables)
    store(tmp_path, explicit_als={"factor_penalty": 1000.0})
    found = run("tune", "--trials", 12)
    assert found["sources"][0]["kept"] and found["after"] < found["before"]
    assert found["settings"]["explicit_als"]["factor_penalty"] < 100


def test_a_plugin_takes_tuned_days_and_is_tried_on_others(tmp_path, run):
    random = np.random.default_rng(0)
    days = random.integers(100, size=12_000)
    items = days // 10 * 5 + random.integers(10, size=len(days))
    rows = (f"u{n % 400},i{items[n]},{1_300_000_000 + 86_400 * day}" for n, day in enumerate(days))
    (tmp_path / "data.csv").write_text("\n".join(["user,item,time", *rows]))
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def fit(data):\n    return {'counts': np.asarray(data.matrix.sum(0)).ravel()}\n"
        "def score(batch, model):\n    return np.broadcast_to(model['counts'], batch.shape)\n"
    )
    (tmp_path / "contest.toml").write_text(
        'metric = "map@5"\nrepeats = true\n[holdout]\nkind = "window"\ndays = 2\n[interactions]\n'
        'path = "data.csv"\nuser = "user"\nitem = "item"\ntime = "time"\n'
        '[sources.mine]\nplugin = "mine.py"\n' + only(SOURCES)
    )
    store(tmp_path, mine={"days": 20.0})
    assert run("tune", "--show")["settings"] == {"mine": {"days": 20.0}}
    found = run("tune", "--trials", 2)
    assert [(each["name"], each["trials"]) for each in found["sources"]] == [("mine", 2)]
    start, *others = Trials.load(Workspace(tmp_path)).sources["mine"]
    assert start.values == {"days": 20.0} and all(trial.gain for trial in others)
