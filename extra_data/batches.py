"""Many repos' facts in one GraphQL request. What it leaves open is for REST to settle."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from extra_data.client import Client, Overloaded, Unanswered
from extra_data.facts import Basics, Languages, NoAccess, People
from extra_data.limits import errors_of
from extra_data.rest import MALFORMED

BATCH_SIZE = 50
FIRST_PATIENCE, MOST_PATIENCE = 2, 64  # smooth batches before they grow
MOST_LONE_FAILURES = 3  # batches of one in a row, after which GraphQL counts as down

Errors = list[dict[str, Any]]


@dataclass(frozen=True)
class Lookup:
    """Fields of `Repository`, and how to turn one repo's node and errors into answers."""

    fields: str
    read: Callable[[Any, Errors], list[BaseModel]]


def _read_basics(node: Any, errors: Errors) -> list[BaseModel]:
    if node is None:
        return [Basics(outcome="missing")] if _has(errors, "NOT_FOUND", depth=1) else []
    if any(error.get("type") != "FORBIDDEN" for error in errors):
        return []
    topics = (node["repositoryTopics"] or {}).get("nodes") or []
    answers: list[BaseModel] = [
        Basics(
            github_id=node["databaseId"],
            current_name=node["nameWithOwner"],
            watchers=node["stargazerCount"],
            created=node["createdAt"],
            parent=(node["parent"] or {}).get("nameWithOwner", ""),
            topics=[each["topic"]["name"] for each in topics if each],
        )
    ]
    if languages := node["languages"]:
        sizes = {edge["node"]["name"]: edge["size"] for edge in languages["edges"] or [] if edge}
        if len(sizes) == languages["totalCount"]:
            answers.append(Languages(sizes=sizes))
    return answers


def _read_collaborators(node: Any, errors: Errors) -> list[BaseModel]:
    if _has(errors, "FORBIDDEN", depth=2):
        return [NoAccess()]
    if errors or node["collaborators"]["pageInfo"]["hasNextPage"]:
        return []
    logins = [person["login"] for person in node["collaborators"]["nodes"]]
    return [People(kind="collaborators", logins=logins)]


def _has(errors: Errors, kind: str, *, depth: int) -> bool:
    return any(error.get("type") == kind and len(error["path"]) == depth for error in errors)


BASICS = Lookup(
    """databaseId nameWithOwner createdAt stargazerCount parent { nameWithOwner }
    languages(first: 100) { totalCount edges { size node { name } } }
    repositoryTopics(first: 20) { nodes { topic { name } } }""",
    _read_basics,
)
# Asked apart, so that a token which may not ask this at all still gets the basics in batches.
COLLABORATORS = Lookup(
    "collaborators(first: 100) { pageInfo { hasNextPage } nodes { login } }", _read_collaborators
)


def ask_in_batches(
    client: Client, question: Lookup, names: Mapping[str, str]
) -> Iterator[dict[str, list[BaseModel]]]:
    """Yield each batch's answers by key, in the order of `names` (key to `owner/name`).

    Every key is yielded once; an empty list means that GraphQL did not settle it. A batch that
    is too much for the server is halved. Batches grow again once they go smoothly, and each
    halving doubles that wait, since GitHub charges extra for a time-out.
    """
    waiting = deque(names)
    size, smooth, patience, lone_failures = BATCH_SIZE, 0, FIRST_PATIENCE, 0
    while waiting and lone_failures < MOST_LONE_FAILURES:
        keys = [waiting.popleft() for _ in range(min(size, len(waiting)))]
        found, overloaded = _ask(client, question, [names[key] for key in keys])
        answers = dict(zip(keys, found, strict=True))
        smooth = 0 if overloaded else smooth + 1
        lone_failures = lone_failures + 1 if overloaded and len(keys) == 1 else 0
        if overloaded and len(keys) > 1:
            size, patience = len(keys) // 2, min(2 * patience, MOST_PATIENCE)
            waiting.extendleft(key for key in reversed(keys) if not answers[key])
            answers = {key: answer for key, answer in answers.items() if answer}
        elif smooth == patience:
            size, smooth = min(2 * size, BATCH_SIZE), 0
        yield answers
    yield {key: [] for key in waiting}


def _query(fields: str, names: list[str]) -> dict[str, Any]:
    """Names travel as variables, so the text of the query depends only on how many there are."""
    variables: dict[str, str] = {}
    for n, name in enumerate(names):
        variables[f"o{n}"], _, variables[f"n{n}"] = name.partition("/")
    declared = ", ".join(f"${variable}: String!" for variable in variables)
    aliases = "\n".join(
        f"r{n}: repository(owner: $o{n}, name: $n{n}) {{ ...Facts }}" for n in range(len(names))
    )
    fragment = f"fragment Facts on Repository {{ {fields} }}"
    return {"query": f"query({declared}) {{\n{aliases}\n}}\n{fragment}", "variables": variables}


def _ask(client: Client, question: Lookup, names: list[str]) -> tuple[list[list[BaseModel]], bool]:
    """Return each name's answers, and whether the batch was too much for the server."""
    try:
        query = _query(question.fields, names)
        body = client.send(client.server.graphql_path, query=query, can_shrink=len(names) > 1).body
    except Unanswered as failure:
        return [[] for _ in names], isinstance(failure, Overloaded)
    errors = errors_of(body)
    return (
        [_answers(question, body, errors, f"r{n}") for n in range(len(names))],
        any(error.get("type") == "RESOURCE_LIMITS_EXCEEDED" for error in errors),
    )


def _answers(question: Lookup, body: Any, errors: Errors, alias: str) -> list[BaseModel]:
    try:
        own_errors = [error for error in errors if (error.get("path") or [None])[0] == alias]
        return question.read(body["data"][alias], own_errors)
    except MALFORMED:
        return []
