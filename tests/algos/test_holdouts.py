"""Hold-outs hide what the organiser hid, from users like the targets, and leak nothing."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY, Rules
from algos.data.training_set import TrainingSet
from algos.splits.matching import matching_weights
from blending.validation.unobserved_positives import UnobservedPositives, as_in_the_test
from submissions.evaluation.metrics import Metric
from tests.support.holdouts import DESIGNS, asked, estimate, pairs
from tests.support.made_up import draw, from_lists, with_everything


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_answers_are_real_and_hidden_from_sources_and_queries(design, seed):
    dataset = with_everything(seed)
    everyone = np.arange(dataset.n_users)
    real = pairs(TrainingSet.of(dataset).seen, everyone)
    holdouts = draw(dataset, seed=seed, **design)
    assert len(holdouts) > 1
    for holdout in holdouts:
        answers = pairs(holdout.answers, holdout.queries.users)
        visible = pairs(TrainingSet.of(dataset, holdout.visible).seen, everyone)
        assert answers <= real
        assert not answers & visible
        assert pairs(holdout.queries.histories.seen, holdout.queries.users) <= visible
        assert np.diff(holdout.answers.indptr).min() > 0


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_user_stays_on_one_side_except_in_the_latest_window(design):
    holdouts = draw(with_everything(), **design)
    if design["kind"] == "window":
        assert holdouts.pop(0).is_validation.all()
    judged = {user for each in holdouts for user in each.queries.users[each.is_validation]}
    others = {user for each in holdouts for user in each.queries.users[~each.is_validation]}
    assert judged and others and not judged & others


def test_last_steps_back_one_round_at_a_time():
    holdouts = draw(from_lists([[3, 1, 0, 2]], ordered=True), kind="last", items=1)
    assert [asked(each)[0] for each in holdouts] == [([3, 1, 0], [2]), ([3, 1], [0]), ([3], [1])]


def test_a_window_hides_everybodys_future_and_keeps_cold_users():
    days = np.array([1.0, 10, 20, 19, 12]) * SECONDS_PER_DAY
    dataset = from_lists([[0, 1, 0], [2], [1]], time=days, ordered=True, anonymous=range(2, 3))
    latest, earlier = draw(dataset, [0, 1], kind="window", days=7, repeats=True)
    assert asked(latest) == {0: ([0, 1], [0]), 1: ([], [2])}
    assert asked(earlier) == {0: ([0], [1])}
    assert earlier.visible.tolist() == [True, False, False, False, False]
    assert earlier.possible.tolist() == [True, False, False]
    assert (latest.active_share, earlier.active_share) == (1, 0.5)


def test_only_counted_events_are_answers_and_their_views_stay_visible():
    dataset = from_lists(
        [[0, 1, 1, 2]], kind=np.int16([1, 1, 0, 1]), kinds=("buy", "view"), ordered=True
    )
    [holdout] = draw(dataset, kind="last", items=1, answer_kinds=(0,), repeats=(1,))
    assert asked(holdout) == {0: ([0, 1], [1])}


def test_only_liked_ratings_are_answers():
    dataset = with_everything()
    liked = pairs(
        TrainingSet.of(dataset, dataset.events.rating >= 4).seen, np.arange(dataset.n_users)
    )
    for holdout in draw(dataset, kind="random", share=0.3, liked=4):
        assert pairs(holdout.answers, holdout.queries.users) <= liked
        assert holdout.active_share < 0.9


@pytest.mark.parametrize(("unseen_items", "keeps"), [(0, True), (2, True), (100, False)])
def test_each_item_keeps_a_row_unless_items_without_any_are_usual(unseen_items, keeps):
    lists = [[user // 2, 150 + user, 450] for user in range(300)]
    dataset = from_lists(lists, 451 + unseen_items)
    for holdout in draw(dataset, kind="random", items=1):
        assert TrainingSet.of(dataset, holdout.visible).item_counts[:451].all() == keeps


def test_queries_are_as_long_as_the_targets_after_hiding_and_as_often_cold():
    lists = (
        [list(range(user % 3 * 3 + 3)) for user in range(1500)] + [[0, 1, 2, 3, 4]] * 80 + [[]] * 20
    )
    holdouts = draw(from_lists(lists), range(1500, 1600), kind="random", items=1, queries=200)
    lengths = np.concatenate([each.queries.lengths for each in holdouts])
    assert (lengths == 0).mean() == pytest.approx(0.2, abs=0.02)
    assert (lengths == 5).mean() > 0.6


def test_where_targets_are_only_asked_about_so_are_queries():
    dataset = with_everything()
    dataset = replace(dataset, events=replace(dataset.events, fit=dataset.events.user < 120))
    holdouts = draw(dataset, range(120, 149), kind="cut", items=1, others=True, repeats=True)
    fewer = draw(dataset, [125], kind="cut", items=1, others=True, repeats=True)
    assert [asked(each) for each in holdouts] == [asked(each) for each in fewer]
    for holdout in holdouts:
        assert holdout.queries.lengths.min() > 0
        assert holdout.queries.users.max() < 120
        assert not set(dataset.events.user[holdout.visible]) & set(holdout.queries.users)


def test_given_answers_are_hidden_where_the_interactions_hold_them_too():
    given = csr_array(np.float32([[0, 1, 0], [1, 0, 0]]))
    [holdout] = draw(from_lists([[0, 1], [2]]), kind="given", given=given)
    assert asked(holdout) == {0: ([0], [1]), 1: ([2], [0])}


def test_the_organisers_own_lists_hold_the_answer_in_hold_outs_too():
    only = csr_array((np.random.default_rng(0).random((150, 400)) < 0.05).astype(np.float32))
    for holdout in draw(replace(with_everything(), rules=Rules(only=only)), kind="last", items=1):
        assert Candidates.from_sparse(holdout.answers).among(holdout.queries.given).all()
        assert np.diff(holdout.queries.given.indptr).mean() == pytest.approx(20, abs=1)


def test_answers_obey_the_organisers_limits():
    forbidden = csr_array(np.tile(np.arange(400) % 3 == 0, (150, 1)))
    rules = Rules(allowed=np.arange(400) % 2 == 0, forbidden=forbidden)
    holdouts = draw(replace(with_everything(), rules=rules), kind="random", items=2)
    assert {item % 6 for each in holdouts for item in each.answers.indices} == {2, 4}


def test_matching_weights_by_hand():
    weights = matching_weights(np.array([1, 1, 1, 3]), np.array([1, 3, 3, 900]))
    assert weights == pytest.approx([1 / 3, 1 / 3, 1 / 3, 3])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (Metric.parse("hits@5"), 0.75 * 0.5 * 400),
        (Metric.parse("map@5"), 0.75),
        (Metric.parse("map@5", empty_users="zero"), 0.75 * 0.5),
    ],
)
def test_the_estimate_is_in_the_metrics_unit_over_the_targets(metric, expected):
    found = estimate(metric, np.tile([1.0, 0], 50), np.tile([1, 1, 1, 2], 100), active=0.5)
    assert found.estimate == pytest.approx(expected)


def test_the_interval_holds_the_targets_real_score_19_times_in_20():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        judged, targets = 1.0 * (random.random((2, 300)) < 0.3)
        low, high = estimate(Metric.parse("hits@5"), judged, np.tile([1, 2], 150)).interval
        covered.append(low <= targets.sum() <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_without_unobserved_positives_a_hold_out_scores_what_the_real_test_does():
    random = np.random.default_rng(0)
    chances = np.tile(0.4 / np.sqrt(1 + np.arange(30)), (4000, 1))
    lots = random.random(chances.shape)
    answers, unobserved = lots < chances, (lots > 1 - 1.25 * chances)
    answers, unobserved, chances = (
        each[answers.any(axis=1)] for each in (answers, unobserved, chances)
    )
    ranked = Candidates.from_sparse(csr_array(chances))

    metric, answers = Metric.parse("precision@3"), csr_array(answers)

    def precision(lists):
        return lists.take(lists.places < 3).among(answers).mean()

    real = precision(ranked.take(~unobserved.ravel()))
    assert precision(ranked) < 0.8 * real
    found = as_in_the_test(
        ranked, answers, metric, UnobservedPositives(0.2, answers), np.zeros(len(chances))
    )
    assert found.mean() == pytest.approx(real, rel=0.04)
    halved = as_in_the_test(ranked, answers, metric, None, np.full(len(chances), 0.5))
    assert halved.mean() == pytest.approx(precision(ranked) / 2, rel=0.04)
