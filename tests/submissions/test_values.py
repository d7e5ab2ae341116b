from datetime import UTC, datetime

import numpy as np
import pytest

from submissions.errors import FileError
from submissions.tables.arrow import texts
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Batch, Table
from submissions.tables.times import parse_times

MOMENTS = [datetime(2011, 2, 3, 16, 5, tzinfo=UTC), datetime(2011, 11, 25, 0, 30, tzinfo=UTC)]
SECONDS = [moment.timestamp() for moment in MOMENTS]


def column(*cells):
    return Table.collect(["x"], [Batch("a.csv, line", np.arange(len(cells)) + 2, [texts(cells)])])


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%Y-%m-%d %H:%M:%S.000 UTC"],
        *["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M", "%d-%b-%Y %H:%M"],
        *["%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT", "%Y%m%d%H%M%S"],
    ],
)
def test_date_spellings(spelling):
    cells = [moment.strftime(spelling) for moment in MOMENTS]
    assert parse_times(column(*cells), "x").tolist() == SECONDS


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_unix_times(scale):
    cells = [str(int(second) * scale) for second in SECONDS]
    assert parse_times(column(*cells), "x").tolist() == pytest.approx(SECONDS, abs=1e-3)


def test_offsets_gaps_and_compact_dates():
    times = parse_times(column("2011-02-03T21:35:00+05:30", "", "2011-11-24 19:30 -0500"), "x")
    np.testing.assert_array_equal(times, [SECONDS[0], np.nan, SECONDS[1]])
    assert parse_times(column("19700102", "19700201"), "x").tolist() == [86_400, 31 * 86_400]


def test_one_late_row_settles_day_and_month():
    early = ["01/02/1970"] * 5_000
    assert parse_times(column(*early, "13/02/1970"), "x")[0] == 31 * 86_400
    assert parse_times(column(*early, "02/13/1970"), "x")[0] == 86_400
    assert parse_times(column(*early), "x", "%m/%d/%Y")[0] == 86_400
    assert parse_times(column("25570.5"), "x", "spreadsheet")[0] == 1.5 * 86_400


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/01/2020", "01/02/2020"], "line 3: .*day first or month first.*time_format"),
        (["13/01/2020", "14/01/2020", "01/13/2020"], "line 4: .*not a time"),
        (["2020-02-28", "2020-02-30"], "line 3: .*not a time"),
        (["2020-02-28", ""], "line 3: .*not a time"),
        (["1600000000", "1600000001", "1600000000000"], "line 4: .*not a time"),
        (["43831", "43832"], "line 2: .*spreadsheet"),
    ],
)
def test_doubtful_times_are_errors(cells, words):
    with pytest.raises(FileError, match=words):
        parse_times(column(*cells), "x", required=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3,5", "4", "NA", ""], [3.5, 4, np.nan, np.nan]),
        (["1,234.5", "1,234", "\u22122"], [1234.5, 1234, -2]),
        (["1.234,5", "1.234", "1 000"], [1234.5, 1234, 1000]),
        (["1e-3", "+2", "TRUE"], [0.001, 2, 1]),
        (["$1,234.50", "12 €"], [1234.5, 12]),
        (["0,125", "1,250"], [0.125, 1.25]),
    ],
)
def test_number_spellings(cells, expected):
    np.testing.assert_array_equal(parse_numbers(column(*cells), "x"), expected)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "1,234"], "line 3: .*decimal ="),
        (["1", "five"], "line 3: x 'five' is not a number"),
        (["1", "inf"], "line 3: .*finite"),
        (["1.5", "2.5", "3,5"], "line 4: .*decimal mark"),
        (["1", ""], "line 3: .*not a number"),
    ],
)
def test_doubtful_numbers_are_errors(cells, words):
    with pytest.raises(FileError, match=words):
        parse_numbers(column(*cells), "x", required=True)


def test_a_stated_decimal_mark_settles_it():
    assert [parse_numbers(column("1,234"), "x", mark)[0] for mark in ",."] == [1.234, 1234]
