"""The signals that say whether a user will meet an item and like it."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from algos.data.training_set import TrainingSet
from algos.ratings.liking import fit_alongside, fit_peers, liked, peers_likes
from algos.ratings.model import Scale
from algos.sources import SOURCES, ConfiguredSource, ask_sources
from tests.support.ratings import dataset_of, made_up

STARS = Scale(3, 1, 1, 5)


@pytest.mark.parametrize("most", [20, 5])
def test_a_users_weights_are_a_ridge_regression_on_the_other_peers(most):
    train = TrainingSet.of(made_up(n_users=12, n_items=30))
    fitted = fit_peers(train, STARS, most)
    weights = peers_likes(fitted, train.histories, STARS).left.toarray()
    parts = (train.seen, liked(train.histories, STARS))
    profiles = np.hstack([normalize(part.toarray()) for part in parts])
    for user in range(12):
        others = fitted["peers"] != user
        ridge = Ridge(6, fit_intercept=False).fit(
            profiles[fitted["peers"][others]].T, profiles[user]
        )
        assert weights[user, others] == pytest.approx(ridge.coef_, abs=1e-5)
        assert not weights[user, ~others].any()


def test_items_rated_in_one_sitting_stand_alongside_by_hand():
    train = TrainingSet.of(
        dataset_of([0, 0, 0, 0, 1], [0, 1, 2, 3, 0], [3] * 5, [0, 9, 20, 9000, 9001])
    )
    close = fit_alongside(train).toarray()
    assert close[0] == pytest.approx(np.array([0, 1, 2**-0.5, 0]) / 12)
    assert close[1] == pytest.approx(np.array([1, 0, 1, 0]) / 11)
    assert not close[3].any()


@pytest.mark.parametrize("name", ["predicted_rating", "seed_associate_fit"])
@pytest.mark.parametrize("shown", [True, False])
def test_a_block_of_queries_gets_what_it_gets_among_all(name, shown):
    dataset = made_up(n_users=20)
    train = TrainingSet.of(dataset, np.full(len(dataset.events), shown))
    plan, everyone = (
        {name: ConfiguredSource(SOURCES[name], SOURCES[name].settings())},
        TrainingSet.of(dataset).histories,
    )
    fitted = {name: plan[name].fit(train)}
    whole = ask_sources(plan, fitted, everyone)
    for rows in (np.array([3, 20]), np.array([], int)):
        for signal, part in ask_sources(plan, fitted, everyone.take(rows)).items():
            expected = whole[signal].scorer.top(5).best()
            expected = expected.items[np.isin(expected.queries, rows)]
            assert part.scorer.top(5).best().items.tolist() == expected.tolist()
