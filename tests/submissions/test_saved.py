"""Every reader gives a clean file's result for the same file as people save it."""

import csv
import io
import os
import re
import subprocess
import sys

import pytest

from algos.data.arrays import array_digest
from contest.commands.trial.outcomes import read_outcomes
from contest.storage.records import to_arrays
from submissions.errors import FileError
from submissions.formats.predictions import read_ratings
from submissions.formats.reading import read_key, read_submission
from submissions.formats.sniff import find_shape
from tests import IMPORTS_ARE_LAZY, ROOT
from tests.support.folder import LISTS, TABLE, parquet

LOG = "zoë 1 2\n李7 2 3\n"
PAIRS = "user,item\nzoë,3\n李7,1\n"
COLUMNS = 'path = "saved.csv"\nuser = "user"\nitem = "item"\n'


def loaded(config):
    def read(folder, path):
        contest = folder.load(config, log_txt=LOG)
        parts = ("dataset", "targets", "given", "user_ids", "item_ids", "written_item_ids")
        return array_digest(to_arrays({part: getattr(contest, part) for part in parts}))

    return read


def entries(lists):
    return lists.users.to_pylist(), lists.user.tolist(), lists.items.cells().to_pylist()


def rated(ratings):
    return ratings.ids().to_pylist(), ratings.values.tolist()


READERS = {
    "interactions": (
        "user,item,day,stars\nzoë,1,2021-03-25,3.5\n李7,2,2021-04-02,4\n",
        loaded(TABLE.replace("log.csv", "saved.csv") + 'time = "day"\nrating = "stars"'),
    ),
    "targets": ("user\n李7\nzoë\n", loaded(LISTS + '[targets]\npath = "saved.csv"\nuser = "user"')),
    "items": (
        "id,kind,price,day\n1,café,1.5,2021-03-25\n2,Чай,2,2021-04-02\n",
        loaded(
            LISTS + '[[items]]\npath = "saved.csv"\nid = "id"\ntags = "kind"\nnumbers = "price"\n'
            'created = "day"'
        ),
    ),
    "users": (
        "id,age\nzoë,30.5\n李7,41\n",
        loaded(LISTS + '[[users]]\npath = "saved.csv"\nid = "id"\nnumbers = "age"'),
    ),
    "candidates": (PAIRS, loaded(LISTS + "[candidates]\n" + COLUMNS)),
    "given": (PAIRS, loaded(LISTS + '[holdout]\nkind = "given"\n' + COLUMNS)),
    "item map": (
        "id,to\n1,a\n2,b\n3,c\n",
        loaded(LISTS + '[submission]\nitem_map = {path = "saved.csv"}'),
    ),
    "sample": (
        "user,prediction\n李7,1 2\nzoë,1 2\n",
        loaded(LISTS + '[submission]\nlike = "saved.csv"'),
    ),
    "lists": (PAIRS, loaded(LISTS.replace("log.txt", "saved.csv"))),
    "repos": (
        "1:zoë/a,2009-01-25,\n2:bob/b,2009-02-01,1\n",
        loaded(LISTS + '[[items]]\npath = "saved.csv"\nformat = "github-repos"'),
    ),
    "languages": (
        "1:C Sharp;30,Ruby;5\n2:Ruby;1,\n",
        loaded(LISTS + '[[items]]\npath = "saved.csv"\nformat = "github-languages"'),
    ),
    "submission": (
        "user,item,score\nzoë,3,0.25\nzoë,1,0.5\n李7,1,1\n",
        lambda _, path: entries(read_submission(find_shape(path))),
    ),
    "key": (
        "user,expected,Usage\nzoë,3 1,Public\n李7,1,Private\n",
        lambda _, path: entries(read_key(find_shape(path)).lists),
    ),
    "predictions": (
        "user,item,rating\nzoë,3,3.5\n李7,1,4\n",
        lambda _, path: rated(read_ratings(path)),
    ),
    "outcomes": ("user,spend\nzoë,3.5\n李7,0\n", lambda _, path: read_outcomes(path, None, {})),
}


def rewritten(text, cell=str, **dialect):
    saved = io.StringIO()
    rows = csv.reader(io.StringIO(text))
    csv.writer(saved, lineterminator="\n", **dialect).writerows(map(cell, row) for row in rows)
    return saved.getvalue()


def with_header(text, change):
    header, rest = text.split("\n", 1)
    return text if ":" in header else f"{change(header)}\n{rest}"


WAYS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "semicolons": lambda text: rewritten(text, lambda c: c.replace(".", ","), delimiter=";"),
    "tabs": lambda text: rewritten(text, delimiter="\t"),
    "quotes": lambda text: rewritten(text, quoting=csv.QUOTE_ALL),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "capitals": lambda text: with_header(text, str.upper),
    "empty rows": lambda text: text.replace("\n", "\n\n") + ",,\n",
    "title": lambda text: "Export of March, final\n\n" + text,
    "dates": lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", text),
}
REFUSED = {("repos", "title"), ("languages", "title"), ("languages", "semicolons")}


@pytest.mark.parametrize("reader", READERS)
def test_the_clean_result_or_the_line_at_fault(folder, reader):
    clean, read = READERS[reader]
    expected = read(folder, folder.write("saved.csv", clean))
    assert read(folder, folder.write("saved.csv", clean.rstrip().rpartition("\n")[0])) != expected
    for way, save in WAYS.items():
        path = folder.write("saved.csv", save(clean))
        if (reader, way) in REFUSED:
            with pytest.raises(FileError, match=r"saved.csv, line 1: .* is not `id:"):
                read(folder, path)
        else:
            assert read(folder, path) == expected, way


def test_a_title_above_a_key_of_lists_is_not_a_user(folder):
    body = "".join(f"{user}:7\n" for user in range(5))
    key = read_key(find_shape(folder.write("key.txt", "The final key\n" + body)))
    assert len(key.lists.users) == 5 and "start on line 2" in key.notes[0]


def test_outcomes_that_state_other_arms_are_refused(folder):
    path = folder.write("outcomes.csv", "user,arm,churn\na,old,1\nb,old,0\n")
    assert read_outcomes(path, None, {"a": False, "b": False}) == [("a", 1), ("b", 0)]
    with pytest.raises(FileError, match=r"line 3: .*--share and --salt"):
        read_outcomes(path, None, {"a": False, "b": True})


def test_no_locale_is_assumed_and_no_heavy_library_is_loaded(folder):
    home = "Données [1] *" if os.name == "posix" else "Données [1]"
    rows = "".join(f"zoë{n % 9}.0,{n % 7},25/03/2021\n" for n in range(40))
    folder.write(f"{home}/käufe_train.csv", "user,item,date\n" + rows)
    folder.write(f"{home}/größen.parquet", parquet(item=range(7), size=list("aabbccd")))
    folder.write("entry.txt", "zoë1.0:9\n")
    script = """
import sys
from contest.cli import main
for arguments in (["init", sys.argv[1]], ["check", "entry.txt"]):
    main(arguments, standalone_mode=False)
print("heavy:", sorted({"pandas", "duckdb", "numba", "lightgbm"} & set(sys.modules)))
"""
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [sys.executable, "-c", script, home],
        cwd=folder.path,
        env=os.environ | plain | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert "'zoë1.0' has '9', which is in no file" in done.stdout
    assert "heavy: []" in done.stdout or not IMPORTS_ARE_LAZY
    assert list(folder.load().dataset.items.tags) == ["size"]
