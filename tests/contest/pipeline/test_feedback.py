"""`blend --use-feedback`: its arithmetic, a simulated leaderboard, and the command."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from blending.ensemble import leaderboard as feedback
from blending.ensemble.leaderboard import (
    Feedback,
    expected_scores,
    fuse_lists,
    list_weights,
    rating_weights,
)
from submissions.evaluation.metrics import Metric
from tests.support.leaderboard import Lists, Ratings, simulate


def evidence(estimates, leaderboard, public=100, judged=300):
    return Feedback(
        estimates=np.array(estimates),
        judged=np.full(len(estimates), judged),
        holdouts=np.zeros(len(estimates)),
        leaderboard=np.array(leaderboard),
        public=public,
        variance=0.2,
    )


def test_a_sound_holdout_and_a_leaderboard_count_by_their_sizes(monkeypatch):
    monkeypatch.setattr(feedback, "_MISJUDGED", {0.0: 1.0})
    monkeypatch.setattr(feedback, "_OWN_NOISE", 0)
    # The third has no score, but is the second's twin.
    covariance = np.array([[1, 0.5, 0.5], [0.5, 1, 1], [0.5, 1, 1]])
    scores = expected_scores(evidence([0.3, 0.28, 0.28], [0.5, 0.54, np.nan]), covariance)
    assert scores[1:] - scores[0] == pytest.approx([(300 * -0.02 + 100 * 0.04) / 400] * 2)


def test_exact_rating_scores_give_the_least_squares_mean():
    random = np.random.default_rng(0)
    truth = random.normal(size=500)
    first, second = truth + random.normal(0, 0.5, 500), truth + random.normal(0, 0.8, 500)
    errors = [np.sqrt(np.mean((each - truth) ** 2)) for each in (first, second)]
    best = np.linalg.lstsq((second - first)[:, None], truth - first)[0][0]
    weights = rating_weights(evidence(errors, errors), [first, second])
    assert weights == pytest.approx([1 - best, best], abs=1e-3)


def test_the_same_surprise_counts_for_more_on_a_larger_leaderboard_in_any_unit():
    lists, metric = [np.array([[0, 1]]), np.array([[2, 3]])], Metric.parse("hits@2")
    small = evidence([0.3, 0.27], [0.27, 0.3], public=50, judged=3000)
    assert list_weights(small, lists, metric)[0] > 0.9
    for unit in (1, 100):
        large = replace(small, public=50_000, leaderboard=small.leaderboard * unit)
        assert list_weights(large, lists, metric)[1] > 0.9


def test_fused_lists_follow_the_weights_and_stay_short_where_they_must():
    lists = [np.array([[5, 1, 2], [7, -1, -1]]), np.array([[3, 2, 4], [7, -1, -1]])]
    assert fuse_lists(lists, [0.6, 0.4]).tolist() == [[2, 5, 1], [7, -1, -1]]
    assert fuse_lists(lists, [0.02, 0.98]).tolist() == lists[1].tolist()


@pytest.mark.parametrize("task", [Lists, Ratings])
def test_it_does_not_overfit_where_a_hill_climb_does_and_gains_where_it_should(task):
    with threadpool_limits(1):
        sound, misleading = (
            np.mean([simulate(task, misleads, seed) for seed in range(100, 108)], axis=0)
            for misleads in (False, True)
        )
    climbed_public, climbed_private, _, shrunk_private = sound
    assert climbed_public > 0 > climbed_private
    assert shrunk_private > climbed_private / 2
    assert misleading[3] > max(0.05, 0.8 * misleading[1])


def test_with_too_little_feedback_nothing_changes(bench, first):
    bench.run("feedback", 1, 0.5)
    bench.submission.write_text("not a submission")
    bench.run("blend")
    bench.run("feedback", 2, 0.9)
    result = bench.run("blend", "--use-feedback")
    assert "leaves submission 2 out" in result["notes"][-2]
    assert "nothing changes" in result["notes"][-1]
    assert (result["entry"], result["estimate"], result["feedback"]) == (1, first["estimate"], [])


def test_true_scores_bring_a_better_submission_back_and_are_no_part_of_the_estimate(bench, first):
    bench.run("feedback", 1, good := bench.score())
    bench.weaken()
    weak = bench.run("blend", "--method", "lightgbm")
    bench.run("feedback", 2, bad := bench.score())
    mixed = bench.run("blend", "--use-feedback")
    own, past = mixed["feedback"]
    assert (own["leaderboard"], past["entry"]) == (bad, 1) and past["weight"] > 0.7
    assert abs(bench.score() - good) < 0.2 * abs(bad - good)
    parts = own["weight"] * weak["estimate"] + past["weight"] * first["estimate"]
    assert mixed["estimate"] == pytest.approx(parts)
    bench.run("check", bench.submission)
    assert "(submission 3 in" in bench.shown("blend", "--use-feedback")
    assert bench.entries[-1]["settings"]["mix"] == {"1": past["weight"]}

    # Had the leaderboard said the opposite, it would have outweighed the hold-out.
    bench.run("feedback", 1, bad)
    bench.run("feedback", 2, good)
    assert bench.run("blend", "--use-feedback", "--public-share", 1)["feedback"][0]["weight"] > 0.5


@pytest.mark.parametrize("kind", ["lists"])
def test_a_past_submission_that_now_breaks_a_rule_is_left_out(bench):
    bench.run("feedback", 1, 100)
    user, items = bench.submission.read_text().splitlines()[0].split(":")
    bench.edit("\n", f"\n{user}:{items.split(',')[0]}\n", "data.txt")
    assert "fails `contest check`" in bench.run("blend", "--use-feedback")["notes"][-2]
