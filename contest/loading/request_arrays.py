"""Join the log and the targets into `Requests`, and stop for a column that only the log has."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.dataset import Events
from algos.data.matrices import binary, row_lengths, row_sums, summed
from algos.data.requests import Requests
from contest.errors import ContestError
from contest.loading.facts import split_words
from contest.loading.files import Reader
from contest.loading.ids import numbered
from contest.loading.requests import RequestLog
from submissions.evaluation.metrics import Metric
from submissions.evaluation.row_metrics import per_request
from submissions.tables.arrow import concat, folded, positions, take
from submissions.tables.table import Column

_MOST_DIMENSIONS = 32  # of a vector that are also features of their own
_FEWEST_TARGET_ROWS = 30  # to tell that a column is empty there
_TELLING = 0.9  # a column's AUC by itself


def join_requests(
    reader: Reader, log: RequestLog, asked: RequestLog, user_ids: pa.Array, item_ids: pa.Array
) -> Requests:
    """Number everything. What the log's rows get never depends on the targets."""
    assert reader.config.requests
    starts = np.append(log.starts, asked.starts[1:] + log.starts[-1])
    numbers = {name: np.append(own, asked.numbers[name]) for name, own in log.numbers.items()}
    tags = {name: _tag_numbers(own, asked.tags[name]) for name, own in log.tags.items()}
    numbers |= _of_text_and_vectors(log, asked)
    for columns in (numbers, tags):
        for name in list(columns):
            if _is_only_in_the_log(reader, name, columns[name], log):
                del columns[name]

    def by_level(columns: dict[str, np.ndarray]) -> tuple[dict, dict]:
        of_requests = {n: own[starts[:-1]] for n, own in columns.items() if _is_constant(own, log)}
        return of_requests, {n: own for n, own in columns.items() if n not in of_requests}

    has_items, places = bool(reader.config.requests.item), np.append(log.places, asked.places)
    (request_numbers, row_numbers), (request_tags, row_tags) = map(by_level, (numbers, tags))
    return Requests(
        starts=starts,
        n_logged=len(log.ids),
        items=Column.stack([log.items, asked.items]).find(item_ids) if has_items else places,
        has_items=has_items,
        places=places,
        labels=np.append(log.labels, asked.labels),
        users=Column.stack([log.users, asked.users]).find(user_ids)
        if log.users and asked.users
        else None,
        times=None
        if log.times is None or asked.times is None
        else np.append(log.times, asked.times),
        request_numbers=request_numbers,
        request_tags=request_tags,
        row_numbers=row_numbers,
        row_tags=row_tags,
    )


def without_copies(events: Events) -> Events:
    """Histories for the log and for the targets overlap, so a row with a time counts once."""
    if events.time is None:
        return events
    keys = [own for own in (events.kind, events.item, events.time, events.user) if own is not None]
    order = np.lexsort(keys)
    is_new = np.any([np.diff(own[order], prepend=np.nan) != 0 for own in keys], axis=0)
    return events.take(np.sort(order[is_new]))


def _is_constant(values: np.ndarray, log: RequestLog) -> bool:
    """Return whether the rows of each logged request agree."""
    return np.array_equal(
        values[: log.starts[-1]], values[log.starts[:-1]][log.owners], equal_nan=True
    )


def _tag_numbers(logged: Column, asked: Column) -> np.ndarray:
    sides = [Column(each.codes, folded(each.values)) for each in (logged, asked)]
    known = numbered([sides[0].values])
    counts = np.bincount(sides[0].find(known) + 1, minlength=len(known) + 1)[1:]
    known = take(known, np.argsort(-counts, kind="stable"))
    return Column.stack(sides).find(concat([known, numbered([sides[1].values], known)]))


def _of_text_and_vectors(log: RequestLog, asked: RequestLog) -> Iterator[tuple[str, np.ndarray]]:
    """Set each request's words and vectors against its rows'."""
    texts = {name: Column.stack([own, asked.text[name]]) for name, own in log.text.items()}
    split = {
        name: split_words(Column(np.arange(len(c.values)), c.values)) for name, c in texts.items()
    }
    vocabulary = numbered(each.names.values for each in split.values())
    words: dict[str, csr_array] = {}
    for name, own in split.items():
        word, shape = own.names.find(vocabulary), (len(texts[name].values), len(vocabulary))
        words[name] = binary(summed(own.rows[word >= 0], word[word >= 0], 1, shape))[
            texts[name].codes
        ]
        yield f"{name}.words", row_lengths(words[name]).astype(np.float32)
    is_query = {
        name: _is_constant(positions(c.values, c.values)[c.codes], log) for name, c in texts.items()
    }
    for query, row in product(words, words):
        if is_query[query] and not is_query[row]:
            shared = row_sums(words[query].multiply(words[row]).tocsr())
            yield f"{query}.words in {row}", shared / np.maximum(row_lengths(words[query]), 1)
    vectors = {}
    for name, logged in log.vectors.items():
        if logged.shape[1] != asked.vectors[name].shape[1]:
            raise ContestError(
                f"the vectors `{name}` have another length in the targets. Give all one."
            )
        vectors[name] = np.vstack([logged, asked.vectors[name]])
        for place, values in enumerate(vectors[name].T[:_MOST_DIMENSIONS], 1):
            yield f"{name}.{place}", values.copy()
    for (one, first), (other, second) in combinations(vectors.items(), 2):
        if first.shape == second.shape:
            norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-30
            yield f"{one}.cosine with {other}", np.einsum("rd,rd->r", first, second) / norms


def _is_only_in_the_log(reader: Reader, name: str, values: np.ndarray, log: RequestLog) -> bool:
    """Return whether the targets leave a column empty; raise if it gives the label away too."""
    is_tag, n_rows = values.dtype.kind == "i", log.starts[-1]
    filled = np.where(values < 0, np.nan, values) if is_tag else values
    logged, asked = np.nan_to_num(filled[:n_rows], nan=-3e38), filled[n_rows:]
    is_empty = np.isnan(asked).mean() > 0.99
    if (
        len(asked) < _FEWEST_TARGET_ROWS
        or not np.ptp(logged / 2)
        or not (is_empty or not np.ptp(asked))
    ):
        return False
    if is_tag:  # each common value's own click rate
        tag = np.minimum(values[:n_rows] + 1, 50)
        logged = (np.bincount(tag, log.labels) / np.maximum(np.bincount(tag), 1))[tag]
    auc = Metric("auc")
    power = auc.total(*per_request(auc, log.starts, logged / 2, log.labels)) or 0.5
    if max(power, 1 - power) > _TELLING and name not in reader.config.allow_leaks:
        raise reader.config.error(
            f"`{name}` gives the label away in the log (its AUC is {max(power, 1 - power):.2f}), "
            f"and is {'empty' if is_empty else 'the same for every row'} in the targets, so it was "
            "recorded after the choice. Take it out of the config.",
            "requests",
        )
    if is_empty and np.isnan(filled[:n_rows]).mean() < 0.9:
        reader.progress.note(f"`{name}` is empty in the targets, so it is not used.")
        return True
    return False
