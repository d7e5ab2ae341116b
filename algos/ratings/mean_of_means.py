"""The baseline that every other model should beat."""

import numpy as np

from algos.data.dataset import Dataset, Events
from algos.ratings.model import RatingModel, group_means, ratings_of


class MeanOfMeans(RatingModel):
    """The mean of the overall, the user's and the item's mean; the first stands in for gaps."""

    name = "mean_of_means"

    def estimate(self, known: Dataset, asked: Events, rng: np.random.Generator) -> np.ndarray:
        events, ratings = known.events, ratings_of(known.events)
        by_user = group_means(events.user, ratings, known.n_users)
        by_item = group_means(events.item, ratings, known.n_items)
        return (by_user[asked.user] + by_item[asked.item]) / 3
