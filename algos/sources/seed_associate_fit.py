"""Items like a user's favourites, ranked by that user's regression on the public ratings."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates, PairScores, spans, starts_of
from algos.data.dataset import Dataset
from algos.data.training_set import TrainingSet
from algos.kernels.dense import DenseProduct
from algos.parallel import blocks
from algos.ratings.likeness import Likeness
from algos.ratings.model import Scale, ratings_of
from algos.ratings.ridge import shared_regression
from algos.ratings.seed_associate_fit import SeedSettings, lacks_public_ratings, public_table
from algos.sources.base import Question, Settings, Signal, Source
from algos.sources.predicted_rating import lacks_ratings, personal_ratings, scale_of

_ENTRIES_AT_ONCE = 2_000_000
_DEEPER = 6


class SeedAssociateFitSettings(SeedSettings, Settings):
    """Those of the rating model, and those of any source."""


@dataclass(frozen=True)
class AssociatePool:
    """Scores the items that are like some seed, or every item for a query with no seed."""

    ratings: DenseProduct
    seeds: Candidates
    likeness: Likeness
    threshold: float

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        """Walk down each query's ranking until k items are in its pool.

        Pools are mostly large, so this compares a few hundred items instead of the catalogue.
        """
        waiting, depth, lists = np.arange(len(self.seeds)), 3 * k, []
        queries: list[np.ndarray] = []
        while not queries or len(waiting):
            deeper = []
            for block in blocks(len(waiting), max(_ENTRIES_AT_ONCE // max(depth, 1), 1)):
                rows = waiting[block]
                part = self._of(rows)
                ranked = part.ratings.top(depth, None if skip is None else skip[rows], prior)
                found = ranked.take(part.pairs(ranked).total > 0).best(k)
                done = (found.lengths == k) | (ranked.lengths < depth)
                queries.append(rows[done])
                lists.append(_lists_of(found, np.flatnonzero(done)))
                deeper.append(rows[~done])
            waiting, depth = np.concatenate(deeper), depth * _DEEPER
        return _lists_of(Candidates.stack(lists), np.argsort(np.concatenate(queries)))

    def pairs(self, wanted: Candidates) -> PairScores:
        """Return the score, the best likeness to a seed, and the number of seeds that are alike."""
        best, reached = self.likeness.to_seeds(self.seeds, wanted, self.threshold)
        # With no column to compare, association can rule nothing out.
        open_pool = (self.seeds.lengths == 0) | (not self.likeness.weights.any())
        pooled = (reached > 0) | wanted.spread(open_pool)
        return PairScores(np.maximum(self.ratings.pairs(wanted).total, 0) * pooled, best, reached)

    def _of(self, queries: np.ndarray) -> AssociatePool:
        ratings = replace(self.ratings, left=self.ratings.left[queries])
        return replace(self, ratings=ratings, seeds=_lists_of(self.seeds, queries))


def _lists_of(lists: Candidates, queries: np.ndarray) -> Candidates:
    lengths = lists.lengths[queries]
    entries = spans(lists.indptr[queries], lengths)
    return Candidates(starts_of(lengths), lists.items[entries], lists.scores[entries])


def fit(train: TrainingSet, settings: SeedAssociateFitSettings) -> Arrays:
    """Fit everybody's regression, and lay the item table out for comparing."""
    dataset, events, scale = train.dataset, train.events, scale_of(train)
    public = public_table(dataset)
    shared = shared_regression(public[events.item], scale.standardise(ratings_of(events)))
    return {
        "items": np.column_stack([shared[0] + public @ shared[1:], public]),
        "scale": np.array(astuple(scale)),
        **vars(Likeness.of(dataset.items, dataset.n_items, settings.weights)),
    }


def ask(
    fitted: Arrays, question: Question, settings: SeedAssociateFitSettings
) -> dict[str, Signal]:
    """Seed and fit each history."""
    histories, scale = question.histories, Scale(*fitted["scale"])
    pool = AssociatePool(
        personal_ratings(histories, fitted["items"], scale, settings.penalty),
        settings.seeds_of(histories.events, len(histories), scale),
        Likeness(*(fitted[name] for name in ("tags", "sizes", "tag_columns", "weights"))),
        settings.threshold,
    )
    return {"": Signal(pool, detailed=True)}


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """It needs users' ratings and public ones."""
    return lacks_ratings(dataset, repeats) or lacks_public_ratings(dataset)


SOURCE = Source(
    name="seed_associate_fit", settings=SeedAssociateFitSettings, fit=fit, ask=ask, missing=missing
)
