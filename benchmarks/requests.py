"""Run `blend` on real contests of requests, from an empty folder and with default settings.

python -m benchmarks.requests DATA [--only NAME ...] [--seed N] [--peer requests_by_hand.py]
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.processes import contest, run

CASES = {
    "ebnerd": ("ebnerd/contest.toml", "key.txt"),
    "look-ahead": ("ebnerd/look-ahead.toml", "key.txt"),
    "chances": ("ebnerd/chances.toml", "key.txt"),
    "yandex": ("yandex/contest.toml", "key.csv"),
}


def print_tenths(submission: str, key: Path) -> None:
    """Set the click rate in each tenth of the chances against their mean."""
    clicks = dict(line.split(":") for line in key.read_text(encoding="utf-8").split())
    rows = pd.read_csv(
        submission, header=0, names=["request", "item", "chance"], dtype={0: str, 1: str}
    )
    rows = rows[rows.request.isin(clicks)]
    rows["click"] = [
        i in clicks[r].split(",") for r, i in zip(rows.request, rows.item, strict=True)
    ]
    for _, own in rows.groupby(pd.qcut(rows.chance, 10)):
        chance, rate = own.chance.mean(), own.click.mean()
        errors = (rate - chance) / np.sqrt(chance * (1 - chance) / len(own))
        print(
            f"  chance {chance:.4f}, rate {rate:.4f}: {rate / chance - 1:+.1%}, {errors:+.1f} s.e."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer", type=Path, help="run it on EB-NeRD, in turns with ours")
    options = parser.parse_args()
    for name in options.only:
        config = options.data / CASES[name][0]
        key = config.with_name(CASES[name][1])
        with TemporaryDirectory() as out:
            folders = ("--config", config, "--out", out)
            blend = contest("blend", *folders, "--seed", options.seed)
            result, file = blend.result, blend.result["submission"]
            contest("check", file, *folders)
            score = contest("score", file, "--key", key, *folders).result["score"]
            low, high = result["interval"]
            print(
                f"{name}: {result['metric']} {score:.4f}, estimate {result['estimate']:.4f} "
                f"({low:.4f} to {high:.4f}), {blend.seconds:.0f} s, {blend.peak_gb:.1f} GB",
                flush=True,
            )
            if result["metric"] == "logloss":
                print_tenths(file, key)
            if options.peer and name == "ebnerd":
                theirs = Path(out, "peer.txt")
                seconds = run(sys.executable, options.peer, config.parent, theirs).seconds
                score = contest("score", theirs, "--key", key, *folders).result["score"]
                ratio = seconds / blend.seconds
                print(f"  by hand {score:.4f} in {seconds:.0f} s: we are {ratio:.2f}x", flush=True)


if __name__ == "__main__":
    main()
