import numpy as np
import pytest
from scipy import stats

from submissions.evaluation.significance import (
    clustered_margin,
    difference_interval,
    paired_bootstrap,
)


def events(ones, size):
    return 1.0 * (np.arange(size) < ones)


def test_numbers_get_welchs_interval():
    random = np.random.default_rng(0)
    first, second = random.normal(1, 3, 40), random.normal(0, 1, 300)
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert difference_interval(first, second) == pytest.approx(tuple(expected))


def test_events_get_the_interval_built_from_two_wilson_intervals():
    first, second = (
        stats.binomtest(*each).proportion_ci(method="wilson") for each in [(56, 70), (48, 80)]
    )
    low = 0.2 - np.hypot(0.8 - first.low, second.high - 0.6)
    high = 0.2 + np.hypot(first.high - 0.8, 0.6 - second.low)
    assert difference_interval(events(56, 70), events(48, 80)) == pytest.approx((low, high))


@pytest.mark.parametrize(
    ("first", "second"),
    [(events(0, 67), events(12, 600)), (np.full(3, 4.0), np.tile([1.0, 3, 4, 5, 5], 100))],
)
def test_a_small_arm_that_happens_to_agree_proves_nothing(first, second):
    low, high = difference_interval(first, second)
    assert low < 0 < high


@pytest.mark.parametrize(("first", "second"), [([3], [1, 2]), ([], [1, 2]), ([3, 3], [2, 2])])
def test_too_little_gives_no_interval(first, second):
    assert difference_interval(np.array(first, float), np.array(second, float)) is None


def test_a_users_repeated_rows_do_not_narrow_the_margin():
    values = np.random.default_rng(0).normal(size=25)
    expected = stats.t.ppf(0.975, 24) * stats.sem(values)
    users = np.repeat(np.arange(25), 8)
    assert clustered_margin(values[users], np.ones(200), users) == pytest.approx(expected)
    assert clustered_margin(values[users], np.ones(200), users, n_new=5) > 2 * expected
    assert clustered_margin(values, np.ones(25), np.zeros(25)) is None


@pytest.mark.parametrize("size", [150, 400, 50_000])
def test_the_paired_bootstrap_agrees_with_the_paired_t_test(size):
    random = np.random.default_rng(0)
    first, noise = random.normal(0, 5, size), random.normal(size=size)
    second = first + noise - noise.mean() + 1.5 / np.sqrt(size)
    expected, found = stats.ttest_rel(second, first), paired_bootstrap(first, second, np.ones(size))
    assert found.difference == pytest.approx(1.5 / np.sqrt(size))
    assert found.interval == pytest.approx(expected.confidence_interval(), abs=0.2 / np.sqrt(size))
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.03)


def test_the_paired_difference_is_of_weighted_ratios_of_sums():
    found = paired_bootstrap([1, 0], [2, 3], [2, 4], weights=np.array([3, 1]))
    assert found.difference == pytest.approx((9 - 3) / 10)


def test_neither_order_nor_a_users_repeated_rows_change_the_paired_test():
    first, second = np.random.default_rng(0).integers(5, size=(2, 60))
    users = np.random.default_rng(1).permutation(240) % 60
    repeated = paired_bootstrap(first[users], second[users], np.ones(240), clusters=users)
    assert repeated == paired_bootstrap(first, second, np.ones(60))


@pytest.mark.parametrize(("wins", "p_value"), [(0, 1), (1, 1), (3, 0.25)])
def test_a_few_wins_are_no_surer_than_a_few_tosses_of_a_coin(wins, p_value):
    assert paired_bootstrap(np.zeros(wins), np.ones(wins), np.ones(wins)).p_value == p_value
