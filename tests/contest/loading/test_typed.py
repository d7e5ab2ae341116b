"""Typed files, workbooks, partitions, odd quotes and ids that two files spell differently."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from contest.errors import ContestError
from submissions.errors import FileError
from tests.support.folder import TABLE, by_item, pairs, parquet

PARQUET = TABLE.replace(".csv", ".parquet")
DAY = datetime(2024, 3, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "price",
    [
        pa.array([Decimal("2.50"), None]),
        pa.array(np.float16([2.5, np.nan])),
        pa.array([2.5, None]).dictionary_encode(),
        pa.array(["2,5", None]),
    ],
)
def test_numbers_of_any_type(folder, price):
    stored = parquet(user=[1, 1], item=pa.array(["a", "b"]).dictionary_encode(), price=price)
    events = folder.load(
        PARQUET + 'numbers = "price"\nordered = true', log_parquet=stored
    ).dataset.events
    np.testing.assert_array_equal(events.numbers["price"], [2.5, np.nan])


@pytest.mark.parametrize(
    "time",
    [
        pa.array([date(2024, 3, 1)]),
        pa.array([int(DAY) * 10**9], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([int(DAY) * 1000]),
        pa.array([20240301]),
    ],
)
def test_times_of_any_type(folder, time):
    stored = parquet(user=[1], item=pa.array([Decimal("17.00")]), time=time)
    contest = folder.load(PARQUET + 'time = "time"', log_parquet=stored)
    assert contest.dataset.events.time.tolist() == [DAY] and pairs(contest) == [("1", "17")]


def test_parallel_lists_go_element_by_element(folder):
    config = PARQUET + 'time = "t"\nweight = "w"'
    stored = parquet(
        user=["a", "b", "c"], item=[[7, 8], None, [9]], t=[[20, 10], [], [5]], w=[2, 3, 4]
    )
    contest = folder.load(config, log_parquet=stored)
    events = contest.dataset.events
    assert sorted(zip(pairs(contest), events.time, events.weight, strict=True)) == [
        (("a", "7"), 20, 2),
        (("a", "8"), 10, 2),
        (("c", "9"), 5, 4),
    ]
    assert len(contest.targets) == 3
    with pytest.raises(FileError, match=r"row 2: t .* is not as long as the list in item"):
        folder.load(log_parquet=parquet(user=[1, 2], item=[[7], [8, 9]], t=[[1], [2]], w=[1, 1]))


@pytest.mark.parametrize("query", ["", 'query = "FROM source"'])
def test_a_partitioned_folder_keeps_its_columns(folder, query):
    rows = pd.DataFrame(
        {"user": ["007", "a/b"], "item": [1, 2], "day": ["2024-03-01", "2024-03-02"]}
    )
    rows.to_parquet(folder.path / "log.parquet", partition_cols=["day", "user"])
    folder.write("log.parquet/_SUCCESS", "")
    contest = folder.load(PARQUET + f'time = "day"\n{query}')
    found = sorted(zip(pairs(contest), contest.dataset.events.time, strict=True))
    assert found == [(("007", "1"), DAY), (("a/b", "2"), DAY + 86_400)]


def test_files_of_one_table_may_differ_in_type(folder):
    folder.fill(a_parquet=parquet(user=[1], item=[2]), b_parquet=parquet(user=[1.0], item=["x"]))
    assert sorted(pairs(folder.load(TABLE.replace("log.csv", "?.parquet")))) == [
        ("1", "2"),
        ("1", "x"),
    ]


def test_a_query_on_json_changes_no_id_and_no_number(folder):
    ids = ["ABCDEF01-AAAA-BBBB-CCCC-0123456789AB", "11-02-03"]
    rows = [{"user": 2**70 + n % 3, "item": ids[0], "day": ids[1], "r": 4} for n in range(25_000)]
    lines = "".join(json.dumps(row) + "\n" for row in [*rows, rows[0] | {"r": 3.5}])
    query = "SELECT user, item || day AS item, r FROM source"
    contest = folder.load(
        TABLE.replace(".csv", ".jsonl") + f'rating = "r"\nquery = "{query}"', log_jsonl=lines
    )
    assert set(pairs(contest)) == {(str(2**70 + n), "".join(ids)) for n in range(3)}
    assert contest.dataset.events.rating.min() == 3.5


def test_a_workbook_is_read_below_its_title(folder):
    rows = pd.DataFrame(
        {"user": ["007", "b"], "item": [108775015123, 2], "day": pd.to_datetime(["2024-03-01"] * 2)}
    )
    with pd.ExcelWriter(folder.path / "log.xlsx") as book:
        pd.DataFrame(columns=["Sales of March"]).to_excel(book, index=False, startrow=1)
        rows.to_excel(book, index=False, startrow=3)
    config = TABLE.replace(".csv", ".xlsx")
    contest = folder.load(config + 'time = "day"')
    assert sorted(pairs(contest)) == [("007", "108775015123"), ("b", "2")]
    assert set(contest.dataset.events.time) == {DAY}
    with pytest.raises(FileError, match="line 6: user 'b' is not a number"):
        folder.load(config + 'weight = "user"')


@pytest.mark.parametrize(
    ("saved", "item"),
    [
        ('user;item\n"a";"Say \\"Yes\\"; or Not"\nb;2\n', 'Say "Yes"; or Not'),
        ('user,item\n  "a",  "x, ""y"""\nb,2\n', 'x, "y"'),
        ('user,item\na,"Weird Al" Y\nb,2\n', '"Weird Al" Y'),
        ('user\titem\tn\na\t"open\t1\nb\t2\t12"\n', '"open'),
        ('user,item\na,"C:\\"\nb,"2"\n', "C:\\"),
    ],
)
def test_quotes_as_programs_write_them(folder, saved, item):
    contest = folder.load(TABLE + '[submission]\nformat = "long"', log_csv=saved)
    assert sorted(pairs(contest)) == [("a", item), ("b", "2")]


def test_steps_that_look_like_years_stay_steps(folder):
    contest = folder.load(TABLE + 'time = "t"', log_csv="user,item,t\na,1,1800\na,2,1925\n")
    assert contest.dataset.events.time.tolist() == [1800, 1925]


def test_decimal_ids_join_the_other_files(folder):
    folder.fill(part1_csv="user,item\n7.0,17\n,18\n", part2_csv="user,item\n7,19\n8,17\n")
    contest = folder.load(TABLE.replace("log.csv", "part*.csv"))
    assert sorted(pairs(contest)) == [("", "18"), ("7", "17"), ("7", "19"), ("8", "17")]
    assert "17.0 are read as 17" in folder.notes


def test_lost_zeros_stop_the_run_even_if_other_ids_join(folder):
    config = TABLE + '[[items]]\npath = "i.csv"\nid = "id"\ntags = "kind"'
    with pytest.raises(FileError, match=r"log.csv has the item '012', and .*i.csv has '12'"):
        folder.load(config, log_csv="user,item\na,012\na,34\n", i_csv="id,kind\n12,x\n34,y\n")
    folder.load(i_csv="id,kind\n12,x\n34,y\n056,z\n")
    assert "They count as two items" in folder.notes


def test_columns_of_one_name_are_one_only_if_they_agree(folder):
    tables = "".join(
        f'[[items]]\npath = "{n}.csv"\nid = "row"\nnumbers = "data"\ntags = "col"\n' for n in "abc"
    )
    files = {"a_csv": "1,x,5\n2,y,6", "b_csv": "1,y,7\n2,x,8", "c_csv": "2,y,6\n3,z,9"}
    contest = folder.load(
        TABLE + tables,
        log_csv="user,item\nu,1\nu,2\nv,3\n",
        **{name: f"row,col,data\n{rows}" for name, rows in files.items()},
    )
    facts = contest.dataset.items
    assert list(facts.tags) == ["col", "col (b)"]
    assert by_item(contest, facts.numbers["data"]) == {"1": 5, "2": 6, "3": 9}
    assert by_item(contest, facts.numbers["data (b)"])["2"] == 8


def test_a_pattern_never_reads_our_own_submission(folder, cli):
    rows = "".join(f"{n % 9},{n % 7}\n" for n in range(40))
    config = TABLE.replace("log.csv", "*.csv") + '[submission]\nformat = "long"\n'
    before = pairs(folder.load(config, log_csv="user,item\n" + rows))
    cli("blend", "--config", folder.path / "contest.toml", "--out", folder.path)
    assert (folder.path / "submission.csv").exists()
    assert pairs(folder.load(config + 'file = "second.csv"')) == before


def test_a_user_id_too_long_for_lists_is_refused_before_any_work(folder):
    with pytest.raises(ContestError, match="cannot hold the target"):
        folder.load(TABLE, log_csv=f"user,item\n{'u' * 300},1\n")


def test_a_sample_with_an_index_or_in_utf16(folder):
    sample = ",user,prediction\n0,b,1 2\n1,a,1 2\n".encode("utf-16")
    config = TABLE + '[submission]\nlike = "s.csv"\nencoding = "utf-16"'
    contest = folder.load(config, log_csv="user,item\na,1\nb,2\n", s_csv=sample)
    assert contest.targets.row_ids.to_pylist() == ["b", "a"]
