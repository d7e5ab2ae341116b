"""One request at a time, through rate limits, redirects and passing failures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import requests

from extra_data import limits
from extra_data.errors import FetchError
from extra_data.server import Server

# No version is named, since each one is retired in time and Enterprise Server lacks the newest.
# GitHub then serves its oldest, and an answer of another shape is refused, never misread.
HEADERS = {
    "User-Agent": "topn-contest",
    "Accept": "application/vnd.github+json",
}
TIMEOUT = 20.0  # GitHub itself gives up after 10 seconds
RETRY_WAITS = (1, 2, 4)
MAX_REFUSALS = 6
MAX_REDIRECTS = 5
LONGEST_WAIT = 86_400
FAILURES_BEFORE_PROBE = 3
REFUSALS = (400, 403, 410)  # of one repo, or of everything


class Unanswered(Exception):
    """This request got no answer worth storing. Others may, and so may a later run."""


class Overloaded(Unanswered):
    """A request timed out, here or at the server."""


@dataclass(frozen=True)
class Reply:
    """An answer, its parsed JSON (None for 204 and 304), and the path that finally gave it."""

    response: requests.Response
    body: Any
    path: str


class Client:
    """Sends requests serially, as GitHub asks. No error repeats the server's words or a header."""

    def __init__(
        self,
        server: Server,
        clock: limits.Clock,
        on_wait: Callable[[float, str], None],
    ) -> None:
        self.server = server
        self.requests = 0
        self.quota: limits.Quota | None = None
        self._session = requests.Session()
        self._clock = clock
        self._on_wait = on_wait
        self._ready_at = {"GET": 0.0, "POST": 0.0}  # REST and GraphQL have separate quotas
        # A server that has answered nothing yet gets no benefit of the doubt.
        self._failures = FAILURES_BEFORE_PROBE - 1
        # Through a proxy, a plain request to this machine would show it the token.
        self._session.trust_env = not server.is_local

    def close(self) -> None:
        """Drop the connection."""
        self._session.close()

    def send(
        self,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        etag: str | None = None,
        can_shrink: bool = False,
    ) -> Reply:
        """GET `path`, or POST a GraphQL `query`, following redirects within the origin.

        A request that `can_shrink` raises Overloaded at its first time-out.
        """
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._with_retries(path, query, etag, can_shrink)
            if not reply.response.is_redirect:
                return reply
            path = self.follow(reply.response.headers["location"], reply)
        raise Unanswered("too many redirects")

    def follow(self, link: str, reply: Reply) -> str:
        """Return the path of a link in `reply`, provided that it stays on this server."""
        if (path := self.server.path_to(link, reply.path)) is None:
            raise Unanswered("a link to another server, which was not followed")
        return path

    def _with_retries(
        self, path: str, query: dict[str, Any] | None, etag: str | None, can_shrink: bool
    ) -> Reply:
        waits = iter(RETRY_WAITS)
        while True:
            try:
                reply = self._within_limits(path, query, etag)
            except Unanswered as failure:
                if can_shrink and isinstance(failure, Overloaded):
                    raise
                if (seconds := next(waits, None)) is None:
                    self._stop_if_down(failure)
                    raise
                self._wait(seconds, str(failure))
            else:
                if (code := reply.response.status_code) in REFUSALS:
                    self._stop_if_down(Unanswered(f"HTTP {code}"))
                else:
                    self._failures = 0
                return reply

    def _within_limits(self, path: str, query: dict[str, Any] | None, etag: str | None) -> Reply:
        method = "POST" if query else "GET"
        for refusals in range(MAX_REFUSALS + 1):
            self._wait(self._ready_at[method] - self._clock.now(), "the rate limit")
            reply = self._exchange(method, path, query, etag)
            response, now = reply.response, self._clock.now()
            self.quota = limits.quota_of(response) or self.quota
            if limits.is_throttled(response, reply.body):
                seconds = limits.throttle_wait(response, reply.body, refusals, now)
                self._ready_at[method] = now + seconds
                continue
            seconds = limits.retry_after(response) or limits.spent_wait(response, now)
            self._ready_at[method] = now + seconds
            _stop_if_hopeless(reply, bool(self.server.token))
            _require_answer(reply)
            return reply
        raise FetchError(
            f"{self.server.origin} still refuses requests after {MAX_REFUSALS} waits for its rate "
            "limit. Stop other programs that use the same token, and run again later."
        )

    def _exchange(
        self, method: str, path: str, query: dict[str, Any] | None, etag: str | None
    ) -> Reply:
        self.requests += 1
        try:
            response = self._session.request(
                method,
                self.server.origin + path,
                json=query,
                headers=HEADERS | ({"If-None-Match": etag} if etag else {}),
                # Given always: without it, a .netrc entry would be sent in the token's place.
                auth=self._authorise,
                allow_redirects=False,
                timeout=TIMEOUT,
            )
        except requests.ReadTimeout:
            raise Overloaded("a time-out") from None
        except requests.exceptions.SSLError:
            raise Unanswered(
                "a TLS failure; REQUESTS_CA_BUNDLE can name a private certificate authority"
            ) from None
        except (requests.RequestException, ValueError):
            raise Unanswered("a failed connection") from None
        try:
            return Reply(response, response.json(), path)
        except ValueError:
            return Reply(response, None, path)

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.server.token:
            request.headers["Authorization"] = f"Bearer {self.server.token}"
        return request

    def _wait(self, seconds: float, reason: str) -> None:
        if seconds > LONGEST_WAIT:
            raise FetchError(
                f"{self.server.origin} asks for a wait of over a day. Run again later."
            )
        if seconds > 0:
            self._on_wait(seconds, reason)
            self._clock.sleep(seconds)

    def _stop_if_down(self, failure: Unanswered) -> None:
        """Tell a few repos that always fail from a server that does, by a request that is free."""
        self._failures += 1
        if self._failures < FAILURES_BEFORE_PROBE:
            return
        try:
            probe = self._exchange("GET", f"{self.server.url.path}/rate_limit", None, None)
            _require_answer(probe)
            if probe.response.status_code in REFUSALS:
                raise failure
        except Unanswered:
            raise FetchError(
                f"{self.server.url.geturl()} is not answering as GitHub's API does ({failure}). "
                "Check the network, the token and --api-url, then run again: what was fetched "
                "is kept."
            ) from None
        self._failures = 0


def _stop_if_hopeless(reply: Reply, has_token: bool) -> None:
    code = reply.response.status_code
    # Repeating a bad token earns a lock-out, which is a 403.
    if code == 401 or (code == 403 and "login attempts" in limits.message_of(reply.body)):
        raise FetchError(
            f"The server rejected the token in GITHUB_TOKEN (HTTP {code}). Set a valid token, or "
            "unset it to fetch public facts slowly."
            if has_token
            else f"The server wants a token (HTTP {code}). Set GITHUB_TOKEN."
        )


def _require_answer(reply: Reply) -> None:
    code = reply.response.status_code
    if code >= 500:
        raise (Overloaded if code in (500, 502, 504) else Unanswered)(f"HTTP {code}")
    if limits.is_timed_out(reply.body):
        raise Overloaded("a time-out")
    # A proxy's or a web site's 404 page must not pass for GitHub's word that a repo is gone.
    if reply.body is None and code not in (204, 304) and not reply.response.is_redirect:
        raise Unanswered(f"HTTP {code} without JSON")
