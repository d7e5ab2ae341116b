"""Learn the weights of past submissions on their hold-outs, where there is no key."""

from collections.abc import Sequence

import numpy as np

from algos.data.candidates import NO_ITEM, Candidates
from algos.data.matrices import summed
from blending.ensemble.votes import Member
from blending.ensemble.weights import learn_vote
from contest.commands.entries import PastEntry, on_shared_queries, tested
from contest.commands.fuse.result import KeyValidation
from contest.errors import ContestError
from submissions.evaluation.metrics import Metric


def learned_weights(
    entries: Sequence[PastEntry], metric: Metric, seed: int
) -> tuple[np.ndarray, KeyValidation, list[float]]:
    """Return the weights, the estimate for the fusion, and each entry's score on one scale."""
    records, rows = on_shared_queries(entries)
    if metric.convention() != records[0].convention:
        raise ContestError(f"The entries were not validated by {metric}. Give their --config.")
    items = np.unique(np.concatenate([np.asarray(each.items) for each in records]))
    members, hits = [], []
    for record, own in zip(records, rows, strict=True):
        assert record.lists is not None and record.hits is not None
        numbers = np.append(np.searchsorted(items, np.asarray(record.items)), NO_ITEM)
        table = numbers[record.lists[own]]
        lists = Candidates.from_padded(table)
        members.append(Member.of(lists, lists.places, np.zeros(len(lists.items), bool)))
        hits.append((np.nonzero(record.hits[own])[0], table[record.hits[own]]))
    queries, found = map(np.concatenate, zip(*hits, strict=True))
    answers = summed(queries, found, 1, (len(rows[0]), len(items)))
    alone = [record.numerators[own] for record, own in zip(records, rows, strict=True)]
    best = int(np.argmax([records[0].weights[rows[0]] @ each for each in alone]))
    record, own, entry = records[best], rows[best], entries[best].entry
    assert record.n_answers is not None and entry.interval is not None
    known = (record.n_answers[own], record.weights[own], record.users[own])
    weights, fused = learn_vote(members, answers, *known, metric)
    gain = tested(metric, alone[best], fused, record, own, seed)
    low, high = entry.interval
    validation = KeyValidation(
        judged=gain.users,
        estimate=gain.second,
        interval=(low + gain.difference, high + gain.difference),
        best_entry=entries[best].label,
        best_entry_score=gain.first,
        best_entry_interval=entry.interval,
        gain=gain.difference,
        gain_interval=gain.interval,
        p_value=gain.p_value,
    )
    unit = record.scale / (record.weights[own] @ record.denominators[own])
    return weights, validation, [float(unit * record.weights[own] @ each) for each in alone]
