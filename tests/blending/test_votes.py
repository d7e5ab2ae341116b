import numpy as np
import pytest

from algos.data.candidates import Candidates
from blending.ensemble.ratings import learn_weights, rating_standing
from blending.ensemble.votes import Member, Pool, standing
from submissions.formats.order import sorted_by_id
from submissions.tables.arrow import texts

USERS, ITEMS, K = 600, 200, 10


def entry(lists):
    starts = np.arange(len(lists) + 1) * lists.shape[1]
    own = Candidates(starts, lists.ravel().astype(np.int32), np.ones(lists.size, np.float32))
    return Member.of(own, own.places, np.zeros(lists.size, bool))


def fusion(views):
    """Return the weights and the fused top K of entries that see these scores."""
    pool = Pool.of([entry(np.argsort(-view)[:, :K]) for view in views], np.arange(USERS), K)
    weights = standing(pool).weights
    return weights, pool.weighted(weights).lists.best(K).items.reshape(USERS, K)


@pytest.fixture(params=[0, 1])
def world(request):
    """The true scores, and a function that draws noise."""
    random = np.random.default_rng(request.param)
    return random.normal(size=(USERS, ITEMS)), lambda size: random.normal(0, size, (USERS, ITEMS))


def test_tied_items_share_their_votes():
    lists = Candidates(np.array([0, 3, 5]), np.arange(5, dtype=np.int32), np.ones(5, np.float32))
    found = Member.of(lists, lists.places, np.array([0, 0, 1, 1, 0], bool))
    assert found.lists.scores == pytest.approx([1, 5 / 12, 5 / 12, 1, 1 / 2])
    assert found.ranks.tolist() == [0, 1, 1, 0, 1]


def test_better_entries_weigh_more_and_noise_next_to_nothing(world):
    truth, noise = world
    weights, _ = fusion([truth + noise(size) for size in (0.7, 1, 1.5, 2.5, 1000)])
    assert (np.diff(weights) < 0).all()
    assert weights[-1] < weights[0] / 8


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_copies_of_a_weak_entry_change_little(world, jitter):
    truth, noise = world
    views = [truth + noise(size) for size in (1, 1, 1.2, 3)]
    weights, lists = fusion(views)
    crowded, other_lists = fusion([*views, *(views[-1] + noise(jitter) for _ in range(8))])
    assert crowded[3:].sum() == pytest.approx(weights[3], abs=0.01)
    best = truth.argmax(axis=1)[:, None]
    assert (other_lists == best).sum() == pytest.approx((lists == best).sum(), rel=0.02)


@pytest.mark.parametrize("prefix", ["", "item-"])
@pytest.mark.parametrize(
    ("key", "expected"),
    [(int, True), (lambda id_: -int(id_), True), (str, True), (lambda id_: 0, False)],
)
def test_lists_sorted_by_id_are_recognised(prefix, key, expected):
    random = np.random.default_rng(0)
    lists = np.array([sorted(random.permutation(ITEMS)[:5], key=key) for _ in range(30)])
    ids = texts(f"{prefix}{number}" for number in range(ITEMS))
    assert sorted_by_id(np.repeat(range(30), 5), lists.ravel(), ids) == expected


def test_a_few_short_sorted_lists_prove_nothing():
    assert not sorted_by_id(np.repeat(range(3), 3), np.tile(range(3), 3), texts("abc"))


def test_copies_of_ratings_share_a_weight(world):
    truth, noise = world
    views = [(truth + noise(size))[:, 0] for size in (0.3, 0.3, 1)]
    weights = rating_standing(np.array(views)).weights
    crowded = rating_standing(np.array([*views, views[2], views[2] + 0.01])).weights
    assert weights[2] < weights[0]
    assert crowded[2:].sum() == pytest.approx(weights[2], abs=0.005)


def test_rating_weights_are_recovered_and_never_negative():
    values = np.random.default_rng(0).normal(size=(3, 20_000))
    weights, offset = learn_weights(values, [0.7, 0.3, -0.2] @ values + 2, np.full(3, 1 / 3))
    assert [*weights, offset] == pytest.approx([0.7, 0.3, 0, 2], abs=0.01)
