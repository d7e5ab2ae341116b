import gzip

import numpy as np
import pytest

from contest.errors import ContestError
from contest.pipeline.output import write_submission
from submissions.errors import FileError
from tests.support.folder import LISTS, TABLE, by_item

LOG = "a 1\nb 2 3 4\n"
RATING = TABLE.replace("map@3", "rmse") + (
    'rating = "stars"\n[targets]\npath = "pairs.csv"\nuser = "user"\nitem = "item"\n[submission]\n'
)


def write(folder, contest):
    """Write each target's unseen items, which are 2, 3 and 4 for `a`, and 1 for `b`."""
    number = contest.item_ids.to_pylist().index
    lists = {"a": list(map(number, "234")), "b": [number("1"), -1, -1]}
    rows = [lists[contest.user_ids[user].as_py()] for user in contest.targets.users]
    return write_submission(contest, folder.workspace, np.array(rows, np.int32))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", "a:2,3,4\nb:1\n"),
        ('separator = " "', "a 2 3 4\nb 1\n"),
        ('item_separator = "|"', "a:2|3|4\nb:1\n"),
        ('separator = ","\nfirst_line = "team,x"', "team,x\na,2,3,4\nb,1\n"),
        ('file = "s.csv"', "user,prediction\na,2 3 4\nb,1\n"),
        ('format = "kaggle"\nitem_separator = ","', 'user,prediction\na,"2,3,4"\nb,1\n'),
        ('format = "kaggle"\nuser_column = false', "prediction\n2 3 4\n1\n"),
        ('format = "kaggle"\nrow_id = "{user}_x"\nheader = ["i", "l"]', "i,l\na_x,2 3 4\nb_x,1\n"),
        ('format = "long"', "user,item,rank\na,2,1\na,3,2\na,4,3\nb,1,1\n"),
        (
            'format = "trec"',
            "a Q0 2 1 3 contest\na Q0 3 2 2 contest\na Q0 4 3 1 contest\nb Q0 1 1 3 contest\n",
        ),
        ('user_column = false\nitem_map = "map.txt"', "x y z\nw\n"),
    ],
)
def test_layouts_are_written_checked_and_scored(folder, settings, expected):
    config = f"{LISTS}[submission]\n{settings}"
    path = write(folder, folder.load(config, log_txt=LOG, map_txt="1 w\n2 x\n3 y\n4 z\n"))
    assert path.read_bytes().decode() == expected
    assert folder.check(expected, path.name) == {}
    assert folder.score(expected, "a:3\nb:1\n", names=(path.name, "key.txt"))["score"] == 0.75


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("Id,Guess\nb,9 8\na,9 8\n", "Id,Guess\nb,1\na,2 3 4\n"),
        ("Id,Guess\nb,\na,\n", "Id,Guess\nb,1\na,2 3 4\n"),
        ('"u";"p"\r\n"b";"9,8"\r\n"a";"9,8"\r\n', '"u";"p"\r\n"b";"1"\r\n"a";"2,3,4"\r\n'),
        ("u,p\nb,9|8\na,9\n", "u,p\nb,1\na,2|3|4\n"),
        ("u,rank,i\nb,0,9\nb,1,8\na,0,9\n", "u,rank,i\nb,0,1\na,0,2\na,1,3\na,2,4\n"),
        ("u,i1,i2,i3\nb,9,8,7\na,9,8,7\n", "u,i1,i2,i3\nb,1,,\na,2,3,4\n"),
        ('u,p\nb,"[9, 8]"\na,[]\n', 'u,p\nb,[1]\na,"[2, 3, 4]"\n'),
        ("u;p\nb;['9' '8']\na;['9']\n", "u;p\nb;['1']\na;['2' '3' '4']\n"),
        ("rank,item,user\n1,9,b\n1,9,a\n", "rank,item,user\n1,1,b\n1,2,a\n2,3,a\n3,4,a\n"),
        ("b,9 8 7\na,9 8 7\n", "b,1\na,2 3 4\n"),
        ("b\t9,8,7\na\t9,8,7\n", "b\t1\na\t2,3,4\n"),
        ("b:9,8\na:9,8\n", "b:1\na:2,3,4\n"),
    ],
)
def test_like_a_sample(folder, sample, expected):
    config = LISTS + '[submission]\nlike = "sample.csv"'
    path = write(folder, folder.load(config, log_txt=LOG, sample_csv=sample))
    assert path.read_bytes().decode() == expected
    assert folder.check(expected, path.name) == {}


@pytest.mark.parametrize(
    "sample",
    [
        'u,p\na,"{1: 2}"\n',
        "u,p,when\na,1,2\n",
        "1,2 3\n",
        "a,2 3\nb,2 3\n",
        "u,p\na,1:0.5 2:0.4\n",
        "",
    ],
)
def test_a_sample_that_cannot_be_reproduced_is_refused(folder, sample):
    with pytest.raises(FileError, match="instead of `like`"):
        folder.load(LISTS + '[submission]\nlike = "sample.csv"', log_txt=LOG, sample_csv=sample)


def test_rows_with_their_own_ids_follow_the_sample(folder):
    config = (
        LISTS + '[targets]\npath = "t.csv"\nuser = "user"\nid = "id"\n[submission]\nlike = "s.csv"'
    )
    folder.fill(log_txt=LOG, t_csv="id,user\n0,b\n1,a\n2,b\n", s_csv="id,p\n2,\n1,\n0,\n")
    assert write(folder, folder.load(config)).read_text() == "id,p\n2,1\n1,2 3 4\n0,1\n"
    assert folder.load(s_csv="id,p\n2,\n").targets.row_ids.to_pylist() == ["0", "1", "2"]
    with pytest.raises(ContestError, match="has a row for '3'"):
        folder.load(s_csv="id,p\n2,\n1,\n0,\n3,\n")


@pytest.mark.parametrize("name", ["r.txt.gz", "r.zip", "r.txt.bz2"])
def test_archives_hold_no_clock_and_read_back(folder, name):
    path = write(folder, folder.load(f'{LISTS}[submission]\nfile = "{name}"', log_txt=LOG))
    assert folder.check(path.read_bytes(), name) == {}
    if name.endswith(".gz"):
        assert path.read_bytes()[4:8] == bytes(4)
        assert gzip.decompress(path.read_bytes()) == b"a:2,3,4\nb:1\n"


@pytest.mark.parametrize(("form", "allowed"), [("kaggle", False), ("lists", False), ("long", True)])
def test_an_id_that_the_format_cannot_hold_is_barred(folder, form, allowed):
    config = f'{TABLE}[submission]\nformat = "{form}"'
    contest = folder.load(config, log_csv="user,item\na,BANK CHARGES\na,1\n")
    assert ("'BANK CHARGES'" not in folder.notes) == allowed
    if not allowed:
        assert by_item(contest, contest.dataset.rules.allowed) == {"BANK CHARGES": False, "1": True}


@pytest.mark.parametrize(("user", "remedy"), [("a b", '"kaggle"'), ("a\nb", "line break")])
def test_a_target_that_the_format_cannot_hold_gets_a_remedy_that_works(folder, user, remedy):
    with pytest.raises(ContestError, match=remedy):
        folder.load(f'{TABLE}[submission]\nformat = "lists"', log_csv=f'user,item\n"{user}",1\n')


@pytest.mark.parametrize(
    "name", ["../r.txt", "/r.txt", "in.txt", ".contest/r", ".", "contest.toml"]
)
def test_the_file_stays_inside_out_and_off_the_inputs(folder, name):
    source = folder.write("out/in.txt", LOG)
    contest = folder.load(f'{LISTS.replace("log.txt", "out/in.txt")}[submission]\nfile = "{name}"')
    with pytest.raises(ContestError, match=r"line 6: .*Choose another `file`"):
        write(folder, contest)
    assert source.read_text() == LOG


def test_a_failed_write_leaves_the_last_submission(folder):
    contest = folder.load(LISTS, log_txt=LOG)
    path = write(folder, contest)
    with pytest.raises(IndexError):
        write_submission(contest, folder.workspace, np.full((2, 3), 99, np.int32))
    assert path.read_text() == "a:2,3,4\nb:1\n" and not list(path.parent.glob(".partial*"))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", "user,item,stars\nb,9,3.1\na,1,4\n"),
        ('row_id = "{user}_{item}"\nlike = "s.csv"', "Id,Prediction\na_1,3.1\nb_9,4\n"),
    ],
)
def test_predictions(folder, settings, expected):
    folder.fill(log_csv="user,item,stars\na,1,3\n", pairs_csv="user,item\nb,9\na,1\n")
    contest = folder.load(RATING + settings, s_csv="Id,Prediction\na_1,3\nb_9,3\n")
    path = write_submission(contest, folder.workspace, np.array([3.1, 4], np.float32))
    assert path.read_text() == expected and folder.check(expected) == {}
    key = "user,item,stars\na,1,3\nb,9,3\n"
    assert folder.score(expected, key, "--metric", "mae")["score"] == pytest.approx(0.55)
