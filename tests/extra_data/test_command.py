"""`contest fetch` as a person runs it, and what the contest then makes of github.csv."""

import json
import os
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest

from contest.api import Workbench
from contest.cli.fetch import command
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
from extra_data.server import server_at
from tests.support.github_contests import host_2009, write_contest
from tests.support.hub import HANG_UP, TOKEN, Answer

REPOS = "1:a/one,2009-01-15\n2:a/two,2009-01-15\n3:b/three,\n"
WATCHES = "u:1,1,1,1,2,3,4\nv:2,3\nw:3\n"


@pytest.fixture
def config(tmp_path, hub):
    for name in ("a/one", "a/two", "b/three"):
        hub.add(name)
    return write_contest(tmp_path, WATCHES, REPOS)


@pytest.fixture
def run(cli, hub, out, clock, monkeypatch):
    monkeypatch.setattr("contest.cli.fetch.Clock", lambda: clock)
    return partial(cli, "fetch", "--api-url", hub.url, "--out", out, "--config")


def test_the_default_server_is_github():
    (default,) = (option.default for option in command.params if option.name == "api_url")
    server = server_at(default, None)
    assert server.origin + server.graphql_path == "https://api.github.com/graphql"


def test_it_says_what_lies_ahead_and_shows_the_quota(run, config, hub):
    hub.hourly_quota = 5
    result = run(config)
    said = result.stderr
    assert "1 item with no `owner/name`" in said
    assert said.index("3 repos to ask about: about 9 requests and 3 s") < said.index("quota 2/5")
    assert "Waiting 60 minutes because of the rate limit" in said
    assert "3 of 3 repos (3 ok). Requests sent: 9" in result.stdout
    assert "Nothing to ask for" in run(config).stderr


def test_the_python_api_shows_each_stage_and_each_wait(config, hub, out, clock, monkeypatch, rows):
    class Recorder(Progress):
        notes, done = [], []

        def note(self, message):
            self.notes.append(message)

        def track(self, steps, label, total):
            yield from steps
            self.done.append(total)

    monkeypatch.setattr("contest.api.workbench.Clock", lambda: clock)
    hub.hourly_quota = 5
    fetched = Workbench(config, out, progress=Recorder()).fetch(api_url=hub.url)
    assert (fetched.requests, fetched.statuses, len(rows())) == (9, {"ok": 3}, 3)
    assert Recorder.done == [3, 3, 3]
    assert "Waiting 60 minutes because of the rate limit." in Recorder.notes


def test_the_repos_with_most_watchers_in_the_data_come_first(run, config, hub, out):
    result = run(config, "--limit", 2, "--only", "watchers", "--json")
    assert hub.paths() == ["/repos/b/three", "/repos/a/two"]
    assert json.loads(result.stdout) == {
        "table": str(out / "github.csv"),
        "repos": 3,
        "statuses": {"ok": 2},
        "requests": 2,
        "failures": {},
    }


def test_facts_left_open_end_with_status_1(run, config, hub, rows):
    hub.script("two$", Answer(500), times=4)
    assert "HTTP 500 (1). Run again" in run(config, status=1).stderr
    assert list(rows()) == ["3", "1"]


def test_a_bad_token_ends_with_status_2_and_is_not_shown(run, config, hub, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "wrong-token")
    output = run(config, status=2).output
    assert "rejected the token in GITHUB_TOKEN" in output
    assert "wrong-token" not in output
    assert len(hub.log) == 1


def test_item_ids_may_be_the_names(run, hub, rows, tmp_path):
    hub.add("a/old", created="2008-05-01T00:00:00Z")
    hub.add("-b/fork.js", parent=hub.repos["a/old"])
    hub.add("c/reused", created="2020-01-01T00:00:00Z")
    watches = ["u,a/old", "u,-b/fork.js", "v,c/reused", "v,plain"]
    (tmp_path / "data.csv").write_text("u,i,t\n" + "".join(f"{w},2009-06-01\n" for w in watches))
    config = tmp_path / "contest.toml"
    config.write_text(
        'metric = "hits@2"\ninteractions = {path = "data.csv", user = "u", item = "i", time = "t"}'
    )
    run(config)
    assert {repo: (row["status"], row["parent"]) for repo, row in rows().items()} == {
        "a/old": ("ok", ""),
        "'-b/fork.js": ("ok", "a/old"),
        "c/reused": ("different", ""),
    }


def test_a_contest_that_names_no_repos_sends_nothing(run, hub, tmp_path):
    (tmp_path / "films.csv").write_text("id,title\n1,Face/Off\n2,Frost/Nixon\n")
    titles = '[[items]]\npath = "films.csv"\nid = "id"\ntext = "title"\n'
    config = write_contest(tmp_path, "u:1,2,S/M\n", None, titles)
    assert "names no GitHub repos" in run(config, status=2).stderr
    assert hub.log == []


@pytest.mark.parametrize("in_config", [False, True])
def test_an_earlier_table_is_not_taken_for_the_contests_own_facts(
    run, config, rows, out, in_config
):
    if in_config:
        table = '[[items]]\npath = "out/github.csv"\nid = "repo"\ncreated = "created"\n'
        config.write_text(config.read_text() + table)
    run(config)
    table = out / "github.csv"
    table.write_text(table.read_text().replace("2009-01-15", "2020-02-02"))
    run(config)
    assert (rows()["3"]["status"], rows()["3"]["created"]) == ("ok", "2009-01-15")


def test_the_loader_reads_back_what_was_fetched(run, config, hub, out):
    hub.add("a/one", stars=0, contributors=["007"], languages={"C": 1, "Go": 3}, topics=["=x"])
    hub.add("b/three", stars=8, contributors=["cy", "007"], parent=hub.repos["a/one"])
    del hub.repos["a/two"]
    run(config)
    contest = load_contest(load_config(config), Workspace(out), Progress())
    one, two, three = map(contest.item_ids.to_pylist().index, "123")
    facts = contest.dataset.items
    np.testing.assert_equal(facts.true_count[[one, two, three]], [0, np.nan, 8])
    people = facts.tags["collaborators"].toarray()
    assert people[one] @ people[three] == 1
    assert sorted(facts.tags["language"][[one]].data) == [0.25, 0.75]
    assert facts.links["parent"][three] == one
    assert facts.created[three] == facts.created[one]


@pytest.mark.parametrize(("stop", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_stopped_process_loses_nothing(run, config, hub, out, rows, stop, status):
    reached, stopped = threading.Event(), threading.Event()

    def hold(_):
        reached.set()
        stopped.wait(60)
        return HANG_UP

    hub.script("two/languages", hold)
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from contest.cli import main; main()"
    )
    arguments = ["fetch", "--api-url", hub.url, "--config", config, "--out", out]
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as process:
        assert reached.wait(60)
        process.send_signal(getattr(signal, stop))
    stopped.set()
    assert process.returncode == status
    assert [row["watchers"] for row in rows().values()] == ["5"] * 3
    hub.log.clear()
    run(config)
    assert hub.paths() == [
        *(f"/repos/{name}/languages" for name in ("a/two", "a/one")),
        *(f"/repos/{name}/contributors" for name in ("b/three", "a/two", "a/one")),
    ]


def test_the_2009_counts_come_back_exactly(run, hub, rows, shared_data, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    folder = shared_data / "github-2009"
    expected = host_2009(hub, folder)
    run(folder / "contest.toml", "--only", "watchers")
    assert len(expected) == 10_000
    assert {repo: row["watchers"] for repo, row in rows().items()} == expected
    assert hub.batches() == [50] * 200
