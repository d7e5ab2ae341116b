"""Seed with a user's favourites, associate items that are like them, fit the public ratings."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveInt

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset, Events
from algos.data.matrices import summed
from algos.ratings.facts import centred
from algos.ratings.likeness import Likeness
from algos.ratings.model import RatingModel, Scale, ratings_of, row_starts
from algos.ratings.ridge import fit_users, shared_regression


class SeedSettings(BaseModel):
    """The settings that the rating model and the top-N source share."""

    favourite: float = Field(
        default=0.75, ge=0, le=1
    )  # Of the way up the scale: 4 of 5, or 8 of 10.
    seeds: PositiveInt = 200  # The most per user, which keeps the work linear.
    threshold: float = Field(default=0.5, ge=0, le=1)
    weights: dict[str, NonNegativeFloat] = {}  # By tag or number column.
    penalty: float = Field(default=5.0, ge=1e-6)  # Pulls a user's regression towards everybody's.

    def seeds_of(self, events: Events, n_users: int, scale: Scale) -> Candidates:
        """Return each user's favourites or, lacking any, their highest-rated items.

        Where there are too many, the higher rating wins, and then the lower item.
        """
        ratings, highest = ratings_of(events), np.full(n_users, -np.inf)
        np.maximum.at(highest, events.user, ratings)
        least = scale.low + (self.favourite - 1e-6) * (scale.high - scale.low)
        liked = events.take(ratings >= np.minimum(least, highest[events.user]))
        shape = (n_users, int(events.item.max(initial=0)) + 1)
        means = summed(liked.user, liked.item, ratings_of(liked), shape)
        means.data /= summed(liked.user, liked.item, 1, shape).data
        return Candidates.from_sparse(means).best(self.seeds)


def public_table(dataset: Dataset) -> np.ndarray:
    """Return items x public ratings, in half spreads from the mean, with zero for gaps."""
    return centred(list(dataset.items.public_ratings.values()), dataset.n_items) / 2


def lacks_public_ratings(dataset: Dataset) -> str | None:
    """Name what the regression is missing."""
    return None if dataset.items.public_ratings else "public_ratings in an [[items]] table"


class SeedAssociateFit(SeedSettings, RatingModel):
    """Each user's regression on the public ratings, and on how many seeds an item is like.

    Every asked row needs an answer, so here association is a regressor instead of a filter.
    """

    name = "seed_associate_fit"

    def missing(self, dataset: Dataset) -> str | None:
        return lacks_public_ratings(dataset)

    def estimate(self, known: Dataset, asked: Events, rng: np.random.Generator) -> np.ndarray:
        events, ratings = known.events, ratings_of(known.events)
        seeds = self.seeds_of(events, known.n_users, Scale.of(ratings))
        likeness, public = (
            Likeness.of(known.items, known.n_items, self.weights),
            public_table(known),
        )

        def association(rows: Events) -> np.ndarray:
            order, shares = np.argsort(rows.user, kind="stable"), np.empty(len(rows))
            wanted = Candidates(row_starts(rows.user, known.n_users), rows.item[order], shares)
            _, reached = likeness.to_seeds(seeds, wanted, self.threshold)
            # A seed is not compared with itself, so it must not count itself as a miss either.
            others = wanted.spread(seeds.lengths) - wanted.among(seeds.as_sparse(known.n_items))
            shares[order] = reached / (others + 1)
            return shares

        features = np.column_stack([public[events.item], association(events)])
        shared = shared_regression(features, ratings)
        table = np.column_stack([shared[0] + features @ shared[1:], features])
        rows = replace(events, item=np.arange(len(events), dtype=np.int32))
        own = fit_users(rows, known.n_users, table, np.full(len(shared), self.penalty))
        coefficients = (shared + own)[asked.user]
        features = np.column_stack([np.ones(len(asked)), public[asked.item], association(asked)])
        return np.einsum("rf,rf->r", coefficients, features)
