"""Write a synthetic contest in the shape of a large real one, with its key. Nothing in it is real.

    python -m benchmarks.synthetic FOLDER [--shape hm] [--scale 1] [--seed 0] [--oddity NAME]

At scale 1:
  hm          31 million purchases by 1.37 million customers among 105,000 articles, over two years.
              Articles come into fashion and fade, customers keep to departments, some buy again.
  otto        220 million clicks, carts and orders in 14 million sessions, among 1.8 million items.
  flightrank  18 million logged offers and 7 million to rank, with 120 columns.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.flights import SEARCHES, write_flights
from tests.support.sessions import SESSIONS, write_sessions
from tests.support.synthetic import ODDITIES, write_contest


class Shape(NamedTuple):
    write: Callable[[Path, float, int], object]  # given a folder, a scale and a seed
    key: str = "key.txt"


SHAPES = {
    "hm": Shape(write_contest),
    "otto": Shape(
        lambda folder, scale, seed: write_sessions(folder, round(scale * SESSIONS), seed),
        "labels.jsonl",
    ),
    "flightrank": Shape(
        lambda folder, scale, seed: write_flights(folder, round(scale * SEARCHES), seed)
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--shape", choices=SHAPES, default="hm")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--oddity", choices=ODDITIES, help="for hm")
    options = parser.parse_args()
    if options.folder.exists() and any(options.folder.iterdir()):
        parser.error(f"{options.folder} is not empty")
    if options.oddity and options.shape != "hm":
        parser.error("--oddity is for --shape hm")
    options.folder.mkdir(parents=True, exist_ok=True)
    oddity = [options.oddity] if options.oddity else []
    print(SHAPES[options.shape].write(options.folder, options.scale, options.seed, *oddity))


if __name__ == "__main__":
    main()
