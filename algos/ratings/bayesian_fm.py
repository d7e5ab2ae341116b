"""A Bayesian factorization machine over users, items, their facts and the time of rating.

The core is "timeSVD++ flipped" of Rendle, Zhang and Koren, "On the Difficulty of Evaluating
Baselines". Added are facts, a bias for each user's sittings, and a noise level for each user;
the calendar day has a bias but no factors.
"""

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.sparse import csr_array, eye_array

from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events, Facts
from algos.data.matrices import row_lengths, summed, transposed
from algos.data.tags import tag_columns
from algos.kernels.dense import positions_among
from algos.ratings.facts import number_table, shared_tags
from algos.ratings.gibbs import FeatureBlock, Sampler
from algos.ratings.model import RatingModel, positions, ratings_of, user_periods


class BayesianFm(RatingModel):
    """Averages the predictions of a Gibbs chain; averaging its parameters would not work."""

    name = "bayesian_fm"

    rank: int = Field(default=16, ge=0, le=512)
    sweeps: int = Field(default=150, ge=1)  # Those that are averaged, after the burn-in.
    burn_in: int = Field(default=5, ge=0)
    start_spread: float = Field(default=0.1, gt=0, le=1)
    facts: bool = True
    # In seconds. A user's mood lasts for moments, for a visit, and for a season.
    sittings: tuple[PositiveFloat, ...] = (20, 120, 600, 3600, 86_400, 30 * 86_400)
    user_noise: bool = True
    noise_prior: PositiveFloat = 10.0  # Ratings' worth of belief that a user is like the rest.

    def estimate(self, known: Dataset, asked: Events, rng: np.random.Generator) -> np.ndarray:
        events = known.events
        blocks = self.blocks(known, asked)
        sampler = Sampler(blocks, ratings_of(events), self.rank, self.start_spread, rng)
        _, raters, counts = np.unique(events.user, return_inverse=True, return_counts=True)
        precisions, total = np.ones(len(counts)), np.zeros(len(asked))
        for sweep in range(self.burn_in + self.sweeps):
            squares = np.bincount(raters, sampler.errors**2)
            overall = rng.gamma((len(events) + 1) / 2, 2 / (1 + (precisions * squares).sum()))
            if self.user_noise:
                prior = self.noise_prior
                precisions = rng.gamma((prior + counts) / 2, 2 / (prior + overall * squares))
            sampler.sweep(overall * precisions[raters])
            if sweep >= self.burn_in:
                total += sampler.predict(sampler.asked)
        return total / self.sweeps

    def blocks(self, known: Dataset, asked: Events) -> list[FeatureBlock]:
        """Describe the ratings and the asked rows by features that only the ratings define."""
        events = known.events
        rated = summed(events.user, events.item, 1, (known.n_users, known.n_items))
        blocks = [
            self._entities(events.user, asked.user, rated, known.users),
            self._entities(events.item, asked.item, transposed(rated), known.items),
        ]
        if events.time is not None and asked.time is not None:
            days = (events.time // SECONDS_PER_DAY, asked.time // SECONDS_PER_DAY)
            blocks.append(_one_hot(*days))
            for seconds in self.sittings:
                sittings = (user_periods(events, seconds), user_periods(asked, seconds))
                blocks.append(_one_hot(*sittings))
        return blocks

    def _entities(
        self, known: np.ndarray, asked: np.ndarray, partners: csr_array, facts: Facts
    ) -> FeatureBlock:
        """Describe users, or items: who they are, what they met, and their facts."""
        size, rated = partners.shape[0], np.unique(known)
        identity = eye_array(len(rated) + 1, format="csr")[positions(rated, np.arange(size))]
        groups = [identity, shared_tags(partners, rated, least=1)]
        if self.facts:
            groups += [shared_tags(tags, rated) for tags in tag_columns(facts).values()]
            groups.append(csr_array(number_table(facts, size)))
        # A table may list far more items than anybody rated or asks about.
        used = np.union1d(rated, asked)
        # The busiest rows stand together, where they stay in the CPU's cache.
        used = used[np.argsort(-row_lengths(partners)[used], kind="stable")]
        return FeatureBlock(
            groups=[group[used] for group in groups],
            known=positions_among(used, known),
            asked=positions_among(used, asked),
        )


def _one_hot(known: np.ndarray, asked: np.ndarray) -> FeatureBlock:
    """Give each known value a bias, and all others one that no rating moves from its prior."""
    values, rows = np.unique(known, return_inverse=True)
    features = eye_array(len(values) + 1, format="csr")
    return FeatureBlock(
        groups=[features], known=rows, asked=positions(values, asked), interacts=False
    )
