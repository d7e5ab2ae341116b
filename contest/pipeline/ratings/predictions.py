"""Each model's predictions for the folds and the targets: cached, and made side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from algos.data.arrays import Arrays, array_digest, digest, stacked
from algos.data.dataset import Dataset, Events
from algos.data.matrices import row_lengths, summed
from algos.parallel import ordered_map
from algos.ratings.context import context
from algos.ratings.model import ratings_of
from algos.splits.matching import matching_weights
from algos.splits.rating_folds import HeldOutRatings
from blending.ratings.blender import RatingRows
from blending.validation.rating_estimate import RatingEstimator
from contest.pipeline.cluster import cluster_map
from contest.pipeline.ratings.setup import RatingSetup
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.records import to_arrays


@dataclass(frozen=True)
class RatingFold:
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

    setup: RatingSetup
    held_out: list[HeldOutRatings]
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
    def real(self) -> RatingFold:
        """Every rating, and the targets."""
        parts = to_arrays({"dataset": self.dataset, "targets": self.setup.targets})
        return RatingFold("targets", digest(array_digest(parts), self.seed), self.setup.targets)

    @cached_property
    def holdouts(self) -> list[RatingFold]:
        """The folds of held-out ratings."""
        data_key = array_digest(to_arrays({"dataset": self.dataset}))
        return [
            RatingFold(
                f"fold-{number}",
                digest(data_key, array_digest(vars(fold)), self.seed),
                self.dataset.events.take(fold.asked),
                fold.visible,
            )
            for number, fold in enumerate(self.held_out, 1)
        ]

    def known(self, fold: RatingFold) -> Dataset:
        """Return what models may learn from."""
        return fold.known(self.dataset)

    def lengths(self, fold: RatingFold) -> np.ndarray:
        """Return the number of distinct items in the visible history of each asked row's user."""
        known = self.known(fold)
        rated = summed(known.events.user, known.events.item, 1, (known.n_users, known.n_items))
        return row_lengths(rated)[fold.asked.user]

    def estimator(self, random_folds: bool) -> RatingEstimator:
        """Gather the folds' rows, and weight them to stand for the targets."""

        def joined(parts: list[np.ndarray]) -> np.ndarray:
            return np.concatenate(parts or [np.zeros(0, int)])

        users = joined([fold.asked.user for fold in self.holdouts])
        lengths, wanted = joined(list(map(self.lengths, self.holdouts))), self.lengths(self.real)
        if random_folds:
            # Folds shorten every history alike, so users are matched by their whole ones.
            whole = np.bincount(self.dataset.events.user, minlength=self.dataset.n_users)
            lengths, wanted = whole[users] * (lengths > 0), whole[self.real.asked.user]
        return RatingEstimator(
            joined([ratings_of(fold.asked) for fold in self.holdouts]).astype(np.float64),
            users,
            joined([np.full(len(fold.asked), at) for at, fold in enumerate(self.holdouts)]),
            matching_weights(lengths, wanted),
        )

    def of(self, names: Sequence[str], folds: Sequence[RatingFold]) -> dict[str, list[Arrays]]:
        """Return each model's `values` and `seconds` for each of the folds."""
        dataset, seed = self.dataset, self.seed
        models = {name: self.setup.models[name] for name in names}
        entries = {
            (name, at): (
                f"ratings/{fold.name}/{name}",
                digest(fold.key, model.model_dump(exclude={"enabled"})),
            )
            for name, model in models.items()
            for at, fold in enumerate(folds)
        }
        made = {
            task: found for task, entry in entries.items() if (found := self.cache.load(*entry))
        }

        def predict(task: tuple[str, int]) -> Arrays:
            model, fold, start = models[task[0]], folds[task[1]], perf_counter()
            values = model.predict(fold.known(dataset), fold.asked, seed)
            return {"values": values, "seconds": np.array(perf_counter() - start)}

        if missing := [task for task in entries if task not in made]:
            if self.options.scheduler:
                results = cluster_map(predict, missing, self.options.scheduler)
            else:
                results = ordered_map(predict, missing, self.options.at_once)
            tracked = self.progress.track(results, "Fitting rating models", len(missing))
            for task, arrays in zip(missing, tracked, strict=True):
                self.cache.store(*entries[task], arrays)
                made[task] = arrays
        return {name: [made[name, at] for at in range(len(folds))] for name in names}

    def rows(self, folds: Sequence[RatingFold]) -> RatingRows:
        """Return what the blend reads for the rows of one or more folds."""
        made = self.of(list(self.setup.models), folds)
        return stacked(
            [
                RatingRows(
                    users=fold.asked.user,
                    groups=self.setup.groups.of(self.lengths(fold)),
                    predictions={name: each[at]["values"] for name, each in made.items()},
                    context=context(self.known(fold), fold.asked),
                )
                for at, fold in enumerate(folds)
            ]
        )
