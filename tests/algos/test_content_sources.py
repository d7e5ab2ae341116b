"""The sources for baskets, content, markets and few products, against values worked out apart."""

from dataclasses import replace

import numpy as np
import pytest

from algos.data.dataset import Facts
from algos.data.histories import Histories
from algos.data.repeats import blocking_events
from algos.data.training_set import TrainingSet
from blending.features.repeats import repeat_features
from tests.support.made_up import (
    all_scores,
    draw,
    every_pair,
    fitted_source,
    from_lists,
    one_tag_each,
    with_everything,
)

# User 0 has the baskets {0, 1}, {0, 0}, {2} and {0}.
BASKETS = from_lists(
    [[0, 1, 0, 0, 2, 0], [0, 3]], basket=np.array([0, 0, 1, 1, 2, 3, 4, 5]), ordered=True
)


def test_basket_frequencies_count_each_basket_once_and_decay():
    own = np.array([1 + 0.25 + 0.125, 0.125, 0.5, 0]) / 1.875
    assert all_scores(BASKETS, "basket_knn.own", decay=0.5)[0] == pytest.approx(own)
    other = np.array([0.5, 0, 0, 1]) / 1.5
    cosine = own @ other / np.linalg.norm(own) / np.linalg.norm(other)
    assert all_scores(BASKETS, "basket_knn", decay=0.5)[0] == pytest.approx(cosine * other)


def test_regularity_is_counted_in_baskets():
    found = dict(repeat_features(every_pair(2, 4), Histories.of_everyone(BASKETS)))
    assert found["baskets_between"][0] == 1.5 and np.isnan(found["baskets_between"][1:4]).all()
    assert found["baskets_overdue"][0] == pytest.approx(1 / 1.5)
    assert found["share_since_first"][:3] == pytest.approx([3 / 4, 1 / 4, 1 / 2])


def directions(vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    unit = unit - unit.mean(axis=0)
    return unit / np.linalg.norm(unit, axis=1, keepdims=True)


def test_vector_knn_adds_fourth_powers_of_centred_cosines_and_damps_hubs():
    vectors = np.random.default_rng(0).normal(1, 1, (9, 3)).astype(np.float32)
    dataset = from_lists([[0, 1], [2]], 9, items=Facts(vectors={"v": vectors}))
    near = np.maximum(directions(vectors) @ directions(vectors).T, 0) ** 4
    density = (near.sum(axis=0) - 1 + 0.01) / 9
    expected = (near[0] + near[1]) / density**0.75
    assert all_scores(dataset, "vector_knn")[0] == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_the_content_map_is_ridge_regression():
    linear_model = pytest.importorskip("sklearn.linear_model")
    dataset = with_everything()
    vectors = dataset.items.vectors["image"]
    dataset = replace(dataset, items=Facts(vectors={"v": vectors}), users=Facts())
    fitted = fitted_source("content_map", TrainingSet.of(dataset))[1]
    learned, own = fitted["graph_filter"]["items"], fitted["content_map"]
    ridge = linear_model.Ridge(3, fit_intercept=False)
    inputs = directions(vectors[learned])
    expected = ridge.fit(inputs, own["tastes"][learned]).predict(inputs)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert own["predicted"][learned] == pytest.approx(expected, abs=1e-3)


def test_own_text_matches_words_across_vocabularies():
    items = Facts(text={"t": one_tag_each([0, 1, 1])}, words={"t": np.array([70, 80], np.uint64)})
    users = Facts(text={"q": one_tag_each([0, 1])}, words={"q": np.array([80, 5], np.uint64)})
    scores = all_scores(from_lists([[0], [1]], 3, items=items, users=users), "own_text")
    assert scores == pytest.approx(np.log(1 + 3 / 2) * np.array([[0, 1, 1], [0, 0, 0]]))


def test_segment_tags_gives_the_lift_even_to_an_item_that_nobody_has():
    dataset = from_lists(
        [[0, 1], [0, 2], [2, 3], [3]],
        5,
        items=Facts(tags={"genre": one_tag_each([0, 0, 1, 1, 0])}),
        users=Facts(tags={"country": one_tag_each([0, 0, 1, 1])}),
    )
    scores = all_scores(dataset, "segment_tags", shrinkage=1)
    assert scores[0, [4, 3]] == pytest.approx([3 / 5 / (3 / 7), 1 / 5 / (4 / 7)])


@pytest.mark.parametrize("ordered", [False, True])
def test_the_classifier_learns_what_no_single_column_tells(ordered):
    one, other = np.random.default_rng(0).integers(2, size=(2, 600))
    wanted = 1 + (one ^ other)
    lists = [[0, item] for item in wanted[:500]] + [[0]] * 100
    users = Facts(tags={"a": one_tag_each(one)}, numbers={"b": other.astype(np.float32)})
    scores = all_scores(from_lists(lists, users=users, ordered=ordered), "classifier")
    assert scores[np.arange(500, 600), wanted[500:]].min() > 0.9


def test_auxiliary_rows_are_learned_from_but_never_asked_about():
    dataset = from_lists([[user % 7, 7 + user % 5, 12 + user % 3] for user in range(200)])
    marked = replace(dataset.events, auxiliary=dataset.events.user >= 80)
    dataset = replace(dataset, events=marked)
    holdouts = draw(dataset, kind="random", items=1)
    assert holdouts and all(each.queries.users.max() < 80 for each in holdouts)
    assert all(each.visible[marked.auxiliary].all() for each in holdouts)
    assert all_scores(dataset, "popular")[0].sum() == 600
    assert all_scores(dataset, "own_market.popular")[0].sum() == 240


def test_a_removal_undoes_only_what_came_before_it():
    kinds = np.array([0, 1, 0, 0, 1, 0], np.int16)
    dataset = from_lists([[0, 0, 0, 1, 1], [1]], kind=kinds, kinds=("add", "drop"), removals=(1,))
    assert blocking_events(dataset, dataset.events, (1,)).tolist() == [0, 0, 1, 0, 0, 1]


def test_a_cut_shows_the_lengths_that_the_config_names_even_to_targets_kept_apart():
    dataset = from_lists([list(range(n % 9, n % 9 + 12)) for n in range(300)], ordered=True)
    dataset = replace(dataset, events=replace(dataset.events, fit=dataset.events.user < 280))
    holdouts = draw(dataset, range(280, 300), kind="cut", shown=(0, 1, 5), others=True)
    assert {length for each in holdouts for length in each.queries.lengths} == {0, 1, 5}
    assert all((np.diff(h.answers.indptr) + h.queries.lengths == 12).all() for h in holdouts)


def test_a_hold_out_has_the_candidates_share_of_new_items():
    random = np.random.default_rng(0)
    dataset = from_lists([random.choice(500, 8, False) for _ in range(3000)], 560)
    rules = replace(dataset.rules, allowed=np.arange(560) >= 320, asks_for_new=True)
    for holdout in draw(replace(dataset, rules=rules), kind="random", items=1):
        is_new = holdout.training_set().item_counts == 0
        assert not holdout.allowed()[500:].any()
        assert is_new[holdout.allowed()].mean() == pytest.approx(0.25, abs=0.04)
        assert is_new[holdout.answers.indices].mean() == pytest.approx(0.25, abs=0.06)


def test_answers_come_from_the_pool_that_the_organisers_lists_were_drawn_from():
    random = np.random.default_rng(0)
    dataset = from_lists([random.choice(200, 8, False) for _ in range(1000)])
    lists = from_lists([random.choice(100, 20, False) for _ in range(1000)], 200)
    rules = replace(dataset.rules, only=Histories.of_everyone(lists).seen)
    holdout = draw(replace(dataset, rules=rules), kind="random", items=1)[0]
    assert holdout.answers.nnz > 100 and holdout.answers.indices.max() < 100
