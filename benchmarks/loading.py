"""Time the loading of a synthetic shop's purchases, from CSV and from Parquet.

    python -m benchmarks.loading FOLDER [--scale 1]

FOLDER keeps the files, for later runs. At scale 1 they hold 31 million rows.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.processes import run
from tests.support.synthetic import write_contest

LOAD = """
import sys
from pathlib import Path
from contest.cli.process import prepare_process
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
prepare_process()
load_contest(load_config(sys.argv[1]), Workspace(Path(sys.argv[2])), Progress(), 2)
"""
CONFIG = """metric = "map@12"
[interactions]
path = "transactions_train.{}"
user = "customer_id"
item = "article_id"
time = "t_dat"
numbers = ["price"]
"""


def write_files(typed: Path, scale: float) -> None:
    write_contest(typed.parent, scale)
    as_text = csv.ConvertOptions(column_types={"article_id": "string"})
    pq.write_table(csv.read_csv(typed.with_suffix(".csv"), convert_options=as_text), typed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    if not (typed := options.folder / "transactions_train.parquet").exists():
        # In a process of its own, because a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_files, typed, options.scale).result()
    for ending in ("csv", "parquet"):
        (config := options.folder / f"{ending}.toml").write_text(CONFIG.format(ending))
        with TemporaryDirectory() as out:
            done = run(sys.executable, "-c", LOAD, config, out)
        print(f"{ending}: {done.seconds:.1f} s, {done.peak_gb:.1f} GB")


if __name__ == "__main__":
    main()
