"""The commands, end to end, on a small copy of the demo contest."""

import json
import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from tests.support.demo import FILES, hits, lists_in, refusal, results, run, write

WATCHED = lists_in(FILES["data.txt"])


@pytest.fixture(scope="module")
def finished(cli, tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("finished"), FILES)
    return folder, run(cli, folder, "run-all"), run(cli, folder, "blend", "--threads", 3)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_every_target_gets_ten_distinct_unwatched_real_repos(cli, finished):
    lists, repos = results(finished[0]), set(lists_in(FILES["lang.txt"]))
    assert list(lists) == FILES["test.txt"].split()
    assert any(user not in WATCHED for user in lists)
    for user, items in lists.items():
        assert len(items) == len(set(items) & repos - set(WATCHED.get(user, ()))) == 10
    run(cli, finished[0], "check", finished[0] / "results.txt")


def test_the_estimate_is_honest_and_the_blend_beats_every_source(finished):
    folder, sources, blend = finished
    low, high = blend["interval"]
    assert low < hits(results(folder)) < high < blend["ceiling"]
    assert blend["estimate"] > blend["best_source_score"]
    assert sum(each["estimate"] for each in blend["groups"].values()) == pytest.approx(
        blend["estimate"]
    )
    assert sum(each["targets"] for each in blend["groups"].values()) == 500
    for source in sources["sources"]:
        lists = {user: [] for user in FILES["test.txt"].split()}
        for row in pq.read_table(source["file"]).to_pylist():
            lists[row["user"]].append(row["item"])
        assert hits({user: items[:10] for user, items in lists.items()}) < hits(results(folder))


def test_run_all_writes_scored_lists_and_says_what_it_skipped(finished):
    folder, sources, _ = finished
    figures = {each["name"]: each for each in sources["sources"]}
    assert {"item_knn", "user_knn_all", "hybrid_knn", "same_tag.owner", "linked"} <= set(figures)
    assert "order" in sources["skipped"]["next_item"]
    assert all(0 <= each["added_recall"] <= each["recall"] <= 1 for each in figures.values())
    counts = Counter(repo for own in WATCHED.values() for repo in own)
    table = pq.read_table(folder / "candidates" / "popular.parquet")
    assert table.column_names == ["user", "item", "score"]
    assert all(row["score"] == counts[row["item"]] for row in table.to_pylist())
    assert not any(row["item"] in WATCHED.get(row["user"], ()) for row in table.to_pylist())


def test_then_passes_a_sources_lists_through_the_steps(cli, copy):
    def scores(*then):
        [source] = run(cli, copy, "run", "item_knn", *then)["sources"]
        return {
            (r["user"], r["item"]): r["score"] for r in pq.read_table(source["file"]).to_pylist()
        }

    plain, filtered = scores(), scores("--then", "popularity_ceiling,date_window")
    assert {round(filtered[pair] / plain[pair], 3) for pair in plain} == {1, 0.6, 0.5, 0.3}
    varied = scores("--then", "diversity")
    assert {1, 0.7, 0.8} <= {round(varied[pair] / plain[pair], 3) for pair in plain}


def test_threads_line_order_and_an_empty_cache_change_no_byte(cli, finished, tmp_path):
    shuffled = {
        name: "\n".join(np.random.default_rng(0).permutation(FILES[name].splitlines()))
        for name in ("data.txt", "repos.txt", "lang.txt")
    }
    run(cli, write(tmp_path, FILES | shuffled), "blend", "--threads", 1)
    assert (tmp_path / "results.txt").read_bytes() == (finished[0] / "results.txt").read_bytes()


def test_a_stored_blend_survives_a_cleared_cache(cli, finished, copy):
    shutil.rmtree(copy / ".contest" / "cache")
    again = run(cli, copy, "blend")
    assert "Using the blend stored" in again["notes"][0]
    assert again["groups"] == finished[2]["groups"]
    assert results(copy) == results(finished[0])


def test_a_changed_input_is_learned_again(cli, finished, copy):
    user, items = next(iter(results(copy).items()))
    (copy / "data.txt").write_text(FILES["data.txt"] + f"{user}:{items[0]}\n")
    assert not any("stored" in note for note in run(cli, copy, "blend")["notes"])
    assert items[0] not in results(copy)[user]


@pytest.mark.parametrize("method", [(), ("--method", "anneal"), ("--method", "lightgbm")])
def test_blending_one_group_leaves_the_others_lines(cli, finished, copy, method):
    refined, before = run(cli, copy, "blend", "--group", "medium", *method), results(finished[0])
    changed = [user for user, items in results(copy).items() if items != before[user]]
    assert all(5 <= len(WATCHED[user]) <= 10 for user in changed)
    assert bool(changed) == ("replaces it" in refined["notes"][-1])
    if method:
        assert changed and refined["groups"]["medium"]["method"] == method[1]
    else:
        assert refined["estimate"] >= finished[2]["estimate"]
    assert run(cli, copy, "blend")["groups"] == refined["groups"]


def test_annealed_weights_can_be_edited_and_are_then_judged_again(cli, copy):
    annealed, path = run(cli, copy, "blend", "--method", "anneal"), copy / ".contest" / "blend.json"
    assert annealed["estimate"] > annealed["best_source_score"]
    stored = json.loads(path.read_text())
    stored["groups"]["light"] |= {"weights": {"popular": 1}, "strengths": {}}
    path.write_text(json.dumps(stored))
    edited = run(cli, copy, "blend")
    assert edited["groups"]["light"]["estimate"] < annealed["groups"]["light"]["estimate"] / 2
    assert edited["groups"]["heavy"] == annealed["groups"]["heavy"]
    stored["groups"]["light"]["weights"] = {"poplar": 1}
    path.write_text(json.dumps(stored))
    assert "there is no signal `poplar`" in refusal(cli, copy, "blend")
    path.write_text(json.dumps(stored | {"sources": ["poplar"]}))
    assert "no source or signal `poplar`" in refusal(cli, copy, "blend")


def test_a_groups_own_model_in_an_annealed_blend_can_have_its_strengths_edited(cli, copy):
    run(cli, copy, "blend", "--method", "anneal")
    before = run(cli, copy, "blend", "--group", "light", "--method", "lightgbm")
    path = copy / ".contest" / "blend.json"
    stored = json.loads(path.read_text())
    stored["groups"]["light"]["strengths"]["diversity.owner"] = 0
    path.write_text(json.dumps(stored))
    after = run(cli, copy, "blend")["groups"]
    assert after["light"]["strengths"]["diversity.owner"] == 0
    assert after["light"]["estimate"] != before["groups"]["light"]["estimate"]
    assert after["heavy"] == before["groups"]["heavy"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("data.txt", None, "data.txt"),
        ("repos.txt", FILES["repos.txt"] + "nonsense\n", "repos.txt, line 601"),
        (
            "contest.toml",
            FILES["contest.toml"] + "[sources.item_knn]\nneighbors = 3",
            "`neighbours`",
        ),
        ("contest.toml", FILES["contest.toml"] + "[sources.itemknn]", "`item_knn`"),
        (
            "contest.toml",
            FILES["contest.toml"] + "[sources.again]\nenabled = true",
            "needs repeats",
        ),
        ("contest.toml", FILES["contest.toml"] + "[sources.als]\ndays = 3", "needs `time`"),
        ("contest.toml", FILES["contest.toml"] + "[groups]\nlight = 12", "medium must be above"),
        (".contest/blend.json", '{"format_version": 99}', "format version 99"),
        (".contest/blend.json", "{", "blend.json"),
    ],
    ids=range(9),
)
def test_bad_input_is_named_and_nothing_is_lost(cli, finished, copy, name, text, message):
    (copy / name).unlink()
    if text:
        (copy / name).write_text(text)
    assert message in refusal(cli, copy, "blend")
    assert results(copy) == results(finished[0])
    assert not text or (copy / name).read_text() == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["item-knn"], "Did you mean `item_knn`"),
        (["next_item"], "needs an order"),
        (["popular", "--then", "exhausted"], "needs true counts"),
        (["popular", "--then", "nothing"], "no step `nothing`"),
    ],
)
def test_run_says_what_it_cannot_do(cli, finished, arguments, message):
    assert message in refusal(cli, finished[0], "run", *arguments)


def test_a_damaged_cache_and_a_killed_runs_leftovers_do_no_harm(cli, finished, copy):
    entries = list((copy / ".contest" / "cache").rglob("*.zip"))
    assert entries
    for path in entries:
        path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    (leftover := copy / ".partial-1-results.txt").touch()
    run(cli, copy, "blend")
    assert results(copy) == results(finished[0])
    assert not leftover.exists()


def test_two_runs_cannot_share_a_folder(cli, copy):
    with FileLock(copy / ".contest" / "lock"):
        assert "another run" in refusal(cli, copy, "blend")


def test_the_demo_ends_in_a_submission_and_overwrites_nobodys_files(cli, tmp_path):
    demo = json.loads(cli("demo", tmp_path, "--json").stdout)
    assert demo["score"] == hits(results(tmp_path), (tmp_path / "key.txt").read_text())
    assert demo["score"] > demo["best_source_score"]
    (tmp_path / "data.txt").write_text("mine")
    assert "is not the demo's" in cli("demo", tmp_path, status=2).stderr
    assert (tmp_path / "data.txt").read_text() == "mine"
