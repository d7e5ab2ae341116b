"""Each source's definition, by hand or against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet

from algos.data.dataset import SECONDS_PER_DAY, Facts
from algos.data.training_set import TrainingSet
from tests.support.made_up import all_scores, fitted_source, from_lists, one_tag_each

X = np.random.default_rng(0).random((40, 12)) < 0.3
X[:, 0] |= ~X.any(axis=1)
PLAIN = from_lists([np.flatnonzero(row) for row in X])
X = X.astype(float)
N_USER, N_ITEM = X.sum(1), X.sum(0)
OWNERS = np.arange(12) // 3
TAGGED = replace(PLAIN, items=Facts(tags={"owner": one_tag_each(OWNERS)}))


def close(expected):
    return pytest.approx(expected, rel=2e-4, abs=2e-5)


def off_diagonal(matrix):
    return matrix * (1 - np.eye(len(matrix)))


ITEM_COSINE = off_diagonal(
    X.T @ (X / np.log(3 + N_USER)[:, None]) / np.sqrt(np.outer(N_ITEM, N_ITEM))
)
USER_COSINE = off_diagonal((X / np.log(3 + N_ITEM)) @ X.T / np.sqrt(np.outer(N_USER, N_USER)))
RAISED_ITEMS = ITEM_COSINE * (1 + 2 * (OWNERS[:, None] == OWNERS))


def test_item_knn():
    assert all_scores(PLAIN, "item_knn") == close(X @ ITEM_COSINE)


def test_user_knn():
    assert all_scores(PLAIN, "user_knn") == close(USER_COSINE**2 @ X)


def test_item_knn_all_adds_tags_and_creation_dates():
    assert all_scores(TAGGED, "item_knn_all") == close(X @ RAISED_ITEMS)
    days = np.where(np.arange(12) == 5, np.nan, np.arange(12) * 20.0)
    dated = replace(TAGGED, items=replace(TAGGED.items, created=days * SECONDS_PER_DAY))
    nearness = np.nan_to_num(np.exp(-np.abs(days[:, None] - days) / 60))
    assert all_scores(dated, "item_knn_all") == close(
        X @ (RAISED_ITEMS + 2 * nearness * ITEM_COSINE)
    )


def test_user_knn_all_and_hybrid_knn():
    profiles = X @ one_tag_each(OWNERS).toarray()
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    votes = (USER_COSINE * (1 + 2 * profiles @ profiles.T)) ** 2 @ X
    assert all_scores(TAGGED, "user_knn_all") == close(votes)
    seeds = votes * (1 - X)
    assert all_scores(TAGGED, "hybrid_knn") == close(
        seeds / seeds.sum(1, keepdims=True) @ RAISED_ITEMS
    )


def test_rp3beta():
    walk = off_diagonal((X.T / N_ITEM[:, None]) @ (X / N_USER[:, None]) / N_ITEM**0.4)
    assert all_scores(PLAIN, "rp3beta", beta=0.4) == close(X @ walk)


def test_ease():
    inverse = np.linalg.inv(X.T @ X + 5 * np.eye(12))
    assert all_scores(PLAIN, "ease", regularization=5) == close(
        X @ (np.eye(12) - inverse / np.diag(inverse))
    )


def test_slim_matches_scikit_learn():
    l1, l2, weights = 0.5, 3.0, np.zeros((12, 12))
    for item in range(12):
        model = ElasticNet(
            alpha=(l1 + l2) / 40,
            l1_ratio=l1 / (l1 + l2),
            positive=True,
            fit_intercept=False,
            tol=1e-10,
        )
        weights[:, item] = model.fit(X * (np.arange(12) != item), X[:, item]).coef_
    assert all_scores(PLAIN, "slim", l1=l1, l2=l2, sweeps=60) == close(X @ weights)


def test_als_solves_the_normal_equations_and_lowers_its_loss():
    def vectors_and_loss(iterations):
        settings = {"factors": 3, "confidence": 4, "regularization": 2, "iterations": iterations}
        items = fitted_source("als", TrainingSet.of(PLAIN), **settings)[1]["als"]["vectors"]
        users = np.array(
            [
                np.linalg.solve(items.T * (1 + 4 * x) @ items + 2 * np.eye(3), 5 * x @ items)
                for x in X
            ]
        )
        assert all_scores(PLAIN, "als", **settings) == pytest.approx(users @ items.T, abs=1e-3)
        errors = (1 + 4 * X) * (X - users @ items.T) ** 2
        return errors.sum() + 2 * ((users**2).sum() + (items**2).sum())

    assert vectors_and_loss(1) > vectors_and_loss(3) > vectors_and_loss(10)


def test_graph_filter_matches_the_exact_decomposition():
    graph = X / np.sqrt(np.outer(N_USER + 3, N_ITEM + 3))
    values, vectors = np.linalg.eigh(graph.T @ graph)
    low_pass = vectors[:, -3:] * values[-3:] @ vectors[:, -3:].T
    found = all_scores(PLAIN, "graph_filter", rank=3, iterations=500, sharpness=1)
    assert found == pytest.approx(X / N_ITEM**0.25 @ low_pass, abs=1e-3)


def test_same_tag_prefers_rare_tags_and_popular_items_and_reaches_unseen_ones():
    owners = one_tag_each([0, 0, 1, 1, 1, 1, 2])
    dataset = from_lists([[0, 2], [3]], 7, items=Facts(tags={"owner": owners}))
    rare, common = np.log(1 + 7 / 2) ** 2, np.log(1 + 7 / 4) ** 2
    assert all_scores(dataset, "same_tag")[0, [1, 3, 4, 6]] == close(
        [rare, common * 2**0.5, common, 0]
    )


def test_tag_knn_links_users_who_share_an_owner_but_no_item():
    owners = one_tag_each(np.arange(400) // 2)
    dataset = from_lists([[0], [1, 10], [20]], 400, items=Facts(tags={"owner": owners}))
    vote = (0.5**0.5 / np.log(3 + 2)) ** 2
    assert all_scores(dataset, "tag_knn")[0, [10, 11, 20]] == close([vote, 0, 0])
    through_tags = all_scores(dataset, "tag_knn.through_tags")[0, [10, 11, 20]]
    assert through_tags == close(vote * 0.5**0.5 * np.array([0.75, 0.25, 0]))


def test_linked_reaches_parent_grandparent_sibling_and_child():
    parents = np.int32([-1, 0, 1, 1, 2, -1])
    scores = all_scores(from_lists([[2]], 6, items=Facts(links={"parent": parents})), "linked")
    assert scores[0, [1, 0, 3, 4, 5]] == close([1, 0.5, 0.2 / 3, 0.3, 0])


def test_look_alike_finds_the_popular_original_of_a_copy():
    sizes = np.float32([5000, 5000, 5000, 5150, 90_000, 5000])
    facts = Facts(
        tags={"code": one_tag_each([0, 0, 0, 0, 0, 1])},
        numbers={"size": sizes},
        totals={"code": "size"},
    )
    scores = all_scores(from_lists([[0], [1], [1]], 6, items=facts), "look_alike")[0]
    assert scores[1] / scores[2] == close(2.2 / 0.2)
    assert scores[2] > scores[3] > scores[4] == scores[5] == 0


def test_popular_overall_lately_and_by_segment():
    users = Facts(tags={"country": csr_array(np.float32([[1, 0], [1, 0], [0, 1], [0, 1]]))})
    days = np.array([0.0, 294, 300]) * SECONDS_PER_DAY
    dataset = from_lists([[0], [0], [1], []], time=days, users=users, ordered=True)
    assert all_scores(dataset, "popular")[3].tolist() == [2, 1]
    assert all_scores(dataset, "popular.recent")[3] == close([1 / 3, 2 / 3])
    assert all_scores(dataset, "popular.by_country")[3] == close([0, 1 / 51])
    assert all_scores(dataset, "popular", days=3)[3].tolist() == [0, 1]


def test_a_numbers_segments_are_cut_by_the_users_who_are_learned_from():
    def chart(*ages_of_others):
        users = Facts(numbers={"age": np.float32([20, 20, 60, 60, 59, *ages_of_others])})
        lists = [[0], [0], [1], [1], [], *([] for _ in ages_of_others)]
        return all_scores(from_lists(lists, users=users), "popular.by_age")[4]

    assert chart() == close([0, 2 / 52])
    assert chart(*[59.5] * 30) == close(chart())


def test_next_item_weights_by_distance_in_both_directions():
    dataset = from_lists([[0, 1, 2], [0], [2]], ordered=True)
    assert all_scores(dataset, "next_item")[1] == close([0, 2**-0.7, 0.5 * 2**-0.7 * 2**-0.3])
    assert all_scores(dataset, "next_item.backward")[2] == close([0.5 / 2, 2**-0.7, 0])


def test_next_item_tells_contexts_apart_by_the_step_before():
    dataset = from_lists([[0, 2, 3], [1, 2, 4], [0, 2], [1, 2]], ordered=True)
    scores = all_scores(dataset, "next_item.context")
    assert scores[2, 3] > scores[2, 4] > 0
    assert scores[3, 4] > scores[3, 3] > 0


def test_next_item_joins_a_basket_and_not_the_users_other_baskets():
    dataset = from_lists([[0, 1, 2], [0]], basket=np.int32([0, 0, 1, 2]))
    assert all_scores(dataset, "next_item")[1] == close([0, 0.5 * 2**-0.7, 0])


def test_again_counts_and_fades():
    scores = all_scores(from_lists([[0, 1, 0]], 3, ordered=True), "again")
    assert scores[0] == close([1 + 1 / 1.5, 1 / 1.25, 0])
