"""Take a synthetic contest in the shape of a large real one from files to submission.

    python -m benchmarks.scale [--shape hm|otto|flightrank] [--scales 0.1 1] [--keep FOLDER]

At a scale of 1, H&M's files take 3.4 GB and OTTO's 11 GB. With --keep, they are made once.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from benchmarks.processes import contest, run
from benchmarks.synthetic import SHAPES


def gigabytes(folder: Path) -> float:
    """Return what a folder holds. Files may vanish while it is counted."""
    return int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[0]) / 1e6


def peak_gigabytes(folder: Path, done: Event) -> float:
    peak = 0.0
    while not done.wait(2):
        peak = max(peak, gigabytes(folder))
    return peak


def measure(shape: str, scale: float, folder: Path) -> float:
    """Print one size's figures, and return its seconds."""
    config = folder / "contest.toml"
    if not config.exists():
        run(
            sys.executable, "-m", "benchmarks.synthetic", folder, "--shape", shape, "--scale", scale
        )
    with TemporaryDirectory() as out, ThreadPoolExecutor(1) as watcher:
        places, done = ("--config", config, "--out", out), Event()
        peak = watcher.submit(peak_gigabytes, Path(out), done)
        try:
            sources, blend = contest("run-all", *places), contest("blend", *places)
        finally:
            done.set()
        result, key = blend.result, folder / SHAPES[shape].key
        seconds = sources.seconds + blend.seconds
        print(
            f"{shape} at {scale:g}, {result['targets']:,} targets: {seconds:.0f} s; at most "
            f"{peak.result():.1f} GB of disk, and {gigabytes(Path(out)):.1f} GB at the end"
        )
        for name, step in {"run-all": sources, "blend": blend}.items():
            print(f"  {name}: {step.seconds:.1f} s, {step.peak_gb:.2f} GB", flush=True)
        contest("check", result["submission"], *places)
        score = contest("score", result["submission"], "--key", key, *places).result["score"]
    print(
        f"  {result['metric']} {score:.5f}, estimate {result['estimate']:.5f}, "
        f"best source {result['best_source']} {result['best_source_score']:.5f}"
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shape", choices=SHAPES, default="hm")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        contest("demo", scratch)  # compiles
        shape, folder = options.shape, options.keep or Path(scratch)
        seconds = [measure(shape, each, folder / f"{shape}-{each:g}") for each in options.scales]
    growth = options.scales[-1] / options.scales[0]
    print(f"{growth:g} times the rows and users take {seconds[-1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    main()
