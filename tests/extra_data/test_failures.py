"""Rate limits, passing failures, partial answers, and where the token may go."""

import threading

import pytest

from extra_data import client
from extra_data.errors import FetchError
from extra_data.server import server_at
from tests.support.hub import HANG_UP, TOKEN, Answer, FakeClock

NOW = int(FakeClock().now())
SPENT = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": NOW + 500}
UNSPENT = SPENT | {"x-ratelimit-remaining": 3}
SECONDARY = {"message": "You have exceeded a secondary rate limit."}
COUNTS = {"only": ["watchers"]}


def errors(kind, **more):
    return {"errors": [{"type": kind, **more}]}


TIMED_OUT = Answer(200, errors(None, message="Something went wrong while executing your query."))


def add_many(hub, count):
    for n in range(count):
        hub.add(f"a/r{n}", stars=n)


def counts(rows):
    return [int(row["watchers"]) for row in rows().values()]


@pytest.mark.parametrize(
    ("token", "refusal", "waits"),
    [
        (None, Answer(403, headers=SPENT), [501, 120]),
        (None, Answer(429, headers=SPENT | {"retry-after": 7}), [7, 7]),
        (None, Answer(403, headers={"retry-after": 7}), [7, 7]),
        (None, Answer(403, SECONDARY, UNSPENT), [60, 120]),
        (None, Answer(429, b"slow down"), [60, 120]),
        (None, Answer(503, headers={"retry-after": 30}), [1, 29, 2, 28]),
        (TOKEN, Answer(200, errors("RATE_LIMITED"), SPENT), [501, 120]),
        (TOKEN, Answer(200, errors(None), SPENT), [501, 120]),
        (TOKEN, Answer(200, errors("RATE_LIMIT"), UNSPENT), [501, 120]),
        (TOKEN, Answer(200, errors("RATE_LIMITED", **SECONDARY), UNSPENT), [60, 120]),
        (TOKEN, Answer(200, errors(None, **SECONDARY)), [60, 120]),
        (TOKEN, Answer(403, SECONDARY, {"retry-after": 9}), [9, 9]),
    ],
)
def test_two_refusals_are_waited_out(hub, fetch, rows, clock, token, refusal, waits):
    hub.add("a/one")
    hub.script("", refusal, times=2)
    fetch(token=token, **COUNTS)
    assert clock.sleeps == waits
    assert counts(rows) == [5]
    assert hub.paths() == ["/graphql" if token else "/repos/a/one"] * 3


def test_a_spent_quota_is_never_overdrawn_and_the_table_is_written_first(hub, fetch, rows, clock):
    add_many(hub, 7)
    hub.hourly_quota = 3
    known_before_wait = []
    sleep = clock.sleep
    clock.sleep = lambda seconds: (known_before_wait.append(counts(rows)), sleep(seconds))
    fetch(**COUNTS)
    assert [request.status for request in hub.log] == [200] * 7
    assert clock.sleeps == [3601, 3601]
    assert known_before_wait == [[0, 1, 2], [0, 1, 2, 3, 4, 5]]


def test_the_two_apis_have_separate_quotas(hub, fetch, clock):
    hub.add("a/one")
    hub.hourly_quota = 2
    assert fetch(token=TOKEN).requests == 3
    assert clock.sleeps == []


def test_the_reset_is_read_by_the_servers_clock(hub, fetch, clock):
    hub.add("a/one")
    hub.clock = FakeClock()
    clock.time += 9_000
    hub.script("", Answer(403, headers=SPENT))
    fetch(**COUNTS)
    assert clock.sleeps == [501]


@pytest.mark.parametrize(
    ("refusal", "message", "waits"),
    [
        (Answer(403, SECONDARY), "still refuses", [60, 120, 240, 480, 960, 1920]),
        (Answer(429, headers={"retry-after": 10**12}), "over a day", []),
    ],
)
def test_endless_limits_end_the_run(hub, fetch, clock, refusal, message, waits):
    hub.script("", refusal, times=50)
    with pytest.raises(FetchError, match=message):
        fetch("a/one")
    assert clock.sleeps == waits


@pytest.mark.parametrize("token", [None, TOKEN])
@pytest.mark.parametrize("failure", [Answer(500), Answer(503, b"<html>"), HANG_UP])
def test_a_passing_failure_is_retried(hub, fetch, rows, clock, token, failure):
    hub.add("a/one")
    hub.script("", failure, times=3)
    fetch(token=token, **COUNTS)
    assert (counts(rows), clock.sleeps) == ([5], [1, 2, 4])


@pytest.mark.parametrize(("token", "batches"), [(None, []), (TOKEN, [2, 1, 1])])
def test_a_time_out_is_asked_again(hub, fetch, rows, monkeypatch, token, batches):
    add_many(hub, 2)
    monkeypatch.setattr(client, "TIMEOUT", 0.5)
    finished = threading.Event()

    def say_nothing(_):
        client.TIMEOUT = 30  # only this request may time out, however busy the machine
        finished.wait(30)
        return HANG_UP

    hub.script("", say_nothing)
    assert fetch(token=token, **COUNTS).requests == 3
    finished.set()
    assert (counts(rows), hub.batches()) == ([0, 1], batches)


@pytest.mark.parametrize(
    "failure",
    [
        Answer(502),
        HANG_UP,
        Answer(403, {"message": "Resource protected by organization SAML enforcement."}),
        Answer(400),
        Answer(410),
        Answer(404, b"<html>a proxy's page</html>"),
        Answer(200, b'{"cut": '),
        Answer(200, {"id": 1}),
        Answer(200, []),
        Answer(304, b""),
        Answer(301, b"", {"location": "/repos/a/r0"}),
        Answer(301, b"", {"location": "http://[broken"}),
    ],
)
def test_a_failure_is_never_stored_as_missing(hub, fetch, rows, failure):
    add_many(hub, 2)
    hub.script("r0$", failure, times=50)
    assert fetch(**COUNTS).failures.total() == 1
    assert list(rows()) == ["a/r1"]
    hub.unscript()
    assert fetch(**COUNTS).requests == 1
    assert counts(rows) == [0, 1]


def test_repos_that_always_fail_do_not_hold_up_the_rest(hub, fetch, rows):
    add_many(hub, 9)
    hub.script("r[0-7]$", Answer(500), times=100)
    assert fetch(**COUNTS).failures == {"HTTP 500": 8}
    assert counts(rows) == [8]


@pytest.mark.parametrize("token", [None, TOKEN])
def test_a_server_that_goes_down_stops_the_run_and_loses_nothing(hub, fetch, rows, token):
    add_many(hub, 100)
    hub.script("", lambda _: None, *[Answer(503)] * 500)
    with pytest.raises(FetchError, match=r"not answering.*HTTP 503.*--api-url"):
        fetch(token=token, **COUNTS)
    assert len(hub.log) == 14
    assert counts(rows) == list(range(50 if token else 1))


@pytest.mark.parametrize(
    "overload",
    [
        Answer(500),
        Answer(502),
        Answer(504),
        TIMED_OUT,
        Answer(200, errors("RESOURCE_LIMITS_EXCEEDED")),
    ],
)
def test_a_batch_that_is_too_much_is_halved_and_grows_back(hub, fetch, rows, overload):
    add_many(hub, 160)
    hub.script("graphql", overload)
    fetch(token=TOKEN, **COUNTS)
    assert hub.batches() == [50, 25, 25, 25, 25, 50, 10]
    assert counts(rows) == list(range(160))


def test_a_size_that_keeps_failing_is_tried_ever_more_seldom(hub, fetch, rows):
    add_many(hub, 750)
    hub.script("graphql", lambda asked: TIMED_OUT if len(asked.names) > 25 else None, times=99)
    fetch(token=TOKEN, **COUNTS)
    assert hub.batches() == [50, *[25] * 4, 50, *[25] * 8, 50, *[25] * 16, 50, 25, 25]
    assert counts(rows) == list(range(750))


def test_graphql_is_given_up_while_it_alone_is_down(hub, fetch, rows, clock):
    add_many(hub, 100)
    hub.script("graphql", Answer(502), times=500)
    fetch(token=TOKEN, **COUNTS)
    assert hub.batches() == [50, 25, 12, 6, 3, *[1] * 12]
    assert (clock.sleeps, counts(rows)) == ([1, 2, 4] * 3, list(range(100)))


@pytest.mark.parametrize("token", [None, TOKEN])
@pytest.mark.parametrize("code", [400, 403, 410])
def test_a_server_that_refuses_everything_stops_the_run(hub, fetch, token, code):
    add_many(hub, 200)
    hub.script("", Answer(code), times=500)
    with pytest.raises(FetchError, match=f"HTTP {code}.*the token"):
        fetch(token=token)
    assert len(hub.log) == 2


def test_a_refresh_finds_the_page_after_a_full_one_and_no_bot(hub, fetch, rows):
    people = [f"p{n}" for n in range(99)]
    repo = hub.add("a/one", contributors=[*people, "dependabot[bot]"])
    fetch()
    repo.contributors = [*repo.contributors, "newcomer"]
    fetch(refresh=True)
    assert rows()["a/one"]["collaborators"].split("|") == [*people, "newcomer"]


def test_a_partial_batch_keeps_what_it_has(hub, fetch, rows):
    add_many(hub, 4)
    hub.graphql_errors["a/r2"] = ("RESOURCE_LIMITS_EXCEEDED", "parent")
    fetch(token=TOKEN, **COUNTS)
    assert hub.batches() == [4, 1]
    assert hub.paths()[2:] == ["/repos/a/r2"]
    assert counts(rows) == [0, 1, 2, 3]


def test_each_graphql_error_touches_only_its_own_repo(hub, fetch, rows):
    add_many(hub, 4)
    hub.graphql_errors = {
        "a/r1": ("FORBIDDEN", "languages"),
        "a/r2": ("INTERNAL", None),
        "a/r3": ("NOT_FOUND", "createdAt"),
    }
    fetch("a/r0", "a/r1", "a/r2", "a/r3", "a/gone", token=TOKEN, only=["languages"])
    assert hub.paths() == [
        *["/graphql", "/repos/a/r2", "/repos/a/r3"],
        *[f"/repos/a/r{n}/languages" for n in (1, 2, 3)],
    ]
    assert [row["languages"] for row in rows().values()] == ["Ruby:100"] * 4 + [""]
    assert [row["status"] for row in rows().values()] == ["ok"] * 4 + ["missing"]


@pytest.mark.parametrize(
    "body", [[], {"data": None}, {"data": {"r0": None}}, {"data": {"r0": 3}, "errors": 3}]
)
def test_a_graphql_answer_that_says_nothing_goes_to_rest(hub, fetch, rows, body):
    hub.add("a/one")
    hub.script("graphql", Answer(200, body))
    fetch(token=TOKEN, **COUNTS)
    assert (hub.paths(), counts(rows)) == (["/graphql", "/repos/a/one"], [5])


@pytest.mark.parametrize(
    ("token", "answer", "message"),
    [
        ("wrong-token", None, "rejected the token in GITHUB_TOKEN"),
        (TOKEN, Answer(403, {"message": "Maximum number of login attempts exceeded"}), "rejected"),
        (None, Answer(401), "wants a token"),
    ],
)
def test_a_hopeless_answer_stops_at_once(hub, fetch, out, token, answer, message):
    add_many(hub, 2)
    hub.script("", answer)
    with pytest.raises(FetchError, match=message) as caught:
        fetch(token=token)
    assert len(hub.log) == 1
    assert "wrong-token" not in str(caught.value)
    assert not (out / "github.csv").exists()


@pytest.mark.parametrize("code", [301, 302, 307])
def test_a_redirect_to_another_server_is_not_followed(hub, other_hub, fetch, code):
    hub.add("a/one")
    hub.script("", Answer(code, b"", {"location": f"{other_hub.url}/repos/a/one"}), times=2)
    result = fetch(token=TOKEN)
    assert hub.paths() == ["/graphql", "/repos/a/one"]
    assert other_hub.log == []
    assert (result.table, result.failures.total()) == (None, 1)


def test_a_next_page_on_another_server_is_not_followed(hub, other_hub, fetch, rows):
    hub.add("a/one")
    link = {"link": f'<{other_hub.url}/repos/a/one/contributors?page=2>; rel="next"'}
    hub.script("contributors", Answer(200, [{"login": "half"}], link))
    assert fetch(token=TOKEN).failures.total() == 1
    assert (other_hub.log, rows()["a/one"]["collaborators"]) == ([], "")


def test_pages_that_lead_in_a_circle_end(hub, fetch):
    hub.add("a/one")
    link = {"link": f'<{hub.url}/repos/a/one/contributors?page=2>; rel="next"'}
    hub.script("contributors", Answer(200, [], link), times=2)
    assert fetch().failures == {"pages that lead in a circle": 1}


def test_a_redirected_query_stays_a_query(hub, fetch, rows):
    hub.add("a/one")
    hub.script("graphql", Answer(301, b"", {"location": "/graphql?moved"}))
    fetch(token=TOKEN, **COUNTS)
    assert (hub.batches(), counts(rows)) == ([1, 1], [5])


def test_a_local_server_is_not_reached_through_a_proxy(hub, other_hub, fetch, rows, monkeypatch):
    hub.add("a/one")
    monkeypatch.setenv("http_proxy", other_hub.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    fetch(token=TOKEN)
    assert (other_hub.log, counts(rows)) == ([], [5])


def test_the_token_is_written_nowhere(hub, fetch, out):
    hub.add("a/one")
    fetch(token=f"{TOKEN}\n")
    assert {request.headers["authorization"] for request in hub.log} == {f"Bearer {TOKEN}"}
    files = [path for path in out.rglob("*") if path.is_file()]
    (receipt,) = (out / ".contest" / "written").iterdir()
    assert {path.name for path in files} == {receipt.name, "github.csv", "github.sqlite"}
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)
    assert TOKEN not in repr(server_at(hub.url, TOKEN))


@pytest.mark.parametrize(
    ("url", "token", "message"),
    [
        ("https://hub.invalid/api/graphql/", None, "Give the REST one"),
        ("hub.invalid", None, "must look like"),
        ("https://me:secret@hub.invalid", None, "no user name"),
        ("https://hub.invalid?token=secret", None, "must look like"),
        ("https://hub.invalid:99999", None, "must look like"),
        ("http://hub.invalid/api/v3", "secret", "unencrypted"),
        ("http://127.0.0.1.hub.invalid", "secret", "unencrypted"),
        ("https://hub.invalid", "secret\nmore", "line break"),
    ],
)
def test_an_unsafe_address_or_token_is_refused_without_repeating_it(url, token, message):
    with pytest.raises(FetchError, match=message) as caught:
        server_at(url, token)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("link", "path"),
    [
        ("https://HUB.invalid:443/x?page=2", "/x?page=2"),
        ("?page=2", "/asked?page=2"),
        ("http://hub.invalid/x", None),
        ("https://hub.invalid:8443/x", None),
        ("https://hub.invalid@other.invalid/x", None),
        ("//other.invalid/x", None),
    ],
)
def test_a_link_must_match_in_scheme_host_and_port(link, path):
    assert server_at("https://hub.invalid", TOKEN).path_to(link, "/asked") == path
