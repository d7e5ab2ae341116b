"""Decide which part each file of a folder plays, and draft the config from that."""

from itertools import permutations, product

import numpy as np

from contest.commands.init import columns, queries, shapes, submission, task
from contest.commands.init.draft import DraftSection
from contest.commands.init.files import Files
from contest.commands.init.listing import PROSE, within
from contest.commands.init.side_tables import SideTables
from contest.commands.init.survey import Survey, is_called, overlap, share_found, word_in
from contest.config.unused import UNREAD_BY_RATING_MODELS, UNREAD_BY_SOURCES
from contest.errors import ContestError
from submissions.errors import FileError
from submissions.formats.roles import find_role
from submissions.formats.sample import read_sample
from submissions.tables.header import plain_name
from submissions.tables.table import Column

_TARGETS = r"test|target|pairs|quer(y|ies)|predict|eval|run\b"
_USUAL = "interaction|transaction|rating|event|data|session|click"
_HELD_BACK = "val|dev|hold|hidden"
_EVENTS = "view|click|cart|purchase|buy|order|like|favou?rite|wish|download|play(?!l|er)|session"


class Folder:
    """Works through a folder's files. Each is taken for one part, or listed as unused."""

    def __init__(self, files: Files, named: dict[str, str]) -> None:
        self.files, self.named, self.draft, self.sample = files, named, files.draft, files.sample
        self.free = list(map(queries.with_lists_spread, files.surveys))
        if not named:
            self._join_orders()
        self.tests = [f for f in self.free if f.is_called(_TARGETS) and not f.is_called("train")]
        self.log, self.pair = self._find_interactions()
        self.free = [file for file in self.free if file.path != self.log.path]
        self.users, self.items = (self.log.table[name] for name in self.pair)
        self.roles: dict[str, str] = {}
        self.asked: Survey | None = None  # the targets' file
        if self.log.format == "table":
            self.roles = columns.interaction_roles(self.log, self.pair, self.sample, self.draft)
            self.log = self._in_steps(self.log)
        self.side_tables = SideTables(files, self.log, self.pair, self.users, self.items)

    def describe(self) -> None:
        """Fill in the draft."""
        draft, roles = self.draft, self.roles
        main = self._interactions(self.log, self.pair, "the main table of users and items")
        if not (self.named or columns.pair_columns(self.log, self.sample)):
            draft.title = (
                f"Check first that `{self.pair[0]}` is the user and `{self.pair[1]}` the item: "
                f"their names do not say so. If not, give --user and --item. {draft.title}"
            )
        if following := columns.next_item(self.log):
            self._interactions(self.log, (self.pair[0], following), "what follows each list")
        kind, targets = self._targets()
        others = self._other_events(main, named=kind != "sessions" and "event" not in roles)
        has_order = "time" in roles or self.log.step or self.log.unpivoted
        if following or (kind == "sessions" and not has_order):
            for section in draft.all("interactions"):
                section.guess("ordered", True, "sessions are usually listed oldest first")
        elif kind == "users" and self.asked:
            name, home = self.log.path.name, self.asked.path.parent
            used = shapes.set_markets_apart(self.files, main, name, home)
            self.free = [file for file in self.free if file.path not in used]
            self._other_markets(targets)
        if kind == "pairs":
            draft.only("").guess("metric", "rmse", "the targets are pairs with no rating")
            draft.only("holdout").guess("kind", "random", "the pairs were drawn at random")
            draft.only("holdout").guess("share", 0.2, "five folds")
        elif not task.state_published_rules(draft, self.log, self.files.paths):
            notes = task.read_notes(
                path for path in self.files.paths if is_called(path.name, PROSE)
            )
            task.guess_metric(draft, notes, self.sample)
            task.guess_repeats(draft, [self.log, *others], self.pair, roles.get("time"))
            task.guess_holdout(
                draft, self.log, self.pair, roles, notes, sessions=kind == "sessions"
            )
            task.guess_what_counts(draft, self.log, roles.get("rating"))
        self._submission(kind, targets)
        if self.log.unpivoted:
            self.side_tables.traits_beside_items()
        unused = {
            file: "it may hold the answers" if file in self.tests else self.side_tables.take(file)
            for file in sorted(self.free, key=lambda file: file.format != "github-repos")
        }
        if kind != "pairs":
            if new := self.side_tables.new_items([file for file in unused if unused[file]]):
                del unused[new]
            shapes.suggest_embeddings(draft)
        draft.unused += [f"{file.name}: {why}." for file, why in unused.items() if why]
        unread = UNREAD_BY_RATING_MODELS if kind == "pairs" else UNREAD_BY_SOURCES
        for name, keys in unread.items():
            for section, key in product(draft.all(name), keys):
                section.settings.pop(key, None)

    def _join_orders(self) -> None:
        """Where one table gives each order's user and another its items, make one of the two."""
        apart = f"{_TARGETS}|{_HELD_BACK}"
        tables = [f for f in self.free if f.format == "table" and not f.is_called(apart)]
        for lines, orders in permutations(sorted(tables, key=lambda file: -file.size), 2):
            joined = queries.with_owners(lines, orders, self.files.relative(orders.path))
            if joined is None:
                continue
            if not queries.can_open(orders, self.files.encoding):
                raise ContestError(
                    f"{orders.path}: gives each order's user, and must be joined to {lines.name}. "
                    "Unpack it, or save it as UTF-8 CSV with the header first, and try again."
                )
            alike = [file for file in tables if file.names == lines.names]
            joined.parts = [path for file in alike for path in (file.path, *file.parts)]
            joined.parts.remove(lines.path)
            joined.whole &= not joined.parts
            self.free = [joined, *(file for file in self.free if file not in (*alike, orders))]
            return

    def _in_steps(self, file: Survey) -> Survey:
        if "time" in self.roles or file.list_column or file.unpivoted:
            return file
        return queries.in_steps(file, self.pair, list(self.roles.values()))

    def _other_markets(self, targets: Column) -> None:
        """Add logs like the main one that share its items, but none of its users or targets."""
        for file in list(filter(self.side_tables.is_like_the_log, self.free)):
            if file in self.tests or file.is_called(_HELD_BACK):
                continue
            users, items = (file.table[name] for name in self.pair)
            is_apart = not (overlap(users, self.users) or overlap(users, targets))
            if is_apart and overlap(items, self.items) and file.whole and self.log.whole:
                self.free.remove(file)
                section = self._interactions(file, self.pair, "the same table for other users")
                section.guess("auxiliary", True, "no target is among them")

    def _find_interactions(self) -> tuple[Survey, tuple[str, str]]:
        """Prefer a file whose users the test asks about, then by name and size."""

        def merit(file: Survey) -> tuple[bool, bool, bool, int]:
            firsts = [test.table[test.names[0]] for test in self.tests if test.names]
            joins = any(share_found(own, file.table[file.names[0]]) > 0.5 for own in firsts)
            trains = file.is_called("train")
            return joins and trains, trains, file.is_called(_USUAL), file.size

        usable = [f for f in self.free if f.format in ("lists", "table") and f not in self.tests]
        usable.sort(key=merit, reverse=True)
        if self.named:
            usable = [file for file in usable if set(self.named.values()) <= set(file.names)]
        for insist in (False, True):
            for file in usable:
                if len(self.named) == 2:
                    return file, (self.named["user"], self.named["item"])
                pair = columns.pair_columns(file, self.sample)
                if not pair and (wide := queries.unpivoted(file)) and (insist or merit(file)[1]):
                    return wide, (wide.names[0], "item")
                if not pair and file.format == "table" and (insist or any(merit(file)[:3])):
                    pair = columns.likely_pair(file, self.sample, self.tests)
                if pair:
                    return file, pair
        seen = [f"{file.name} has {', '.join(file.names[:30])}" for file in self.free if file.names]
        raise ContestError(
            f"{self.files.folder}: cannot tell which columns are the user and the item: no file "
            "seems to hold users with their items. Name them with --user and --item, give the "
            "folder with the data, or write the config by hand (see docs/config.md)."
            + "".join(f"\n  {entry}" for entry in (*seen, *self.draft.unused)[:10])
        )

    def _interactions(self, file: Survey, pair: tuple[str, str], reason: str) -> DraftSection:
        section = self.files.source(self.draft.add("interactions"), file, reason)
        if file.format == "table":
            file = file if file.step else self._in_steps(file)
            section.guess("query", file.query, _purpose_of_query(file))
            basis = "by its place and values" if file.headless else "by its name and values"
            for role, name in {"user": pair[0], "item": pair[1], **self.roles}.items():
                section.guess(role, name, basis)
            section.guess("ordered", True if file.step else None, f"by `{file.step}`")
            taken = [*pair, *self.pair, *self.roles.values()]
            taken += filter(None, (columns.next_item(file), file.step))
            section.guess("numbers", columns.measures(file, taken), "quantities")
        return section

    def _other_events(self, main: DraftSection, *, named: bool) -> list[Survey]:
        """Add tables that stand beside the main one, as `views.csv` does beside `buys.csv`."""
        own = word_in(self.log.name, _EVENTS)
        if not own or self.log.format != "table":
            return []
        taken = []
        for file in [file for file in self.free if file not in self.tests]:
            other = word_in(file.name, _EVENTS)
            alike = {*self.pair, *self.roles.values()} <= set(file.names)
            if alike and other not in (None, own) and not file.is_called(_HELD_BACK):
                self.free.remove(file)
                taken.append(file)
                section = self._interactions(file, self.pair, "another kind of event")
                if named:
                    main.guess("event_name", own, "by the file's name")
                    section.guess("event_name", other, "by the file's name")
        return taken

    def _targets(self) -> tuple[str | None, Column]:
        """Return whether `users`, `sessions` or `pairs` are answered for, and those users."""
        for file in self.tests:
            if found := self._take_targets(file):
                self.free.remove(file)
                self.asked = file
                return found
        sample, rating = self.sample, self.roles.get("rating")
        if sample and rating and set(self.pair) <= set(sample.names) and len(sample.names) == 3:
            pairs_to_rate = rating in sample.names or find_role(sample.names, "rating")
            if pairs_to_rate and (found := self._take_targets(sample)):
                return found
        return None, self.users

    def _take_targets(self, file: Survey) -> tuple[str, Column] | None:
        if file.format.startswith("github"):
            return None
        if self.log.unpivoted and set(self.log.unpivoted) <= set(file.names):
            file = queries.unpivoted(file) or file
        own = columns.pair_columns(file)
        if set(self.pair) <= set(file.names) and file.format == "table":
            own = self.pair
        user = own[0] if own else self.side_tables.same_column(file, "user")
        if user is None:
            return None
        shared, rating = overlap(file.table[user], self.users), self.roles.get("rating")
        if own is None:
            kind = "users" if shared or not self.log.whole else None
        elif rating and file.format == "table" and (file is self.sample or _lacks(file, rating)):
            kind = "pairs"
        else:
            alike = set(self.roles.values()) <= set(file.names)
            kind = "sessions" if shared < 0.01 and alike else None
            kind = kind or ("candidates" if _holds_candidates(file, own) else None)
        if kind is None:
            return None
        if own and kind == "candidates":
            self.side_tables.candidates(file, own[1], own[0])
            kind = "users"
        section = self.files.source(self.draft.add("targets"), file, f"the {kind} to answer for")
        if file.format == "table":
            if file.list_column and user == file.names[0] == "session":
                section.guess("query", file.query, "as in the interactions")
            section.guess("user", user, "as in the interactions")
        if own and kind == "pairs":
            section.guess("item", own[1], "as in the interactions")
            if (time := self.roles.get("time")) in file.names:
                section.guess("time", time, "as in the interactions")
        by_user = self.sample and find_role(self.sample.names, "user", {"user": [user]})
        if own and kind == "sessions":
            histories = self._interactions(file, own, "the targets' own histories")
            histories.guess("fit", False, "nothing is learned from them")
        elif (row := find_role(file.names, "row")) and row != user and not by_user:
            section.guess("id", row, "each row is answered under its own id")
        return kind, file.table[user]

    def _submission(self, kind: str | None, targets: Column) -> None:
        draft, sample = self.draft, self.sample
        section = draft.only("submission")
        if sample and not kind and not self._has_users(sample):
            draft.unknown.append(f"What the rows of {sample.name} stand for: they are not users.")
            sample = None
        layout = None
        if sample:
            metric = draft.only("").settings["metric"][0]
            try:
                k = None if kind == "pairs" else int(metric.split("@")[1])
                layout = read_sample(sample.path, k, encoding=self.files.encoding).layout
            except FileError as error:
                draft.unknown.append(f"The submission's layout: {within(self.files.folder, error)}")
        if sample and layout:
            name = "results.txt" if layout.format == "lists" else "submission.csv"
            section.guess(
                "like", self.files.relative(sample.path), "same header, separators and rows"
            )
            section.state(
                "encoding", None if self.files.encoding == "utf-8" else self.files.encoding
            )
            if not any("id" in table.settings for table in draft.all("targets")):
                event = self.roles.get("event")
                kinds = self.log.table[event].values.to_pylist() if event else []
                submission.guess_row_id(draft, sample, None if kind == "pairs" else targets, kinds)
        elif kind == "pairs":
            name = "predictions.csv"
        else:
            name = submission.guess_format(draft, targets, self.items)
            if sample and not kind:
                own = self.files.source(draft.add("targets"), sample, "the users to answer for")
                own.guess("user", submission.user_column(sample), "as in the interactions")
            elif not kind:
                draft.unknown.append(
                    "Which users to answer for. Without [targets], all get a list."
                )
        section.state("file", self.files.free_name(name))

    def _has_users(self, sample: Survey) -> bool:
        name = submission.user_column(sample)
        # Where only the spelling of the ids differs, loading says so.
        return bool(
            not self.log.whole
            or plain_name(name) == plain_name(self.pair[0])
            or overlap(sample.table[name], self.users)
            or submission.row_id_of_users(sample, self.users)
        )


def _purpose_of_query(file: Survey) -> str:
    if file.unpivoted:
        return "each column of 0 and 1 is an item"
    return "each cell is a list of items" if file.list_column else "gives each user's history"


def _holds_candidates(file: Survey, pair: tuple[str, str]) -> bool:
    """Answers differ in number from user to user. Lists to rank are long, and all alike."""
    users = file.table[pair[0]]
    sizes = np.bincount(users.find(users.values))
    sizes = sizes[sizes > 0]
    return bool(len(sizes) > 1 and sizes[0] >= 20 and np.mean(sizes == sizes[0]) > 0.95)


def _lacks(file: Survey, rating: str) -> bool:
    """Return whether the ratings are absent, empty, or one stand-in throughout."""
    return rating not in file.names or (file.variety(rating) == 1 and len(file.table) > 1)
