"""A short version of benchmarks/crashes.py, with few sources."""

from random import Random

import pytest

from algos.sources import SOURCES
from tests.support.hub import FakeClock, Hub

pytest.importorskip("resource", reason="it needs POSIX signals and limits")

from tests.support import ordeal as crashes


@pytest.fixture(scope="module")
def ordeal(tmp_path_factory):
    off = (name for name in SOURCES if name not in ("popular", "item_knn"))
    config = "epochs = 1\ntrees = 2\n" + "".join(f"[sources.{n}]\nenabled = false\n" for n in off)
    with Hub(FakeClock()) as hub:
        yield crashes.Ordeal(tmp_path_factory.mktemp("ordeal"), hub, Random(0), config)


def test_a_killed_blend_loses_nothing(ordeal):
    assert ordeal.kill("blend", 2).startswith("2 kills")


@pytest.mark.parametrize("command", crashes.COMMANDS)
def test_a_full_disk_loses_nothing(ordeal, command):
    summary = ordeal.starve(command, ordeal.folder / "out", crashes.files_up_to, [20_000])
    assert summary == "1 of 1 runs stopped"


@pytest.mark.parametrize("spoil", [crashes.truncated, crashes.flipped])
def test_a_damaged_cache_is_made_again(ordeal, spoil):
    assert ordeal.damage("blend", spoil).endswith("files")


def test_the_checks_notice_a_half_written_submission_and_a_lost_history(ordeal):
    out = ordeal.fresh_copy()
    whole = (out / "results.txt").read_bytes()
    (out / "results.txt").write_bytes(whole[:100])
    with pytest.raises(crashes.Lost, match="neither the old"):
        ordeal.check_whole("blend", out)
    (out / "results.txt").write_bytes(whole)
    (out / ".contest" / "history" / "1.json").unlink()
    with pytest.raises(crashes.Lost, match="history"):
        ordeal.check_whole("blend", out)
