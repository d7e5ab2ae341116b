"""Test the estimate and its interval on contests whose answers we hold.

    python -m benchmarks.calibration DATA [--only KIND ...] [--seed N] [--check]

The training rows of the real contests in DATA are split again in each hold-out's way; their keys
are never read. `drift` is made-up sessions whose tastes change between training and test.
"""

import argparse
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.processes import contest
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
from tests.support import organiser
from tests.support.organiser import Split, drifting

LEAST_COVERAGE = 0.9
REPEATS, LIKED = "repeats = true", "liked = 4.0"


class Case(NamedTuple):
    data: str
    metric: str
    split: Callable[[pd.DataFrame, np.random.Generator], Split]
    settings: str = ""
    users: int | None = None  # a sample of them, to save time


def _share(share: float) -> Callable[..., Split]:
    return partial(organiser.at_random, share=share)


def _one(targets: float) -> Callable[..., Split]:
    return partial(organiser.one_each, targets=targets)


def _last(items: int) -> Callable[..., Split]:
    return partial(organiser.last, items=items)


def _window(days: int, back: int) -> Callable[..., Split]:
    return partial(organiser.window, days=days, back=back)


def _cut(targets: float) -> Callable[..., Split]:
    return partial(organiser.cut, targets=targets)


CASES = {
    "share": [
        Case("polimi", "map@10", _share(0.2)),
        Case("polimi", "ndcg@10", _share(0.4)),
        Case("movielens", "ndcg@10", _share(0.2), LIKED),
        Case("movielens", "recall@20", _share(0.1)),
        Case("ml-1m", "ndcg@10", _share(0.2), users=1500),
        Case("ml-1m", "map@10", _share(0.3), users=1000),
        Case("gowalla", "recall@20", _share(0.2), users=6000),
        Case("retail", "map@12", _share(0.2)),
        Case("beauty", "recall@10", _share(0.2)),
        Case("tafeng", "precision@10", _share(0.25), users=6000),
        Case("github-2009", "mrr@10", _share(0.2), users=20_000),
    ],
    "items": [
        Case("github-2009", "hits@10", _one(0.15)),
        Case("polimi", "hitrate@10", _one(1)),
        Case("beauty", "ndcg@10", _one(1)),
        Case("zimnat", "mrr@5", _one(0.3)),
        Case("gowalla", "ndcg@20", _one(0.5), users=6000),
        Case("retail", "mrr@10", _one(1)),
        Case("ml-1m", "hitrate@10", _one(1), users=1500),
    ],
    "last": [
        Case("beauty", "ndcg@10", _last(1)),
        Case("beauty", "recall@20", _last(2), users=10_000),
        Case("ml-1m", "ndcg@10", _last(1), users=2000),
        Case("ml-1m", "map@10", _last(5), users=1500),
        Case("diginetica", "mrr@20", _last(1), REPEATS, users=30_000),
        Case("tafeng", "recall@10", organiser.last_basket, REPEATS, users=6000),
        Case("retail", "map@12", organiser.last_basket, REPEATS),
    ],
    "window": [
        Case("retail", "map@12", _window(7, 0), REPEATS),
        Case("retail", "ndcg@10", _window(14, 60), REPEATS),
        Case("retail", "recall@20", _window(28, 120), REPEATS),
        Case("retail", "hitrate@10", _window(7, 180)),
        Case("retail", "precision@10", _window(14, 30)),
        Case("movielens", "ndcg@10", _window(365, 0)),
    ],
    "cut": [
        Case("diginetica", "mrr@20", _cut(0.1), REPEATS, users=40_000),
        Case("beauty", "hitrate@10", _cut(0.2)),
        Case("ml-1m", "ndcg@10", _cut(0.3), users=2000),
    ],
    "given": [
        Case("polimi", "hitrate@10", organiser.given, users=6000),
        Case("beauty", "ndcg@10", organiser.given, users=10_000),
    ],
    "ratings": [
        Case("movielens", "rmse", _share(0.2), users=300),
        Case("movielens", "rmse", _share(0.1), users=200),
        Case("movielens", "rmse", _last(5), users=300),
        Case("movielens", "rmse", _last(10), users=200),
    ],
    "drift": [
        Case("", "mrr@20", partial(drifting, moved=0.15), REPEATS),
        Case("", "mrr@20", partial(drifting, moved=0.3), REPEATS),
        Case("", "hitrate@10", partial(drifting, moved=0.5), REPEATS),
    ],
}


@cache
def training_rows(config: Path) -> tuple[pd.DataFrame, bool]:
    """Return the rows that a real contest may learn from, and whether they are in time order."""
    with TemporaryDirectory() as scratch:
        dataset = load_contest(load_config(config), Workspace(Path(scratch)), Progress()).dataset
    events = dataset.events
    roles = {role: getattr(events, role) for role in ("user", "item", "time", "rating", "basket")}
    rows = pd.DataFrame({role: values for role, values in roles.items() if values is not None})
    named = ~rows.user.between(dataset.anonymous.start, dataset.anonymous.stop - 1)
    return rows[events.learnable & named], dataset.ordered


def make(case: Case, data: Path, folder: Path, random: np.random.Generator) -> Path:
    """Write a case's contest, and return its config."""
    rows, ordered = pd.DataFrame(), True
    if case.data:
        rows, ordered = training_rows(data / case.data / "contest.toml")
    if case.users:
        rows = rows[rows.user.isin(random.choice(rows.user.unique(), case.users, replace=False))]
    if "rating" in rows and case.metric != "rmse" and case.settings != LIKED:
        rows = rows.drop(columns="rating")
    split = case.split(rows, random)
    if "window" in split.holdout and case.settings != REPEATS:
        seen = pd.MultiIndex.from_frame(split.train[["user", "item"]])
        again = pd.MultiIndex.from_frame(split.key[["user", "item"]]).isin(seen)
        split = split._replace(key=split.key[~again])
    split = split._replace(key=split.key[split.key.user.isin(split.targets)])
    return organiser.write_contest(split, folder, case.metric, case.settings, ordered)


def measure(config: Path, seed: int) -> dict[str, float]:
    """Return the estimate, its interval and the real score."""
    folders = ("--config", config, "--out", config.parent)
    result = contest("blend", *folders, "--seed", seed).result
    key = config.with_name("key.csv")
    real = contest("score", result["submission"], "--key", key, *folders).result["score"]
    low, high = result["interval"]
    return {"estimate": result["estimate"], "low": low, "high": high, "real": real}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", action="store_true", help="fail if too few intervals hold")
    options, rows = parser.parse_args(), []
    for kind in options.only:
        for number, case in enumerate(CASES[kind]):
            random = np.random.default_rng([options.seed, list(CASES).index(kind), number])
            with TemporaryDirectory() as scratch:
                found = measure(make(case, options.data, Path(scratch), random), options.seed)
            error = found["estimate"] / found["real"] - 1
            width = (found["high"] - found["low"]) / 2 / found["estimate"]
            holds = found["low"] <= found["real"] <= found["high"]
            rows.append({"kind": kind, "error": error, "width": width, "holds": holds})
            print(
                f"{kind:8}{case.data:12}{case.metric:13} real {found['real']:<9.4g} "
                f"{error:+7.1%} ±{width:<6.1%} {'holds' if holds else 'MISSES'}",
                flush=True,
            )
    table = pd.DataFrame(rows)
    print("\nkind     contests  hold  mean error  mean absolute  median width")
    for kind, own in [*table.groupby("kind", sort=False), ("all", table)]:
        print(
            f"{kind:9}{len(own):8}{own.holds.sum():6}{own.error.mean():+12.1%}"
            f"{own.error.abs().mean():15.1%}{own.width.median():14.1%}"
        )
    if options.check and table.holds.mean() < LEAST_COVERAGE:
        sys.exit(f"Only {table.holds.mean():.0%} of the intervals hold the real score.")


if __name__ == "__main__":
    main()
