"""Time loading a purchase log shaped like H&M's: 64-digit hex customers, dates and prices.

    python benchmarks/loading.py [--rows 30000000]

The data is seeded, and made in a temporary folder (about 100 bytes a row). Each load runs in a
process of its own, so that its peak memory is its own.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.workspace import Workspace
from submissions.arrow import glue, take, texts, to_bytes

CONFIG = """
metric = "map@12"
repeats = true

[interactions]
path = "transactions.csv"
user = "customer_id"
item = "article_id"
time = "t_dat"
numbers = ["price", "sales_channel_id"]

[holdout]
kind = "window"
days = 7
"""
ROWS_PER_BLOCK = 1_000_000


def write_contest(folder: Path, n_rows: int) -> None:
    """Write the log. Rows are in random order, which is the hardest case for numbering ids."""
    random = np.random.default_rng(0)
    choices = [
        texts(np.arange("2018-09-20", "2020-09-23", dtype="datetime64[D]").astype(str)),
        texts(random.bytes(32).hex() for _ in range(n_rows // 22 + 1)),
        texts(f"0{108_775_015 + 7_001 * number}" for number in range(n_rows // 285 + 1)),
        texts(map(str, (random.random(10_000) / 10).tolist())),
        texts(["1\n", "2\n"]),
    ]
    (folder / "contest.toml").write_text(CONFIG)
    with (folder / "transactions.csv").open("wb") as file:
        file.write(b"t_dat,customer_id,article_id,price,sales_channel_id\n")
        for start in range(0, n_rows, ROWS_PER_BLOCK):
            size = min(ROWS_PER_BLOCK, n_rows - start)
            cells = [take(values, random.integers(len(values), size=size)) for values in choices]
            file.write(to_bytes(glue(cells, ","))[1])


def load(folder: Path) -> str:
    """Load the contest, and say what that took."""
    start = time.perf_counter()
    contest = load_contest(load_config(folder / "contest.toml"), Workspace(folder), Progress(), 2)
    seconds = time.perf_counter() - start
    usage, dataset = resource.getrusage(resource.RUSAGE_SELF), contest.dataset
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return (
        f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), peak {peak:.2f} GB; "
        f"{len(dataset.events):,} rows, {dataset.n_users:,} users, {dataset.n_items:,} items"
    )


def main() -> None:
    """Write the data, then load it twice."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    n_rows = parser.parse_args().rows
    with (
        TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        fresh.submit(write_contest, Path(name), n_rows).result()
        for label in ("from the file", "from the cache"):
            print(f"{label}: {fresh.submit(load, Path(name)).result()}", flush=True)


if __name__ == "__main__":
    main()
