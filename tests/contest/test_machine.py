"""A container's limits, and a missing OpenMP runtime."""

import ctypes
import os

import pytest

from contest import machine


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/a/b",
            {
                "a/b/cpu.max": "max 100000",
                "a/cpu.max": "250000 100000",
                "a/memory.max": "5000",
                "a/b/memory.max": "max",
            },
        ),
        (
            "2:cpu,cpuacct:/a\n1:memory:/elsewhere",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/a/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "5000",
            },
        ),
    ],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, own, files):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    assert machine.usable_memory() == 5000
    for affinity, usable in [(64, 3), (2, 2)]:
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=affinity: range(n), raising=False)
        assert machine.usable_cores() == usable


@pytest.mark.parametrize("kind", ["lists"])
def test_a_missing_openmp_runtime_stops_before_any_work(bench, cli, monkeypatch, tmp_path):
    def load(name, real=ctypes.CDLL):
        if "lightgbm" in str(name):
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real(name)

    monkeypatch.setattr(ctypes, "CDLL", load)
    places = ("--config", bench.folder / "contest.toml", "--out", tmp_path / "new")
    assert "brew install libomp" in cli("run-all", *places, status=2).stderr
    assert not (tmp_path / "new").exists()
