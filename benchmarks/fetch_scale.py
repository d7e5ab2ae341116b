"""Measure `contest fetch` against the tests' loopback server; the status is 1 if a bound is missed.

python -m benchmarks.fetch_scale                requests and memory for 120,000 repos' counts
python -m benchmarks.fetch_scale GITHUB_2009    that contest's score before and after a fetch
"""

import argparse
import csv
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.processes import contest, run

MAX_REQUESTS, MAX_MEGABYTES = 2_500, 500


def fetch_counts(folder_2009: Path | None, n_repos: int, out: Path) -> dict[str, Any]:
    """Serve the 2009 counts, or made-up ones, and fetch them into `out`."""
    # A child's peak includes its parent's size, so a small process, started first, runs it.
    with ProcessPoolExecutor(1, get_context("spawn")) as launcher:
        launcher.submit(os.getpid).result()
        from tests.support.github_contests import host_2009, host_many
        from tests.support.hub import TOKEN, FakeClock, Hub

        with Hub(FakeClock()) as hub:
            expected = host_2009(hub, folder_2009) if folder_2009 else host_many(hub, n_repos, out)
            config = (folder_2009 or out) / "contest.toml"
            options = ["--config", config, "--out", out, "--api-url", hub.url, "--only", "watchers"]
            command = (sys.executable, "-m", "contest", "fetch", *options)
            done = launcher.submit(run, *command, env=os.environ | {"GITHUB_TOKEN": TOKEN}).result()
    with (out / "github.csv").open(encoding="utf-8", newline="") as file:
        fetched = {row["repo"]: row["watchers"] for row in csv.DictReader(file)}
    return {
        "repos": len(expected),
        "exact": fetched == expected and not hub.faults,
        "requests": len(hub.log),
        "megabytes": round(1000 * done.peak_gb),
        "seconds": round(done.seconds),
    }


def hits(folder: Path, out: Path) -> float:
    """Blend into `out` and score the submission on the contest's key."""
    config = ("--config", folder / "contest.toml")
    blended = contest("blend", *config, "--out", out).result
    scored = contest("score", blended["submission"], "--key", folder / "key.txt", *config)
    return scored.result["score"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="the 2009 contest's folder")
    parser.add_argument("--repos", type=int, default=120_000)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        result = fetch_counts(options.folder, options.repos, out)
        if options.folder:
            result["hits_before"] = hits(options.folder, out / "without")
            result["hits_after"] = hits(options.folder, out)
    print(json.dumps(result))
    within = result["requests"] <= MAX_REQUESTS and result["megabytes"] <= MAX_MEGABYTES
    return 0 if result["exact"] and within else 1


if __name__ == "__main__":
    sys.exit(main())
