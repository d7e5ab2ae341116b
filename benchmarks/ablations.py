"""Measure what is written by hand against what a library would do in its place.

    python -m benchmarks.ablations DATA [--only NAME ...] [--rounds N]

Each variant replaces one piece, and then runs `blend` from an empty folder, in turns with the rest.
"""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.contests import CASES
from benchmarks.processes import contest, run


def trees_alone() -> None:
    """No network: 300 larger trees on every feature and row."""
    from blending.rankers import model, network, sampling

    def new_model(self, epochs, trees):
        idle = network.Network.untrained(self.samples, np.random.default_rng(0))
        own = replace(self, lightgbm={"learning_rate": 0.08, "num_leaves": 31})
        return model.Model(idle, own._forest(idle, idle, 300, 1))

    model.Training.new_model = new_model
    model.Training.refitted = lambda self, _, epochs, trees: new_model(self, epochs, trees)
    network.Network.predict = lambda _, table, rows: np.zeros(table.shape[1], np.float32)
    network.Network.strongest_features = lambda self, _: np.arange(len(self.scaling))
    sampling.TrainingRows.hard_negatives = lambda self, *_: (
        np.arange(len(self.labels)),
        self.chances,
    )


def booster_predict() -> None:
    """LightGBM's own predictions, in place of `Forest`'s."""
    from blending.rankers.boosting import Booster
    from blending.rankers.forest import Forest

    grown, as_arrays = {}, Booster.forest

    def forest(self):
        own = as_arrays(self)
        grown[own.leaf_values.tobytes()] = self._booster, own.features
        return own

    def predict(self, table, rows):
        booster, splits = grown[self.leaf_values.tobytes()]
        columns = np.zeros(booster.num_feature(), int)
        columns[splits] = rows[self.features]
        return booster.predict(table[columns].T, num_threads=1).astype(np.float32)

    Booster.forest, Forest.predict = forest, predict


def blas() -> None:
    """BLAS, in place of the matrix tile that is written for LLVM."""
    from algos.kernels import kernel, product

    @kernel
    def add_product(left, rows, right, out):
        own = np.empty((len(rows), len(right)), np.float32)
        for row in range(len(rows)):
            for column in range(len(right)):
                own[row, column] = left[rows[row], column]
        result = own @ np.ascontiguousarray(right)
        for row in range(len(rows)):
            for column in range(right.shape[1]):
                out[row, column] += result[row, column]

    product.add_product = add_product


def no_mallopt() -> None:
    """The allocator's default settings."""
    from contest.cli import process

    process._MALLOC_OPTIONS.clear()


def unchanged() -> None:
    """The product as it is."""


VARIANTS = [each.__name__ for each in (unchanged, trees_alone, booster_predict, blas, no_mallopt)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=["github-2009", "beauty", "retail"])
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:

        def command(variant, *arguments):
            code = f"import benchmarks.ablations as a; a.{variant}(); import contest.__main__"
            # Compiled kernels that call the replaced one must not meet the usual ones.
            own = {"NUMBA_CACHE_DIR": f"{scratch}/kernels"} if variant == "blas" else {}
            return run(sys.executable, "-c", code, *arguments, "--json", env=os.environ | own)

        for variant in ("unchanged", "blas"):
            command(variant, "demo", f"{scratch}/{variant}")
        print("| Contest | Variant | Score | Seconds |\n|---|---|---|---|")
        for name in options.only:
            config, runs = options.data / CASES[name].config, {each: [] for each in VARIANTS}
            for variant in VARIANTS * options.rounds:
                with TemporaryDirectory() as out:
                    where = ("--config", config, "--out", out)
                    done = command(variant, "blend", *where)
                    key = config.with_name(CASES[name].key)
                    scored = contest("score", done.result["submission"], "--key", key, *where)
                runs[variant].append((scored.result["score"], done.seconds))
            for variant, own in runs.items():
                score, seconds = map(median, zip(*own, strict=True))
                print(f"| {name} | {variant} | {score:.4g} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
