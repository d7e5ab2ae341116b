"""How alike the item table makes two items: a weighted mean over the columns that both have.

A tag column gives the Jaccard overlap, and a number column the smaller value over the larger.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Facts
from algos.data.matrices import row_lengths
from algos.data.tags import joined
from algos.errors import AlgorithmError
from algos.kernels import kernel, unsigned

# By default the tag columns share this much of the weight, and the number columns the rest.
_TAGS_SHARE = 0.9
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Likeness:
    """The item table, laid out for comparing pairs. No items x items matrix is ever built."""

    tags: csr_array  # items x the tags of all columns, one column's after another's
    sizes: np.ndarray  # items x columns: the number of tags, or the number; 0 where unknown
    tag_columns: np.ndarray  # the column of each tag
    weights: np.ndarray  # per column, tags first

    @classmethod
    def of(cls, facts: Facts, n_items: int, weights: Mapping[str, float]) -> Self:
        """Weigh the columns as given, leaving the others out; with no weights, use them all."""
        defaults = {name: _TAGS_SHARE / len(facts.tags) for name in facts.tags}
        defaults |= {name: (1 - _TAGS_SHARE) / len(facts.numbers) for name in facts.numbers}
        if unknown := sorted(set(weights) - set(defaults)):
            raise AlgorithmError(
                f"[sources.seed_associate_fit] weights: {unknown[0]!r} is no tag or number column "
                f"of the items. Choose from: {', '.join(defaults) or 'none'}."
            )
        tags = list(facts.tags.values())
        sizes = [*map(row_lengths, tags), *(np.fmax(each, 0) for each in facts.numbers.values())]
        names = [*facts.tags, *facts.numbers]
        return cls(
            joined(tags or [csr_array((n_items, 0))]),
            np.array(sizes, np.float64).reshape(len(names), n_items).T.copy(),
            np.repeat(np.arange(len(tags), dtype=np.uint32), [each.shape[1] for each in tags]),
            np.array([(weights or defaults).get(name, 0) for name in names], np.float64),
        )

    def to_seeds(
        self, seeds: Candidates, wanted: Candidates, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compare each wanted item with its query's seeds, other than itself.

        Returns its best likeness, in [0, 1], and how many seeds reach `threshold`.
        """
        first_number = int(self.tag_columns[-1]) + 1 if len(self.tag_columns) else 0
        return _to_seeds(
            *(seeds.indptr, unsigned(seeds.items), wanted.indptr, unsigned(wanted.items)),
            *(unsigned(self.tags.indptr), unsigned(self.tags.indices), self.tag_columns),
            *(self.sizes, self.weights, first_number, threshold - _ROUNDING),
        )


@kernel
def _to_seeds(
    seed_starts: np.ndarray,
    seeds: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    tag_starts: np.ndarray,
    tags: np.ndarray,
    tag_columns: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    first_number: int,
    threshold: float,
) -> tuple[np.ndarray, np.ndarray]:
    best, reached = np.zeros(len(items), np.float32), np.zeros(len(items), np.float32)
    held, shared = np.zeros(len(tag_columns), np.float32), np.zeros(len(weights), np.float32)
    for query in range(len(starts) - 1):
        for entry in range(starts[query], starts[query + 1]):
            item = items[entry]
            for position in range(tag_starts[item], tag_starts[item + 1]):
                held[tags[position]] = 1
            for place in range(seed_starts[query], seed_starts[query + 1]):
                seed = seeds[place]
                if seed == item:
                    continue
                for position in range(tag_starts[seed], tag_starts[seed + 1]):
                    shared[tag_columns[tags[position]]] += held[tags[position]]
                total = weight = 0.0
                for column in range(len(weights)):
                    ours, theirs, both = sizes[item, column], sizes[seed, column], shared[column]
                    shared[column] = 0
                    if ours > 0 and theirs > 0:
                        weight += weights[column]
                        if column < first_number:
                            total += weights[column] * both / (ours + theirs - both)
                        else:
                            total += weights[column] * min(ours, theirs) / max(ours, theirs)
                likeness = total / weight if weight > 0 else 0.0
                best[entry] = max(best[entry], likeness)
                reached[entry] += likeness >= threshold
            for position in range(tag_starts[item], tag_starts[item + 1]):
                held[tags[position]] = 0
    return best, reached
