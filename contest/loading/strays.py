"""Find times and ratings that lie far from all the others: typing errors and placeholders.

One such time moves "now", and one such rating every mean, so neither may pass unseen.
"""

from collections.abc import Callable

import numpy as np

from submissions.tables.table import Table
from submissions.tables.text import counted, shown

_FEWEST_ROWS = 50  # below this, nothing shows what is usual
_FEW, _FEW_SHARE = 3, 0.002  # so many rows can be slips
_GROUP_SHARE = 0.05
_WIDE_GAP = 10  # against the widest gap among the neighbouring times
_NEIGHBOURS = 100
_FAR_OFF_SCALE = 3  # against the range of the other ratings
_PLACEHOLDERS = [10**digits - 1 for digits in range(2, 8)]
_OVERRIDE = "If that is wrong, set `keep_outliers = true` in [interactions]."

Note = Callable[[str], None]


def _beyond_a_gap(values: np.ndarray, counts: np.ndarray, far: bool) -> int | None:
    """Return the position of the last usual one among ascending, distinct times.

    A few rows are strays after any wide gap, unless the gap must be `far`: wider than the span
    of all before it. After such a gap, so is a larger group or one repeated value.
    """
    gaps, after = np.diff(values), counts.sum() - np.cumsum(counts)[:-1]
    few = after <= max(_FEW, _FEW_SHARE * counts.sum())
    group = after <= _GROUP_SHARE * counts.sum()
    group[-1:] = after[-1:] < counts.sum() / 2
    is_far = gaps > values[:-1] - values[np.searchsorted(np.cumsum(counts), counts.sum() // 20)]
    widest_before = np.append(np.inf, gaps[:-1])
    for at in np.flatnonzero(((few & (not far)) | (group & is_far)) & (gaps > widest_before)):
        if gaps[at] > _WIDE_GAP * gaps[:at][-max(_NEIGHBOURS, int(at) // 10) :].max():
            return int(at)
    return None


def _report(table: Table, name: str, rows: np.ndarray) -> str:
    row, others = rows.argmax(), np.count_nonzero(rows) - 1
    more = f", like {counted(others, 'other row')}," if others else ""
    return f"{table.place(row)}: {name} {shown(table[name][row])}{more}"


def without_stray_times(table: Table, name: str, times: np.ndarray, note: Note) -> np.ndarray:
    """Move strays to the nearer end of the other times. Many late ones are an error."""
    if len(times) < _FEWEST_ROWS:
        return times
    values, counts = np.unique(times, return_counts=True)
    if (at := _beyond_a_gap(values, counts, far=False)) is not None:
        late = times > values[at]
        if late.sum() > max(_FEW, _FEW_SHARE * len(times)):
            problem = (
                f"is far later than the rest, as {counted(late.sum(), 'row')} are. Correct or "
                "remove them; if they are right, set `keep_outliers = true` in [interactions]."
            )
            table.refuse(name, late, problem)
        note(
            f"{_report(table, name, late)} is far later than the rest, and is read as the "
            f"newest usual time. {_OVERRIDE}"
        )
        times = np.minimum(times, values[at])
        values, counts = values[: at + 1], counts[: at + 1]
    if (at := _beyond_a_gap(-values[::-1], counts[::-1], far=True)) is not None:
        first = values[::-1][at]
        note(
            f"{_report(table, name, times < first)} is far earlier than the rest, and is read as "
            f"the oldest usual time. {_OVERRIDE}"
        )
        times = np.maximum(times, first)
    return times


def off_the_scale(table: Table, name: str, ratings: np.ndarray, note: Note) -> np.ndarray:
    """Mark the ratings that lie far outside a bounded scale. A long tail has no such ratings."""
    if len(ratings) < _FEWEST_ROWS:
        return np.zeros(len(ratings), bool)
    values, counts = np.unique(ratings.astype(float), return_counts=True)
    middle = np.searchsorted(np.cumsum(counts), len(ratings) / 2)
    # The scale is the run of values around the median, up to a gap much wider than that run.
    low = high = int(middle)
    while high - low + 1 < len(values):
        span = values[high] - values[low] or np.abs(np.delete(values, low) - values[low]).min()
        reach = _FAR_OFF_SCALE * span
        wider = (
            np.searchsorted(values, values[low] - reach),
            np.searchsorted(values, values[high] + reach, "right") - 1,
        )
        if wider == (low, high):
            break
        low, high = map(int, wider)
    off = (ratings < values[low]) | (ratings > values[high])
    inner = np.quantile(ratings[~off], [0.005, 0.995])
    is_bounded = np.ptp(inner) >= (values[high] - values[low]) / 2
    # A value that many rows share is part of an uneven scale, unless it is like -1 or 999.
    is_code = (values < 0) & (values[low] >= 0) | np.isin(np.abs(values), _PLACEHOLDERS)
    is_odd = np.isin(ratings[off], values[~is_code]).sum() <= max(_FEW, _FEW_SHARE * len(off))
    if not (off.any() and is_bounded and is_odd):
        return np.zeros(len(ratings), bool)
    scale = f"{values[low]:g} to {values[high]:g}"
    note(
        f"{_report(table, name, off)} is far outside the scale of {scale}, and is read as no "
        f"rating. {_OVERRIDE}"
    )
    return off
