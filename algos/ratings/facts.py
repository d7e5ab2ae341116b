"""Item and user facts as the rating models take them."""

import numpy as np
from scipy.sparse import csr_array

from algos.data.dataset import Facts
from algos.data.matrices import binary, column_lengths, unit_rows
from algos.data.ranks import ranked

_FARTHEST = 4.0  # Spreads; one wild number must not swamp a regression.


def centred(columns: list[np.ndarray], size: int) -> np.ndarray:
    """Return size x columns values in spreads from each column's mean, with zero for gaps."""
    table = np.zeros((size, len(columns)))
    for position, values in enumerate(columns):
        present = np.isfinite(values)
        known = values[present].astype(np.float64)
        if len(known) and np.ptp(known) > 0:
            table[present, position] = (known - known.mean()) / known.std()
    return np.clip(table, -_FARTHEST, _FARTHEST)


def number_table(facts: Facts, size: int) -> np.ndarray:
    """Return public ratings, other numbers by rank, and marks for their gaps, all centred."""
    others = [*facts.numbers.values(), *([] if facts.created is None else [facts.created])]
    columns = [*facts.public_ratings.values(), *map(ranked, others)]
    return centred(columns + [np.isnan(values) for values in columns], size)


def shared_tags(tags: csr_array, rated: np.ndarray, least: int = 2) -> csr_array:
    """Keep the tags that at least `least` of the `rated` rows have, in rows of length 1."""
    shared = np.flatnonzero(column_lengths(tags[rated]) >= least)
    return unit_rows(binary(tags[:, shared]))
