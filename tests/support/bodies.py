"""Made-up repos, and how each of GitHub's two APIs would show them."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count

from graphql import GraphQLError

_ids = count(1000)
LINK = "https://github.invalid/link"
REPO_LINKS = """archive assignees blobs branches clone collaborators comments commits compare
    contents contributors deployments downloads events forks git git_commits git_refs git_tags hooks
    html issue_comment issue_events issues keys labels languages merges milestones notifications
    pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees"""
USER_LINKS = """avatar events followers following gists html organizations received_events repos
    starred subscriptions"""
SWITCHES = """archived disabled private has_discussions has_downloads has_issues has_pages
    has_projects has_wiki"""


@dataclass
class Hosted:
    name: str
    stars: int = 5
    created: str = "2009-01-15T10:00:00Z"
    parent: Hosted | None = None
    languages: dict = field(default_factory=lambda: {"Ruby": 100})
    topics: list = field(default_factory=list)
    contributors: list = field(default_factory=lambda: ["ann"])  # None is an anonymous author
    collaborators: list | None = None  # None: the token may not list them
    id: int = field(default_factory=lambda: next(_ids))


def _links(names):
    return {"url": LINK} | {f"{name}_url": LINK for name in names.split()}


def rest_user(login):
    fixed = {"id": 1, "node_id": "U", "gravatar_id": "", "site_admin": False, "type": "User"}
    return _links(USER_LINKS) | fixed | {"login": login}


def rest_contributor(login):
    return (rest_user(login) if login else {"type": "Anonymous"}) | {"contributions": 3}


def rest_collaborator(login):
    return rest_user(login) | {"role_name": "write"}


def rest_repo(repo):
    owner, name = repo.name.split("/", 1)
    body = {
        **_links(REPO_LINKS),
        **dict.fromkeys(SWITCHES.split(), False),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
        **dict.fromkeys(["forks", "forks_count", "network_count", "size"], 0),
        **dict.fromkeys(["open_issues", "open_issues_count"], 0),
        **dict.fromkeys(["stargazers_count", "watchers", "watchers_count"], repo.stars),
        **dict.fromkeys(["created_at", "pushed_at", "updated_at"], repo.created),
        "subscribers_count": repo.stars + 7,
        "id": repo.id,
        "node_id": "R",
        "name": name,
        "full_name": repo.name,
        "owner": rest_user(owner),
        "default_branch": "main",
        "fork": repo.parent is not None,
    }
    if repo.topics:
        body["topics"] = repo.topics
    if repo.parent:
        body["parent"] = rest_repo(repo.parent)
    return body


def typed_error(kind):
    return GraphQLError(kind.lower(), extensions={"type": kind})


def _first(values, first):
    if first is None or not 1 <= first <= 100:
        raise typed_error("MISSING_PAGINATION_BOUNDARIES")
    return list(values)[:first]


def graphql_repo(repo):
    def languages(info, first=None, **_):
        edges = [{"size": size, "node": {"name": name}} for name, size in repo.languages.items()]
        return {"totalCount": len(edges), "edges": _first(edges, first)}

    def topics(info, first=None, **_):
        return {"nodes": [{"topic": {"name": name}} for name in _first(repo.topics, first)]}

    def collaborators(info, first=None, **_):
        if repo.collaborators is None:
            raise typed_error("FORBIDDEN")
        return {
            "nodes": [{"login": login} for login in _first(repo.collaborators, first)],
            "pageInfo": {"hasNextPage": len(repo.collaborators) > first},
        }

    return {
        "databaseId": repo.id,
        "nameWithOwner": repo.name,
        "createdAt": repo.created,
        "stargazerCount": repo.stars,
        "parent": repo.parent and graphql_repo(repo.parent),
        "languages": languages,
        "repositoryTopics": topics,
        "collaborators": collaborators,
    }
