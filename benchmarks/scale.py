"""Take the synthetic H&M-shaped contest from files to submission, at two sizes.

    python -m benchmarks.scale [--scales 0.1 1] [--keep FOLDER]

A scale of 1 needs about 12 GB of disk. With --keep, the contests are made once and stay there.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import contest, run


def measure(scale: float, folder: Path) -> float:
    """Print one size's figures, and return its seconds."""
    config = folder / "contest.toml"
    if not config.exists():
        run(sys.executable, "-m", "benchmarks.synthetic", folder, "--scale", scale)
    with TemporaryDirectory() as out:
        places = ("--config", config, "--out", out)
        sources, blend = contest("run-all", *places), contest("blend", *places)
        result = blend.result
        again = contest("blend", *places)
        score = contest("score", result["submission"], "--key", folder / "key.txt", *places)
        check = contest("check", result["submission"], *places)
    seconds = sources.seconds + blend.seconds
    print(
        f"scale {scale:g}, {result['targets']:,} targets: {seconds:.0f} s; "
        f"{result['metric']} {score.result['score']:.5f}, estimate {result['estimate']:.5f}, "
        f"best source {result['best_source']} {result['best_source_score']:.5f}"
    )
    steps = {"run-all": sources, "blend": blend, "again": again, "score": score, "check": check}
    for name, step in steps.items():
        print(f"  {name}: {step.seconds:.1f} s, {step.peak_gb:.2f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        contest("demo", scratch)  # compiles
        folder = options.keep or Path(scratch)
        seconds = [measure(scale, folder / f"scale-{scale:g}") for scale in options.scales]
    growth = options.scales[-1] / options.scales[0]
    print(f"{growth:g} times the rows and users take {seconds[-1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    main()
