"""What each kind of repo becomes in github.csv, through either API."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extra_data.cells import guard, unguard
from extra_data.facts import Repo
from tests.support import bodies, schemas
from tests.support.hub import TOKEN, Answer, Hub

both_apis = pytest.mark.parametrize("token", [None, TOKEN], ids=["rest", "graphql"])
published = pytest.mark.skipif(not schemas.INSTALLED, reason="run .ci/install-github-schemas")
FACTS = ("watchers", "collaborators", "parent", "created", "languages", "topics")
JANUARY_15 = datetime(2009, 1, 15, tzinfo=UTC).timestamp()
DAY = 86_400


def has_no_facts(row):
    return not any(row[column] for column in FACTS)


@both_apis
def test_every_fact_reaches_the_table(hub, fetch, out, token):
    root = hub.add("ann/widget", stars=0, languages={}, contributors=[])
    facts = {"languages": {"C": 45, "C Sharp": 120}, "topics": ["cli", "web"]}
    hub.add("Bob/Widget", stars=12, parent=root, contributors=["bob", None, "zoë"], **facts)
    fetch(Repo("007", "bob/widget"), Repo("7", "ann/widget"), Repo("8", "ann/gone"), token=token)
    assert (out / "github.csv").read_text(encoding="utf-8").splitlines() == [
        "repo,watchers,collaborators,parent,created,languages,topics,status,fetched_at",
        "007,12,bob|zoë,7,2009-01-15,C Sharp:120|C:45,cli|web,ok,2027-01-15T08:00:00Z",
        "7,0,,,2009-01-15,,,ok,2027-01-15T08:00:00Z",
        "8,,,,,,,missing,2027-01-15T08:00:00Z",
    ]


def test_without_a_token_cheap_facts_come_first_and_collaborators_are_not_asked(hub, fetch):
    hub.add("a/one", collaborators=["cy"])
    hub.add("a/two")
    fetch()
    assert all("authorization" not in request.headers for request in hub.log)
    assert "x-github-api-version" not in hub.log[0].headers
    assert hub.log[0].headers["user-agent"] == "topn-contest"
    assert hub.paths() == [
        f"/repos/a/{name}{listing}"
        for listing in ("", "/languages", "/contributors")
        for name in ("one", "two")
    ]


def test_with_a_token_rest_is_asked_only_for_what_graphql_lacks(hub, fetch, rows):
    hub.add("a/mine", collaborators=["cy", "di"])
    hub.add("a/theirs", contributors=["ed"])
    fetch(token=TOKEN)
    assert hub.paths() == ["/graphql", "/graphql", "/repos/a/theirs/contributors"]
    assert [row["collaborators"] for row in rows().values()] == ["cy|di", "ed"]


@pytest.mark.parametrize(("token", "listing"), [(None, "contributors"), (TOKEN, "collaborators")])
def test_long_lists_are_read_to_their_last_page(hub, fetch, rows, token, listing):
    logins = [f"user{n}" for n in range(205)]
    repo = hub.add("a/big", **{listing: logins})
    fetch(token=token)
    assert rows()["a/big"]["collaborators"].split("|") == logins
    assert hub.paths()[-1] == f"/repositories/{repo.id}/{listing}&page=3"


def test_languages_beyond_one_graphql_page_come_through_rest(hub, fetch, rows):
    hub.add("a/babel", languages={f"L{n}": n for n in range(130)})
    fetch(token=TOKEN, only=["languages"])
    assert len(rows()["a/babel"]["languages"].split("|")) == 130


@pytest.mark.parametrize("code", [403, 404])
def test_contributors_stand_in_when_rest_refuses_collaborators(hub, fetch, rows, code):
    hub.add("a/one", contributors=["ed"])
    hub.script(
        "graphql", lambda _: None, Answer(body={"errors": [{"type": "INSUFFICIENT_SCOPES"}]})
    )
    hub.script("/collaborators", Answer(code))
    fetch(token=TOKEN)
    assert hub.paths()[2:] == ["/repos/a/one/collaborators", "/repos/a/one/contributors"]
    assert rows()["a/one"]["collaborators"] == "ed"


def test_a_history_that_is_too_large_is_final(hub, fetch, rows):
    hub.add("a/huge")
    hub.script("contributors", Answer(403, {"message": "The contributor list is too large"}))
    assert not fetch().failures
    assert (rows()["a/huge"]["collaborators"], rows()["a/huge"]["watchers"]) == ("", "5")
    assert fetch().requests == 0


@both_apis
@pytest.mark.parametrize("code", [451, 403])
def test_a_blocked_repo_is_marked(hub, fetch, rows, token, code):
    hub.add("a/taken")
    hub.graphql_errors["a/taken"] = ("FORBIDDEN", None)
    hub.script("/repos/", Answer(code, {"message": "Blocked", "block": {"reason": "dmca"}}))
    fetch(token=token)
    assert rows()["a/taken"]["status"] == "blocked"
    assert has_no_facts(rows()["a/taken"])
    assert fetch(token=token).requests == 0


@both_apis
def test_a_renamed_repo_keeps_its_facts_and_its_forks(hub, fetch, rows, token):
    hub.old_names["a/old"] = moved = hub.add("b/new", stars=9)
    hub.add("c/fork", parent=moved)
    hub.add("c/stray", parent=bodies.Hosted("not/listed"))
    fetch("a/old", "c/fork", "c/stray", token=token)
    old, fork, stray = rows().values()
    assert (old["status"], old["watchers"], old["collaborators"]) == ("renamed", "9", "ann")
    assert (fork["parent"], stray["parent"]) == ("a/old", "")
    assert "/repos/b/new/contributors" in hub.paths()


@pytest.mark.parametrize("code", [302, 307])
def test_a_temporary_redirect_is_followed_and_forgotten(hub, fetch, rows, code):
    repo = hub.add("a/one")
    hub.script("one$", Answer(code, b"", {"location": f"/repositories/{repo.id}"}))
    fetch(only=["watchers"])
    assert (rows()["a/one"]["status"], len(hub.paths())) == ("ok", 2)
    fetch(only=["watchers"], refresh=True)
    assert hub.paths() == ["/repos/a/one"]


@both_apis
@pytest.mark.parametrize(
    ("known", "expected"),
    [
        ({"created": JANUARY_15 - DAY}, "ok"),
        ({"created": JANUARY_15 - 30 * DAY}, "different"),
        ({"created": JANUARY_15 + 30 * DAY}, "different"),
        ({"first_seen": JANUARY_15 + 30 * DAY}, "ok"),
        ({"first_seen": JANUARY_15 - 30 * DAY}, "different"),
        ({"first_seen": 17.0}, "ok"),
    ],
)
def test_dates_tell_whether_a_name_is_still_the_same_repo(hub, fetch, rows, token, known, expected):
    hub.add("b/fork", parent=hub.add("a/one"))
    fetch(Repo("1", "a/one", **known), Repo("2", "b/fork"), token=token)
    trusted = expected == "ok"
    assert rows()["1"]["status"] == expected
    assert has_no_facts(rows()["1"]) != trusted
    assert rows()["2"]["parent"] == ("1" if trusted else "")
    assert ("/repos/a/one/contributors" in hub.paths()) == trusted


@both_apis
def test_a_name_that_changes_hands_between_runs_stays_marked(hub, fetch, rows, token):
    hub.add("a/one")
    fetch(token=token)
    hub.repos.clear()
    fetch("a/one", token=token, refresh=True)
    assert rows()["a/one"]["status"] == "missing"
    hub.add("a/one")
    for _ in range(2):
        fetch(token=token, refresh=True)
        assert rows()["a/one"]["status"] == "different"
        assert has_no_facts(rows()["a/one"])


def test_two_items_with_one_name_share_a_request(hub, fetch, rows):
    hub.add("a/one")
    assert fetch(Repo("1", "a/one"), Repo("2", "A/One"), only=["watchers"]).requests == 1
    assert [row["watchers"] for row in rows().values()] == ["5", "5"]


@both_apis
def test_an_odd_name_stays_a_name(hub, fetch, rows, token):
    name = 'a?b/c") { x } #/../%2e é'
    hub.add(name, stars=3)
    fetch(token=token)
    assert rows()[name]["watchers"] == "3"
    assert all("a?b" not in request.payload["query"] for request in hub.log if request.payload)
    assert hub.paths()[-1].startswith("/repos/a%3Fb/c%22%29%20%7B%20x%20%7D%20%23%2F..%2F%252e")


def test_text_stays_text_in_a_spreadsheet(hub, fetch, rows):
    hub.add("a/one", topics=["=1+1", "a|b\n"], languages={"@sum": 1}, contributors=["007"])
    fetch(Repo("-1+1", "a/one"))
    (row,) = rows().values()
    cells = [row[column] for column in ("repo", "topics", "languages", "collaborators")]
    assert cells == ["'-1+1", "'=1+1|a b ", "'@sum:1", "'007"]
    assert list(map(unguard, cells)) == ["-1+1", "=1+1|a b ", "@sum:1", "007"]


@given(st.text("'=+-@ \t\ra1"))
def test_the_guard_is_reversible(text):
    assert unguard(guard(text)) == text
    assert not guard(text).startswith(tuple("=+-@ \t\r"))


def test_enterprise_server_has_its_own_paths(clock, fetch, rows):
    with Hub(clock, "/api/v3", "/api/graphql") as enterprise:
        enterprise.add("a/one")
        fetch("a/one", token=TOKEN, url=enterprise.url + "/")
    assert enterprise.paths() == [*["/api/graphql"] * 2, "/api/v3/repos/a/one/contributors"]
    assert rows()["a/one"]["collaborators"] == "ann"


@published
def test_queries_run_against_the_published_schema(hub, fetch, rows):
    assert len(schemas.graphql_schema().type_map) > 1000
    hub.add("a/one", collaborators=["cy"])
    fetch(token=TOKEN)
    assert (hub.batches(), hub.faults, rows()["a/one"]["collaborators"]) == ([1, 1], [], "cy")


@published
def test_rest_bodies_follow_the_published_description(hub, fetch):
    hub.old_names["a/old"] = root = hub.add("a/root", topics=["cli"], contributors=["cy", None])
    hub.add("b/fork", parent=root, collaborators=[f"user{n}" for n in range(101)])
    hub.script("graphql", Answer(404), times=2)
    fetch("a/old", "b/fork", "a/gone", token=TOKEN)
    route = "/repos/{owner}/{repo}"
    listings = ("", "/languages", "/contributors", "/collaborators")
    assert hub.validated == {(route, 301), (route, 404), *((route + end, 200) for end in listings)}
    assert hub.faults == []
    assert schemas.rest_faults(route, 200, bodies.rest_repo(root) | {"stargazers_count": "5"})
