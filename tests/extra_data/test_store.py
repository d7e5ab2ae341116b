"""Going on where a run stopped, refreshing, and keeping users' data whole."""

import sqlite3
from contextlib import closing

import pytest

from contest.errors import ContestError
from extra_data.client import Client
from extra_data.errors import FetchError
from extra_data.observer import Observer
from extra_data.store import open_store
from tests.support.hub import TOKEN, Answer

DAY = 86_400


class Estimates(Observer):
    def planned(self, estimate, has_token):
        self.estimate = estimate


@pytest.fixture
def store_path(out):
    return out / ".contest" / "github.sqlite"


@pytest.fixture
def interrupted(fetch, monkeypatch):
    """Fetch, pressing Ctrl-C just before the request after `requests`."""

    def run(requests, **options):
        send = Client.send

        def send_or_stop(client, *arguments, **more):
            if client.requests == requests:
                raise KeyboardInterrupt
            return send(client, *arguments, **more)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Client, "send", send_or_stop)
            fetch(**options)

    return run


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize(("token", "total"), [(None, 7), (TOKEN, 5)])
def test_a_run_stopped_at_every_request_asks_each_thing_once(
    hub, fetch, interrupted, rows, token, total, refresh
):
    hub.add("a/one", contributors=[None] * 100 + ["cy"])
    hub.add("a/two")
    if refresh:
        fetch(token=token)
        hub.log.clear()
    for _ in range(total - 1):
        interrupted(1, token=token, refresh=refresh)
        assert rows()["a/one"]["watchers"] == "5"
    assert fetch(token=token, refresh=refresh).requests == 1
    assert len({(request.path, str(request.payload)) for request in hub.log}) == total
    assert [row["collaborators"] for row in rows().values()] == ["cy", "ann"]
    assert fetch(token=token).requests == 0
    assert fetch(token=token, refresh=True).requests == total


def test_the_table_is_written_during_a_long_run(hub, fetch, rows, clock):
    for name in ("a/one", "a/two", "a/three"):
        hub.add(name)
    seen = []
    hub.script("two$", lambda _: clock.sleep(600))
    hub.script("three$", lambda _: seen.extend(rows()))
    fetch()
    assert seen == ["a/one", "a/two"]


def test_limit_and_only_bound_a_run_and_drop_nothing(hub, fetch, rows):
    hub.add("a/one")
    hub.add("a/two")
    fetch(limit=1, only=["watchers"])
    assert (hub.paths(), list(rows())) == (["/repos/a/one"], ["a/one"])
    fetch(only=["collaborators"])
    assert hub.paths() == ["/repos/a/two", "/repos/a/one/contributors", "/repos/a/two/contributors"]
    before = rows()
    assert fetch(limit=1, only=["topics"]).requests == 0
    assert rows() == before


def test_refresh_asks_for_small_repos_and_old_records_with_etags(hub, fetch, rows, clock):
    small, large = hub.add("a/small", stars=999), hub.add("a/large", stars=1000)
    fetch()
    hub.log.clear()
    small.stars, large.stars = 998, 2000
    clock.time += 2 * DAY - 1
    assert fetch().requests == 0
    fetch(refresh=True)
    assert [request.status for request in hub.log] == [200, 304, 304]
    assert all("small" in path for path in hub.paths())
    assert [row["watchers"] for row in rows().values()] == ["998", "1000"]
    clock.time += 1
    fetch(refresh=True)
    assert [request.status for request in hub.log] == [304, 200, 304, 304, 304, 304]
    assert [row["watchers"] for row in rows().values()] == ["998", "2000"]
    assert {row["fetched_at"] for row in rows().values()} == {"2027-01-17T08:00:00Z"}


def test_refresh_finds_a_change_behind_an_unchanged_page(hub, fetch, rows):
    repo = hub.add("a/one", contributors=["cy"] + [None] * 100)
    fetch()
    repo.contributors.append("di")
    fetch(refresh=True)
    assert [request.status for request in hub.log[-2:]] == [304, 200]
    assert rows()["a/one"]["collaborators"] == "cy|di"


def test_a_refresh_that_fails_keeps_the_old_facts(hub, fetch, rows):
    hub.add("a/one")
    fetch()
    before = rows()
    hub.script("/repos/", Answer(500), times=50)
    assert fetch(refresh=True).failures.total() == 3
    assert rows() == before


@pytest.mark.parametrize(("token", "requests", "hours"), [(None, 63, 1), (TOKEN, 23, 0)])
def test_the_estimate_is_what_a_run_takes(hub, fetch, clock, token, requests, hours):
    for n in range(21):
        hub.add(f"a/r{n}")
    hub.hourly_quota = 5000 if token else 60
    observer = Estimates()
    assert fetch(token=token, observer=observer).requests == observer.estimate.requests == requests
    assert observer.estimate.seconds // 3600 == sum(clock.sleeps) // 3600 == hours
    fetch(token=token, observer=observer)
    assert observer.estimate.requests == 0


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (run_sql("PRAGMA user_version = 2"), "format 2, newer.*Upgrade"),
        (run_sql("PRAGMA application_id = 5"), "damaged"),
        (run_sql("DROP TABLE answers"), "damaged"),
        (run_sql("DELETE FROM state"), "damaged"),
        (run_sql("UPDATE answers SET body = '{' WHERE kind = 'Page'"), "damaged"),
        (run_sql("UPDATE answers SET body = '[]'"), "damaged"),
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
    ],
)
@pytest.mark.parametrize("refresh", [False, True])
def test_a_newer_or_damaged_store_is_refused_untouched(
    hub, fetch, rows, store_path, change, message, refresh
):
    hub.add("a/one")
    fetch()
    change(store_path)
    before = store_path.read_bytes(), rows(), len(hub.log)
    with pytest.raises(FetchError, match=f"github.sqlite: .*{message}"):
        fetch(refresh=refresh)
    assert (store_path.read_bytes(), rows(), len(hub.log)) == before


def test_a_second_fetch_in_one_folder_is_refused(hub, fetch, store_path):
    hub.add("a/one")
    with open_store(store_path), pytest.raises(FetchError, match="another fetch"):
        fetch()
    assert hub.log == []


def test_facts_from_two_servers_are_not_mixed(hub, fetch):
    hub.add("a/one")
    fetch()
    hub.log.clear()
    with pytest.raises(FetchError, match="same --api-url"):
        fetch(url=f"{hub.url}/api/v3")
    assert hub.log == []


def test_a_mistyped_address_leaves_nothing_missing(hub, fetch, rows):
    hub.add("a/one")
    fetch(url=f"{hub.url}/typo")
    fetch()
    assert rows()["a/one"]["status"] == "ok"


def test_a_users_own_github_csv_is_not_replaced(fetch, out):
    out.mkdir()
    (out / "github.csv").write_text("repo,stars\n1,2\n")
    with pytest.raises(ContestError, match="did not write this file"):
        fetch("a/one")
    assert (out / "github.csv").read_text() == "repo,stars\n1,2\n"


def test_a_table_that_has_lost_its_store_is_kept(hub, fetch, rows, out, store_path):
    hub.add("a/one")
    hub.add("a/two")
    fetch()
    full = (out / "github.csv").read_bytes()
    store_path.unlink()
    fetch(limit=1)
    assert list(rows()) == ["a/one"]
    assert [copy.read_bytes() for copy in out.glob(".contest/kept/*/github.csv")] == [full]


def test_a_token_finds_a_repo_that_was_missing_without_one(hub, fetch, rows):
    hub.add("a/public")
    fetch("a/public", "a/private", "a/gone")
    hub.add("a/private", stars=7)
    hub.log.clear()
    fetch("a/public", "a/private", "a/gone", token=TOKEN, only=["watchers"])
    assert [sorted(request.names) for request in hub.log] == [["a/gone", "a/private"]]
    assert rows()["a/private"]["watchers"] == "7"
    assert fetch("a/public", "a/private", "a/gone", token=TOKEN, only=["watchers"]).requests == 0


def test_a_refresh_with_no_token_keeps_what_only_a_token_sees(hub, fetch, rows):
    hub.add("a/private", stars=7, collaborators=["bob"])
    public = hub.add("a/public", collaborators=["cy"], contributors=["ann"])
    fetch(token=TOKEN)
    public.stars = 9
    hub.script("private", Answer(404), times=3)
    fetch(refresh=True)
    shown = ("watchers", "collaborators", "languages")
    assert [[row[name] for name in shown] for row in rows().values()] == [
        ["7", "bob", "Ruby:100"],
        ["9", "cy", "Ruby:100"],
    ]
