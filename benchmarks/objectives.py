"""Time OTTO's example with three objectives against the clicks alone, on synthetic sessions.

python -m benchmarks.objectives [--sessions 100000] [--rounds N]
"""

import argparse
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contests import against
from benchmarks.processes import contest
from tests.support.sessions import write_sessions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        contest("demo", folder / "demo")
        three, one = Path(write_sessions(folder, options.sessions)), folder / "clicks.toml"
        others = r'\[\[objectives]]\nanswers = "(carts|orders)"\n(.+\n)+'
        one.write_text(re.sub(others, "", three.read_text()))
        seconds: dict[Path, list[float]] = {one: [], three: []}
        for number in range(options.rounds):
            for config, times in seconds.items():
                where = ("--config", config, "--out", folder / f"{config.stem}-{number}")
                blend = contest("blend", *where)
                times.append(blend.seconds)
                result, key = blend.result, folder / "labels.jsonl"
                real = contest("score", result["submission"], "--key", key, *where).result
                print(f"{blend.seconds:.1f} s, {blend.peak_gb:.1f} GB:", end=" ")
                print(f"{real['score']:.4f}, estimate {result['estimate']:.4f}")
                for name, own in result["objectives"].items():
                    print(
                        f"  {name} {real['objectives'][name]:.4f}, estimate {own['estimate']:.4f}"
                    )
        print(f"Three objectives against one: {against(seconds[three], seconds[one])[1]}")


if __name__ == "__main__":
    main()
