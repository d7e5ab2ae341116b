"""`item_knn`, trusting a neighbour more when its tags, words and creation date are alike too."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY
from algos.data.tags import joined, lacks_tags, tag_columns, tag_vectors
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, row_dots
from algos.parallel import blocks, ordered_map
from algos.sources.base import Question, Settings, Signal, Source


class ItemKnnAllSettings(Settings):
    boost: NonNegativeFloat = 2.0
    created_days: PositiveFloat = 60.0


def fit(train: TrainingSet, settings: ItemKnnAllSettings) -> Arrays:
    """Multiply each similarity by 1 + boost * (the sum of the pair's likenesses, each 0 to 1).

    Only the new values are kept; they belong to the entries of `item_knn`'s matrix.
    """
    similar, facts = train.fitted["item_knn"]["similar"], train.dataset.items
    vectors = joined([tag_vectors(tags) for tags in tag_columns(facts).values()])
    days = None if facts.created is None else (facts.created / SECONDS_PER_DAY).astype(np.float32)

    def raise_block(block: slice) -> np.ndarray:
        pairs = Candidates.from_sparse(similar[block])
        likeness = row_dots(vectors[block], vectors, pairs).total
        if days is not None:
            apart = np.abs(pairs.spread(days[block]) - days[pairs.items])
            likeness += np.fmax(np.exp(apart / np.float32(-settings.created_days)), 0)
        return pairs.scores * (1 + settings.boost * likeness)

    parts = ordered_map(raise_block, blocks(similar.shape[0], 4096), train.threads)
    return {"values": np.concatenate(list(parts))}


def ask(fitted: Arrays, question: Question, settings: ItemKnnAllSettings) -> dict[str, Signal]:
    """Sum the history's raised similarities."""
    similar = question.fitted["item_knn"]["similar"]
    raised = csr_array((fitted["values"], similar.indices, similar.indptr), similar.shape)
    return {"": Signal(SparseProduct(question.histories.weighted, raised))}


SOURCE = Source(
    name="item_knn_all",
    settings=ItemKnnAllSettings,
    fit=fit,
    ask=ask,
    missing=lacks_tags,
    depends_on=("item_knn",),
)
