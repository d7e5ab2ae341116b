"""Edits, other configs' blends and files that we did not write all outlive a run."""

import json
import shutil

import pytest

from contest.storage.blend_edits import Edits
from tests.support.workbench import Bench

LEARNED = {"method": "anneal", "weights": {"a": 1, "b": 2, "c": 3}, "strengths": {"f": 0.5}}
KNOWN = {"weights": {"a", "b", "c", "new"}, "strengths": {"f"}}


def blend_file(bench):
    return bench.folder / ".contest" / "blend.json"


def with_weight(bench, value):
    document = json.loads(blend_file(bench).read_text())
    name = "popular" if "txt" in bench.file else "mean_of_means"
    document["groups"]["heavy"]["weights"][name] = value
    blend_file(bench).write_text(json.dumps(document))
    return name


def test_only_what_was_changed_is_carried_over():
    edits = Edits({"g": LEARNED | {"weights": {"a": 9, "c": 3, "old": 1}}}, {"g": LEARNED})
    new = {"method": "anneal", "weights": {"a": 4, "b": 5, "c": 6, "new": 7}, "strengths": {"f": 1}}
    groups, gone = edits.applied({"g": new}, KNOWN)
    assert groups["g"] == new | {"weights": {"a": 9, "c": 6, "new": 7}} and gone == {"old"}


def test_edited_weights_bring_their_method_along():
    edited = LEARNED | {"weights": {"a": 9, "b": 2, "c": 3}}
    new = {"method": "lightgbm", "model": "m", "weights": {}, "strengths": {"f": 1}}
    groups, _ = Edits({"g": edited}, {"g": LEARNED}).applied({"g": new}, KNOWN)
    assert groups["g"] == edited | {"model": None, "strengths": {"f": 1}}


def test_an_edit_outlives_being_judged_and_two_changes_of_the_inputs(bench):
    name = with_weight(bench, 0.654321)
    bench.run("blend")
    for seed in (1, 2):
        result = bench.run("blend", "--seed", seed)
        assert result["groups"]["heavy"]["weights"][name] == 0.654321
        assert "Your edits for heavy are carried over" in " ".join(result["notes"])


def test_another_method_leaves_the_edits_in_the_history(bench):
    with_weight(bench, 0.654321)
    edited = blend_file(bench).read_bytes()
    bench.run("blend", "--method", "lightgbm")
    [kept] = bench.folder.glob(".contest/history/blends/*/blend.json")
    assert kept.read_bytes() == edited and "0.654321" not in blend_file(bench).read_text()


def test_a_blend_from_other_code_is_learned_again(bench, first, monkeypatch):
    monkeypatch.setattr("contest.storage.blend_store.code_digest", lambda: "changed")
    result = bench.run("blend")
    assert "another release" in " ".join(result["notes"])
    assert result["estimate"] == first["estimate"]
    assert len(list(bench.folder.glob(".contest/history/blends/*/*"))) == 2


def test_two_configs_keep_a_blend_each(bench):
    with_weight(bench, 0.654321)
    own = blend_file(bench).read_bytes()
    other = shutil.copy(bench.folder / "contest.toml", bench.folder / "other.toml")
    places = ("--config", other, "--out", bench.folder, "--seed", 5)
    assert "0.654" not in bench.cli("blend", *places).stdout
    assert "Using the blend stored" in bench.cli("blend", *places).stderr
    assert blend_file(bench).read_bytes() == own


def test_a_renamed_config_keeps_its_blend(bench):
    renamed = (bench.folder / "contest.toml").rename(bench.folder / "renamed.toml")
    done = bench.cli("blend", "--config", renamed, "--out", bench.folder)
    assert "Using the blend stored" in done.stderr


@pytest.mark.parametrize("kind", ["lists"])
@pytest.mark.parametrize(
    ("command", "file"),
    [("report", "report.html"), ("run-all", "candidates/popular.parquet")],
)
def test_only_a_file_that_is_not_ours_is_kept(bench: Bench, command, file):
    for _ in range(2):
        bench.run(command)
    assert not (bench.folder / ".contest" / "kept").exists()
    (bench.folder / file).write_text("my notes")
    assert "is kept as" in " ".join(bench.run(command)["notes"])
    assert [path.read_text() for path in bench.folder.glob(".contest/kept/*/*")] == ["my notes"]


def test_fuse_keeps_what_it_replaces(bench):
    entries = [shutil.copy(bench.submission, bench.folder / f"{n}-{bench.file}") for n in "ab"]
    mine = bench.folder / f"mine-{bench.file}"
    for output in (bench.submission, mine):
        output.write_text("by hand")
        bench.run("fuse", *entries, "--output", output)
    assert [path.read_text() for path in bench.folder.glob(".contest/kept/*/*")] == ["by hand"]
    bench.shown("history", "--restore", 2)
    assert bench.submission.read_text() == "by hand"
