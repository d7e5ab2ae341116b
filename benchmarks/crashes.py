"""Kill, starve and damage runs on a small made-up contest; the status is 1 if anything is lost.

python -m benchmarks.crashes [--kills 20] [--seed 0]

Each mishap strikes a folder that holds an earlier submission and its history. Afterwards every
result must be the old one or the new one, the history must give back all that it held, and the
next run must write what an undisturbed one does and leave no partial file.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.support.hub import FakeClock, Hub
from tests.support.ordeal import (
    COMMANDS,
    Ordeal,
    files_up_to,
    flipped,
    small_disk,
    truncated,
)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=20, help="for each command")
    parser.add_argument("--seed", type=int, default=0)
    options, failures = parser.parse_args(), 0

    def report(label: str, mishap: Callable[..., str], *arguments: object) -> None:
        nonlocal failures
        try:
            print(f"ok   {label}: {mishap(*arguments)}", flush=True)
        except Exception as error:
            failures += 1
            print(f"FAIL {label}: {error!r}", flush=True)

    with TemporaryDirectory() as scratch, Hub(FakeClock()) as hub, ExitStack() as stack:
        ordeal, disk = Ordeal(Path(scratch), hub, Random(options.seed)), Path(scratch, "disk")
        leaving = small_disk(disk, stack)
        for command in COMMANDS:
            report(f"{command}, kill -9", ordeal.kill, command, options.kills)
            sizes = [0, *(2**power for power in range(13, 24, 2))]
            label = f"{command}, {'full disk' if leaving else 'limit on file size'}"
            report(label, ordeal.starve, command, disk / "out", leaving or files_up_to, sizes)
            report(f"{command}, two runs", ordeal.crowd, command)
            if command != "fetch":
                for spoil in (truncated, *[flipped] * 3):
                    report(f"{command}, cache {spoil.__name__}", ordeal.damage, command, spoil)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
