"""Run `blend --best` from an empty folder, and score it and the default blend on the key.

python -m benchmarks.best DATA [--only NAME ...]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import contest

CASES = {
    "ml-1m": ("ml-1m/contest.toml", "key.txt"),
    "beauty": ("beauty/with-titles.toml", "key.txt"),
    "diginetica": ("diginetica/contest.toml", "key.txt"),
    "github-2009": ("github-2009/contest.toml", "key.txt"),
    "gowalla": ("gowalla/contest.toml", "key.txt"),
    "polimi": ("polimi/contest.toml", "key.txt"),
    "ebnerd": ("ebnerd/contest.toml", "key.txt"),
    "ratings": ("movielens/contest.toml", "key.csv"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for name in options.only:
        config = options.data / CASES[name][0]
        with TemporaryDirectory() as out:
            where = ("--config", config, "--out", out)
            for effort in (["--best"], []):
                blend = contest("blend", *where, *effort)
                result, key = blend.result, config.with_name(CASES[name][1])
                real = contest("score", result["submission"], "--key", key, *where).result["score"]
                print(name, *effort, f"{real:.5g}, estimate {result['estimate']:.5g}")
                if gain := result["over_default"]:
                    print(f"  {blend.seconds:.0f} s, {blend.peak_gb:.1f} GB. {result['notes'][0]}")
                    low, high = gain["interval"]
                    kept = "kept" if result["best"] else "not kept"
                    span = f"{gain['difference']:+.3g} ({low:+.3g} to {high:+.3g})"
                    print(f"  on the hold-outs {span}, {kept}", flush=True)


if __name__ == "__main__":
    main()
