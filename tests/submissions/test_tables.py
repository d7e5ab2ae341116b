import gzip
import json

import pytest

from contest.errors import ContestError
from submissions.errors import FileError
from submissions.tables import table, text
from tests.support.folder import LISTS, TABLE, pairs, parquet, zipped

ROWS = [("ann", "1"), ("ann", "2"), ("bö", "1")]
CLEAN = "user,item,note\nann,1,x\nann,2,y\nbö,1,z\n"
AWKWARD_IDS = [
    *["0108775015", "007", "7", "85123a", "85123A", "00" + "f3" * 31],
    *["9007199254740993", "9007199254740992", "NA", "#1", "1e5", "null"],
]


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", "::", " ", ", ", " ; ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,\n", "\n  \n", ",\n")),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        "Export of user item data\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("user,item", " User ,ITEM"),
        CLEAN.replace("user,item", "user:token,item:token"),
        CLEAN.replace("ann,2", "user,item,note\nann,2"),
        CLEAN.replace("ann", '"ann"').replace(",y", ',"two\nlines, ""quoted"""'),
        CLEAN.replace(",1", ', "1"'),
    ],
)
def test_files_as_people_save_them(folder, saved):
    assert sorted(pairs(folder.load(TABLE, log_csv=saved))) == ROWS


@pytest.mark.parametrize(
    "saved",
    [
        "ann:1,2\nbö:1",
        "ann 1  2\r\n\r\nbö\t1\r\n",
        "\ufeffann,1,2,\nbö,1,,\n,,,\n",
        "ann: 1 , 2\nbö :1\nidle\n",
        "ann:1\nbö:1\nann:2\n",
        "ann;1;2\nbö;1;\n",
        "ann:1:2\nbö:1\n",
        "user_id,item_id\nann,1\nann,2\nbö,1\n",
        '"ann:1,2"\nbö:1\n',
        'ann,"1 2"\nbö,"1"\n',
        "ann; 1; 2\nbö; 1\n",
        "ann;1 2\nbö;1\n",
        "My export, final\n\nUser ID,Item ID\nann,1,2\nbö,1\n",
        "user,item1,item2\nann,1,2\nbö,1,\n",
    ],
)
def test_lists_as_people_save_them(folder, saved):
    assert sorted(pairs(folder.load(LISTS, log_txt=saved))) == ROWS


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.zip", "a.parquet", "a.jsonl", "a.txt"])
@pytest.mark.parametrize("query", ["", 'query = "FROM source"'])
def test_ids_survive_every_container(folder, name, query):
    rows = "".join(f"{one},{one}\n" for one in AWKWARD_IDS)
    content = {
        "a.csv": "user,item\n" + rows,
        "a.csv.gz": gzip.compress(f"user,item\n{rows}".encode()),
        "a.zip": zipped(inner="user,item\n" + rows),
        "a.parquet": parquet(user=AWKWARD_IDS, item=AWKWARD_IDS),
        "a.jsonl": "\n".join(json.dumps({"user": one, "item": one}) for one in AWKWARD_IDS),
        "a.txt": rows,
    }
    folder.write(f"it's [x]/{name}", content[name])
    config = LISTS + 'user = "user"\nitem = "item"\n' if name == "a.txt" else TABLE
    config = config.replace("log.csv", "log.txt").replace("log.txt", f"it's [x]/{name}") + query
    assert sorted(pairs(folder.load(config))) == sorted((one, one) for one in AWKWARD_IDS)


def test_typed_ids_are_spelt_as_whole_numbers(folder):
    stored = parquet(user=[12345678901.0, float("nan"), None], item=[9007199254740993, 1, 1])
    contest = folder.load(TABLE.replace(".csv", ".parquet"), log_parquet=stored)
    assert pairs(contest) == [("12345678901", "9007199254740993"), ("", "1"), ("", "1")]
    line = '{"user": 9007199254740993, "item": "1"}'
    contest = folder.load(TABLE.replace(".csv", ".jsonl"), log_jsonl=line)
    assert pairs(contest) == [("9007199254740993", "1")]


def test_several_files_in_natural_order_without_a_header(folder):
    folder.fill(part10_dat="ann::3::5\n", part2_dat="ann::2::5\n", part1_dat="ann::1::5\n")
    config = TABLE.replace("log.csv", "part*.dat") + 'columns = ["user", "item", "stars"]\n'
    assert [item for _, item in pairs(folder.load(config + "ordered = true"))] == ["1", "2", "3"]


def test_encoding_is_stated_never_guessed(folder):
    with pytest.raises(FileError, match=r"log.csv, line 4: .*`encoding`"):
        folder.load(TABLE, log_csv=CLEAN.encode("cp1252"))
    assert sorted(pairs(folder.load(TABLE + 'encoding = "cp1252"'))) == ROWS


@pytest.mark.parametrize("line", [2, 3, 250, 502])
@pytest.mark.parametrize(
    ("bad", "words"),
    [("u,1,x,y", "has 4 fields"), ("u,1", "has 2 fields"), ('u,1,"x', "quote"), ("u,,x", "empty")],
)
def test_a_bad_row_is_named_wherever_it_is(folder, monkeypatch, line, bad, words):
    monkeypatch.setattr(text, "MAX_LINE", 700)
    lines = ["user,item,note", *(f"u{n},{n},x" for n in range(500))]
    lines.insert(line - 1, bad)
    with pytest.raises(FileError, match=f"log.csv, line {line}: .*{words}"):
        folder.load(TABLE, log_csv="\n".join(lines))


def test_a_stray_quote_does_not_swallow_rows(folder):
    with pytest.raises(FileError, match="line 2: a quote"):
        folder.load(TABLE, log_csv='user,item,note\na,1,"x\nb,2,y\nc,3,"z" z\n')


def test_blocks_and_windows_leave_no_trace(folder, monkeypatch):
    rows = "".join(f'u{n % 7},{n % 11},"a\nb"\n\n' for n in range(200))
    whole = pairs(folder.load(TABLE, log_csv="user,item,note\n" + rows))
    monkeypatch.setattr(text, "MAX_LINE", 37)
    monkeypatch.setattr(table, "_WINDOW_BYTES", 100)
    assert pairs(folder.load(log_csv="user,item,more\n" + rows)) == whole
    with pytest.raises(FileError, match="line 602: has 1 field,"):
        folder.load(log_csv=f"user,item,note\n{rows}end")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "user,item\n", "holds no interaction"),
        ("a.csv", "user,thing\n1,2\n", "no column named 'item'"),
        ("a.csv", "user,item,item\n1,2,3\n", "more than one column"),
        ("a.csv", "user,item\n1," + "2" * 9_000_000, "line 2: is longer than the limit"),
        ("a.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be unpacked"),
        ("a.bz2", CLEAN, "a.bz2: cannot be unpacked"),
        ("a.zip", zipped(a="", b=""), "one file"),
        ("a.parquet", CLEAN, "not readable Parquet"),
        ("a.parquet", parquet(user=[{"a": 1}], item=[1]), "`query`"),
        ("a.jsonl", '{"user": 1, "item": 2}\n\n{"user": 1,\n', "line 3: is not one whole JSON"),
        ("a.xlsx", "", "not a readable workbook"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_files(folder, name, content, words):
    folder.write(name, content)
    with pytest.raises((FileError, ContestError), match=words):
        folder.load(TABLE.replace("log.csv", name))


def test_a_file_that_unpacks_without_end_is_refused(folder, monkeypatch):
    monkeypatch.setattr(text, "FREE_BYTES", 0)
    with pytest.raises(FileError, match="unpacks to over"):
        packed = gzip.compress(b"user,item\n" + b"1,1\n" * 500_000)
        folder.load(TABLE.replace(".csv", ".gz"), log_gz=packed)


def test_a_query_may_open_files_by_name_and_sees_their_changes(folder):
    config = TABLE + """query = "FROM source WHERE item IN (FROM 'kept.csv')" """
    assert pairs(folder.load(config, log_csv="user,item\na,x\na,y", kept_csv="id\nx")) == [
        ("a", "x")
    ]
    assert pairs(folder.load(kept_csv="id\ny")) == [("a", "y")]
    with pytest.raises(ContestError, match="line 6: the query failed"):
        folder.load(TABLE + 'query = "SELECT nothing FROM source"')


def test_words_above_lists_of_numbers_are_a_title_but_a_named_user_is_not(folder):
    body = "".join(f"{user} 7 8\n" for user in range(5))
    assert len(pairs(folder.load(LISTS, log_txt="wer was\n" + body))) == 10
    assert "the lists start on line 2" in folder.notes
    assert ("guest", "7") in pairs(folder.load(log_txt="guest 7\n" + body))


def test_words_above_lists_with_colons_are_a_title_unless_they_are_ids(folder):
    body = "".join(f"u{user}:hat,cap\n" for user in range(5))
    assert len(pairs(folder.load(LISTS, log_txt="Sales of May\n" + body))) == 10
    assert ("ann", "hat") in pairs(folder.load(log_txt="ann hat\n" + body))


@pytest.mark.parametrize("header", ["user,item,rating", "item,user"])
def test_a_table_is_not_read_as_lists(folder, header):
    with pytest.raises(FileError, match=r"line 1: .* is a table's header"):
        folder.load(LISTS, log_txt=f"{header}\n1,2,3\n")


@pytest.mark.parametrize("saved", ["1,2,\n3,4,\n", "user_id,item_id\n1,2\n3,4\n"])
def test_columns_with_an_empty_last_column_or_a_header_after_all(folder, saved):
    contest = folder.load(TABLE + 'columns = ["user", "item"]', log_csv=saved)
    assert sorted(pairs(contest)) == [("1", "2"), ("3", "4")]


def test_a_list_in_a_cell_is_several_items(folder):
    config = TABLE.replace(".csv", ".parquet") + "ordered = true\n"
    contest = folder.load(config, log_parquet=parquet(user=["a", "b"], item=[[3, 1, 2], []]))
    assert pairs(contest) == [("a", "3"), ("a", "1"), ("a", "2")] and len(contest.targets) == 2
    stored = parquet(user=["a", "b"], item=[[3, 1], [2]], t=["1", "x"])
    with pytest.raises(FileError, match="row 2: t 'x'"):
        folder.load(config + 'weight = "t"', log_parquet=stored)


def test_a_query_finds_the_header_below_a_title(folder):
    contest = folder.load(TABLE + 'query = "FROM source"', log_csv="Our export\n\n" + CLEAN)
    assert sorted(pairs(contest)) == ROWS
