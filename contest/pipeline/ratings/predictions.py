"""Each model's predictions for the folds and the targets: cached, and made side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset, Events
from algos.data.matrices import row_lengths, summed
from algos.parallel import ordered_map
from algos.ratings.context import context
from blending.ratings import RatingRows
from contest.loading.contest import to_arrays
from contest.pipeline.cluster import cluster_map
from contest.pipeline.ratings.folds import Fold
from contest.pipeline.ratings.setup import Setup
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache, array_digest, digest

_FIT_BYTES = 400  # for each rating, roughly


@dataclass(frozen=True)
class Stage:
    """One fold, or the real task."""

    name: str
    key: str  # of the rows that it learns from and asks about
    asked: Events  # a fold's have ratings
    visible: np.ndarray | None = None

    def known(self, dataset: Dataset) -> Dataset:
        """Keep the rows that models may learn from."""
        if self.visible is None:
            return dataset
        return replace(dataset, events=dataset.events.take(self.visible))


@dataclass(frozen=True)
class Predictions:
    """The same code serves folds and targets, so learning and predicting cannot drift apart."""

    setup: Setup
    folds: list[Fold]
    cache: Cache
    progress: Progress
    options: RunOptions

    @property
    def seed(self) -> int:
        """The seed of every draw."""
        return self.options.seed

    @property
    def threads(self) -> int:
        """How many threads a step may use."""
        return self.options.threads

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
        return stage.known(self.dataset)

    def lengths(self, stage: Stage) -> np.ndarray:
        """Return the number of distinct items in the visible history of each asked row's user."""
        known = self.known(stage)
        rated = summed(known.events.user, known.events.item, 1, (known.n_users, known.n_items))
        return row_lengths(rated)[stage.asked.user]

    def of(self, names: Sequence[str], stages: Sequence[Stage]) -> dict[str, list[Arrays]]:
        """Return each model's `values` and `seconds` for each of the stages."""
        dataset, seed = self.dataset, self.seed
        models = {name: self.setup.models[name] for name in names}
        entries = {
            (name, at): (
                f"ratings/{stage.name}/{name}",
                digest(stage.key, model.model_dump(exclude={"enabled"})),
            )
            for name, model in models.items()
            for at, stage in enumerate(stages)
        }
        made = {
            task: found for task, entry in entries.items() if (found := self.cache.load(*entry))
        }

        def predict(task: tuple[str, int]) -> Arrays:
            model, stage, start = models[task[0]], stages[task[1]], perf_counter()
            values = model.predict(stage.known(dataset), stage.asked, seed)
            return {"values": values, "seconds": np.array(perf_counter() - start)}

        if missing := [task for task in entries if task not in made]:
            if self.options.scheduler:
                results = cluster_map(predict, missing, self.options.scheduler)
            else:
                size = _FIT_BYTES * len(dataset.events)
                results = ordered_map(predict, missing, self.options.at_once(size, size))
            tracked = self.progress.track(results, "Fitting rating models", len(missing))
            for task, arrays in zip(missing, tracked, strict=True):
                self.cache.store(*entries[task], arrays)
                made[task] = arrays
        return {name: [made[name, at] for at in range(len(stages))] for name in names}

    def rows(self, stages: Sequence[Stage]) -> RatingRows:
        """Return what the blend reads for the rows of one or more stages."""
        made = self.of(list(self.setup.models), stages)
        return RatingRows.stack(
            [
                RatingRows(
                    users=stage.asked.user,
                    groups=self.setup.groups.of(self.lengths(stage)),
                    predictions={name: each[at]["values"] for name, each in made.items()},
                    context=context(self.known(stage), stage.asked),
                )
                for at, stage in enumerate(stages)
            ]
        )
