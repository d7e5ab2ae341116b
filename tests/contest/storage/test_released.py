"""What the release stored opens whole. `make_released.py` says how the folders were made."""

import json
import shutil
from pathlib import Path

import pytest

from extra_data.store import open_store
from tests.support.workbench import Bench


@pytest.fixture
def released(tmp_path, cli):
    shutil.unpack_archive(Path(__file__).with_name("released.zip"), tmp_path)
    return {
        "lists": Bench(tmp_path / "lists", cli, "results.txt"),
        "ratings": Bench(tmp_path / "ratings", cli, "predictions.csv"),
    }


def stored(bench):
    return (bench.folder / ".contest" / "blend.json").read_text()


def test_history_feedback_tuned_settings_and_facts_are_used(released):
    bench = released["lists"]
    submission, facts = bench.submission.read_bytes(), (bench.folder / "github.csv").read_bytes()
    before = bench.entries
    assert [(each["id"], each["leaderboard"]) for each in before] == [(1, 31), (2, 29)]
    assert "neighbours = 37" in bench.shown("tune", "--show")
    result = bench.run("blend", "--use-feedback")
    notes = " ".join(result["notes"])
    assert "tuned settings for item_knn" in notes and "github.csv" in notes
    assert {each["leaderboard"] for each in result["feedback"]} >= {31, 29}
    assert result["shifted"] is None  # those gaps were to another estimator
    assert [each | {"current": 0} for each in bench.entries[:2]] == [
        each | {"current": 0} for each in before
    ]
    bench.cli("history", "--out", bench.folder, "--restore", 2)
    assert bench.submission.read_bytes() == submission
    assert (bench.folder / "github.csv").read_bytes() == facts
    with open_store(bench.folder / ".contest" / "github.sqlite") as store:
        assert not store.refreshing


@pytest.mark.parametrize(
    ("kind", "group", "edit"),
    [("lists", "light", {"popular": 0.654321}), ("ratings", "heavy", {"mean_of_means": 0.123456})],
)
@pytest.mark.parametrize("command", ["blend", "report"])
def test_the_blend_is_kept_whole_and_its_edit_is_carried_over(released, kind, group, edit, command):
    bench = released[kind]
    old = stored(bench)
    arrays = json.loads(old)["arrays"]
    old_arrays = (bench.folder / ".contest" / arrays).read_bytes()
    assert "another release" in " ".join(bench.run(command)["notes"])
    [kept] = (bench.folder / ".contest" / "history" / "blends").iterdir()
    assert (kept / "blend.json").read_text() == old and (kept / arrays).read_bytes() == old_arrays
    assert json.loads(stored(bench))["groups"][group]["weights"].items() >= edit.items()
    assert "Using the blend stored" in " ".join(bench.run("blend")["notes"])


def test_learned_weights_are_not_taken_for_edits(released):
    notes = " ".join(released["ratings"].run("blend")["notes"])
    assert "Your edits for heavy are carried over" in notes
