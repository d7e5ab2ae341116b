"""Turn a column of dates or counts into Unix seconds, taking its spelling from the whole column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import duckdb

from submissions.errors import FileError
from submissions.tables.arrow import (
    as_arrow,
    as_numpy,
    is_empty,
    matches,
    positions,
    take,
    text,
    texts,
)
from submissions.tables.numbers import is_unknown, parse_numbers, plain_numbers
from submissions.tables.structured import connect
from submissions.tables.table import Table

_DAY = 86_400
# For each `time_format` that names a count: seconds per unit, and the Unix time of its zero.
UNITS = {
    "seconds": (1.0, 0),
    "milliseconds": (1e-3, 0),
    "microseconds": (1e-6, 0),
    "nanoseconds": (1e-9, 0),
    "days": (_DAY, 0),
    "weeks": (7 * _DAY, 0),
    "spreadsheet": (_DAY, -25_569 * _DAY),
}
_MONTHS = texts(
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
)
_PART = r"\d{1,4}|[a-z]{3,9}"
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?[-/., 年]+(?P<b>{_PART})(?:st|nd|rd|th)?[-/., 月]+"
    r"(?P<c>\d{1,4})[.日]?(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?[ \x{202f}]*(?:(?P<half>[ap])\.?m\.?)?)?"
    r" *(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_ASK = 'Mend it, or set `time_format` (such as "%d/%m/%Y %H:%M") for this table in the config.'


def parse_times(
    table: Table, name: str, time_format: str | None = None, *, required: bool = False
) -> np.ndarray:
    """Return float64 Unix seconds; UTC unless a value names its offset. Unknown is NaN."""
    column = table[name]
    known = ~is_unknown(column.values)
    if required:
        table.refuse(name, ~known[column.codes], "is not a time. Fill it in, or remove the row.")
    if time_format in UNITS:
        scale, zero = UNITS[time_format]
        return parse_numbers(table, name) * scale + zero
    values = take(column.values, known)

    def by_row(per_value: np.ndarray, gap: float | bool) -> np.ndarray:
        spread = np.full(len(known), gap)
        spread[known] = per_value
        return spread[column.codes]

    if not len(values):
        return np.full(len(column), np.nan)
    if time_format:
        readings = [_with_format(table, values, time_format)]
    elif (counts := plain_numbers(values)) is not None:
        readings = _from_counts(values, counts)
    else:
        readings = _from_dates(values)
    readings.sort(key=lambda reading: np.count_nonzero(~np.isfinite(reading)))
    best = readings[0]
    if not np.isfinite(best).all():
        problem = f"does not fit {time_format!r}" if time_format else "is not a time like the rest"
        table.refuse(name, by_row(~np.isfinite(best), False), f"{problem}. {_ASK}")
    for other in readings[1:]:
        if np.isfinite(other).all():
            table.refuse(name, by_row(other != best, False), _ambiguity(values))
    return by_row(best, np.nan)


def _ambiguity(values: pa.Array) -> str:
    if plain_numbers(values) is not None:
        doubt, choices = "a spreadsheet's day number", '"spreadsheet", "seconds" or "days"'
    else:
        doubt, choices = "day first or month first", 'such as "%d/%m/%Y" or "%m/%d/%Y %H:%M"'
    return (
        f"may be {doubt}, and no other row settles it. "
        f"Set `time_format` ({choices}) for this table in the config."
    )


def _with_format(table: Table, values: pa.Array, time_format: str) -> np.ndarray:
    with connect() as connection:
        connection.register("cells", pa.Table.from_arrays([values], ["cell"]))
        query = "SELECT coalesce(epoch(try_strptime(cell, ?)), 'nan'::DOUBLE) FROM cells"
        try:
            found = connection.sql(query, params=[time_format]).to_arrow_table()
        except duckdb.Error as error:
            raise FileError(
                f"{table.place(0)}: time_format {time_format!r} cannot be used ({error}). "
                f"Give strptime codes, or one of {', '.join(UNITS)}."
            ) from None
    return as_numpy(found[0].combine_chunks())


def _from_counts(values: pa.Array, counts: np.ndarray) -> list[np.ndarray]:
    low, high = counts.min(), counts.max()
    if 1e7 < low <= high < 1e8 or 1e13 < low <= high < 1e14:
        compact = matches(values, r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?$")
        if compact.mean() > 0.9:
            return _from_dates(values)
    if 1800 <= low <= high <= 2100 and (counts % 1 == 0).all():
        return [_midnight(counts, np.ones(1), np.ones(1))]
    if 25_569 <= low <= high <= 55_000:
        return [counts, counts * _DAY + UNITS["spreadsheet"][1]]
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds, so sizes tell the units apart.
    steps = np.searchsorted([1e11, 1e14, 1e17], np.abs(counts))
    usual = np.bincount(steps).argmax()
    return [np.where((steps == usual) | (counts == 0), counts / 1000.0**usual, np.nan)]


def _from_dates(values: pa.Array) -> list[np.ndarray]:
    for zone in (None, "UTC"):
        try:
            values[:50].cast(pa.timestamp("us", zone))  # failing is slow
            return [as_numpy(values.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6]
        except pa.ArrowInvalid:
            continue
    values = pc.utf8_lower(values)
    for compact, spelt in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
        (r"^(\d{4})(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
        (r"^(\d{4})-(\d\d)$", r"\1-\2-01"),
    ):
        values = pc.replace_substring_regex(values, compact, spelt)
    found = pc.extract_regex(values, _STAMP)
    parts = {
        field.name: pc.coalesce(part, text(""))
        for field, part in zip(found.type, found.flatten(), strict=True)
    }
    a, b, c = (_number(parts[name]) for name in "abc")
    year_first = matches(parts["a"], r"^\d{4}$")
    named_a, named_b = matches(parts["a"], "[a-z]"), matches(parts["b"], "[a-z]")
    year = np.where(matches(parts["c"], r"^\d\d$"), _century(c), np.where(c < 1000, np.nan, c))
    day_first, month_first = _midnight(year, b, a), _midnight(year, a, b)
    orders = [day_first, month_first]
    if matches(values, r"^\d\d-\d\d-\d\d\b").all():
        orders.append(_midnight(_century(a), b, c))
    settled = np.select([year_first, named_a], [_midnight(a, b, c), month_first], day_first)
    clock = _clock(parts)
    return [np.where(year_first | named_a | named_b, settled, order) + clock for order in orders]


def _century(year: np.ndarray) -> np.ndarray:
    return year + np.where(year < 69, 2000, 1900)


def _number(part: pa.Array) -> np.ndarray:
    """Digits as their value, a month's name as its number, anything else as 0."""
    digits = pc.if_else(as_arrow(matches(part, r"^\d")), part, text("0"))
    month = positions(pc.utf8_slice_codeunits(part, 0, 3), _MONTHS) + 1
    return as_numpy(pc.replace_substring(digits, ",", ".").cast(pa.float64())) + month


def _midnight(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(int).astype("datetime64[M]")
    firsts = (months, months + np.timedelta64(1, "M"))
    start, end = (first.astype("datetime64[D]").astype(int) for first in firsts)
    real = np.isfinite(year) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(real, (start + day - 1) * _DAY, np.nan)


def _clock(parts: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second = (_number(parts[name]) for name in ("hour", "minute", "second"))
    real = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(is_empty(parts["half"]), hour, hour % 12 + 12 * matches(parts["half"], "p"))
    offset = 60 * _number(parts["zone_hour"]) + _number(parts["zone_minute"])
    minute = minute - np.where(matches(parts["sign"], "-"), -offset, offset)
    return np.where(real, 3600 * hour + 60 * minute + second, np.nan)
