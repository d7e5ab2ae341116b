"""The kernels and list operations, against dense NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata

from algos.data.candidates import Candidates
from algos.data.training_set import TrainingSet
from algos.kernels.dense import DenseProduct, multiply
from algos.kernels.nearness import Nearness
from algos.kernels.product import gram, product, tall_product
from algos.kernels.sparse import SparseProduct, pruned_product
from tests.support.made_up import as_lists, every_pair, from_lists, scored

SEEDS = range(6)


def whole_numbers(random, shape, low=0):
    """Sums of these are exact in float32, and full of ties."""
    return (random.integers(low, 4, shape) * (random.random(shape) < 0.3)).astype(np.float32)


def best_of(scores, k):
    orders = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return [
        [(i, row[i]) for i in order if row[i] > 0]
        for row, order in zip(scores, orders, strict=True)
    ]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("k", [1, 7, 500])
def test_top_is_the_full_products_with_ties_to_the_lower_item(seed, k):
    random = np.random.default_rng(seed)
    left, right = whole_numbers(random, (20, 15)), whole_numbers(random, (15, 300), low=-2)
    skip, prior = whole_numbers(random, (20, 300)), random.integers(3, size=300).astype(np.float32)
    expected = best_of((left @ right) * prior * (skip == 0), k)
    sparse = SparseProduct(csr_array(left), csr_array(right))
    dense = DenseProduct(left, right.T.copy(), np.arange(300, dtype=np.int32))
    for scorer in (sparse, dense):
        assert as_lists(scorer.top(k, csr_array(skip), prior).best()) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("pulled", [False, True])
def test_pairs_give_the_sum_maximum_and_count_of_contributions(seed, pulled):
    random = np.random.default_rng(seed)
    left, right = whole_numbers(random, (9, 15)), whole_numbers(random, (15, 40))
    parts = left[:, :, None] * right
    product = SparseProduct(
        csr_array(left), csr_array(right), whole=csr_array(right.T) if pulled else None
    )
    wanted = Candidates.from_sparse(csr_array(whole_numbers(random, (9, 40))))
    found = product.pairs(wanted)
    for got, table in zip(found, (parts.sum(1), parts.max(1), (parts > 0).sum(1)), strict=True):
        assert got.tolist() == table[wanted.queries, wanted.items].tolist()


def test_a_dense_model_scores_only_the_items_that_it_knows():
    product = DenseProduct(np.float32([[1, 2]]), np.float32([[1, 0], [0, 1]]), np.int32([1, 3]))
    assert product.pairs(every_pair(1, 5)).total.tolist() == [0, 1, 0, 2, 0]
    assert as_lists(product.top(9).best()) == [[(3, 2), (1, 1)]]


def test_pruning_spans_blocks_and_can_leave_the_diagonal_out():
    matrix = whole_numbers(np.random.default_rng(0), (2100, 6))
    full = matrix @ matrix.T
    np.fill_diagonal(full, 0)
    found = pruned_product(csr_array(matrix), csr_array(matrix.T), 3, threads=2, diagonal=False)
    assert as_lists(Candidates.from_sparse(found).best()) == best_of(full, 3)


def test_multiply_matches_scipy():
    random = np.random.default_rng(0)
    matrix, dense = csr_array(whole_numbers(random, (30, 20))), whole_numbers(random, (20, 37))
    assert np.array_equal(multiply(matrix, dense), matrix @ dense)


@pytest.mark.parametrize("seed", range(12))
def test_dense_products_of_any_shape_match_numpy(seed):
    random = np.random.default_rng(seed)
    rows, depth, columns = random.integers(1, [40, 300, 100])
    left, right = (
        random.integers(-9, 9, shape).astype(np.float32)
        for shape in ((rows, depth), (depth, columns))
    )
    assert (product(left, right) == left @ right).all()
    assert (product(np.asfortranarray(left), right) == left @ right).all()


def test_a_rows_product_owes_nothing_to_its_neighbours_or_the_threads():
    random = np.random.default_rng(0)
    tall, right = (random.normal(size=shape).astype(np.float32) for shape in ((9000, 37), (37, 5)))
    assert (tall_product(tall, right, 2)[4321] == product(tall[4321:4322], right)[0]).all()
    assert (gram(tall, tall, 3) == gram(tall, tall, 1)).all()
    assert gram(tall, tall, 3) == pytest.approx(tall.T.astype(float) @ tall, abs=0.05)


def test_nearness_by_hand():
    directions = np.float32([[1, 0], [0, 1], [0.6, 0.8], [-1, 0]])
    near = Nearness(csr_array(np.float32([[2, 1, 0, 0]])), directions, np.arange(4))
    total, largest, count = near.pairs(scored({2: 0, 3: 0}))
    assert total == pytest.approx([2 * 0.6**4 + 0.8**4, 0])
    assert largest == pytest.approx([0.8, 0])
    assert count.tolist() == [2, 0]


@pytest.mark.parametrize("length", [0, 1, 30, 401, 3000])
def test_order_and_ranks_of_short_and_long_lists(length):
    random = np.random.default_rng(length)
    items, scores = random.permutation(length), random.integers(-9, 9, length) / 2
    lists = scored({5: 1}, dict(zip(items, scores, strict=True)), {})
    assert lists.best().items[1:].tolist() == items[np.lexsort((items, -scores))].tolist()
    assert lists.ranks()[1:].tolist() == (rankdata(-scores, "min") - 1).tolist()


def test_shares_clip_at_zero_and_divide_by_the_best():
    assert scored({0: 4, 1: -1, 2: 1}, {0: -2}).shares().tolist() == [1, 0, 0.25, 0]


def test_the_cap_keeps_a_users_most_recent_items():
    train = TrainingSet.of(from_lists([[4, 0, 3, 1, 4], [2]], ordered=True))
    assert train.capped(train.seen, 2).toarray().tolist() == [[0, 1, 0, 0, 1], [0, 0, 1, 0, 0]]
