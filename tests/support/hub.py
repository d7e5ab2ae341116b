"""A GitHub on loopback whose every outcome can be scripted."""

import hashlib
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from graphql import execute_sync, parse, validate

from extra_data.limits import Clock
from tests.support import bodies, schemas

TOKEN = "test-token-0123456789"
ROUTE = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(/\w+)?")


class FakeClock(Clock):
    def __init__(self):
        self.time = 1_800_000_000.0
        self.sleeps = []

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.time += seconds


@dataclass
class Answer:
    status: int = 200
    body: object = field(default_factory=lambda: {"message": "scripted"})  # bytes go as they are
    headers: dict = field(default_factory=dict)


HANG_UP = Answer(0)


@dataclass
class Request:
    path: str
    headers: dict
    payload: dict | None
    status: int = 0

    @property
    def names(self):
        values = list(self.payload["variables"].values())
        return [f"{owner}/{name}" for owner, name in zip(values[::2], values[1::2], strict=True)]


@cache
def _checked(query):
    document = parse(query)
    return document, [error.message for error in validate(schemas.graphql_schema(), document)]


class Hub:
    """`faults` collects each departure from the published schemas, ours or the client's."""

    def __init__(self, clock, base="", graphql_path="/graphql"):
        self.clock, self.base, self.graphql_path = clock, base, graphql_path
        self.repos, self.old_names, self.graphql_errors = {}, {}, {}
        self.log, self.faults, self.validated, self._scripts = [], [], set(), []
        self.hourly_quota = None
        self._windows = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.hub = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + base

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, **facts):
        self.repos[name.lower()] = repo = bodies.Hosted(name, **facts)
        return repo

    def script(self, pattern, *answers, times=1):
        """Give these answers in turn to matching paths. A function may return None to pass."""
        self._scripts.append((re.compile(pattern), list(answers) * times))

    def unscript(self):
        self._scripts.clear()

    def paths(self):
        """The paths asked for since the last call, without the page size."""
        asked, self.log = self.log, []
        return [request.path.replace("?per_page=100", "") for request in asked]

    def batches(self):
        return [len(request.names) for request in self.log if request.payload]

    def answer(self, request):
        self.log.append(request)
        answer = self._scripted(request) or self._limited(request)
        request.status = answer.status
        return answer

    def _scripted(self, request):
        for pattern, answers in self._scripts:
            if answers and pattern.search(request.path):
                answer = answers.pop(0)
                return answer(request) if callable(answer) else answer
        return None

    def _limited(self, request):
        if self.hourly_quota is None:
            return self._usual(request)
        api = "graphql" if request.payload else "core"
        reset, left = self._windows.get(api, (0, 0))
        if self.clock.now() >= reset:
            reset, left = int(self.clock.now()) + 3600, self.hourly_quota
        self._windows[api] = reset, max(left - 1, 0)
        answer = self._usual(request) if left else Answer(403, {"message": "Quota exceeded"})
        answer.headers |= {
            "x-ratelimit-limit": self.hourly_quota,
            "x-ratelimit-remaining": max(left - 1, 0),
            "x-ratelimit-reset": reset,
        }
        return answer

    def _usual(self, request):
        credentials = request.headers.get("authorization")
        if credentials != f"Bearer {TOKEN}" and (credentials or request.payload):
            return Answer(401, {"message": f"Bad credentials: {credentials}"})
        url = urlsplit(request.path)
        if request.payload and url.path == self.graphql_path:
            return self._graphql(request.payload)
        route = url.path.startswith(self.base) and ROUTE.fullmatch(url.path[len(self.base) :])
        if not route:
            return Answer(404, {"message": "Not Found"})
        name, number, listing = route.groups("")
        answer = self._rest(unquote(name).lower(), number, listing, url.query)
        self._validate(f"/repos/{{owner}}/{{repo}}{listing}", answer)
        if answer.status == 200:
            etag = f'W/"{hashlib.sha1(json.dumps(answer.body).encode()).hexdigest()}"'
            if request.headers.get("if-none-match") == etag:
                return Answer(304, b"", {"etag": etag})
            answer.headers["etag"] = etag
        return answer

    def _validate(self, route, answer):
        if schemas.INSTALLED:
            faults = schemas.rest_faults(route, answer.status, answer.body)
            if faults is not None:
                self.faults += faults
                self.validated.add((route, answer.status))

    def _rest(self, name, number, listing, query):
        if number:
            (repo,) = (repo for repo in self.repos.values() if repo.id == int(number))
        elif (repo := self.repos.get(name) or self.old_names.get(name)) is None:
            return Answer(404, {"message": "Not Found"})
        by_id = f"{self.url}/repositories/{repo.id}{listing}"
        if name and name not in self.repos:
            return Answer(301, {"message": "Moved"}, {"location": f"{by_id}?{query}".rstrip("?")})
        if not listing:
            return Answer(200, bodies.rest_repo(repo))
        if listing == "/languages":
            return Answer(200, repo.languages)
        if listing == "/contributors":
            people = list(map(bodies.rest_contributor, repo.contributors))
            return _page(people, by_id, query) if people else Answer(204, b"")
        if repo.collaborators is None:
            return Answer(403, {"message": "Must have push access to view collaborators."})
        return _page(list(map(bodies.rest_collaborator, repo.collaborators)), by_id, query)

    def _graphql(self, payload):
        def repository(info, owner, name, **_):
            key = f"{owner}/{name}".lower()
            repo = self.repos.get(key) or self.old_names.get(key)
            kind, place = self.graphql_errors.get(key, ("NOT_FOUND", "" if repo else None))
            if place is None:
                raise bodies.typed_error(kind)
            # graphql-core raises an error that it finds as a field's value.
            return bodies.graphql_repo(repo) | {place: bodies.typed_error(kind)}

        document, faults = _checked(payload["query"])
        self.faults += faults
        result = execute_sync(
            schemas.graphql_schema(),
            document,
            {"repository": repository},
            variable_values=payload["variables"],
        )
        errors = [
            {"type": error.extensions.get("type"), "path": error.path, "message": error.message}
            for error in result.errors or []
        ]
        self.faults += [e for e in errors if e["type"] in (None, "MISSING_PAGINATION_BOUNDARIES")]
        return Answer(200, {"data": result.data} | ({"errors": errors} if errors else {}))


def _page(people, url, query):
    asked = parse_qs(query)
    size, page = min(int(asked.get("per_page", [30])[0]), 100), int(asked.get("page", [1])[0])
    link = f'<{url}?per_page={size}&page={page + 1}>; rel="next"'
    headers = {"link": link} if page * size < len(people) else {}
    return Answer(200, people[(page - 1) * size : page * size], headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Tests kill the client, and let it time out.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        hub = self.server.hub
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = hub.answer(Request(self.path, headers, json.loads(sent) if sent else None))
        if answer is HANG_UP:
            self.close_connection = True
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response_only(answer.status)
        usual = {"content-length": len(body), "date": formatdate(hub.clock.now(), usegmt=True)}
        for name, value in (usual | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET
