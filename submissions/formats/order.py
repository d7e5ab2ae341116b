"""Tell what the order of a file's lists means: its own scores, its ties, or nothing at all."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import gammaln

from submissions.formats.reading import Lists
from submissions.formats.shape import Shape
from submissions.tables.arrow import as_numpy
from submissions.tables.numbers import parse_numbers

_NEARLY_ALL = 0.95
_LOG_COINCIDENCE = np.log(1e9)


def scores_of(shape: Shape, lists: Lists) -> np.ndarray | None:
    """Return the score that the file gives each listed item, if it has such a column."""
    if (name := shape.columns.get("score")) is None:
        return None
    table = shape.read([name])
    return parse_numbers(table, name, required=True)[np.searchsorted(table.lines, lists.lines)]


def sorted_by_id(user: np.ndarray, item: np.ndarray, ids: pa.Array) -> bool:
    """Return whether nearly every list rises, or falls, by its ids as numbers or as text.

    `item` holds positions in `ids`. A few short lists may do so by chance, and prove nothing.
    """
    lengths, same_list = np.bincount(user), user[1:] == user[:-1]
    evidence = gammaln(lengths + 1)  # minus the log of the chance that a list is sorted
    if evidence.sum() < _LOG_COINCIDENCE:
        return False
    # Shorter first is the order of whole numbers, also after a common prefix.
    keys = pa.RecordBatch.from_arrays(
        [pc.utf8_length(ids), ids, pc.utf8_lower(ids)], ["length", "id", "lower"]
    )
    for names in (["length", "id"], ["id"], ["lower"]):
        order = as_numpy(pc.sort_indices(keys, [(name, "ascending") for name in names]))
        place = np.argsort(order)[item]
        for breaks in (place[1:] < place[:-1], place[1:] > place[:-1]):
            broken = np.bincount(user[1:][breaks & same_list], minlength=len(lengths)) > 0
            if evidence[~broken].sum() >= _NEARLY_ALL * evidence.sum():
                return True
    return False
