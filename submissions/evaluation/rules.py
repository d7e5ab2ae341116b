"""Test a submission against a contest's rules."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from submissions.formats.layout import Layout
from submissions.formats.predictions import Ratings, match_rows
from submissions.formats.reading import Lists
from submissions.formats.shape import Shape, starts_as
from submissions.tables.arrow import positions
from submissions.tables.table import among, distinct, first_rows, pair_codes
from submissions.tables.text import counted, first_lines, open_text, shown


@dataclass(frozen=True)
class Fault:
    """Every breach of one rule. `describe(n)` says what the n-th is."""

    rule: str
    remedy: str
    lines: np.ndarray  # one per breach; 0 where something is missing, and so has no line
    describe: Callable[[int], str]


@dataclass(frozen=True, kw_only=True)
class ListRules:
    """What each row may hold. Pairs are sorted, distinct `pair_codes` of user and item."""

    k: int
    row_ids: pa.Array
    row_users: np.ndarray
    items: pa.Array
    allowed: np.ndarray  # bool per item
    n_catalogue: int  # items from here on are allowed, but no list is short for want of them
    seen: np.ndarray  # pairs that cannot be answers because the user already has the item
    forbidden: np.ndarray
    only: np.ndarray | None

    def room(self) -> np.ndarray:
        """Return how many items each row's list can, and so must, hold."""
        n_items, n_users = len(self.items), self.row_users.max() + 1
        usable = self.allowed & (np.arange(n_items) < self.n_catalogue)
        barred = distinct(np.append(self.seen, self.forbidden))
        pairs = barred if self.only is None else self.only[~among(self.only, barred)]
        counts = np.bincount(pairs[usable[pairs & 0xFFFFFFFF]] >> 32, minlength=n_users)
        free = usable.sum() - counts if self.only is None else counts
        return np.minimum(free[self.row_users], self.k)


def list_faults(lists: Lists, rules: ListRules, layout: Layout) -> Iterator[Fault]:
    """Yield the rules that the lists break."""
    row = positions(lists.users, rules.row_ids)
    item, place, empty = lists.items.find(rules.items), lists.places, lists.items.empty()
    known = (item >= 0) & ~empty & (row[lists.user] >= 0)
    pair = pair_codes(rules.row_users[row[lists.user]], item)
    barred = ~rules.allowed[item] | among(pair, rules.forbidden)
    if rules.only is not None:
        barred |= ~among(pair, rules.only)
    spelling = lists.items.find(lists.items.values)
    repeated = ~first_rows(pair_codes(lists.user, spelling)) & ~empty
    entry_rules = [
        ("empty field", empty, "an empty field", "Remove it: it takes up a place."),
        ("unknown item", (item < 0) & ~empty, "{}, which is in no file", "Use the data's ids."),
        ("repeated item", repeated, "{} again", "A repeat takes up a place and earns nothing."),
        ("item already seen", known & among(pair, rules.seen), "{} already", "It is no answer."),
        ("item not allowed", known & barred, "{}, which is not allowed", "See [candidates]."),
    ]
    if lists.ranks is not None:
        wrong = lists.ranks != place + layout.first_rank
        remedy = f"Number each list from {layout.first_rank}, with no gap or tie."
        entry_rules.append(("wrong rank", wrong, "{} at a rank out of sequence", remedy))
    for rule, bad, what, remedy in entry_rules:

        def describe(entry: int, what: str = what) -> str:
            user = shown(lists.users[lists.user[entry]])
            return f"{user} has {what.format(shown(lists.items[entry]))}"

        yield from faults_where(rule, remedy, bad, lists.lines, describe)

    lengths = np.bincount(lists.user, minlength=len(lists.users))
    room = rules.room()

    def length(user: int) -> str:
        return f"{shown(lists.users[user])} has {counted(lengths[user], 'item')}"

    for rule, bad, remedy in (
        ("long list", lengths > rules.k, f"Only the first {rules.k} count."),
        (
            "short list",
            (row >= 0) & (lengths < room[row]),
            f"Fill it up to {rules.k}: a further guess costs nothing.",
        ),
    ):
        yield from faults_where(rule, remedy, bad, lists.user_lines, length)
    users, lines = lists.again
    yield from faults_where(
        "repeated user",
        "Give each user one row.",
        np.ones(len(users), bool),
        lines,
        lambda n: f"{shown(lists.users[users[n]])} is also on line {lists.user_lines[users[n]]}",
    )
    # Where a list of nothing takes no row, a user that nothing is allowed for cannot have one.
    needed = room > 0 if layout.format in ("long", "trec") else True
    yield from _coverage("user", lists.users, lists.user_lines, rules.row_ids, needed)


def rating_faults(ratings: Ratings, wanted: pa.Array) -> Iterator[Fault]:
    """Yield the rules that predictions for the `wanted` rows break."""
    ids = ratings.ids()
    yield from _coverage("pair", ids, ratings.lines, wanted, True)
    spare = positions(ids, wanted) >= 0
    rows = match_rows(wanted, ids)
    spare[rows[rows >= 0]] = False
    remedy = "Give each pair one row."
    yield from faults_where(
        "repeated pair", remedy, spare, ratings.lines, lambda row: shown(ids[row])
    )


def layout_faults(shape: Shape, layout: Layout) -> Iterator[Fault]:
    """Yield the ways in which the file's text departs from the contest's layout."""
    path, top = shape.path, np.ones(1, int)
    if layout.first_line and not (starts_as(path, layout) or shape.comments):
        found = shown(first_lines(path)[0]) if shape.format != "parquet" else "Parquet"
        remedy = f"It must be {layout.first_line!r}."
        yield Fault("wrong first line", remedy, top, lambda _: f"the file starts with {found}")
    elif layout.format in ("lists", "trec") and shape.format != layout.format:
        remedy = f"The contest takes the {layout.format} format."
        yield Fault("wrong format", remedy, top, lambda _: f"this is a {shape.format} file")
    elif layout.format == "lists":
        yield from _punctuation(shape, layout)


def _punctuation(shape: Shape, layout: Layout) -> Iterator[Fault]:
    with open_text(shape.path, newline="") as (file, _):
        lines = ["" if shape.comments and line.lstrip()[:1] == "#" else line for line in file]
    skipped = shape.skip if shape.comments else int(layout.first_line is not None)
    after_user, between = re.escape(layout.separator.strip()), re.escape(layout.item_separator)
    tests = {}
    if layout.user_column and after_user:
        remedy = f"Write {layout.separator!r} after the user."
        tests["wrong separator"] = (rf"^\s*[^\s:,;{after_user}]+(?!{after_user})[:,;]", remedy)
    if "," not in layout.separator + layout.item_separator:
        tests["comma"] = (",", f"Write {layout.item_separator!r} between items.")
    if (layout.separator, between, layout.user_column) == (":", ",", True):
        # The 2009 scorer compares untrimmed text, and drops all after a second colon.
        tests["white space"] = (r"\S[^\S\r\n]|[^\S\r\n]\S", "It spoils the id beside it.")
        tests["second colon"] = (":.*:", "All that follows it is ignored.")
        tests["quote"] = ('^"', "It becomes part of the id.")
        tests["byte-order mark"] = ("^\ufeff", "It spoils the first user. Save without it.")
        if layout.newline == "\n":
            tests["carriage return"] = (r"\S\r", "It spoils the last id. End lines with LF.")
    numbers = np.arange(len(lines)) + 1
    for rule, (pattern, remedy) in tests.items():
        bad = np.array(list(map(bool, map(re.compile(pattern).search, lines))), bool)
        bad[:skipped] = False
        yield from faults_where(rule, remedy, bad, numbers, lambda n: shown(lines[n].rstrip("\n")))


def _coverage(
    noun: str, ids: pa.Array, lines: np.ndarray, wanted: pa.Array, needed: np.ndarray | bool
) -> Iterator[Fault]:
    yield from faults_where(
        f"unknown {noun}",
        "Remove the row.",
        positions(ids, wanted) < 0,
        lines,
        lambda row: f"{shown(ids[row])} is not a target",
    )
    yield from faults_where(
        f"missing {noun}",
        "Give every target a row.",
        (positions(wanted, ids) < 0) & needed,
        np.zeros(len(wanted), int),
        lambda row: f"{shown(wanted[row])} has no row",
    )


def faults_where(
    rule: str, remedy: str, bad: np.ndarray, lines: np.ndarray, describe: Callable[[int], str]
) -> Iterator[Fault]:
    """Yield one fault for all the rows that are `bad`, if there are any."""
    rows = np.flatnonzero(bad)
    if len(rows):
        rows = rows[np.argsort(lines[rows], kind="stable")]
        yield Fault(rule, remedy, lines[rows], lambda n: describe(int(rows[n])))
