"""Fuse the real entries of the 2009 GitHub contest, without a key and with one.

    python -m benchmarks.fusing DATA [--seeds N] [--check]

DATA holds the folder github-2009. With a key, each figure is cross-validated on the key's users,
and is the mean over the seeds, each of which deals other folds.
"""

import argparse
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.processes import contest

RECIPROCAL_RANK_FUSION = 1_313
WANTED_GAIN = 0.035


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    arguments = parser.parse_args()
    folder = arguments.data / "github-2009"
    key, metric = ("--key", folder / "key.txt"), ("--metric", "hits@10")
    with TemporaryDirectory() as out:
        output = Path(out) / "fused.txt"
        fuse = ("fuse", *sorted((folder / "entries").iterdir()), "--output", output, "--out", out)
        seconds = contest(*fuse, *metric).seconds
        score = contest("score", output, *key, *metric).result["score"]
        print(f"No key: {score:,} hits (target: over {RECIPROCAL_RANK_FUSION:,}), {seconds:.0f} s")
        met = [score > RECIPROCAL_RANK_FUSION]
        config = ("--config", folder / "contest.toml")
        for name, options in (("Key", metric), ("Key and config", config)):
            runs = [contest(*fuse, *key, *options, "--seed", n) for n in range(arguments.seeds)]
            scores, best = [run.result["estimate"] for run in runs], runs[0].result
            gain = mean(scores) / best["best_entry_score"] - 1
            print(
                f"{name}: {mean(scores):,.0f} hits ({min(scores):,} to {max(scores):,}), "
                f"{gain:+.1%} on {Path(best['best_entry']).name} (target: {WANTED_GAIN:+.1%}), "
                f"{runs[0].seconds:.0f} s"
            )
            met.append(gain >= WANTED_GAIN)
    if arguments.check and not all(met):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
