"""A loopback GitHub, and a fetch from it that never really sleeps."""

import csv

import pytest

from contest.commands.fetch import fetch_facts
from contest.progress import Progress
from contest.storage.workspace import Workspace
from extra_data.facts import Repo
from extra_data.observer import Observer
from extra_data.server import server_at
from tests.support.hub import FakeClock, Hub


def read_rows(out):
    with (out / "github.csv").open(encoding="utf-8", newline="") as file:
        return {row["repo"]: row for row in csv.DictReader(file)}


@pytest.fixture(autouse=True)
def no_real_token(monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def hub(clock):
    with Hub(clock) as server:
        yield server
    assert server.faults == []


@pytest.fixture
def other_hub(clock):
    with Hub(clock) as server:
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def rows(out):
    """Read github.csv, by repo."""
    return lambda: read_rows(out)


@pytest.fixture
def fetch(hub, clock, out):
    """Fetch the given repos, or all of the hub's. A bare name is its own id."""

    def run(*repos, token=None, url=None, observer=None, **options):
        repos = repos or [repo.name for repo in hub.repos.values()]
        return fetch_facts(
            [repo if isinstance(repo, Repo) else Repo(repo, repo) for repo in repos],
            Workspace(out),
            server_at(url or hub.url, token),
            clock=clock,
            observer=observer or Observer(),
            progress=Progress(),
            **options,
        )

    return run
