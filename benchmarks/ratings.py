"""Score and time the rating models on MovieLens, beside Surprise and myFM.

    python -m benchmarks.ratings MOVIELENS_FOLDER [--only PART ...] [--rounds 3] [--threads 2]

The folder holds train.csv, pairs.csv, key.csv, movies.csv, and contest.toml. The
peers are installed into an environment of their own on first use. Kernels are compiled before
anything is timed, and a single model or peer gets one thread.
"""

import argparse
import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from algos.data.training_set import TrainingSet
from algos.ratings import MODELS
from algos.sources import SOURCES, ConfiguredSource, ask_sources
from benchmarks.processes import contest, peer_python, run
from contest.config import load_config
from contest.loading import load_contest
from contest.pipeline.ratings.setup import set_up
from contest.progress import Progress
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import RMSE

PEERS = ("scikit-surprise==1.1.5", "myfm==0.4.0", "pandas")
RIVALS = {"svdpp": "surprise", "bayesian_fm": "myfm"}
PARTS = ("models", "peers", "pool", "commands", "scale")
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Benchmark:
    """One method for each part."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.folder, self.scratch = options, options.folder, scratch
        config = load_config(self.folder / "contest.toml")
        self.setup = set_up(load_contest(config, Workspace(scratch), Progress(), 1), Progress())
        self.key = pd.read_csv(self.folder / "key.csv").rating.to_numpy()
        for kind in MODELS.values():
            once = {name: 1 for name in ("epochs", "sweeps") if name in kind.model_fields}
            kind(**once).predict(self.setup.dataset, self.setup.targets)

    def models(self) -> None:
        """Each model alone: its RMSE on the key, and the time to fit and predict."""
        for name in MODELS:
            print("{:20} RMSE {rmse:.4f} in {seconds:.2f} s".format(name, **self._ours(name)))

    def peers(self) -> None:
        """Our model and its rival in turns, each fitting and predicting the same rows."""
        python = peer_python(self.options.peers, *PEERS)
        script = Path(__file__).with_name("rating_peers.py")
        for name, peer in RIVALS.items():
            rounds = [
                (self._ours(name), run(python, script, peer, self.folder, env=ONE_THREAD).result)
                for _ in range(self.options.rounds)
            ]
            for label, runs in zip((name, peer), zip(*rounds, strict=True), strict=True):
                seconds = median(each["seconds"] for each in runs)
                print(f"{label:20} RMSE {runs[0]['rmse']:.4f} in {seconds:.2f} s")
            ratios = [theirs["seconds"] / ours["seconds"] for ours, theirs in rounds]
            print(f"{'':20} {median(ratios):.1f}x as fast ({min(ratios):.1f} to {max(ratios):.1f})")

    def pool(self) -> None:
        """`seed_associate_fit` from nothing to 75 films for every user."""
        name = "seed_associate_fit"
        plan, seconds = {name: ConfiguredSource(SOURCES[name], SOURCES[name].settings())}, []
        for _ in range(self.options.rounds + 1):
            start, train = time.perf_counter(), TrainingSet.of(self.setup.dataset)
            fitted = {name: plan[name].fit(train)}
            lists = ask_sources(plan, fitted, train.histories)[name].scorer.top(75, train.seen)
            seconds.append(time.perf_counter() - start)
        print(f"{1000 * median(seconds[1:]) / len(lists):.2f} ms a user")

    def commands(self) -> None:
        """`run-all` and `blend` from an empty folder."""
        self._score(self.folder / "contest.toml")

    def scale(self) -> None:
        """Both commands, with one fold, on the data and on ten copies with their own ids."""
        runs, spent = [], [os.times().children_user]
        for count in (1, 10):
            runs.append(self._both(self._copies(count)))
            spent.append(os.times().children_user)
        (small, *_), (large, *_) = runs
        for one, ten in zip(small["sources"], large["sources"], strict=True):
            times = f"{one['seconds']:.2f} s, {ten['seconds']:.2f} s"
            print(f"{one['name']:20} {times}: {ten['seconds'] / one['seconds']:.1f}x")
        (*_, one, low), (*_, ten, high) = runs
        print(f"{'both commands':20} {one:.0f} s, {ten:.0f} s: {ten / one:.1f}x")
        one, ten = np.diff(spent)
        print(f"{'their CPU time':20} {one:.0f} s, {ten:.0f} s: {ten / one:.1f}x")
        print(f"{'peak memory':20} {low:.2f} GB, {high:.2f} GB")

    def _ours(self, name: str) -> dict[str, float]:
        start = time.perf_counter()
        predicted = MODELS[name]().predict(self.setup.dataset, self.setup.targets)
        return {"seconds": time.perf_counter() - start, "rmse": RMSE.error(predicted, self.key)}

    def _both(self, config: Path) -> tuple[dict[str, Any], dict[str, Any], float, float]:
        """Return the two commands' results, their seconds, and their peak memory in GB."""
        out = self.scratch / f"out-{config.parent.name}-{config.stem}"
        shared = ["--config", config, "--out", out, "--threads", self.options.threads]
        models, blend = (contest(name, *shared) for name in ("run-all", "blend"))
        seconds, peak = models.seconds + blend.seconds, max(models.peak_gb, blend.peak_gb)
        return models.result, blend.result, seconds, peak

    def _score(self, config: Path) -> None:
        _, blend, seconds, peak = self._both(config)
        key = ["--key", self.folder / "key.csv", "--config", config, "--out", self.scratch]
        score = contest("score", blend["submission"], *key).result
        print(
            f"{score['metric']} {score['score']:.4f} (estimated {blend['estimate']:.4f}) "
            f"in {seconds:.0f} s and {peak:.2f} GB"
        )

    def _copies(self, count: int) -> Path:
        folder = self.scratch / f"copies-{count}"
        folder.mkdir()
        for name in ("train.csv", "pairs.csv", "movies.csv"):
            table = pd.read_csv(self.folder / name, dtype=str)
            copies = pd.concat([table] * count, ignore_index=True)
            marks = np.repeat([f"-{number}" for number in range(count)], len(table))
            for column in {"userId", "movieId"} & set(table):
                copies[column] += marks
            copies.to_csv(folder / name, index=False)
        one_fold = count * len(self.setup.dataset.events) // 5 - 1
        config = f"{(self.folder / 'contest.toml').read_text()}\n[blend]\nrows = {one_fold}\n"
        (folder / "contest.toml").write_text(config)
        return folder / "contest.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2, help="for the commands")
    parser.add_argument("--peers", type=Path, default=Path(".venv-rating-peers"))
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        benchmark = Benchmark(options, Path(scratch))
        for part in options.only:
            measure = getattr(benchmark, part)
            print(f"\n{part}: {measure.__doc__}", flush=True)
            measure()


if __name__ == "__main__":
    main()
