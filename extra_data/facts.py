"""A repo as the contest knows it, what GitHub says of it, and whether the two are the same."""

from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime, BaseModel, NonNegativeInt

# A contest's dates are often whole days in an unstated time zone.
DATE_TOLERANCE = 2 * 86_400
# 1 October 2007. Earlier event times are ordinals or offsets, not dates on GitHub.
GITHUB_BEGAN = 1_191_196_800

Status = Literal["ok", "renamed", "missing", "blocked", "different"]
TRUSTED = ("ok", "renamed")


@dataclass(frozen=True, slots=True)
class Repo:
    """One item of the contest. The times are Unix seconds from the contest's own files."""

    id: str
    name: str
    created: float | None = None
    first_seen: float | None = None

    @property
    def key(self) -> str:
        """The name as it is stored: GitHub ignores letter case."""
        return self.name.lower()


class Basics(BaseModel):
    """What one request tells about a name. Only a repo that was found has facts."""

    outcome: Literal["found", "missing", "blocked"] = "found"
    github_id: int | None = None
    first_github_id: int | None = None  # the repo that had this name when it was first found
    current_name: str = ""
    watchers: NonNegativeInt | None = None
    created: AwareDatetime | None = None
    parent: str = ""
    topics: list[str] = []
    anonymous: bool = False  # asked with no token, to which a private repo is missing


class Languages(BaseModel):
    """Bytes of code by language; None where GitHub withholds them."""

    sizes: dict[str, NonNegativeInt] | None


class People(BaseModel):
    """The logins behind a repo, and which of GitHub's lists they are."""

    kind: Literal["collaborators", "contributors", "unavailable"]
    logins: list[str] = []

    @property
    def humans(self) -> list[str]:
        """Without apps such as dependabot[bot], which would tie unrelated repos together."""
        return [login for login in self.logins if not login.endswith("[bot]")]


class NoAccess(BaseModel):
    """The token may not list this repo's collaborators."""


def is_repo_name(name: str) -> bool:
    """Whether `name` is an owner and a name that can each be one part of a URL's path."""
    owner, _, repo = name.partition("/")
    return {owner, repo}.isdisjoint({"", ".", ".."})


def status(repo: Repo, basics: Basics) -> Status:
    """Say what became of the contest's repo; `different` when another now has its name."""
    if basics.outcome != "found":
        return basics.outcome
    if basics.github_id is not None and basics.first_github_id not in (None, basics.github_id):
        return "different"
    if basics.created is not None and _dates_disagree(repo, basics.created.timestamp()):
        return "different"
    return "ok" if basics.current_name.lower() == repo.key else "renamed"


def _dates_disagree(repo: Repo, created: float) -> bool:
    if repo.created is not None:
        return abs(created - repo.created) > DATE_TOLERANCE
    return repo.first_seen is not None and (
        GITHUB_BEGAN <= repo.first_seen < created - DATE_TOLERANCE
    )
