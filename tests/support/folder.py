"""Fixtures that write a small contest into a folder and load it."""

import io
import json
import zipfile
from itertools import starmap

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from contest.cli import main
from contest.cli.terminal import TerminalProgress
from contest.config import load_config
from contest.loading import load_contest
from contest.storage.workspace import Workspace

TABLE = 'metric = "map@3"\n[interactions]\npath = "log.csv"\nuser = "user"\nitem = "item"\n'
LISTS = 'metric = "map@3"\n[interactions]\npath = "log.txt"\nformat = "lists"\n'


class Folder:
    """A contest's folder. A keyword such as `log_csv` stands for the file `log.csv`."""

    def __init__(self, path, cli):
        self.path, self.cli = path, cli
        self.workspace = Workspace(path / "out")
        self.options = ("--config", path / "contest.toml", "--out", self.workspace.out)
        self.notes = ""

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def fill(self, config=None, **files):
        for name, content in files.items():
            self.write(".".join(name.rsplit("_", 1)), content)
        if config is not None:
            self.write("contest.toml", config)

    def load(self, config=None, **files):
        self.fill(config, **files)
        progress = TerminalProgress()
        contest = load_contest(load_config(self.path / "contest.toml"), self.workspace, progress)
        self.notes = "\n".join(progress.notes)
        return contest

    def score(self, submission, key, *options, names=("entry.txt", "key.txt"), status=0):
        """Return the JSON result, or the message if an error is expected."""
        entry, answers = starmap(self.write, zip(names, (submission, key), strict=True))
        own = self.options if (self.path / "contest.toml").exists() else ()
        result = self.cli("score", entry, "--key", answers, "--json", *own, *options, status=status)
        return result.stderr if status else json.loads(result.stdout)

    def check(self, submission, name="entry.txt"):
        """Return the lines of each broken rule."""
        path = self.write(name, submission)
        arguments = ["check", str(path), "--json", *map(str, self.options)]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output
        faults = json.loads(result.stdout)["faults"]
        assert result.exit_code == bool(faults)
        return {fault["rule"]: fault["lines"] for fault in faults}


@pytest.fixture
def folder(tmp_path, cli):
    return Folder(tmp_path, cli)


def pairs(contest):
    """Return the events as (user id, item id), in the dataset's order."""
    users, items = contest.user_ids.to_pylist(), contest.item_ids.to_pylist()
    events = contest.dataset.events
    return [(users[u], items[i]) for u, i in zip(events.user, events.item, strict=True)]


def by_item(contest, values):
    """Return an array with one entry per item as a dict by id."""
    return dict(zip(contest.item_ids.to_pylist(), values.tolist(), strict=True))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


@pytest.fixture
def log():
    """4,000 rows over 60 days, with skewed items and ratings from 1 to 5."""
    random = np.random.default_rng(0)
    item = random.geometric(0.01, 4000) % 300
    return pd.DataFrame(
        {
            "user": random.integers(400, size=4000),
            "item": item,
            "time": 1_700_000_000 + random.integers(60 * 86_400, size=4000),
            "r": np.clip(np.round(3 + np.sin(item) + random.normal(0, 1, 4000)), 1, 5),
        }
    )
