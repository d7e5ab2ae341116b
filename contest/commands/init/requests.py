"""Recognise a log of requests, and draft its config."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from contest.commands.init import columns, task
from contest.commands.init.draft import DraftSection
from contest.commands.init.files import Files
from contest.commands.init.listing import PROSE
from contest.commands.init.survey import Survey, is_called, overlap, share_found
from submissions.formats.roles import find_role
from submissions.tables.arrow import flatten
from submissions.tables.header import plain_name
from submissions.tables.table import Column

_REQUEST = "(request|impression|search|srch|query|ranker|display|slate|auction|q)(id)?"
_LABEL = "(is)?(label|target|grade|relevance|rel|selected|chosen|click(ed)?|book(ed|ing))(bool)?"
_CODE = "id|type|[a-z]*code|gender|category|country|zone"


@dataclass(frozen=True)
class RequestFiles:
    """The log and the targets, and the roles that tell them for requests."""

    log: Survey
    targets: Survey
    roles: dict[str, str]

    @classmethod
    def find(cls, files: Files) -> RequestFiles | None:
        """Look for two tables of requests, of which only one says what was chosen."""
        tables = [file for file in files.surveys if file.format == "table" and not file.headless]
        tests = [
            f for f in tables if is_called(files.within(f), "test") and not f.is_called("train")
        ]
        for log, targets in product(sorted(tables, key=lambda file: -file.size), tests):
            shared = [name for name in log.names if name in targets.names]
            request = next((n for n in shared if re.fullmatch(_REQUEST, plain_name(n))), None)
            if request and log not in tests and (roles := _answers(log, targets, request)):
                return cls(log, targets, {"id": request} | roles)
        return None

    def describe(self, files: Files) -> None:
        """Fill in the draft."""
        draft, log, roles = files.draft, self.log, dict(self.roles)
        free = [
            name for name in log.names if name in self.targets.names and name not in roles.values()
        ]
        for role in ("user", "item", "time"):
            name = None if role in roles else _role(log, free, role, roles["id"])
            roles |= {role: name} if name else {}
        section = files.source(draft.add("requests"), log, "what was shown, and what was chosen")
        for role, name in roles.items():
            section.guess(role, name, "by its name and values")
        others = [name for name in free if name not in roles.values() and not _is_serial(log, name)]
        numbers = [name for name in others if _is_number(log, name)]
        section.guess("numbers", numbers, "quantities")
        section.guess("tags", [name for name in others if name not in numbers], "categories")
        files.source(draft.add("targets"), self.targets, "the requests to answer")
        is_graded = "label" in roles and log.variety(roles["label"]) > 2
        notes = task.read_notes(path for path in files.paths if is_called(path.name, PROSE))
        if not (task.metric_from_notes(draft, notes) or task.row_metric_from_notes(draft, notes)):
            draft.unknown.append("The metric. Take it from the rules.")
            draft.only("").guess("metric", "ndcg@10" if is_graded else "auc", "a usual one")
        submission = draft.only("submission")
        if files.sample:
            submission.guess("like", files.relative(files.sample.path), "the same layout")
        else:
            submission.guess("format", "rows", "a value for each row; or `ranks`")
        submission.state("file", files.free_name("submission.csv"))
        for file in files.surveys:
            if file not in (log, self.targets) and not self._joined(files, file, roles):
                draft.unused.append(f"{files.within(file)}: its part is not clear.")

    def _joined(self, files: Files, file: Survey, roles: dict[str, str]) -> bool:
        """Take a file as histories, or as facts about the items or the users."""
        own = {
            role: name
            for role in ("user", "item")
            if role in roles and file.format == "table" and roles["id"] not in file.names
            for name in list(_holding(file, _cells(self.log, roles[role]), roles[role]))[:1]
        }
        if len(own) == 2:
            when = next((n for n in file.names if re.search("time|date", n.lower())), None)
            if bool(when) != ("time" in roles):
                return False
            section = files.source(files.draft.add("interactions"), file, "the users' histories")
            for role, name in (own | {"time": when}).items():
                section.guess(role, name, "by its name and values")
            return True
        for role, name in own.items():
            section = files.source(DraftSection(f"{role}s"), file, "shares their ids")
            section.guess("id", name, "its values are in the requests")
            if columns.describe_facts(file, name, section, role == "item"):
                files.draft.sections.append(section)
                return True
        return False


def _cells(file: Survey, name: str) -> Column:
    lists = file.table.lists(name)
    return file.table[name] if lists is None else Column.of(flatten(lists)[1])


def _holding(file: Survey, ids: Column, like: str) -> Iterator[str]:
    """Yield the columns that are named much like a column of the log, and hold its ids."""
    stem = re.match("[a-z]*?(?=id|s?$)", plain_name(like))
    for name in file.names:
        if plain_name(name).startswith(stem[0] if stem else like) and overlap(
            _cells(file, name), ids
        ):
            yield name


def _answers(log: Survey, targets: Survey, request: str) -> dict[str, str]:
    if log.is_svmlight:  # every line has a label, even where it is only a stand-in
        return {"label": "label"}
    hidden = [n for n in log.names if n not in targets.names or targets.variety(n) == 1]
    lists = [name for name in log.names if log.table.lists(name) is not None]
    for chosen, item in product(hidden, lists):
        if item not in hidden and share_found(_cells(log, chosen), _cells(log, item)) > 0.99:
            return {"item": item, "chosen": chosen}
    for name in hidden if log.variety(request) <= len(log.table) / 2 else ():
        if re.fullmatch(_LABEL, plain_name(name)) and log.variety(name) > 1:
            return {"label": name}
    return {}


def _role(log: Survey, names: list[str], role: str, request: str) -> str | None:
    """A user and a time are the same throughout a request. A row's own id may be its item."""
    if role == "item":
        return find_role(names, "item") or find_role(names, "row")
    n_requests, codes = log.variety(request), log.table[request].codes.astype(np.int64) << 32
    steady = [name for name in names if len(np.unique(codes | log.table[name].codes)) == n_requests]
    if role == "time":
        steady = [n for n in steady if not log.table[n].empty().any()]
        steady = [n for n in steady if isinstance(log.times(n), np.ndarray)]
        steady = [n for n in steady if (own := log.numbers(n)) is None or np.nanmin(own) > 1e8]
    return find_role(steady, role, {"user": ["profile_id"]})


def _is_serial(log: Survey, name: str) -> bool:
    """A column with one value, or with text that never comes again, teaches nothing."""
    variety = log.variety(name)
    return variety < 2 or (variety > 0.9 * len(log.table) and not _is_number(log, name))


def _is_number(log: Survey, name: str) -> bool:
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()
    return not re.search(rf"(?<![a-z])({_CODE})$", words) and log.numbers(name) is not None
