"""Recognise contests of new items, of several markets and of several objectives."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from contest.commands.init.draft import Draft, DraftSection
from contest.commands.init.survey import Survey, share_found
from submissions.tables.table import Column

if TYPE_CHECKING:
    from contest.commands.init.files import Files

_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def lists_new_items(file: Survey, seen: Column, described: list[Column]) -> bool:
    """Return whether a file is one column of items that tables describe and nobody has taken."""
    if not (file.table["item"].empty().all() if file.format == "lists" else len(file.names) == 1):
        return False
    ids = file.table[file.names[0]]
    return share_found(ids, seen) < 0.01 and any(share_found(ids, own) > 0.9 for own in described)


def hold_out_new_items(draft: Draft) -> None:
    """Replace the guess for the hold-out."""
    holdout = draft.only("holdout")
    holdout.settings.clear()
    holdout.guess("kind", "new_items", "no candidate has an interaction")


def suggest_embeddings(draft: Draft) -> None:
    """It downloads a model, so it is left to the user."""
    if any("text" in table.settings for name in ("items", "users") for table in draft.all(name)):
        draft.unknown.append(
            "Whether the rules allow a pretrained model. If so, and items or users are new, add "
            f'[embeddings] with model = "{_MODEL}". It needs the extra `neural`.'
        )


def set_markets_apart(files: Files, main: DraftSection, name: str, home: Path) -> list[Path]:
    """Where folders side by side each have a log of this name, all but the targets' are auxiliary.

    `home` is the targets' folder. Return the files that are now in use.
    """
    own = home / name
    others = [
        p for p in files.paths if p != own and p.name == name and p.parent.parent == home.parent
    ]
    if own not in files.paths or not others:
        return []
    main.guess("path", files.relative(own), "it lies beside the targets")
    section = files.draft.add("interactions")
    section.settings = dict(main.settings)
    section.guess("path", list(map(files.relative, others)), "the same file of other markets")
    section.guess("auxiliary", True, "their users are unlike the targets")
    return [own, *others]


def guess_objectives(draft: Draft, template: str, ids: Column, kinds: list[str]) -> bool:
    """Give each event type that ends the sample's ids an objective; return whether any has."""
    head = template[: len("{user}") + 1]
    endings = dict.fromkeys(ids[row].rpartition(head[-1])[2] for row in range(min(len(ids), 100)))
    if not template.startswith("{user}") or len(endings) < 2 or not set(endings) <= set(kinds):
        return False
    for kind in endings:
        section = draft.add("objectives")
        section.guess("answers", kind, "the sample has a row for this event type")
        section.guess("weight", 1.0, "take it from the rules")
        section.state("row_id", head + kind)
    draft.unknown.append("Each objective's `weight`, and whether only its first `items` count.")
    return True
