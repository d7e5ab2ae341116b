"""How much more than others the users with the same facts take an item's kind, such as a genre.

It serves items that are too rare to be on a segment's own chart.
"""

import numpy as np
from pydantic import PositiveFloat
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.matrices import inverse_power, row_shares, row_sums, scaled, transposed
from algos.data.tags import is_narrow, joined
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source
from algos.sources.popular import user_segments


class SegmentTagsSettings(Settings):
    shrinkage: PositiveFloat = 50.0  # a segment with this many rows counts half


def _broad_tags(dataset: Dataset) -> list[csr_array]:
    return [tags for tags in dataset.items.tags.values() if not is_narrow(tags)]


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Both sides need columns."""
    if (dataset.users.tags or dataset.users.numbers) and _broad_tags(dataset):
        return None
    return "users' tags or numbers, and broad item tags such as a genre"


def fit(train: TrainingSet, settings: SegmentTagsSettings) -> Arrays:
    """Find each tag's lift in each segment: its share there, over its share among everyone."""
    tags = joined([row_shares(each) for each in _broad_tags(train.dataset)])
    segments = joined([row_shares(each) for each in user_segments(train).values()])
    rows = segments.T @ train.user_counts + np.float32(settings.shrinkage)
    held = train.seen @ tags
    usual = row_sums(held.T) / np.float32(max(train.seen.nnz, 1))
    lifts = scaled(transposed(segments) @ held, 1 / rows, inverse_power(usual, 1))
    shares = row_shares(tags)
    return {
        "segments": row_shares(segments),
        "lifts": lifts,
        "tags": shares,
        "items": transposed(shares),
    }


def ask(fitted: Arrays, question: Question, settings: SegmentTagsSettings) -> dict[str, Signal]:
    """Average the lifts over the user's segments and the item's tags."""
    lifts = fitted["segments"][question.histories.users] @ fitted["lifts"]
    return {
        "": Signal(SparseProduct(lifts, fitted["items"], whole=fitted["tags"]), retrieves=False)
    }


SOURCE = Source(
    name="segment_tags",
    settings=SegmentTagsSettings,
    fit=fit,
    ask=ask,
    missing=missing,
    has_list=False,
)
