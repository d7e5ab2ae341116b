"""Re-rank greedily, lowering items that share a tag with those already chosen."""

from collections.abc import Iterable, Mapping

import numpy as np

from algos.data.candidates import Candidates
from algos.data.dataset import Facts
from algos.data.matrices import pruned, row_lengths, scaled
from algos.data.tags import rarity
from algos.kernels import kernel

_USUAL_STRENGTH = 0.8


def main_tags(facts: Facts) -> dict[str, np.ndarray]:
    """Return each item's one tag per column, or -1.

    Columns with one tag an item, such as an owner, are used if there are any. Otherwise an
    item's rarest tag in each column stands for it.
    """
    filled = {name: tags for name, tags in facts.tags.items() if tags.nnz}
    single = {name: tags for name, tags in filled.items() if row_lengths(tags).max() == 1}
    mains = {}
    for name, tags in (single or filled).items():
        rarest = tags if single else pruned(scaled(tags, columns=rarity(tags)), 1, threads=1)
        mains[name] = np.full(tags.shape[0], -1, np.int32)
        mains[name][row_lengths(rarest) > 0] = rarest.indices
    return mains


def default_strengths(facts: Facts, columns: Iterable[str]) -> dict[str, float]:
    """Return a factor for each column, for use where none has been learned."""
    return {name: facts.diversity.get(name, _USUAL_STRENGTH) for name in columns}


def rerank(
    candidates: Candidates, tags: Mapping[str, np.ndarray], strengths: Mapping[str, float]
) -> Candidates:
    """Return the same entries with each score as it stood when the item was chosen.

    Each chosen item multiplies the rest that share its tag by that column's strength, which is
    at most 1. Scores must not be negative. The lower item wins a tie.
    """
    columns = [name for name, strength in strengths.items() if strength < 1]
    if not columns:
        return candidates
    labels = np.stack([tags[name][candidates.items] for name in columns])
    factors = np.array([strengths[name] for name in columns], np.float32)
    scores = candidates.scores.copy()
    _choose(candidates.indptr, candidates.items, scores, labels, factors)
    return candidates.rescored(scores)


@kernel
def _choose(
    indptr: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    factors: np.ndarray,
) -> None:
    chosen = np.zeros(len(items), np.bool_)
    for query in range(len(indptr) - 1):
        start, stop = indptr[query], indptr[query + 1]
        for _ in range(start, stop):
            best = -1
            for entry in range(start, stop):
                if not chosen[entry] and (
                    best < 0
                    or scores[entry] > scores[best]
                    or (scores[entry] == scores[best] and items[entry] < items[best])
                ):
                    best = entry
            chosen[best] = True
            for column in range(len(factors)):
                if labels[column, best] >= 0:
                    for entry in range(start, stop):
                        if labels[column, entry] == labels[column, best] and not chosen[entry]:
                            scores[entry] *= factors[column]
