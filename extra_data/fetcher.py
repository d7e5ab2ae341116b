"""Works through a plan, cheap facts first, storing each answer before asking for the next."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import BaseModel

from extra_data.batches import BASICS, COLLABORATORS, Lookup, ask_in_batches
from extra_data.client import Client, Unanswered
from extra_data.facts import Basics, Languages, NoAccess, People
from extra_data.limits import Clock
from extra_data.observer import Observer
from extra_data.plan import Plan
from extra_data.rest import Rest
from extra_data.server import Server
from extra_data.store import Store

PUBLISH_EVERY = 120
LONG_WAIT = 30


class Fetcher:
    """Calls `publish` now and then, so that even a run that is killed leaves its facts in use.

    `failures` counts the facts that got no answer, by cause; nothing is stored for those.
    """

    def __init__(
        self,
        plan: Plan,
        server: Server,
        store: Store,
        clock: Clock,
        observer: Observer,
        publish: Callable[[], None],
    ) -> None:
        self.failures: Counter[str] = Counter()
        self.client = Client(server, clock, self._waiting)
        self._has_token = plan.has_token
        self._plan = plan
        self._store = store
        self._clock = clock
        self._observer = observer
        self._rest = Rest(self.client, store, clock, plan.is_current)
        self._publish = publish
        self._unpublished_since: float | None = None

    def run(self) -> None:
        """Fetch all that is due, and publish at the end, however it comes."""
        if self._plan.refresh:
            self._store.begin_refresh()
        self._observer.planned(self._plan.estimate(), self._has_token)
        rest = self._rest
        try:
            self._stage("Watch counts", Basics, BASICS, lambda _, name: rest.basics(name))
            self._stage("Languages", Languages, None, lambda _, name: rest.languages(name))
            self._stage("Collaborators", People, COLLABORATORS, self._people)
            if self._plan.refresh:
                self._store.end_refresh()
        finally:
            self.client.close()
            self._publish()

    def _stage(
        self,
        label: str,
        kind: type[BaseModel],
        question: Lookup | None,
        ask_rest: Callable[[str, str], BaseModel],
    ) -> None:
        if kind not in self._plan.kinds or not (names := self._plan.due(kind)):
            return
        self._publish_if_older(0)
        self._observer.stage(label, len(names))
        for key, settled in self._through_graphql(kind, question, names):
            if not settled:
                try:
                    self._keep({key: [ask_rest(key, names[key])]})
                except Unanswered as failure:
                    self.failures[str(failure)] += 1
            self._observer.advance(self.client.quota)
            self._publish_if_older(PUBLISH_EVERY)

    def _through_graphql(
        self, kind: type[BaseModel], question: Lookup | None, names: dict[str, str]
    ) -> Iterator[tuple[str, bool]]:
        """Yield every key, and whether a batch has settled its `kind`."""
        if question is None or not self._has_token:
            yield from ((key, False) for key in names)
            return
        # A run that was cut short may have heard already that only REST can help.
        refused = {key for key in names if kind is People and self._has_no_access(key)}
        yield from ((key, False) for key in names if key in refused)
        others = {key: name for key, name in names.items() if key not in refused}
        for batch in ask_in_batches(self.client, question, others):
            self._keep(batch)
            for key, answers in batch.items():
                yield key, any(isinstance(answer, kind) for answer in answers)

    def _people(self, key: str, name: str) -> People:
        if self._has_token and not self._has_no_access(key):
            if (collaborators := self._rest.collaborators(name)) is not None:
                return collaborators
            self._keep({key: [NoAccess()]})
        return self._rest.contributors(name)

    def _has_no_access(self, key: str) -> bool:
        record = self._store.get(NoAccess, key)
        return record is not None and self._plan.is_current(record)

    def _keep(self, batch: dict[str, list[BaseModel]]) -> None:
        pairs = [(key, self._merged(key, each)) for key, own in batch.items() for each in own]
        self._store.put(pairs, self._clock.now())
        if pairs and self._unpublished_since is None:
            self._unpublished_since = self._clock.now()

    def _merged(self, key: str, answer: BaseModel) -> BaseModel:
        """Return what to store. A run with no token never erases what only a token can see."""
        record = self._store.get(type(answer), key)
        earlier = record.answer if record else None
        if earlier and not self._has_token and _saw_more(earlier, answer):
            return earlier
        if isinstance(answer, Basics):
            first = earlier.first_github_id if isinstance(earlier, Basics) else None
            answer.first_github_id = answer.github_id if first is None else first
            answer.anonymous = not self._has_token
        return answer

    def _waiting(self, seconds: float, reason: str) -> None:
        if seconds >= LONG_WAIT:
            self._publish_if_older(0)
        self._observer.waiting(seconds, reason)

    def _publish_if_older(self, seconds: float) -> None:
        since = self._unpublished_since
        if since is not None and self._clock.now() - since >= seconds:
            with suppress(PermissionError):  # Windows replaces no open file; try again later.
                self._publish()
            self._unpublished_since = None


def _saw_more(earlier: BaseModel, answer: BaseModel) -> bool:
    """Whether an answer with no token lacks what an earlier one may have owed to a token."""
    match earlier, answer:
        case (Basics(anonymous=False), Basics(outcome="missing")) | (_, Languages(sizes=None)):
            return True
        case (People(kind="collaborators"), _) | (_, People(kind="unavailable")):
            return True
    return False
