"""What a run still has to ask, and about how many requests and how long that takes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from math import ceil

from pydantic import BaseModel

from extra_data.batches import BATCH_SIZE
from extra_data.facts import TRUSTED, Basics, Languages, People, Repo, status
from extra_data.store import Record, Store

# The other fields all come with the basics.
COSTLY_FIELDS: dict[str, type[BaseModel]] = {"languages": Languages, "collaborators": People}
REFRESH_BELOW_WATCHERS = 1_000
REFRESH_AGE = 2 * 86_400

# GitHub's published hourly quotas, and a guess at the seconds that one request takes.
QUOTA_WITH_TOKEN, QUOTA_WITHOUT_TOKEN = 5_000, 60
REST_SECONDS, GRAPHQL_SECONDS = 0.3, 1.0


@dataclass(frozen=True)
class RequestBudget:
    """The work ahead, if every repo exists and each list fits one page."""

    repos: int
    requests: int
    seconds: float


class Plan:
    """Decides what is due for `repos`, which come most important first."""

    def __init__(
        self,
        store: Store,
        repos: Iterable[Repo],
        only: Collection[str],
        refresh: bool,
        now: float,
        has_token: bool,
    ) -> None:
        self._store = store
        self._repos = list(repos)
        self.refresh = refresh
        self._now = now
        self.has_token = has_token
        # The basics are always due: they say whether a name is still the same repo.
        self.kinds: list[type[BaseModel]] = [Basics]
        self.kinds += [kind for name, kind in COSTLY_FIELDS.items() if not only or name in only]

    def is_current(self, record: Record) -> bool:
        """Whether this run may use a record as it is, even for a repo that it refreshes."""
        return not self.refresh or (record.round == self._store.round and self._is_young(record))

    def due(self, kind: type[BaseModel], *, unchecked_too: bool = False) -> dict[str, str]:
        """Return key to the name to ask by, for each repo whose `kind` is lacking or stale.

        Beyond the basics, only repos known to be the contest's own count, unless `unchecked_too`.
        """
        names: dict[str, str] = {}
        for repo in self._repos:
            basics = self._store.get(Basics, repo.key)
            if kind is Basics or (basics is None and unchecked_too):
                name = repo.name
            elif basics and status(repo, basics.answer) in TRUSTED:
                name = basics.answer.current_name
            else:
                continue
            record = basics if kind is Basics else self._store.get(kind, repo.key)
            if record is None or self._is_stale(record, basics):
                names.setdefault(repo.key, name)
        return names

    def estimate(self) -> RequestBudget:
        """Count the requests ahead, supposing that the token may list no repo's collaborators."""
        due = {kind: self.due(kind, unchecked_too=True).keys() for kind in self.kinds}
        basics, languages, people = (set(due.get(kind, ())) for kind in (Basics, Languages, People))
        if self.has_token:
            graphql = ceil(len(basics) / BATCH_SIZE) + ceil(len(people) / BATCH_SIZE)
            rest = len(languages - basics) + len(people)
        else:
            graphql, rest = 0, len(basics) + len(languages) + len(people)
        quota = QUOTA_WITH_TOKEN if self.has_token else QUOTA_WITHOUT_TOKEN
        seconds = _duration(graphql, GRAPHQL_SECONDS, quota) + _duration(rest, REST_SECONDS, quota)
        return RequestBudget(len(basics | languages | people), graphql + rest, seconds)

    def _is_young(self, record: Record) -> bool:
        return self._now - record.fetched_at < REFRESH_AGE

    def _is_stale(self, record: Record, basics: Record[Basics] | None) -> bool:
        answer = record.answer
        if (
            isinstance(answer, Basics)
            and answer.outcome == "missing"
            and answer.anonymous
            and self.has_token
        ):
            return True
        if self.is_current(record):
            return False
        watchers = basics.answer.watchers if basics else None
        return (watchers or 0) < REFRESH_BELOW_WATCHERS or not self._is_young(record)


def _duration(requests: int, seconds_each: float, hourly_quota: int) -> float:
    full_hours = max(requests - 1, 0) // hourly_quota
    return full_hours * 3_600 + (requests - full_hours * hourly_quota) * seconds_each
