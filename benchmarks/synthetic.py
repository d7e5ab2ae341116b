"""Write a synthetic contest shaped like H&M's. No customer, article or purchase in it is real.

    python -m benchmarks.synthetic FOLDER [--scale 1] [--seed 0] [--oddity NAME]

At scale 1 it has 31 million purchases by 1.37 million customers among 105,000 articles, over two
years, and takes 3.4 GB. Articles come into fashion and fade, customers keep to a few departments,
and some buy again. key.txt holds the week that follows.
"""

import argparse
from pathlib import Path

from tests.support.synthetic import (
    ODDITIES,
    write_contest,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--oddity", choices=ODDITIES)
    options = parser.parse_args()
    if options.folder.exists() and any(options.folder.iterdir()):
        parser.error(f"{options.folder} is not empty")
    print(write_contest(options.folder, options.scale, options.seed, options.oddity))


if __name__ == "__main__":
    main()
