"""What the transformer is told about each event and each item."""

import numpy as np

from algos.data.histories import Histories
from algos.data.tags import joined, tag_columns, tag_vectors
from algos.data.training_set import TrainingSet
from algos.data.vectors import centred_directions, unit_vectors
from algos.kernels.spectrum import leading_eigenvectors
from algos.neural.sequences import Sequences

_LEVELS = 32  # of each mark
N_MARKS = 3 * _LEVELS
_CONTENT_RANK, _ITERATIONS = 256, 2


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


def content_of(train: TrainingSet) -> np.ndarray:
    """Return items x features: their vectors, and the main directions of their tags and words."""
    facts, n_items = train.dataset.items, train.dataset.n_items
    parts = [centred_directions(each, each) for each in facts.vectors.values()]
    if columns := tag_columns(facts):
        tags = joined(list(map(tag_vectors, columns.values())))
        values, vectors = leading_eigenvectors(
            tags.T.tocsr(), _CONTENT_RANK, _ITERATIONS, train.seed, train.threads
        )
        parts.append(unit_vectors(vectors * values**0.25))
    return np.hstack([np.zeros((n_items, 0)), *parts], dtype=np.float32)
