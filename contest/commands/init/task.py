"""Settle what no column states: the metric, repeats and the hold-out."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from algos.data.dataset import SECONDS_PER_DAY
from contest.commands.init.draft import Draft
from contest.commands.init.submission import user_column
from contest.commands.init.survey import Survey
from submissions.errors import FileError
from submissions.evaluation.metrics import MAX_K, NAMES
from submissions.formats.lists import split_items
from submissions.tables.header import plain_name
from submissions.tables.table import Column, distinct, pair_codes
from submissions.tables.text import first_lines

_WEEK = 7 * SECONDS_PER_DAY
_DAYS = {"day": 1, "week": 7, "month": 30}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNT, _UNIT = rf"([1-9]\d?|{'|'.join(_NUMBERS)})[ -]+", rf"({'|'.join(_DAYS)})s?\b"
_PERIODS = (
    rf"\b(?:next|following) +(?:{_COUNT})?{_UNIT}",
    rf"\b{_COUNT}{_UNIT}(?: period)?(?: immediately)? (?:after|following)\b",
)
_ROW_METRICS = {"auc": r"\bauc\b|area under the roc", "logloss": r"\blog(arithmic)?[ _-]?loss\b"}
_SPELT_OUT = {
    r"(mean\s+)?average\s+precision": "map",
    r"(mean\s+)?reciprocal\s+rank": "mrr",
    r"normali[sz]ed\s+discounted\s+cumulative\s+gain": "ndcg",
    r"hit[\s_-]ra(te|tio)|\bhr\b": "hitrate",
}


@dataclass(frozen=True)
class Published:
    """A contest whose rules are public, and how its files are recognised."""

    name: str
    files: set[str]
    columns: set[str]  # of its interactions
    metric: str
    repeats: bool
    holdout: dict[str, str | int]


PUBLISHED = (
    Published(
        "the 2009 GitHub contest",
        {"data.txt", "repos.txt", "test.txt"},
        {"user", "item"},
        "hits@10",
        False,
        {"kind": "random", "items": 1},
    ),
    Published(
        "H&M Personalized Fashion Recommendations",
        {"transactions_train.csv"},
        {"t_dat", "customer_id", "article_id"},
        "map@12",
        True,
        {"kind": "window", "days": 7},
    ),
)


def state_published_rules(draft: Draft, log: Survey, paths: Iterable[Path]) -> bool:
    """If these are a published contest's files, state its rules and return True."""
    names = {re.sub(r"\.(zip|gz)$", "", path.name.lower()) for path in paths}
    for known in PUBLISHED:
        if known.files <= names and known.columns <= set(log.names):
            draft.title = f"These are the files of {known.name}. {draft.title}"
            draft.only("").state("metric", known.metric)
            draft.only("").state("repeats", known.repeats)
            for key, value in known.holdout.items():
                draft.only("holdout").state(key, value)
            return True
    return False


def read_notes(paths: Iterable[Path]) -> dict[str, str]:
    """Return the start of each of the organiser's notes, in lower case, by its file's name."""
    notes = {}
    for path in paths:
        with suppress(FileError):
            notes[path.name] = " ".join(first_lines(path, count=2_000)).lower()
    return notes


def metric_from_notes(draft: Draft, notes: dict[str, str]) -> bool:
    """Take the metric from the organiser's notes, and return whether they name one."""
    for file, prose in notes.items():
        for spelt_out, name in _SPELT_OUT.items():
            prose = re.sub(spelt_out, name, prose)
        names = "|".join(name for name in NAMES if name != "clicks")
        found = re.search(rf"\b({names})\)? ?(?:@|at) ?([1-9]\d{{0,2}})\b", prose)
        if found:
            draft.only("").guess("metric", f"{found[1]}@{found[2]}", f"{file} mentions it")
            return True
    return False


def row_metric_from_notes(draft: Draft, notes: dict[str, str]) -> bool:
    """Do the same for the metrics of requests that have no cut-off."""
    for (file, prose), (name, pattern) in product(notes.items(), _ROW_METRICS.items()):
        if re.search(pattern, prose):
            draft.only("").guess("metric", name, f"{file} mentions it")
            return True
    return False


def guess_metric(draft: Draft, notes: dict[str, str], sample: Survey | None) -> None:
    """Take the metric from the organiser's notes, or at least k from the sample."""
    if metric_from_notes(draft, notes):
        return
    draft.unknown.append("The metric and the length of a list. Take both from the rules.")
    if sample and 3 <= (k := _list_length(sample)) <= MAX_K:
        draft.only("").guess("metric", f"map@{k}", f"the sample's lists hold {k} items")
    else:
        draft.only("").guess("metric", "ndcg@10", "a usual one; also map@12, recall@20, mrr@20")


def guess_repeats(
    draft: Draft, logs: list[Survey], pair: tuple[str, str], when: str | None
) -> None:
    """Judge from the histories whether users come back to an item, at another time."""
    users, items = (Column.stack([log.table[name] for log in logs]) for name in pair)
    real = ~users.empty() & ~items.empty()
    pairs = pair_codes(users.find(users.values), items.find(items.values))[real]
    if when:
        times = Column.stack([log.table[when] for log in logs])
        pairs = np.unique(pairs, return_inverse=True)[1]
        pairs = distinct(pair_codes(pairs, times.codes[real])) >> 32
    again = 1 - len(distinct(pairs)) / len(pairs) if len(pairs) else 0
    draft.only("").guess("repeats", bool(again > 0.02), f"{again:.0%} of rows repeat a user's item")


def guess_holdout(
    draft: Draft,
    log: Survey,
    pair: tuple[str, str],
    roles: dict[str, str],
    notes: dict[str, str],
    *,
    sessions: bool,
) -> None:
    """Judge it from the histories. `sessions` says that the targets are other users."""
    users, items = (log.table[name] for name in pair)
    real = ~users.empty() & ~items.empty()
    user = users.find(users.values)[real]
    draft.unknown.append("How the organiser hid the answers. Make [holdout] do the same.")
    holdout = draft.only("holdout")
    time = roles.get("time")
    times = log.times(time) if time else None
    period, has_order = _test_period(notes), bool(time or log.step)
    next_basket = "basket" in roles and _says_next(notes, "basket|order")
    noun = re.escape(plain_name(pair[1]).removesuffix("id"))
    next_item = _says_next(notes, f"item|product|click|{noun}")
    if sessions:
        if log.unpivoted:
            holdout.guess("kind", "random", "columns have no order")
        else:
            holdout.guess("kind", "cut", "the next item after a history is the answer")
        holdout.guess("users", "others", "the targets are not among the training users")
    elif (
        isinstance(times, np.ndarray)
        and (period or not (next_basket or next_item))
        and (not log.whole or _has_busy_weeks(times[real], user))
    ):
        holdout.guess("kind", "window", "the answers come after the last day")
        holdout.guess("days", *period or (7, "the test period's length"))
    elif "basket" in roles and (has_order or draft.only("").settings["repeats"][0]):
        for section in () if has_order else draft.all("interactions"):
            section.guess("ordered", True, "baskets are usually listed oldest first")
        holdout.guess("kind", "last", "each user's next basket is the answer")
        holdout.guess("baskets", 1, "or `items = 1`, if only one item was hidden")
    elif has_order:
        holdout.guess("kind", "last", "each user's next item is the answer")
    else:
        holdout.guess("kind", "random", "there is no time; with `ordered = true`, consider last")
        if len(user) and np.median(np.unique(user, return_counts=True)[1]) >= 10:
            holdout.guess("share", 0.2, "histories are long, as in research splits")
        else:
            holdout.guess("items", 1, "histories are short")


def guess_what_counts(draft: Draft, log: Survey, rating: str | None) -> None:
    """Ask which events and ratings are answers. Of zeros and ones, only the ones can be."""
    if any({"event", "event_name"} & set(table.settings) for table in draft.all("interactions")):
        draft.unknown.append("Which event types count. List them as [holdout] `answers`.")
    values = log.numbers(rating) if rating else None
    if values is not None and set(np.unique(values)) == {0, 1}:
        draft.only("").guess("liked", 1.0, f"rows whose `{rating}` is 0 are not answers")
    elif rating:
        draft.unknown.append("Whether only good ratings count. If so, set `liked`.")


def _says_next(notes: dict[str, str], nouns: str) -> bool:
    return any(re.search(rf"\bnext[ -]({nouns})\b", prose) for prose in notes.values())


def _test_period(notes: dict[str, str]) -> tuple[int, str] | None:
    """Return the days that a phrase such as "the next four weeks" gives, and the reason."""
    for pattern, (file, prose) in product(_PERIODS, notes.items()):
        if found := re.search(pattern, prose):
            said = found[1] or "one"
            count = _NUMBERS.index(said) + 1 if said in _NUMBERS else int(said)
            return count * _DAYS[found[2]], f"{file} says `{found[0]}`"
    return None


def _has_busy_weeks(times: np.ndarray, user: np.ndarray) -> bool:
    last_week = times > times.max() - _WEEK
    return bool(
        np.ptp(times) >= 8 * _WEEK
        and last_week.mean() >= 0.005
        and len(distinct(user[last_week])) >= 30
    )


def _list_length(sample: Survey) -> int:
    first, last = sample.table[user_column(sample)], sample.table[sample.names[-1]]
    rows_each = int(np.bincount(first.find(first.values)).max())
    if rows_each > 1:
        return rows_each
    if len(sample.names) > 3 and sample.share(sample.names[-1], r"[\s,|;]") < 0.5:
        return len(sample.names) - 1
    return int(
        np.bincount(split_items(pc.replace_substring_regex(last.values, "[|;]", ","))[0]).max()
    )
