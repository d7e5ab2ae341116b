"""One repo's facts through the REST API, with each page and its ETag kept in the store."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from extra_data.client import Client, Reply, Unanswered
from extra_data.facts import Basics, Languages, People
from extra_data.limits import Clock, message_of
from extra_data.store import Record, Store

PAGE_SIZE = 100
# What reading JSON of the wrong shape raises; pydantic's error is a ValueError.
MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


class Page(BaseModel):
    """The part of a response that is used, with what is needed to check it and to go on."""

    content: Any
    etag: str | None
    next_path: str | None

    @property
    def may_hide_more(self) -> bool:
        """A full last page stays the same when another is added after it."""
        is_full = isinstance(self.content, list) and len(self.content) >= PAGE_SIZE
        return is_full and self.next_path is None


class Refused(Unanswered):
    """An answer other than success. Where it is final, the caller turns it into a fact."""

    def __init__(self, reply: Reply) -> None:
        self.code = reply.response.status_code
        super().__init__(f"HTTP {self.code}")
        has_block = isinstance(reply.body, dict) and "block" in reply.body
        self.blocked = self.code == 451 or (self.code == 403 and has_block)
        self.gone = self.blocked or self.code == 404
        self.too_large = self.code == 403 and "too large" in message_of(reply.body)


class Rest:
    """Each method returns a final answer about `owner/name` or raises Unanswered."""

    def __init__(
        self, client: Client, store: Store, clock: Clock, is_current: Callable[[Record], bool]
    ) -> None:
        self._client = client
        self._store = store
        self._clock = clock
        self._is_current = is_current

    def basics(self, name: str) -> Basics:
        try:
            return Basics(**self._page(self._path(name), _read_basics).content)
        except Refused as refusal:
            if not refusal.gone:
                raise
            return Basics(outcome="blocked" if refusal.blocked else "missing")

    def languages(self, name: str) -> Languages:
        try:
            page = self._page(f"{self._path(name)}/languages", _read_languages)
        except Refused as refusal:
            if not refusal.gone:
                raise
            return Languages(sizes=None)
        return Languages(sizes=page.content)

    def collaborators(self, name: str) -> People | None:
        """Return None where the token may not list them."""
        try:
            return People(kind="collaborators", logins=self._logins(name, "collaborators"))
        except Refused as refusal:
            if not (refusal.gone or refusal.code == 403):
                raise
            return None

    def contributors(self, name: str) -> People:
        try:
            return People(kind="contributors", logins=self._logins(name, "contributors"))
        except Refused as refusal:
            if not (refusal.gone or refusal.too_large):
                raise
            return People(kind="unavailable")

    def _path(self, name: str) -> str:
        owner, _, repo = (quote(part, safe="") for part in name.partition("/"))
        return f"{self._client.server.url.path}/repos/{owner}/{repo}"

    def _logins(self, name: str, listing: str) -> list[str]:
        pages: dict[str, Page] = {}
        path: str | None = f"{self._path(name)}/{listing}?per_page={PAGE_SIZE}"
        while path is not None:
            if path in pages:
                raise Unanswered("pages that lead in a circle")
            pages[path] = self._page(path, _read_logins)
            path = pages[path].next_path
        # A list that changes between pages can repeat someone.
        return list(dict.fromkeys(login for page in pages.values() for login in page.content))

    def _page(self, path: str, read: Callable[[Any], Any]) -> Page:
        stored = self._store.get(Page, path)
        if stored and self._is_current(stored):
            return stored.answer
        etag = stored.answer.etag if stored and not stored.answer.may_hide_more else None
        reply = self._client.send(path, etag=etag)
        response = reply.response
        link = response.links.get("next")
        next_path = self._client.follow(link["url"], reply) if link else None
        if stored and response.status_code == 304:
            page = stored.answer
            page.next_path = next_path or page.next_path
        elif response.status_code in (200, 204):
            try:
                content = read(reply.body)
            except MALFORMED:
                raise Unanswered("an answer of an unexpected shape") from None
            page = Page(content=content, etag=response.headers.get("etag"), next_path=next_path)
        else:
            raise Refused(reply)
        self._store.put([(path, page)], self._clock.now())
        return page


def _read_basics(body: Any) -> dict[str, Any]:
    return Basics(
        github_id=body["id"],
        current_name=body["full_name"],
        # A 2009 "watch" is today's star; `subscribers_count` is something newer.
        watchers=body["stargazers_count"],
        created=body["created_at"],
        parent=(body.get("parent") or {}).get("full_name", ""),
        topics=body.get("topics") or [],
    ).model_dump(mode="json")


def _read_languages(body: Any) -> dict[str, int] | None:
    return Languages(sizes=body).sizes


def _read_logins(body: Any) -> list[str]:
    # An empty repo has no body, and an anonymous contributor no login.
    logins = [person["login"] for person in body or [] if person.get("login")]
    return People(kind="contributors", logins=logins).logins
