"""Neighbours found through narrow tags: people who follow the same owners, brands or artists.

Most items of a long-tailed catalogue have too few users to say anything, but their tags do.
"""

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.matrices import (
    column_lengths,
    inverse_power,
    pruned,
    row_shares,
    scaled,
    transposed,
    unit_rows,
    with_values,
)
from algos.data.tags import is_narrow, joined
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source
from algos.sources.user_knn import nearest_users


class TagKnnSettings(Settings):
    neighbours: PositiveInt = 100
    users_per_tag: PositiveInt = 1000
    items_per_tag: PositiveInt = 20


def _narrow_tags(dataset: Dataset) -> list[csr_array]:
    return [tags for tags in dataset.items.tags.values() if is_narrow(tags)]


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Broad tags such as genres would make everyone a neighbour."""
    return None if _narrow_tags(dataset) else "narrow item tags, such as an owner or a brand"


def _profiles(history: csr_array, tags: csr_array) -> csr_array:
    counts = history @ tags
    return unit_rows(with_values(counts, np.log1p(counts.data)))


def fit(train: TrainingSet, settings: TagKnnSettings) -> Arrays:
    """Profile users by tags, and split each tag among its items by their popularity."""
    tags = joined(_narrow_tags(train.dataset))
    profiles = _profiles(train.fitted["user_knn"]["items"], tags)
    followers = column_lengths(profiles)
    users = transposed(scaled(profiles, columns=1 / np.log(3 + followers)))
    members = row_shares(transposed(scaled(tags, rows=train.item_counts + 0.5)))
    return {
        "tags": tags,
        "profiles": scaled(profiles, columns=inverse_power(followers, 0.2)),
        "users": pruned(users, settings.users_per_tag, train.threads),
        "members": pruned(members, settings.items_per_tag, train.threads),
        "shares": transposed(members),
    }


def ask(fitted: Arrays, question: Question, settings: TagKnnSettings) -> dict[str, Signal]:
    """Score the neighbours' items, and the items of the neighbours' tags."""
    histories = question.histories
    own = _profiles(histories.weighted, fitted["tags"])
    nearest = nearest_users(histories, own, fitted["users"], settings.neighbours)
    votes = with_values(nearest, nearest.data**2)
    liked = SparseProduct(votes, fitted["profiles"]).top(3 * settings.neighbours)
    tags = liked.as_sparse(own.shape[1])
    return {
        "": Signal(SparseProduct(votes, question.fitted["user_knn"]["items"]), detailed=True),
        "through_tags": Signal(SparseProduct(tags, fitted["members"], whole=fitted["shares"])),
    }


SOURCE = Source(
    name="tag_knn",
    settings=TagKnnSettings,
    fit=fit,
    ask=ask,
    missing=missing,
    depends_on=("user_knn",),
)
