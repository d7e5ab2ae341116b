"""Decide which part each file of a folder plays, and draft the config from that."""

import os
import re
from pathlib import Path

from contest.errors import ContestError
from contest.init import columns, task
from contest.init.draft import Draft, Section
from contest.init.survey import Survey, is_called, overlap, survey
from submissions.errors import FileError
from submissions.header import plain_name
from submissions.roles import find_role
from submissions.sample import read_sample
from submissions.text import suffix

_MAX_FILES = 5_000
_DATA = {".csv", ".tsv", ".txt", ".dat", ".data", ".base", ".inter", ".item", ".user"}
_DATA |= {".parquet", ".pq", ".jsonl", ".ndjson", ".json"}
_PROSE = "readme|rules|description|overview|evaluation[.]|licen[cs]e|notes?[.]"
_ANSWERS = r"(key|label|result|prediction)s?(?![a-z])|solution|answer|truth|qrels|submission"
_SAMPLE = "(sample|example).*(sub|pred|result)|sub.*(sample|example|format)|sample[.]"
_TARGETS = "test|target|pairs|quer(y|ies)|predict|eval"


class Folder:
    """Works through a folder's files. Each is taken for one part, or listed as unused."""

    def __init__(self, folder: Path, out: Path) -> None:
        self.folder, self.out, self.draft = folder, out, Draft()
        self.paths = _files(folder)
        self.free: list[Survey] = []
        series: dict[str, Survey] = {}
        for path in self.paths:
            stem = re.sub(r"\d+", "#", str(path.relative_to(folder)))
            if is_called(path, _PROSE) or suffix(path) not in _DATA:
                continue
            if is_called(path, _ANSWERS) and not is_called(path, _SAMPLE):
                self.draft.unused.append(f"{path.name} may hold answers, so it was not opened.")
            elif stem in series and is_called(path, "part|train|chunk|slice|shard"):
                series[stem].parts.append(path)
            else:
                try:
                    series[stem] = survey(path)
                    self.free.append(series[stem])
                except FileError as error:
                    self.draft.unused.append(str(error).replace(f"{folder}{os.sep}", ""))

    def describe(self) -> Draft:
        """Return the draft."""
        draft = self.draft
        sample = next((file for file in self.free if file.is_called(_SAMPLE)), None)
        self.free = [file for file in self.free if file is not sample]
        tests = [f for f in self.free if f.is_called(_TARGETS) and not f.is_called("train")]
        log, pair = self._find_interactions([file for file in self.free if file not in tests])
        roles = columns.interaction_roles(log, pair, draft) if log.format == "table" else {}
        taught = self._interactions(log, pair, roles, "the main table of users and items")
        kind = next(filter(None, (self._targets(test, log, pair, roles) for test in tests)), None)
        if kind == "sessions" and "time" not in roles:
            for section in draft.sections:
                if section.name == taught.name:
                    section.guess("ordered", True, "sessions are usually listed oldest first")
        if kind == "pairs":
            draft.only("").guess("metric", "rmse", "the targets are pairs with no rating")
            draft.only("holdout").guess("kind", "random", "the pairs were drawn at random")
            draft.only("holdout").guess("share", 0.2, "five folds")
        elif not task.state_published_rules(draft, log, self.paths):
            task.guess_metric(draft, (p for p in self.paths if is_called(p, _PROSE)), sample)
            sessions = kind == "sessions"
            task.guess_repeats_and_holdout(draft, log, pair, roles.get("time"), sessions=sessions)
            if "event" in roles:
                draft.unknown.append("Which event types count. List them as [holdout] `answers`.")
            if "rating" in roles:
                draft.unknown.append("Whether only good ratings count. If so, set `liked`.")
        if sample and not kind and not _starts_with_users(sample, log, pair[0]):
            draft.unknown.append(
                f"What the rows of {sample.path.name} stand for: they are not users."
            )
            sample = None
        self._submission(sample, kind)
        for file in sorted(self.free, key=lambda file: file.format != "github-repos"):
            if file in tests or not self._facts(file, log, pair):
                why = "it may hold the answers" if file in tests else "its part is not clear"
                draft.unused.append(f"{file.path.name}: {why}.")
        return draft

    def _relative(self, path: Path) -> str:
        try:
            folder = os.path.relpath(path.parent.resolve(), self.out.resolve())
            return Path(folder, path.name).as_posix()
        except ValueError:  # on another drive
            return path.resolve().as_posix()

    def _source(self, section: Section, file: Survey, reason: str) -> Section:
        paths = [self._relative(path) for path in (file.path, *file.parts)]
        section.guess("path", paths if file.parts else paths[0], reason)
        section.state("format", None if file.format == "table" else file.format)
        if file.header and file.headless:
            section.state("separator", file.header.separator)
            section.state("columns", file.names, "the file has no header")
        return section

    def _find_interactions(self, files: list[Survey]) -> tuple[Survey, tuple[str, str]]:
        def merit(file: Survey) -> tuple[bool, bool, int]:
            usual = file.is_called("interaction|transaction|rating|event|data|session|click")
            return file.is_called("train"), usual, file.path.stat().st_size

        usable = [file for file in files if file.format in ("lists", "table")]
        for file in sorted(usable, key=merit, reverse=True):
            pair = columns.pair_columns(file)
            if not pair and file.format == "table" and any(merit(file)[:2]):
                pair = columns.likely_pair(file)
            if pair:
                self.free.remove(file)
                return file, pair
        for file in sorted(usable, key=merit, reverse=True):
            if file.format == "table" and (pair := columns.likely_pair(file)):
                self.free.remove(file)
                return file, pair
        raise ContestError(
            f"{self.folder}: no file seems to hold users with their items. Give the folder with "
            "the data, or write the config by hand (see docs/config.md)."
            + "".join(f"\n  {entry}" for entry in self.draft.unused[:10])
        )

    def _interactions(
        self, file: Survey, pair: tuple[str, str], roles: dict[str, str], reason: str
    ) -> Section:
        section = self._source(self.draft.add("interactions"), file, reason)
        if file.format == "table":
            basis = "by its place and values" if file.headless else "by its name and values"
            for role, name in {"user": pair[0], "item": pair[1], **roles}.items():
                section.guess(role, name, basis)
            section.guess("numbers", columns.measures(file, [*pair, *roles.values()]), "quantities")
        return section

    def _targets(
        self, file: Survey, log: Survey, pair: tuple[str, str], roles: dict[str, str]
    ) -> str | None:
        """Take the file as `users`, `sessions` or `pairs` to answer for, if it is any of them."""
        if file.format.startswith("github"):
            return None
        own = columns.pair_columns(file)
        if set(pair) <= set(file.names) and file.format == "table":
            own = pair
        user = own[0] if own else _same_column(file, log, pair[0], "user")
        if user is None:
            return None
        shared = overlap(file.table[user], log.table[pair[0]])
        if own is None:
            kind = "users" if shared or not log.whole else None
        elif "rating" in roles and file.format == "table" and roles["rating"] not in file.names:
            kind = "pairs"
        else:
            alike = set(roles.values()) <= set(file.names)
            kind = "sessions" if shared < 0.01 and alike else None
        if kind is None:
            return None
        self.free.remove(file)
        section = self._source(self.draft.add("targets"), file, f"the {kind} to answer for")
        if file.format == "table":
            section.guess("user", user, "as in the interactions")
        if own and kind == "pairs":
            section.guess("item", own[1], "as in the interactions")
            if (time := roles.get("time")) in file.names:
                section.guess("time", time, "as in the interactions")
        if own and kind == "sessions":
            histories = self._interactions(file, own, roles, "the targets' own histories")
            histories.guess("fit", False, "nothing is learned from them")
        elif (row := find_role(file.names, "row")) and row != user:
            section.guess("id", row, "each row is answered under its own id")
        return kind

    def _submission(self, sample: Survey | None, kind: str | None) -> None:
        section, metric = self.draft.only("submission"), self.draft.only("").settings["metric"][0]
        taken = {path.resolve() for path in self.paths}
        name = "predictions.csv" if kind == "pairs" else "results.txt"
        like = None
        if sample:
            try:
                k = None if kind == "pairs" else int(metric.split("@")[1])
                layout = read_sample(sample.path, k).layout
                like = self._relative(sample.path)
                name = name if layout.format == "lists" else "submission.csv"
            except FileError as error:
                self.draft.unknown.append(f"The submission's layout: {error}")
        while (self.out / name).resolve() in taken:
            name = f"new-{name}"
        section.state("file", name)
        if sample and like:
            section.guess("like", like, "same header, separators and rows")
            has_id = "id" in self.draft.only("targets").settings if kind == "pairs" else True
            if len(sample.names) == 2 and not has_id:
                mark = re.search(r"[\W_]", sample.table[sample.names[0]][0])
                section.guess("row_id", f"{{user}}{mark[0] if mark else '_'}{{item}}", "its ids")
        elif kind != "pairs":
            section.guess("format", "lists", "user:item,item; or kaggle, long, trec")
        if not kind and not like:
            self.draft.unknown.append(
                "Which users to answer for. Without [targets], all get a list."
            )

    def _facts(self, file: Survey, log: Survey, pair: tuple[str, str]) -> bool:
        if file.format.startswith("github"):
            section = self.draft.add("items")
            section.state("path", self._relative(file.path))
            section.state("format", file.format)
            return True
        item = _same_column(file, log, pair[1], "item")
        user = _same_column(file, log, pair[0], "user")
        if item and file.is_called("candidate"):
            section = self._source(self.draft.add("candidates"), file, "the only items allowed")
            if file.format == "table":
                section.guess("item", item, "as in the interactions")
                section.guess("user", user if user != item else None, "each has its own")
            return True
        if file.format == "lists" or (user and item and user != item):
            return False
        if user and item:  # ids such as 1, 2, 3 fit both
            item = None if file.is_called("user|customer|member|people") else item
        if (name := item or user) is None:
            return False
        section = self._source(Section("items" if item else "users"), file, "shares their ids")
        section.guess("id", name, "its values are in the interactions")
        if found := columns.describe_facts(file, name, section, bool(item)):
            self.draft.sections.append(section)
        return found


def _starts_with_users(sample: Survey, log: Survey, user: str) -> bool:
    return not log.whole or overlap(sample.table[sample.names[0]], log.table[user]) > 0


def _same_column(file: Survey, log: Survey, column: str, role: str) -> str | None:
    """Return the file's column that holds the same ids as this column of the interactions."""
    if file.format == "lists":
        return "user" if overlap(file.table["user"], log.table[column]) > 0.3 else None
    if not file.headless and (name := find_role(file.names, role, {role: [column]})):
        surely = plain_name(name) == plain_name(column) and not (log.whole and file.whole)
        return name if surely or overlap(file.table[name], log.table[column]) else None
    first = file.names[0]
    if find_role([first], "item" if role == "user" else "user"):
        return None
    return first if overlap(file.table[first], log.table[column]) > 0.5 else None


def _files(folder: Path) -> list[Path]:
    """Return the folder's files, or its sub-folders' if it holds no data itself."""
    for pattern in ("*", "*/*"):
        paths = sorted(
            path
            for path in folder.glob(pattern)
            if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
        )
        if any(suffix(path) in _DATA and not is_called(path, _PROSE) for path in paths):
            break
    if len(paths) > _MAX_FILES:
        raise ContestError(
            f"{folder}: holds {len(paths):,} files; the limit is {_MAX_FILES:,}. Give a folder "
            "with only the contest's tables."
        )
    return paths
