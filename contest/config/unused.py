"""Settings that would change nothing in this contest. They are refused, never ignored."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from contest.config.document import BadSetting, Key
from contest.config.tables import FactTable, InputTable, InteractionsTable, RequestColumns, Section

if TYPE_CHECKING:
    from contest.config import Config

# By table: the columns that no built-in source or rating model reads. A plug-in may.
UNREAD_BY_SOURCES = {"users": ("created", "links", "true_count", "public_ratings")}
UNREAD_BY_RATING_MODELS = {
    "interactions": ("weight", "basket", "numbers", "event", "event_name"),
    "items": ("links", "true_count", "vectors"),
    "users": ("links", "true_count", "vectors"),
}
_FOR_REQUESTS = "is for contests with [requests]"

Unused = tuple[tuple[Key, ...], str]  # a setting's place, and why it does nothing


def refuse_unused(config: Config) -> None:
    """Raise for the first setting that differs from its default and has no effect."""
    in_task = _in_requests if config.requests else _in_ratings if config.is_rating else _in_lists
    for place, reason in (
        *in_task(config),
        *_conventions(config),
        *_unread_columns(config),
        *_spellings(config),
        *_allowed_leaks(config),
    ):
        raise BadSetting(f"{reason}. Remove it", *place)


def _changed(table: Section, place: tuple[Key, ...], reason: str, *keys: str) -> Iterator[Unused]:
    defaults = type(table).model_fields
    for key in keys:
        if getattr(table, key) != defaults[key].default:
            yield (*place, key), reason


def _in_lists(config: Config) -> Iterator[Unused]:
    if config.targets:
        reason = "is for rating contests; a user's list does not depend on when it is asked for"
        yield from _changed(config.targets, ("targets",), reason, "time")
    yield from _changed(config.scoring, ("scoring",), _FOR_REQUESTS, "shortest_list")
    if config.scoring.empty_users == "one":
        yield ("scoring", "empty_users"), f'"one" {_FOR_REQUESTS}'
    if config.objectives:
        reason = "each of [[objectives]] has its own"
        yield from _changed(config.holdout, ("holdout",), reason, "answers")
        yield from _changed(config.submission, ("submission",), reason, "row_id")
    if "rounds" in config.blend and config.holdout.kind not in ("random", "cut"):
        yield ("blend", "rounds"), 'applies only to [holdout] kind = "random" or "cut"'
    if "rows" in config.blend and config.holdout.kind != "window":
        yield ("blend", "rows"), 'applies to lists only with [holdout] kind = "window"'


def _conventions(config: Config) -> Iterator[Unused]:
    metric = config.measure
    for key in filter(metric.ignores, type(config.scoring).model_fields):
        yield ("scoring", key), f"{metric} does not use it"
    if not config.requests:
        if config.targets:
            keys = ("numbers", "tags", "text", "vectors")
            yield from _changed(config.targets, ("targets",), _FOR_REQUESTS, *keys)
        if config.submission.format == "ranks":
            yield ("submission", "format"), f'"ranks" {_FOR_REQUESTS}'


def _in_requests(config: Config) -> Iterator[Unused]:
    reason = "does not apply to [requests], whose shown rows are all ranked"
    for key in {
        "holdout",
        "candidates",
        "repeats",
        "removals",
        "liked",
        "objectives",
    } & config.model_fields_set:
        yield (key,), reason
    yield from _auxiliary(config, "the hold-outs of [requests] never ask about these rows")
    keys = ("item_separator", "item_map", "row_id")
    yield from _changed(config.submission, ("submission",), reason, *keys)


def _in_ratings(config: Config) -> Iterator[Unused]:
    reason, holdout = "a rating contest does not use it", config.holdout
    yield from _changed(
        config, (), reason, "repeats", "removals", "liked", "embeddings", "objectives"
    )
    yield from _auxiliary(config, reason)
    if holdout.kind == "new_items":
        yield ("holdout", "kind"), '"new_items" is for lists'
    yield from _changed(holdout, ("holdout",), reason, "users", "answers", "baskets", "shown")
    if holdout.kind == "random" and holdout.items not in (None, 1):
        yield ("holdout", "items"), "ratings are hidden at random by `share`"
    lists_only = ("item_separator", "item_map", "user_column")
    yield from _changed(config.submission, ("submission",), reason, *lists_only)
    if config.submission.format in ("lists", "trec"):
        yield ("submission", "format"), "this format holds lists, and no ratings"


def _auxiliary(config: Config, reason: str) -> Iterator[Unused]:
    for position, table in enumerate(config.interactions):
        yield from _changed(table, ("interactions", position), reason, "auxiliary")


def _unread_columns(config: Config) -> Iterator[Unused]:
    if any({"plugin", "lists"} & set(own) for own in config.sources.values()):
        return
    unread = UNREAD_BY_RATING_MODELS if config.is_rating else UNREAD_BY_SOURCES
    reason = f"no built-in {'rating model' if config.is_rating else 'source'} reads it"
    for section, keys in unread.items():
        for position, table in enumerate(getattr(config, section)):
            yield from _changed(table, (section, position), reason, *keys)


def _allowed_leaks(config: Config) -> Iterator[Unused]:
    columns = [name for table in (*config.items, *config.users) for name in table.checked_columns]
    logged = config.allow_leaks if config.requests else ()  # its columns may be patterns
    for name in sorted(set(config.allow_leaks) - {*columns, *config.sources, *logged, "scores"}):
        yield ("allow_leaks",), f"`{name}` is not a column of facts, a source of yours or `scores`"


def _spellings(config: Config) -> Iterator[Unused]:
    for place, table in config.tables():
        if not (_has_times(table) or (config.requests and config.requests.time)):
            yield from _changed(table, place, "no column of times is named", "time_format")
        if not _has_numbers(table):
            yield from _changed(table, place, "no column of numbers is named", "decimal")


def _has_times(table: InputTable) -> bool:
    named = getattr(table, "time", None) or getattr(table, "created", None)
    return bool(named) or table.format == "github-repos"


def _has_numbers(table: InputTable) -> bool:
    if isinstance(table, InteractionsTable):
        return bool(table.weight or table.rating or table.numbers)
    if isinstance(table, RequestColumns):
        return bool(table.numbers or getattr(table, "label", None))
    return isinstance(table, FactTable) and bool(
        table.tag_weight
        or table.numbers
        or table.vectors
        or table.true_count
        or table.public_ratings
    )
