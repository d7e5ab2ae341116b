"""Join the log and the targets into `Requests`, and stop for a column that only the log has."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.arrays import narrowed
from algos.data.dataset import Events
from algos.data.matrices import binary, row_lengths, row_sums, summed
from algos.data.requests import Requests
from algos.parallel import blocks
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
_ROWS_FOR_AUC = 1_000_000
_ROWS_AT_ONCE = 100_000


def join_requests(
    reader: Reader, log: RequestLog, asked: RequestLog, user_ids: pa.Array, item_ids: pa.Array
) -> Requests:
    """Number everything. What the log's rows get never depends on the targets."""
    assert reader.config.requests
    starts = np.append(log.starts, asked.starts[1:] + log.starts[-1])
    of_requests: dict[str, dict[str, np.ndarray]] = {"numbers": {}, "tags": {}}
    of_rows: dict[str, dict[str, np.ndarray]] = {"numbers": {}, "tags": {}}
    for role, name, values in _joined_columns(log, asked):
        if _is_only_in_the_log(reader, name, values, log):
            continue
        if _is_constant(values, log):
            of_requests[role][name] = values[starts[:-1]]
        else:
            of_rows[role][name] = values
    has_items, places = bool(reader.config.requests.item), np.append(log.places, asked.places)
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
        request_numbers=of_requests["numbers"],
        request_tags=of_requests["tags"],
        row_numbers=of_rows["numbers"],
        row_tags=of_rows["tags"],
    )


def _joined_columns(log: RequestLog, asked: RequestLog) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each column's role, name and values. They leave the logs, so none is held twice."""
    for name in list(log.numbers):
        yield "numbers", name, np.append(log.numbers.pop(name), asked.numbers.pop(name))
    yield from (("numbers", *each) for each in _of_text_and_vectors(log, asked))
    for name in list(log.tags):
        yield "tags", name, narrowed(_tag_numbers(log.tags.pop(name), asked.tags.pop(name)))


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
    firsts, parts = values[log.starts[:-1]], blocks(len(log.owners), _ROWS_AT_ONCE)
    return all(
        np.array_equal(values[own], firsts[log.owners[own]], equal_nan=True) for own in parts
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
    unknown, asked = values < 0 if is_tag else np.isnan(values), values[n_rows:]
    is_empty = unknown[n_rows:].mean() > 0.99
    if len(asked) < _FEWEST_TARGET_ROWS or not (is_empty or (asked == asked[0]).all()):
        return False
    if unknown[:n_rows].all() or (values[:n_rows] == values[0]).all():
        return False
    starts = log.starts[log.starts >= n_rows - _ROWS_FOR_AUC]
    logged, labels = values[starts[0] : n_rows].astype(np.float32), log.labels[starts[0] :]
    if is_tag:  # each common value's own click rate
        tag = np.minimum(logged + 1, 50).astype(int)
        logged = (np.bincount(tag, labels) / np.maximum(np.bincount(tag), 1))[tag]
    auc, scores = Metric("auc"), np.nan_to_num(logged, nan=-3e38) / 2
    power = auc.total(*per_request(auc, starts - starts[0], scores, labels)) or 0.5
    if max(power, 1 - power) > _TELLING and name not in reader.config.allow_leaks:
        raise reader.config.error(
            f"`{name}` gives the label away in the log (its AUC is {max(power, 1 - power):.2f}), "
            f"and is {'empty' if is_empty else 'the same for every row'} in the targets, so it was "
            "recorded after the choice. Take it out of the config.",
            "requests",
        )
    if is_empty and unknown[:n_rows].mean() < 0.9:
        reader.progress.note(f"`{name}` is empty in the targets, so it is not used.")
        return True
    return False
