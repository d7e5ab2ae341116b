"""What is said about one user."""

__lazy_modules__ = ["pandas"]

from dataclasses import dataclass

import pandas as pd

from contest.tabular import Tabular, frame_of


@dataclass(frozen=True, kw_only=True)
class Item:
    """An item under the data's own id."""

    item: str
    name: str | None = None

    @property
    def label(self) -> str:
        """What to call it in a sentence."""
        return self.name or f"item {self.item}"


@dataclass(frozen=True, kw_only=True)
class Seen(Item):
    """An item of the history. The time and the rating are those of its last row."""

    rows: int
    time: str | None = None  # ISO 8601, in UTC
    rating: float | None = None
    events: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Reason:
    """Something that speaks for an item, and its share of all that does."""

    text: str
    share: float
    because_of: str | None = None  # the history's item that the text names


@dataclass(frozen=True, kw_only=True)
class Lowering:
    """A filter or diversity that multiplied an item's score."""

    step: str
    factor: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Listed(Item):
    """One place of a list. An item that only fills it up has no parts."""

    rank: int
    written_as: str  # its id in the submission, which differs under `item_map`
    reasons: list[Reason]  # the strongest first
    lowered: list[Lowering]
    parts: dict[str, float]  # by topic; see `blending.attribution.parts`


@dataclass(frozen=True, kw_only=True)
class Rated(Item):
    """A predicted rating, which is the sum of its parts."""

    predicted: float
    parts: dict[str, float]  # "intercept", each model's weight x prediction, "trees", "clipping"
    models: dict[str, float]  # each model's own prediction


@dataclass(frozen=True, kw_only=True)
class Explanation(Tabular):
    """A user and their history, which is newest first if it has an order."""

    user: str
    group: str
    method: str
    is_target: bool
    in_submission: bool  # whether the submission in place holds exactly this answer
    history: list[Seen]

    @property
    def subject(self) -> tuple[str, str]:
        """What is explained, and its id."""
        return "User", self.user


@dataclass(frozen=True, kw_only=True)
class ListExplanation(Explanation):
    """The stored blend's list for a user."""

    items: list[Listed]

    def frame(self) -> pd.DataFrame:
        """Return a row for each place, with its reasons as text."""
        reasons = ["; ".join(each.text for each in item.reasons) for item in self.items]
        return (
            frame_of(self.items, "rank").reindex(columns=["item", "name"]).assign(reasons=reasons)
        )


@dataclass(frozen=True, kw_only=True)
class RequestExplanation(ListExplanation):
    """The rows that a request shows, best first. `user` is empty if it has none."""

    request: str

    @property
    def subject(self) -> tuple[str, str]:
        return "Request", self.request


@dataclass(frozen=True, kw_only=True)
class RatingExplanation(Explanation):
    """The stored blend's predictions for a user's targets, and for their best unrated items."""

    targets: list[Rated]
    unseen: list[Rated]

    def frame(self) -> pd.DataFrame:
        """Return a row for each target, then for each of the best unseen items."""
        frame = frame_of([*self.targets, *self.unseen], "item").reindex(
            columns=["name", "predicted"]
        )
        return frame.assign(is_target=[at < len(self.targets) for at in range(len(frame))])
