"""An explanation as titled rows of text, which the terminal and the report both show."""

from collections.abc import Sequence
from typing import NamedTuple

from contest.commands.explain.results import (
    Item,
    Listed,
    ListExplanation,
    Rated,
    RatingExplanation,
    Seen,
)
from submissions.tables.text import counted


class Row(NamedTuple):
    """An item with a rank or a rating before it, and lines about it."""

    lead: str
    name: str
    item: str  # its id, unless that is all the name it has
    aside: str = ""
    reasons: Sequence[str] = ()
    against: Sequence[str] = ()


class TextSection(NamedTuple):
    """Rows under a title."""

    title: str
    rows: list[Row]


def _names(item: Item) -> tuple[str, str]:
    return (item.name, item.item) if item.name else (item.item, "")


def _seen(item: Seen) -> Row:
    details = [*item.events, *[counted(item.rows, "time")] * (item.rows > 1)]
    details += [item.time.partition("T")[0]] if item.time else []
    return Row("" if item.rating is None else f"{item.rating:g}", *_names(item), ", ".join(details))


def _listed(item: Listed) -> Row:
    return Row(
        f"{item.rank}.",
        *_names(item),
        "" if item.written_as == item.item else f"written as {item.written_as}",
        [f"{reason.text} ({reason.share:.0%})" for reason in item.reasons],
        [f"lowered x{each.factor:.2g} by {each.step}: {each.text}" for each in item.lowered],
    )


def _rated(item: Rated, with_parts: bool) -> Row:
    parts = sorted(item.parts.items(), key=lambda part: -abs(part[1])) if with_parts else []
    terms = ", ".join(f"{name} {value:+.2f}" for name, value in parts)
    spread = f"models say {min(item.models.values()):.1f} to {max(item.models.values()):.1f}"
    return Row(f"{item.predicted:.2f}", *_names(item), spread, [terms] if terms else [])


def headline(explanation: ListExplanation | RatingExplanation) -> str:
    """Say who the user is to the contest."""
    standing = "a target" if explanation.is_target else "not a target"
    return f"{standing}, in the {explanation.group} group, blended by {explanation.method}"


def sections(
    explanation: ListExplanation | RatingExplanation, most: int | None = None
) -> list[TextSection]:
    """Return the history, cut to its first `most` items and any that are cited; then answers."""
    history = explanation.history
    listed = explanation.items if isinstance(explanation, ListExplanation) else []
    cited = {reason.because_of for item in listed for reason in item.reasons}
    rows = [
        _seen(item)
        for at, item in enumerate(history)
        if most is None or at < most or item.item in cited
    ]
    size = counted(len(history), "item")
    size = size if len(rows) == len(history) else f"{len(rows)} of {size}"
    past = TextSection(f"History ({size})", rows)
    if isinstance(explanation, ListExplanation):
        title = "List, with each reason's share of what speaks for the item"
        return [past, TextSection(title, [_listed(item) for item in explanation.items])]
    targets = [_rated(item, with_parts=True) for item in explanation.targets]
    unseen = [_rated(item, with_parts=False) for item in explanation.unseen]
    return [
        past,
        TextSection("Best unseen items, by predicted rating", unseen),
        TextSection("Targets: the predicted rating, and the parts that add up to it", targets),
    ]
