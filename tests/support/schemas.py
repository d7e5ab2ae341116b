"""GitHub's published schemas, where `.ci/install-github-schemas` has installed them."""

import json
from functools import cache

from graphql import build_client_schema, build_schema
from openapi_schema_validator import OAS30Validator

from tests import ROOT

PACKAGES = ROOT / "node_modules" / "@octokit"
GRAPHQL = PACKAGES / "graphql-schema" / "schema.json"
OPENAPI = PACKAGES / "openapi" / "generated" / "api.github.com.json"
INSTALLED = GRAPHQL.exists() and OPENAPI.exists()

# Lets the other tests run without the packages.
STAND_IN = """
type Query { repository(owner: String!, name: String!): Repository }
type Repository {
  databaseId: Int nameWithOwner: String! createdAt: String! stargazerCount: Int! parent: Repository
  languages(first: Int): Languages repositoryTopics(first: Int): Topics!
  collaborators(first: Int): People
}
type Named { name: String! }
type Languages { totalCount: Int! edges: [LanguageEdge] }
type LanguageEdge { size: Int! node: Named! }
type Topics { nodes: [TopicNode] }
type TopicNode { topic: Named! }
type People { pageInfo: PageInfo! nodes: [User] }
type PageInfo { hasNextPage: Boolean! }
type User { login: String! }
"""


@cache
def graphql_schema():
    if not INSTALLED:
        return build_schema(STAND_IN)
    # Without the flag, graphql-core rejects the schema itself; queries are still validated.
    return build_client_schema(json.loads(GRAPHQL.read_bytes()), assume_valid=True)


@cache
def openapi():
    return json.loads(OPENAPI.read_bytes())


def rest_faults(route, status, body):
    """How `body` departs from the description of GET `route`; None if it is not described."""
    response = openapi()["paths"][route]["get"]["responses"].get(str(status))
    if response and "$ref" in response:
        response = openapi()["components"]["responses"][response["$ref"].rpartition("/")[2]]
    if not response or "content" not in response:
        return None
    schema = response["content"]["application/json"]["schema"]
    validator = OAS30Validator({**schema, "components": openapi()["components"]})
    return [error.message for error in validator.iter_errors(body)]
