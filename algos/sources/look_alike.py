"""Near-copies: items with almost the same amounts of the same tags, as a fork has of its parent.

Each item gets fingerprints at several resolutions. A fingerprint's weight is split among the
items that have it, so a rare match counts for much and a common one for little.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.matrices import (
    binary,
    pruned,
    row_lengths,
    row_numbers,
    row_shares,
    row_sums,
    scaled,
    summed,
    transposed,
)
from algos.data.tags import joined
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source

# Widths of the bins of log(amount): for an item's total under its set of tags, and for each tag.
_TOTAL_BINS = (0.002, 0.006, 0.02, 0.05, 0.12, 0.3, 0.8)
_TAG_BINS = (1e-5, 0.03)
_FEWEST_DISTINCT_WEIGHTS = 50


class LookAlikeSettings(Settings):
    items_per_fingerprint: PositiveInt = 20
    seeds: PositiveInt = 10


def _amounts(dataset: Dataset) -> list[csr_array]:
    """Return the tag columns that hold measurements, with shares turned back into amounts."""
    columns, facts = [], dataset.items
    for name, tags in facts.tags.items():
        if (totals := facts.numbers.get(facts.totals.get(name, ""))) is not None:
            columns.append(scaled(tags, rows=np.fmax(totals, 1)))
        elif len(np.unique(tags.data[:10_000])) >= _FEWEST_DISTINCT_WEIGHTS:
            columns.append(tags)
    return [tags for tags in columns if tags.nnz]


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Plain tags are `same_tag`'s."""
    return None if _amounts(dataset) else "item tags with measured weights"


def _fingerprints(amounts: csr_array) -> Iterator[csr_array]:
    """Yield items x fingerprints for each resolution, without those that only one item has."""

    def binned(items: np.ndarray, kinds: np.ndarray, sizes: np.ndarray, width: float) -> csr_array:
        codes = (kinds.astype(np.int64) << 32) + np.floor(np.log(sizes) / width).astype(np.int64)
        _, prints, counts = np.unique(codes, return_inverse=True, return_counts=True)
        shared = counts[prints] > 1
        return summed(items[shared], prints[shared], 1, (amounts.shape[0], len(counts)))

    measured = np.flatnonzero(row_lengths(amounts))
    lots = np.random.default_rng(0).integers(2**40, size=amounts.shape[1]).astype(np.float64)
    tag_sets = np.unique((binary(amounts) @ lots)[measured], return_inverse=True)[1]
    for width in _TOTAL_BINS:
        yield binned(measured, tag_sets, row_sums(amounts)[measured], width)
    for width in _TAG_BINS:
        yield binned(row_numbers(amounts), amounts.indices, amounts.data, width)


def fit(train: TrainingSet, settings: LookAlikeSettings) -> Arrays:
    """Split each fingerprint among its items by popularity: an original outdraws its copies."""
    prints = joined([each for tags in _amounts(train.dataset) for each in _fingerprints(tags)])
    members = row_shares(transposed(scaled(prints, rows=train.item_counts + 0.2)))
    return {
        "prints": prints,
        "members": pruned(members, settings.items_per_fingerprint, train.threads),
        "shares": transposed(members),
        "even_shares": transposed(row_shares(transposed(prints))),
    }


def ask(fitted: Arrays, question: Question, settings: LookAlikeSettings) -> dict[str, Signal]:
    """Score the near-copies, and what the users of the likeliest originals also have."""
    histories = question.histories
    prints = histories.weighted @ fitted["prints"]
    copies = SparseProduct(prints, fitted["members"], whole=fitted["shares"])
    originals = copies.top(settings.seeds, histories.seen).as_sparse(histories.dataset.n_items)
    evenly = SparseProduct(prints, fitted["members"], whole=fitted["even_shares"])
    return {
        "": Signal(copies, detailed=True),
        "evenly": Signal(evenly, retrieves=False, detailed=True),
        "further": Signal(SparseProduct(originals, question.fitted["rp3beta"]["walk"])),
    }


SOURCE = Source(
    name="look_alike",
    settings=LookAlikeSettings,
    fit=fit,
    ask=ask,
    missing=missing,
    depends_on=("rp3beta",),
)
