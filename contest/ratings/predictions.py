"""Each model's predictions for the folds and the targets: cached, and made side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from algos.arrays import Arrays
from algos.dataset import Dataset, Events
from algos.matrices import row_lengths, summed
from algos.parallel import ordered_map
from algos.ratings.context import context
from blending.ratings import Rows
from contest.cache import Cache, array_digest, digest
from contest.loading.contest import to_arrays
from contest.progress import Progress
from contest.ratings.folds import Fold
from contest.ratings.setup import Setup


@dataclass(frozen=True)
class Stage:
    """One fold, or the real task."""

    name: str
    key: str  # of the rows that it learns from and asks about
    asked: Events  # a fold's have ratings
    visible: np.ndarray | None = None


@dataclass(frozen=True)
class Predictions:
    """The same code serves folds and targets, so learning and predicting cannot drift apart."""

    setup: Setup
    folds: list[Fold]
    cache: Cache
    progress: Progress
    seed: int
    threads: int

    @property
    def dataset(self) -> Dataset:
        """Every rating that may be learned from."""
        return self.setup.dataset

    @cached_property
    def real(self) -> Stage:
        """Every rating, and the targets."""
        parts = to_arrays({"dataset": self.dataset, "targets": self.setup.targets})
        return Stage("targets", digest(array_digest(parts), self.seed), self.setup.targets)

    @cached_property
    def holdouts(self) -> list[Stage]:
        """One stage for each fold."""
        data_key = array_digest(to_arrays({"dataset": self.dataset}))
        return [
            Stage(
                f"fold-{number}",
                digest(data_key, array_digest(vars(fold)), self.seed),
                self.dataset.events.take(fold.asked),
                fold.visible,
            )
            for number, fold in enumerate(self.folds, 1)
        ]

    def known(self, stage: Stage) -> Dataset:
        """Return what models may learn from."""
        if stage.visible is None:
            return self.dataset
        return replace(self.dataset, events=self.dataset.events.take(stage.visible))

    def lengths(self, stage: Stage) -> np.ndarray:
        """Return the number of distinct items in the visible history of each asked row's user."""
        known = self.known(stage)
        rated = summed(known.events.user, known.events.item, 1, (known.n_users, known.n_items))
        return row_lengths(rated)[stage.asked.user]

    def of(self, names: Sequence[str]) -> dict[str, list[Arrays]]:
        """Return each model's `values` and `seconds`: for every fold, then for the targets."""
        stages = [*self.holdouts, self.real]
        tasks = [(name, stage) for name in names for stage in stages]
        made = ordered_map(lambda task: self._predict(*task), tasks, self.threads)
        done = list(self.progress.track(made, "Fitting rating models", len(tasks)))
        return {name: done[at * len(stages) :][: len(stages)] for at, name in enumerate(names)}

    def rows(self) -> tuple[Rows, Rows]:
        """Return what the blend reads: for the rows of all folds, and for the targets."""
        made = self.of(list(self.setup.models))
        *held_out, targets = (
            Rows(
                users=stage.asked.user,
                groups=self.setup.groups.of(self.lengths(stage)),
                predictions={name: each[at]["values"] for name, each in made.items()},
                context=context(self.known(stage), stage.asked),
            )
            for at, stage in enumerate([*self.holdouts, self.real])
        )
        return Rows.stack(held_out or [targets.take(slice(0))]), targets

    def _predict(self, name: str, stage: Stage) -> Arrays:
        model = self.setup.models[name]

        def build() -> Arrays:
            start = perf_counter()
            values = model.predict(self.known(stage), stage.asked, self.seed)
            return {"values": values, "seconds": np.array(perf_counter() - start)}

        key = digest(stage.key, model.model_dump(exclude={"enabled"}))
        return self.cache.fetch(f"ratings/{stage.name}/{name}", key, build)
