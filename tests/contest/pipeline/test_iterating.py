"""`blend` against its previous run, with `--estimate-only`, `--quick` and `--scores`."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from contest.pipeline.previous_run import Outcomes, PreviousRun, id_hashes
from contest.progress import Progress
from contest.storage.cache import Cache
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import Metric


def test_a_weaker_set_of_sources_is_worse_beyond_noise(bench, first):
    assert first["previous"] is None
    assert bench.run("blend")["previous"]["verdict"] == "same"
    config, submission = (bench.folder / "contest.toml").read_text(), bench.submission.read_bytes()
    shutil.rmtree(bench.folder / ".contest" / "cache")
    bench.weaken()
    # Other groups put the same queries in another order.
    bench.edit("[blend]", "[groups]\nlight = 2\n[blend]")
    weak = bench.run("blend", "--estimate-only")
    change = weak["previous"]
    assert (change["verdict"], change["estimate"]) == ("worse", first["estimate"])
    assert change["difference"] == pytest.approx(weak["estimate"] - first["estimate"], rel=0.03)
    assert change["interval"][0] < change["difference"] < change["interval"][1]
    assert change["paired"] == first["judged"]
    assert (weak["submission"], weak["entry"], len(bench.entries)) == (None, None, 1)
    assert bench.submission.read_bytes() == submission
    cached = {path.name for path in (bench.folder / ".contest" / "cache").rglob("*")}
    assert "dataset" in cached and not cached & {"targets", "lists"}
    (bench.folder / "contest.toml").write_text(config)
    assert "Better than the previous run" in bench.shown("blend")


def test_another_seed_cannot_be_compared(bench):
    shown = bench.shown("blend", "--estimate-only", "--seed", 1)
    assert "the hold-outs differ" in shown and "no submission was written" in shown


def test_quick_runs_are_marked_and_compared_with_each_other(bench):
    quick = bench.run("blend", "--quick")
    assert quick["quick"] and not quick["previous"]["quick"]
    assert [each["quick"] for each in bench.entries] == [False, True]
    assert "blend, quick" in bench.shown("history")
    assert bench.run("blend")["previous"]["verdict"] == "same"
    bench.weaken()
    shown = bench.shown("blend", "--quick", "--estimate-only")
    assert "Worse than the previous quick run" in shown and "This was a quick run" in shown


@pytest.mark.parametrize("kind", ["ratings"])
def test_a_previous_run_that_cannot_be_read_stays(bench):
    (path := bench.folder / ".contest" / "previous-run.npz").write_text("later")
    result = bench.run("blend")
    assert result["previous"] is None and "cannot be read" in result["notes"][-1]
    assert path.read_text() == "later"


def test_an_ids_hash_does_not_depend_on_its_number():
    ids, numbers = pa.array(map(str, range(5000)), pa.string()), np.arange(5000)
    hashes = id_hashes(ids, numbers)
    assert len(set(hashes)) == 5000
    assert (id_hashes(ids[::-1], numbers[::-1]) == hashes).all()


def verdict(folder, hits, metric="hitrate"):
    users, ones = np.arange(len(hits)), np.ones(len(hits))
    outcomes = Outcomes(
        metric=Metric(metric, 10),
        numerators=1.0 * hits,
        denominators=ones,
        weights=ones,
        users=users,
        scored=len(hits),
        questions=lambda: users,
    )
    change = PreviousRun(Workspace(folder), False).compare_and_replace(outcomes, 0, Progress())
    return change and change.verdict


def test_wins_must_outnumber_losses_by_more_than_chance(tmp_path):
    users = np.arange(400)
    assert verdict(tmp_path, users < 100) is None
    # A sign test gives p = 0.59 for 30 wins against 25 losses, and 0.0001 for 30 against 5.
    assert verdict(tmp_path, (users >= 25) & (users < 130)) == "noise"
    assert verdict(tmp_path, (users >= 30) & (users < 160)) == "better"
    assert verdict(tmp_path, users < 100, "map") == "other metric"


@pytest.mark.parametrize("kind", ["lists"])
def test_outside_scores_are_submitted_compared_and_kept(bench):
    stored = (bench.folder / ".contest" / "blend.json").read_bytes()
    bench.run("features", "--output", bench.folder / "features")
    rows, path = pd.read_parquet(bench.folder / "features"), bench.folder / "scores.parquet"
    rows[["fold", "user", "item"]].assign(score=-rows.fusion__score).to_parquet(path)
    before, result = bench.score(), bench.run("blend", "--scores", path)
    assert result["previous"]["verdict"] == "worse"
    assert result["interval"][0] <= bench.score() <= result["interval"][1] < before
    assert [each["origin"] for each in bench.entries] == ["blend", "scores"]
    assert (bench.folder / ".contest" / "blend.json").read_bytes() == stored


@pytest.mark.parametrize("kind", ["ratings"])
def test_options_that_do_not_go_together_are_refused(bench):
    key = bench.folder / "key.csv"
    for arguments, message in [
        (["--scores", key], "a rating contest has none"),
        (["--scores", bench.submission], "where the submission goes"),
        (["--scores", key, "--group", "heavy"], "learns nothing"),
        (["--use-feedback", "--estimate-only"], "Give one"),
        (["--public-share", 0.3], "needs --use-feedback"),
        (["--use-feedback", "--public-share", "nan"], "above 0 and at most 1"),
    ]:
        assert message in bench.refusal("blend", *arguments)


@pytest.mark.parametrize("kind", ["lists"])
def test_a_large_cache_loses_the_quick_fits_of_hold_outs_and_no_result(bench, monkeypatch):
    def slots():
        return set(Cache(bench.folder / ".contest" / "cache").sizes("*/*"))

    bench.edit("[sources.als]\nenabled = false", "[sources.als]\nenabled = true")
    first, whole = bench.run("blend"), slots()
    monkeypatch.setattr("contest.pipeline.ranking.trimming.MOST_BYTES", 0)
    bench.run("blend")
    assert {"holdout-1/item_knn", "holdout-1/catalogue"} <= whole - slots()
    assert {"holdout-1/als", "targets/item_knn"} <= slots()
    submission = bench.submission.read_bytes()
    (bench.folder / ".contest" / "blend.json").unlink()
    assert bench.run("blend")["estimate"] == first["estimate"]
    assert bench.submission.read_bytes() == submission
