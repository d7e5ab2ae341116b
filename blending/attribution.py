"""Share a candidate's score out among the features that made it."""

from collections.abc import Callable, Sequence

import numpy as np

from algos.kernels.sparse import values_at
from blending.features.table import FeatureTable
from blending.rankers.group_ranker import GroupRanker
from blending.retrieval.block import Block

# Scores each column of a features x entries array.
Predict = Callable[[np.ndarray], np.ndarray]

_ORDERS = 2
_MOST_WEIGHED = 300  # features, since each costs a pass over all of them


def typical(table: FeatureTable, entries: np.ndarray) -> np.ndarray:
    """Return features x entries: each feature's lower median among the same query's candidates."""
    lists = table.candidates
    medians = np.zeros((len(table.features), len(lists)), np.float32)
    for query in np.unique(lists.queries[entries]):
        start, stop = lists.indptr[query : query + 2]
        medians[:, query] = np.sort(table.values[:, start:stop])[:, (stop - start - 1) // 2]
    return medians.take(lists.queries[entries], axis=1)


def shapley(
    predict: Predict, actual: np.ndarray, usual: np.ndarray, families: Sequence[np.ndarray]
) -> np.ndarray:
    """Return families x entries: Shapley values, sampled over a few orders and their reverses.

    `families` partitions the rows. An entry's values add up to predict(actual) - predict(usual),
    and are exact where families interact only in pairs. The orders are the same in every call.
    """
    random = np.random.default_rng(0)
    values, start = np.zeros((len(families), actual.shape[1])), predict(usual)
    for order in (random.permutation(len(families)) for _ in range(_ORDERS)):
        for direction in (order, order[::-1]):
            mixed, before = usual.copy(), start
            for family in direction:
                mixed[families[family]] = actual[families[family]]
                after = predict(mixed)
                values[family] += after - before
                before = after
    return values / (2 * _ORDERS)


def _predictor(ranker: GroupRanker, table: FeatureTable) -> Predict:
    model, rows = ranker.model, table.rows_of(ranker.features)
    assert model is not None
    return lambda features: model.predict(features, rows)


def parts(
    block: Block,
    table: FeatureTable,
    ranker: GroupRanker,
    entries: np.ndarray,
    families: Sequence[np.ndarray],
) -> np.ndarray:
    """Return families x entries: what each family of the table's rows adds to an entry's score.

    A model's parts are log-odds above the query's typical candidate. What it gains from rank fusion
    goes to the families whose signals retrieved the entry. The parts of weights and of rank fusion
    add up to the score itself.
    """
    if ranker.model is None:
        return _terms(block, table, ranker, entries, families)
    actual = table.values.take(entries, axis=1)
    values = shapley(_predictor(ranker, table), actual, typical(table, entries), families)
    votes = _terms(block, table, GroupRanker(method="fusion"), entries, families)
    totals = votes.sum(axis=0)
    fusion = np.array([table.features[family[0]].kind == "fusion" for family in families])
    passed = values * (fusion[:, None] & (totals > 0))
    return values - passed + votes * passed.sum(axis=0) / np.where(totals > 0, totals, 1)


def _terms(
    block: Block,
    table: FeatureTable,
    ranker: GroupRanker,
    entries: np.ndarray,
    families: Sequence[np.ndarray],
) -> np.ndarray:
    terms, fusing = np.zeros((len(table.features), len(entries))), ranker.method == "fusion"
    weights = block.retrievers if fusing else ranker.weights
    rows = map(table.rows_by_subject("share").__getitem__, weights)
    wanted, n_items = table.candidates.take(entries), block.histories.dataset.n_items
    for row, (name, weight) in zip(rows, weights.items(), strict=True):
        if fusing:
            terms[row] = weight * values_at(block.retrieved(name).as_sparse(n_items), wanted)
        else:
            terms[row] = weight * table.values[row, entries]
    return np.array([terms[family].sum(axis=0) for family in families])


def importances(table: FeatureTable, ranker: GroupRanker, entries: np.ndarray) -> np.ndarray:
    """Return features x entries: how far a model's score moves when one feature is made typical."""
    predict, usual = _predictor(ranker, table), typical(table, entries)
    mixed = table.values.take(entries, axis=1)
    whole, moves = predict(mixed), np.zeros(mixed.shape, np.float32)
    assert ranker.model is not None
    for row in table.rows_of(ranker.features)[
        ranker.model.network.strongest_features(_MOST_WEIGHED)
    ]:
        own, mixed[row] = mixed[row].copy(), usual[row]
        moves[row] = np.abs(predict(mixed) - whole)
        mixed[row] = own
    return moves
