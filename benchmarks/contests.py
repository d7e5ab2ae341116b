"""Run the whole job on real top-N contests, from an empty folder and with default settings.

    python -m benchmarks.contests DATA [--only NAME ...] [--peer SCRIPT] [--rounds N] [--check]

DATA holds one folder for each contest. Kernels are compiled before anything is timed. With
--peer, RecTools' two-stage script runs in an environment of its own, in turns with ours and with
`blend --quick`.
"""

import argparse
import re
import shutil
import sys
from pathlib import Path
from random import Random
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zlib import crc32

from benchmarks.chart import draw_speeds
from benchmarks.processes import contest, peer_python, run

PEER_PACKAGES = ("rectools", "lightgbm", "scikit-learn")


class Case(NamedTuple):
    config: str
    targets: dict[str, float]  # by metric, the contest's own first
    key: str = "key.txt"
    blend_options: tuple[str, ...] = ()
    has_peer: bool = False
    disguised: bool = False


CASES = {
    "github-2009": Case("github-2009/contest.toml", {"hits@10": 830}, has_peer=True),
    "watch-counts": Case("github-2009/with-watch-counts.toml", {"hits@10": 860}),
    "anneal": Case(
        "github-2009/contest.toml", {"hits@10": 720}, blend_options=("--method", "anneal")
    ),
    "renamed": Case("github-2009/contest.toml", {"hits@10": 830}, disguised=True),
    "gowalla": Case("gowalla/contest.toml", {"recall@20": 0.205, "ndcg@20": 0.167}, has_peer=True),
    "beauty": Case("beauty/contest.toml", {"ndcg@10": 0.080, "hitrate@10": 0.130}, has_peer=True),
    "retail": Case("retail/contest.toml", {"map@12": 0.205}, has_peer=True),
    "diginetica": Case("diginetica/contest.toml", {"mrr@20": 0.212, "hitrate@20": 0.560}),
    "top10": Case("movielens/top10.toml", {"ndcg@10": 0.31}, key="top10-key.txt"),
    "polimi": Case("polimi/contest.toml", {"map@10": 0.091}),
    "pooled": Case("xmrec/pooled.toml", {"ndcg@10": 0.705}),
    "tafeng": Case("tafeng/contest.toml", {"recall@10": 0.172}),
    "ml-1m": Case("ml-1m/contest.toml", {"ndcg@10": 0.175}),
    "zimnat": Case("zimnat/contest.toml", {"mrr@5": 0.93}),
    "xmrec": Case("xmrec/contest.toml", {"ndcg@10": 0.72}),
    "citeulike": Case("citeulike/contest.toml", {"recall@100": 0.66}),
    "words-only": Case("citeulike/words-only.toml", {"recall@100": 0.52}),
}


def disguise(config: Path, folder: Path) -> Path:
    """Copy the 2009 contest with other ids and shuffled lines, so that neither tells anything."""
    ids = {
        "data.txt": r"\d+",
        "test.txt": r"\d+",
        "key.txt": r"\d+",
        "repos.txt": r"^\d+|(?<=,)\d+$",
        "lang.txt": r"^\d+",
        "owners.csv": r"^\d+",
    }
    for name, pattern in ids.items():
        text = config.with_name(name).read_text(encoding="utf-8")
        lines = re.sub(pattern, lambda found: f"{crc32(found[0].encode()):x}", text, flags=re.M)
        lines = lines.splitlines()
        header = [lines.pop(0)] if name.endswith(".csv") else []
        Random(0).shuffle(lines)
        (folder / name).write_text("\n".join(header + lines) + "\n", encoding="utf-8")
    return Path(shutil.copy(config, folder))


class Race(NamedTuple):
    """Whether our scores reached their targets, and how many times as fast as the peer we were."""

    reached: bool
    speed: float | None = None
    quick_speed: float | None = None


def against(peer: list[float], ours: list[float]) -> tuple[float, str]:
    ratios = [theirs / own for theirs, own in zip(peer, ours, strict=True)]
    return median(ratios), f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def measure(name: str, options: argparse.Namespace, scratch: Path) -> Race:
    """Print one contest's figures."""
    case = CASES[name]
    config = options.data / case.config
    if case.disguised:
        config = disguise(config, scratch)
    key, seconds, peer_seconds, quick_seconds = config.with_name(case.key), [], [], []
    for _ in range(options.rounds):
        for old in (scratch / "full", scratch / "quick"):
            shutil.rmtree(old, ignore_errors=True)
        folders = ("--config", config, "--out", scratch / "full")
        sources = contest("run-all", *folders, "--seed", options.seed)
        blend = contest("blend", *folders, "--seed", options.seed, *case.blend_options)
        seconds.append(sources.seconds + blend.seconds)
        if options.peer and case.has_peer:
            python = peer_python(options.peer_environment, *PEER_PACKAGES)
            peer_seconds.append(run(python, options.peer, config, scratch / "peer.txt").seconds)
            quick = contest("blend", "--quick", "--config", config, "--out", scratch / "quick")
            quick_seconds.append(quick.seconds)

    def score(file: str | Path, metric: str, *more: str) -> dict:
        return contest("score", file, "--key", key, "--metric", metric, *more).result

    result = blend.result
    contest("check", result["submission"], *folders)
    scores = {metric: score(result["submission"], metric, *folders) for metric in case.targets}
    print(f"{name}: {median(seconds):.1f} s, {max(sources.peak_gb, blend.peak_gb):.2f} GB")
    for metric, target in case.targets.items():
        print(f"  {metric} {scores[metric]['score']:.5g} (target {target:g})")
    own = scores[result["metric"]]
    # A count on a key for some of the users is scaled up to all of them.
    real = own["score"] * (result["targets"] / own["users"] if own["metric"][:5] == "hits@" else 1)
    low, high = result["interval"]
    print(
        f"  estimate {result['estimate']:.5g} ({low:.5g} to {high:.5g}), "
        f"{result['estimate'] / real - 1:+.1%} from the key; on the hold-outs, best source "
        f"{result['best_source']} {result['best_source_score']:.5g}"
    )
    print(f"  by hold-out {min(result['holdouts']):.5g} to {max(result['holdouts']):.5g}")
    reached = all(scores[metric]["score"] >= goal for metric, goal in case.targets.items())
    if not peer_seconds:
        return Race(reached)
    theirs = score(scratch / "peer.txt", own["metric"], "--lists")["score"]
    quickly = score(quick.result["submission"], own["metric"], *folders)["score"]
    (speed, told), (quick_speed, quick_told) = (
        against(peer_seconds, each) for each in (seconds, quick_seconds)
    )
    print(f"  RecTools {theirs:.5g} in {median(peer_seconds):.1f} s: we are {told}")
    print(f"  --quick {quickly:.5g} in {median(quick_seconds):.1f} s: {quick_told}")
    return Race(reached, speed, quick_speed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peer", type=Path, help="rectools_two_stage.py")
    parser.add_argument("--peer-environment", type=Path, default=Path(".venv-rectools"))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", type=Path, help="draw the speeds in this image")
    parser.add_argument("--check", action="store_true", help="fail if a score misses its target")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        contest("demo", scratch)
    races = {}
    for name in options.only:
        with TemporaryDirectory() as scratch:
            races[name] = measure(name, options, Path(scratch))
        sys.stdout.flush()
    if speeds := {name: race[1:] for name, race in races.items() if race.speed}:
        means = [geometric_mean(column) for column in zip(*speeds.values(), strict=True)]
        print(f"Geometric mean: {means[0]:.2f}x, and {means[1]:.2f}x with --quick")
        if options.chart:
            draw_speeds(speeds | {"geometric mean": means}, options.chart)
    if options.check and (missed := [name for name, race in races.items() if not race.reached]):
        sys.exit(f"Below the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
