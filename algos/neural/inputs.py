"""What the transformer is told about each event and each item."""

import numpy as np
from scipy.sparse import csr_array

from algos.data.histories import Histories
from algos.data.matrices import column_lengths, inverse_power
from algos.data.tags import joined, tag_columns, tag_vectors
from algos.data.training_set import TrainingSet
from algos.data.vectors import centred_directions, unit_vectors
from algos.neural.sequences import Sequences

_LEVELS = 32  # of each mark
N_MARKS = 3 * _LEVELS
_CONTENT_RANK, _ITERATIONS = 512, 2
_MOST_CONTENT = 50_000_000  # numbers; a large catalogue gets fewer directions
_LEAST_CONTENT_RANK = 128


def sequences_of(histories: Histories) -> Sequences:
    """Mark each event with its type, the pause before its step, and its rating."""
    events, steps, marks = histories.events, histories.steps, {}
    if events.kind is not None:
        marks[0] = events.kind
    if events.time is not None:
        firsts = np.searchsorted(steps, steps)
        follows = firsts > histories.starts[events.user]
        pauses = np.where(follows, events.time[firsts] - events.time[firsts - 1], 0)
        marks[1] = follows + np.log2(1 + np.abs(pauses))
    if events.rating is not None:
        marks[2] = np.round(2 * events.rating)
    table = np.zeros((len(events), len(marks)), np.int32)
    for column, (number, values) in enumerate(marks.items()):
        table[:, column] = number * _LEVELS + np.clip(values, 0, _LEVELS - 1).astype(np.int32)
    return Sequences(events.user, steps, events.item, table, histories.dataset.n_items)


def _main_directions(tags: csr_array, seed: int) -> np.ndarray:
    """Return a unit row for each item, by a randomised SVD (Halko et al., 2011).

    `leading_eigenvectors` drops directions far weaker than the first, which most words are.
    """
    shared = tags[:, np.flatnonzero(column_lengths(tags) > 1)]
    rank = np.clip(_MOST_CONTENT // max(shared.shape), _LEAST_CONTENT_RANK, _CONTENT_RANK)
    basis = np.random.default_rng(seed).standard_normal((shared.shape[1], rank), np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(shared.T @ (shared @ basis)).Q
    rows = shared @ basis
    values, axes = np.linalg.eigh(rows.T @ rows)
    return unit_vectors(rows @ (axes * inverse_power(np.maximum(values, 0), 0.25)))


def content_of(train: TrainingSet) -> np.ndarray:
    """Return items x features: their vectors, and the main directions of their tags and words."""
    facts, n_items = train.dataset.items, train.dataset.n_items
    parts = [centred_directions(each, each) for each in facts.vectors.values()]
    if columns := tag_columns(facts):
        parts.append(_main_directions(joined(list(map(tag_vectors, columns.values()))), train.seed))
    return np.hstack([np.zeros((n_items, 0)), *parts], dtype=np.float32)
