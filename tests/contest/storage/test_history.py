"""`history` and `feedback`: nothing that was ever in a submission's place is lost."""

import errno
import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from contest.errors import ContestError
from contest.progress import Progress
from contest.storage.history import History
from contest.storage.workspace import Workspace

ratings_only = pytest.mark.parametrize("kind", ["ratings"])


def test_a_submission_is_kept_once_with_its_settings_and_outlives_the_cache(bench, first):
    original, config = bench.submission.read_bytes(), (bench.folder / "contest.toml").read_text()
    assert bench.run("blend")["entry"] == first["entry"] == 1
    bench.weaken()
    assert bench.run("blend")["entry"] == 2
    shutil.rmtree(bench.folder / ".contest" / "cache")
    older, newer = bench.entries
    assert (older["estimate"], older["interval"]) == (first["estimate"], first["interval"])
    assert older["config"] == config != newer["config"]
    assert config.strip() in bench.shown("history", "--show", 1)
    weak = bench.submission.read_bytes()
    for number, content in ((1, original), (2, weak)):
        bench.run("history", "--restore", number)
        assert bench.submission.read_bytes() == content
        assert bench.run("history")["current"] == number
        assert f"{number} *" in bench.shown("history")
    sizes = [path.stat().st_size for path in (bench.folder / ".contest" / "history").glob("*.zst")]
    assert len(sizes) == len(bench.entries) == 2 and max(sizes) < 0.6 * len(original)


@ratings_only
@pytest.mark.parametrize("replacement", [["blend"], ["history", "--restore", 1]])
def test_an_edited_file_is_kept_when_it_is_replaced(bench, replacement):
    original = bench.submission.read_bytes()
    bench.submission.write_bytes(b"my \xff edit")
    assert bench.run("history")["current"] is None
    assert "--restore 2" in bench.run(*replacement)["notes"][-1]
    assert bench.submission.read_bytes() == original
    bench.run("history", "--restore", 2)
    assert bench.submission.read_bytes() == b"my \xff edit"


@ratings_only
def test_a_restore_never_overwrites_an_input(bench):
    shutil.copy(bench.folder / "train.csv", bench.submission)
    bench.edit("train.csv", bench.file)
    assert "one of the contest's inputs" in bench.refusal("history", "--restore", 1)


@pytest.mark.parametrize("kind", ["lists"])
def test_a_score_can_be_recorded_corrected_and_removed(bench):
    assert "instead" not in bench.shown("feedback", 1, 130)
    assert "131 on the leaderboard, instead of 130" in bench.shown("feedback", 1, 131)
    for arguments, message in [
        ((2, 5), "no submission 2"),
        ((1, "1,360"), "no comma"),
        ((1, "nan"), "not a score"),
        ((1, "--", -3), "not a score"),
    ]:
        assert message in bench.refusal("feedback", *arguments)
    bench.run("blend")
    assert [each["leaderboard"] for each in bench.entries] == [131]
    bench.run("feedback", 1, "none")
    assert bench.entries[0]["leaderboard"] is None


@ratings_only
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"estimate": "good"}, "1.json: estimate"),
        ({"id": 7}, "not its name"),
        (None, "1.json: is not valid JSON"),
    ],
)
def test_an_entry_that_cannot_be_read_is_named_and_stays(bench, change, message):
    path = bench.folder / ".contest" / "history" / "1.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change) if change else "{")
    for arguments in (["blend"], ["history"], ["feedback", 1, 0.5]):
        assert message in bench.refusal(*arguments)
    assert path.read_text() == text


def submit(history, content, metric="map@3"):
    def write():
        (history.workspace.out / "new").write_bytes(content)
        (history.workspace.out / "new").replace(history.workspace.out / "results.txt")

    return history.submit("results.txt", write, Progress(), metric=metric, origin="blend")


def contents(history):
    for entry in history.entries():
        history.extract(entry, history.workspace.out / "extracted")
        yield (history.workspace.out / "extracted").read_bytes()


def test_a_percentage_is_not_taken_for_a_share(tmp_path):
    submit(history := History(Workspace(tmp_path)), b"one")
    with pytest.raises(ContestError, match="percentage"):
        history.record(1, 2.31)


@pytest.mark.parametrize("cut", [0, 5, -2])
def test_a_damaged_copy_is_never_restored(tmp_path, cut):
    history = History(Workspace(tmp_path))
    copy = history.folder / f"{submit(history, b'one' * 99).content}.zst"
    submit(history, b"two")
    copy.write_bytes(copy.read_bytes()[:cut])
    with pytest.raises(ContestError, match="missing or damaged"):
        history.restore(1, Progress())
    assert (tmp_path / "results.txt").read_bytes() == b"two"


def test_stopping_at_any_write_loses_nothing(tmp_path, monkeypatch):
    replace = Path.replace
    for stop in range(5):
        (out := tmp_path / str(stop)).mkdir()
        (out / "results.txt").write_bytes(b"mine")
        history, turns = History(Workspace(out)), count()

        def failing(source, target, turns=turns, stop=stop):
            if next(turns) == stop:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(source, target)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(Path, "replace", failing)
            submit(history, b"ours")
        assert b"mine" in [*contents(history), (out / "results.txt").read_bytes()]
        submit(history, b"ours")
        assert list(contents(history)) == [b"mine", b"ours"]
        assert [each.origin for each in history.entries()] == ["found", "blend"]
