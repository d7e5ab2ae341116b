"""Turn a column of dates or counts into Unix seconds, taking its spelling from the whole column."""

__lazy_modules__ = ["duckdb"]

import re
from contextlib import suppress
from datetime import UTC, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.tables.arrow import as_floats, as_numpy, is_empty, matches, take, texts
from submissions.tables.numbers import is_unknown, parse_numbers, plain_numbers, typed_numbers
from submissions.tables.structured import connect
from submissions.tables.table import Column, Table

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
_STAMP = (
    r"^(?P<date>.*?)(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?[ \x{202f}]*(?:(?P<half>[ap])\.?m\.?)?"
    r" *(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
# A date's words, with months in three letters. Only a whole column can settle the other orders.
_SURE = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %m")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_ASK = 'Mend it, or set `time_format` (such as "%d/%m/%Y %H:%M") for this table in the config.'


def parse_times(
    table: Table, name: str, time_format: str | None = None, *, required: bool = False
) -> np.ndarray:
    """Return float64 Unix seconds; UTC unless a value names its offset. Unknown is NaN.

    A `required` time is an event's. Only others, such as release dates, can be bare years.
    """
    cells, counts = table.typed(name), typed_numbers(table, name)
    if cells is not None and (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        readings = [_seconds(cells)]
        unknown = np.isnan(readings[0])
    elif time_format in UNITS:
        readings = [parse_numbers(table, name) * UNITS[time_format][0] + UNITS[time_format][1]]
        unknown = np.isnan(readings[0])
    elif counts is not None and not time_format:
        readings, unknown = _from_counts(counts, years=not required), np.isnan(counts)
    else:
        column = table[name]
        known = ~is_unknown(column.values)
        values, unknown = take(column.values, known), ~known[column.codes]
        if time_format:
            readings = [_with_format(table, values, time_format)]
        elif (counts := plain_numbers(values)) is not None:
            readings = _from_counts(counts, years=not required)
        else:
            readings = _from_dates(values)
        rows = np.where(known, np.cumsum(known) - 1, -1).astype(np.int32)[column.codes]
        readings = [np.append(each, np.nan)[rows] for each in readings]
    table.refuse(name, unknown & required, "is not a time. Fill it in, or remove the row.")
    best, *others = sorted(readings, key=lambda each: np.count_nonzero(~np.isfinite(each)))
    problem = f"does not fit {time_format!r}" if time_format else "is not a time like the rest"
    table.refuse(name, ~np.isfinite(best) & ~unknown, f"{problem}. {_ASK}")
    doubt, choices = "day first or month first", 'such as "%d/%m/%Y" or "%m/%d/%Y %H:%M"'
    if counts is not None:
        doubt, choices = "a spreadsheet's day number", '"spreadsheet", "seconds" or "days"'
    for other in filter(lambda each: (np.isfinite(each) | unknown).all(), others):
        problem = f"may be {doubt}, and no other row settles it. Set `time_format` ({choices})"
        table.refuse(name, (other != best) & ~unknown, f"{problem} for this table in the config.")
    return best


def _seconds(stamps: pa.Array) -> np.ndarray:
    return as_floats(stamps.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / 1e6


def _with_format(table: Table, values: pa.Array, time_format: str) -> np.ndarray:
    with connect() as connection:
        connection.register("cells", pa.Table.from_arrays([values], ["cell"]))
        query = "SELECT epoch(try_strptime(cell, ?)) FROM cells"
        try:
            found = connection.sql(query, params=[time_format]).to_arrow_table()
        except duckdb.Error as error:
            raise FileError(
                f"{table.place(0)}: time_format {time_format!r} cannot be used ({error}). "
                f"Give strptime codes, or one of {', '.join(UNITS)}."
            ) from None
    return as_floats(found[0].combine_chunks())


def _from_counts(counts: np.ndarray, *, years: bool) -> list[np.ndarray]:
    low, high = np.fmin.reduce(counts, initial=np.inf), np.fmax.reduce(counts, initial=-np.inf)
    are_years = years and 1800 <= low <= high <= 2100 and not (counts % 1 > 0).any()
    if are_years or 19e6 < low <= high < 21e6 or 19e12 < low <= high < 21e12:
        distinct, rows = np.unique(counts, return_inverse=True)
        dates = _from_dates(
            texts(f"{each:.0f}" + ("-01" if are_years else "") for each in distinct)
        )[0][rows]
        if np.isfinite(dates).sum() > 0.9 * np.isfinite(counts).sum():
            return [dates]
    if 25_569 <= low <= high <= 55_000:
        return [counts, counts * _DAY + UNITS["spreadsheet"][1]]
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds, so sizes tell the units apart.
    steps = np.searchsorted([1e11, 1e14, 1e17], np.abs(counts))
    usual = np.bincount(steps, np.isfinite(counts), 1).argmax()
    return [np.where((steps == usual) | (counts == 0), counts / 1000.0**usual, np.nan)]


def _from_dates(values: pa.Array) -> list[np.ndarray]:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            values[:50].cast(pa.timestamp("us", zone))  # failing is slow
            return [_seconds(values.cast(pa.timestamp("us", zone)))]
    values = pc.utf8_lower(values)
    for compact, spelt in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
        (r"^(\d{4})(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    ):
        values = pc.replace_substring_regex(values, compact, spelt)
    found = pc.extract_regex(values, f"(?s){_STAMP}")
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    dates, orders = Column.of(parts["date"]), list[tuple[str, ...]]((_DAY_FIRST, _MONTH_FIRST))
    orders += [("%y %m %d",)] * bool(matches(dates.values, r"^\d\d-\d\d-\d\d$").all())
    midnights = ([_midnight(each, order) for each in dates.values.to_pylist()] for order in orders)
    return [np.array(each)[dates.codes] + _clock(parts) for each in midnights]


def _midnight(date: str, order: tuple[str, ...]) -> float:
    date = re.sub(
        r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)|z$|utc$|gmt$", "", date
    )
    words = " ".join(
        word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[a-z]+", date)
    )
    for date_format in (*_SURE, *order):
        with suppress(ValueError):
            return datetime.strptime(words, date_format).replace(tzinfo=UTC).timestamp()
    return np.nan


def _clock(parts: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second, zone_hour, zone_minute = (
        as_numpy(pc.replace_substring(pc.utf8_lpad(parts[name], 1, "0"), ",", ".").cast("float64"))
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    real = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(is_empty(parts["half"]), hour, hour % 12 + 12 * matches(parts["half"], "p"))
    offset = (60 * zone_hour + zone_minute) * np.where(matches(parts["sign"], "-"), -1, 1)
    return np.where(real, 3600 * hour + 60 * (minute - offset) + second, np.nan)
