"""Why the stored blend ranks a request's rows as it does."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from blending.attribution import shapley, typical
from blending.features.table import Feature, FeatureTable
from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker
from contest.commands.explain.naming import history_of, named
from contest.commands.explain.results import Listed, Reason, RequestExplanation
from contest.commands.explain.submitted import requests_in_place
from contest.errors import ContestError
from contest.loading import Contest
from contest.pipeline.requests.job import RequestJob
from submissions.tables.arrow import positions, texts
from submissions.tables.ranks import ranks_in_lists
from submissions.tables.text import shown

_REASONS = 3


def find_request(contest: Contest, name: str) -> int:
    """Return the place among the targets of the request with this id, or of this user's first."""
    wanted, targets = texts([name.encode(errors="replace").decode()]), contest.targets
    if (place := positions(wanted, targets.row_ids)[0]) >= 0:
        return int(place)
    user = positions(wanted, contest.user_ids)[0]
    if name and user >= 0 and (own := targets.users == user).any():
        return int(own.argmax())
    raise ContestError(
        f"no target of {contest.config.path} has the id or the user {shown(name)}. Spell it as the "
        f"files do, such as {shown(targets.row_ids[0])}."
    )


def _topic(feature: Feature) -> str:
    if feature.source:
        return f"the score of the source {feature.source}"
    if feature.kind not in ("request", "share"):
        return "the user's history and the item's past"
    column = feature.column.replace("+", " with ")
    if feature.subject == feature.column:
        return f"its {column}"
    if feature.subject.endswith(("click rate", "labelled rows")):
        return f"past choices of this {column}"
    if ":is value" in feature.subject:
        return f"its {column}"
    if ":mean " in feature.subject or ":left " in feature.subject:
        return f"what followed other showings of this {column}"
    return f"when and how often this {column} was shown"


def _parts(table: FeatureTable, ranker: GroupRanker) -> Iterator[dict[str, float]]:
    """Yield what each topic adds to each row's score, above that of its list's typical row."""
    topics, entries = defaultdict(list), np.arange(table.values.shape[1])
    for row, feature in enumerate(table.features):
        topics[_topic(feature)].append(row)

    def predict(values: np.ndarray) -> np.ndarray:
        return ranker.predict(FeatureTable(table.candidates, table.features, values))

    families = [np.array(rows) for rows in topics.values()]
    for own in shapley(predict, table.values, typical(table, entries), families).T.tolist():
        yield {topic: part for topic, part in zip(topics, own, strict=True) if part}


def _reasons(parts: dict[str, float]) -> list[Reason]:
    helping = sorted(((part, topic) for topic, part in parts.items() if part > 0), reverse=True)
    total = sum(part for part, _ in helping)
    return [Reason(text=topic, share=part / total) for part, topic in helping[:_REASONS]]


def explain_requests(job: RequestJob, places: np.ndarray) -> list[RequestExplanation]:
    """Explain the targets at these places, which ascend."""
    blend, contest, own = job.stored(), job.contest, job.experiment
    requests, fold = own.requests, own.split.targets
    ids = fold.ids[places]
    table, groups = own.table(fold, ids, blend.retrieval), own.groups.of(own.lengths(fold, ids))
    values, starts = blend.values(table, groups), table.candidates.indptr
    rows, ranks = requests.rows_of(ids), ranks_in_lists(starts, values)
    items = [{"item": item} for item in contest.items_of(rows).cells().to_pylist()]
    items = named(contest, requests.items[rows]) if requests.has_items else items
    rankers = {blend.rankers[GROUPS[at]].key: blend.rankers[GROUPS[at]] for at in np.unique(groups)}
    parts = {key: list(_parts(table, ranker)) for key, ranker in rankers.items()}
    users = contest.targets.users[places]
    known = np.unique(users[users >= 0])
    histories = own.histories(fold, known)[1]
    in_place, explanations = requests_in_place(job, places, values), []
    for number, place in enumerate(places.tolist()):
        group, first, user = GROUPS[groups[number]], starts[number], int(users[number])
        of_rows = parts[blend.rankers[group].key]
        listed = [
            Listed(
                **items[row],
                rank=int(ranks[row]) + 1,
                written_as=items[row]["item"],
                reasons=_reasons(of_rows[row]),
                lowered=[],
                parts=of_rows[row],
            )
            for row in first + np.argsort(ranks[first : starts[number + 1]])
        ]
        explanations.append(
            RequestExplanation(
                request=contest.targets.row_ids[place].as_py(),
                user=contest.user_ids[user].as_py() if user >= 0 else "",
                group=group,
                method=blend.rankers[group].method,
                is_target=True,
                in_submission=place in in_place,
                history=history_of(contest, histories, int(np.searchsorted(known, user)))
                if user >= 0
                else [],
                items=listed,
            )
        )
    return explanations
