"""Run every benchmark, or some, one after another.

    python -m benchmarks DATA --peer rectools_two_stage.py [--only NAME ...] [--rounds N]

DATA holds a folder for each real contest. Peers are installed into environments of their own, in
the current folder. Each part is also a module with more options: python -m benchmarks.NAME --help
"""

import argparse
import subprocess
import sys
from pathlib import Path


def parts(data: Path, peer: Path, rounds: int) -> dict[str, list[object]]:
    """Return each part's module and arguments."""
    configs = [data / name / "contest.toml" for name in ("github-2009", "retail")]
    return {
        "contests": ["contests", data, "--peer", peer, "--rounds", rounds],
        "requests": ["requests", data],
        "calibration": ["calibration", data],
        "kernels": ["kernels", data, "--rounds", rounds],
        "small": ["commands", "--sources"],
        "large": ["commands", *configs, "--sources"],
        "oddities": ["commands", "--oddities"],
        "scale": ["scale"],
        "ratings": ["ratings", data / "movielens", "--rounds", rounds],
        "fusing": ["fusing", data],
        "feedback": ["feedback"],
        "fetch": ["fetch_scale"],
        "crashes": ["crashes"],
        "installs": ["installs", "--contest", data / "github-2009"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", type=Path, required=True, help="rectools_two_stage.py")
    parser.add_argument("--only", nargs="+", choices=parts(Path(), Path(), 1))
    parser.add_argument("--rounds", type=int, default=3)
    options, failed = parser.parse_args(), []
    for name, (module, *arguments) in parts(options.data, options.peer, options.rounds).items():
        if name in (options.only or [name]):
            print(f"\n== {name}", flush=True)
            if subprocess.call(
                [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
            ):
                failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
