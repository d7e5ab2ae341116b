"""Input past a limit of docs/limits.md is refused in little memory; extremes within them work."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from contest.errors import ContestError
from submissions.errors import FileError
from submissions.tables import table
from tests import ROOT
from tests.support.folder import LISTS, TABLE, parquet

GIGABYTE = 2**30
CAPPED = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({GIGABYTE}, {GIGABYTE}))
from click.testing import CliRunner
from contest.cli import main
results = [CliRunner().invoke(main, each, catch_exceptions=False) for each in json.load(sys.stdin)]
print(json.dumps([(result.exit_code, result.stderr) for result in results]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_past_a_limit_the_refusal_is_clear_and_needs_little_memory(folder):
    def four_gigabytes(piece):
        return gzip.compress(piece * (2**22 // len(piece))) * 1024

    folder.write("line.gz", four_gigabytes(b"x"))
    folder.write(
        "rows.gz", gzip.compress(b"user,item,n\n") + four_gigabytes(b"1,1,%65530s\n" % b"")
    )
    folder.write("quote.gz", gzip.compress(b'user,item\n1,"') + four_gigabytes(b"x" * 1023 + b"\n"))
    folder.write("wide.csv", "user,item" + ",x" * 20_000 + "\n")
    folder.write("log.txt", "u" * 257 + " 1" * 1_000_000)
    folder.write("log.csv", "user,item,e\n" + "".join(f"1,1,{n}\n" for n in range(1_001)))
    configs = {
        "longer than the limit of 4,000,000": TABLE.replace("log.csv", "line.gz"),
        "unpacks to over 400 times": TABLE.replace("log.csv", "rows.gz"),
        "line 2: a quote opens": TABLE.replace("log.csv", "quote.gz"),
        "20,002 columns; the limit is 20,000": TABLE.replace("log.csv", "wide.csv"),
        "limit of 256 characters": LISTS,
        "1,001 values; the limit is 1,000": TABLE + 'event = "e"',
        "2,000": TABLE.replace("map@3", "map@2001"),
        "too large to be a config": TABLE + "#" * 1_000_000,
    }
    commands = {
        words: ["check", "log.txt", "--config", folder.write(f"{n}.toml", config).name]
        for n, (words, config) in enumerate(configs.items())
    }
    commands["line.gz, line 1: is longer"] = ["score", "line.gz", "--key=x", "--metric=map@3"]
    # Thread stacks and allocators' reserves are address space, though not memory.
    lean = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    lean |= {"ARROW_DEFAULT_MEMORY_POOL": "system", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(
            [[*each, "--threads=1"] if each[0] == "check" else each for each in commands.values()]
        ),
        cwd=folder.path,
        env=os.environ | lean,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    for words, (status, message) in zip(commands, json.loads(done.stdout), strict=True):
        assert status == 2 and words in message, message


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_too_many_rows(folder, monkeypatch, name):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    folder.fill(
        log_csv="user,item\n" + "1,1\n" * 3, log_parquet=parquet(user=[1] * 3, item=[1] * 3)
    )
    with pytest.raises(FileError, match=f"{name}: brings the table past the limit of 2 rows"):
        folder.load(TABLE.replace("log.csv", name))


def test_too_much_text_in_ids(folder, monkeypatch):
    monkeypatch.setattr("contest.storage.records._MAX_ID_BYTES", 100)
    with pytest.raises(ContestError, match="more than the limit of 100 bytes"):
        folder.load(LISTS, log_txt="u" * 101 + " 1")


def test_too_many_items_for_a_dense_method(folder):
    folder.fill(LISTS + "[sources.ease]\nitems = 20001", log_txt="a 1 2\nb 2 3\n")
    assert "20000" in folder.cli("run", "ease", *folder.options, status=2).stderr


def blend(folder, config, **files):
    """Return each target's list, having checked the submission."""
    folder.fill(config + "\n[blend]\nqueries = 600\ntrees = 5\n", **files)
    path = json.loads(folder.cli("blend", *folder.options, "--json").stdout)["submission"]
    folder.cli("check", path, *folder.options)
    rows = (line.split(":") for line in Path(path).read_text(encoding="utf-8").splitlines())
    return {user: items.split(",") for user, items in rows}


def all_but_one(n_users):
    """User n has the items of its group of four, but for item n."""
    others = (
        [item for item in range(n - n % 4, n - n % 4 + 4) if item != n] for n in range(n_users)
    )
    return list(enumerate(others))


def as_lists(histories):
    return "".join(f"{user}:{','.join(map(str, items))}\n" for user, items in histories)


def share_right(lists):
    return np.mean([items[0] == user for user, items in lists.items()])


def test_users_times_items_beyond_32_bits(folder):
    n = 68_000
    assert n * n > 2**32
    # Only the targets lack their item; a hold-out would rightly learn that others' is no answer.
    histories = [(user, own + [user] * (user % 170 > 0)) for user, own in all_but_one(n)]
    targets = "\n".join(map(str, range(0, n, 170)))
    config = LISTS + '[targets]\npath = "t.txt"\nformat = "lists"'
    assert share_right(blend(folder, config, log_txt=as_lists(histories), t_txt=targets)) > 0.99


def test_one_user_with_10001_candidates(folder):
    histories = all_but_one(400)
    offered = [(user, [user, *range(1_000, 1_010)]) for user, _ in histories[1:]]
    offered.append((0, [0, *range(1_000, 11_000)]))
    config = LISTS + '[candidates]\npath = "c.txt"\nformat = "lists"'
    lists = blend(folder, config, log_txt=as_lists(histories), c_txt=as_lists(offered))
    assert lists["0"][0] == "0" and share_right(lists) > 0.99


def test_more_factors_than_users(folder):
    config = LISTS + "[sources.als]\nfactors = 256"
    assert share_right(blend(folder, config, log_txt=as_lists(all_but_one(12)))) == 1


def test_tied_timestamps_and_scores_owe_nothing_to_line_order(folder):
    rows = [f"{user},{item},2021-03-25" for user, items in all_but_one(400) for item in items]
    config = TABLE + 'time = "t"\n[holdout]\nkind = "last"'
    lists = blend(folder, config, log_csv="\n".join(["user,item,t", *rows]))
    # Every item is as popular as every other, so all places but the first are ties.
    assert share_right(lists) > 0.99
    assert blend(folder, config, log_csv="\n".join(["user,item,t", *reversed(rows)])) == lists
