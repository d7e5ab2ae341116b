"""Filters, diversity, and the rules for what a list may hold, by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos import diversity
from algos.data.dataset import Facts, Rules
from algos.data.histories import Histories
from algos.eligibility import Eligibility
from algos.filters import FILTERS
from tests.support.made_up import as_lists, from_lists, one_tag_each, scored

COUNTS = np.float32([5, 3, 6, 5, 1])
FACTS = Facts(
    created=np.array([10, 20, 5, np.nan, 21.0]), true_count=np.float32([9, 9, 6, np.nan, 2])
)


def histories(dataset):
    return Histories.of(dataset, dataset.events, np.arange(dataset.n_users))


@pytest.mark.parametrize(
    ("name", "warm", "cold"),
    [
        ("popularity_ceiling", [0.6, 1, 1], [1, 1, 1]),
        ("date_window", [0.5, 1, 0.5], [1, 1, 1]),
        ("exhausted", [0.2, 1, 1], [0.2, 1, 1]),
    ],
)
def test_each_filter_lowers_what_it_should_and_nothing_unknown(name, warm, cold):
    lists = scored({2: 1, 3: 1, 4: 1}, {2: 1, 3: 1, 4: 1})
    after = FILTERS[name].apply(lists, histories(from_lists([[0, 1], []], 5, items=FACTS)), COUNTS)
    assert after.scores == pytest.approx(warm + cold)
    assert lists.scores.tolist() == [1] * 6


def test_diversity_lowers_items_like_those_already_chosen():
    columns = {
        "owner": one_tag_each([0, 0, 0, 1, -1, -1]),
        "name": one_tag_each([0, 1, 2, 0, -1, -1]),
    }
    tags = diversity.main_tags(Facts(tags=columns))
    lists = scored({0: 10, 1: 9, 2: 8, 3: 7, 4: 6.5, 5: 6.4})
    after = diversity.rerank(
        lists, tags, diversity.default_strengths(Facts(diversity={"owner": 0.7}), tags)
    ).best()
    assert after.items.tolist() == [0, 4, 5, 1, 3, 2]
    assert after.scores == pytest.approx([10, 6.5, 6.4, 9 * 0.7, 7 * 0.8, 8 * 0.7**2])


def test_without_a_single_valued_column_the_rarest_tag_stands_for_an_item():
    several = csr_array(np.float32([[1, 1, 0], [1, 0, 0], [1, 0, 1], [0, 0, 0]]))
    tags = diversity.main_tags(Facts(tags={"genres": several, "empty": csr_array((4, 0))}))
    assert {name: own.tolist() for name, own in tags.items()} == {"genres": [1, 0, 2, -1]}


def test_the_fallback_fills_lists_with_eligible_items_only():
    forbidden = csr_array(np.float32([[0, 0, 0, 0, 1, 0], [0] * 6]))
    dataset = from_lists([[0], [0, 1, 2, 4]], 6, rules=Rules(forbidden=forbidden))
    rules = Eligibility.of(histories(dataset), False, np.arange(6) != 5)
    lists = rules.filled(scored({1: 1}, {}), 3, chart=np.float32([9, 8, 1, 2, 7, 6]))
    assert lists.tolist() == [[1, 3, 2], [3, -1, -1]]


@pytest.mark.parametrize(
    ("repeats", "open_items"), [(False, [2]), (True, [0, 1, 2]), ((1,), [1, 2])]
)
def test_repeats_say_which_seen_items_can_recur(repeats, open_items):
    dataset = from_lists([[0, 0, 1]], 3, kind=np.int16([1, 0, 1]), kinds=("buy", "view"))
    rules = Eligibility.of(histories(dataset), repeats, np.ones(3, bool))
    given = replace(rules, given=csr_array(np.ones((1, 3)))).given_lists()
    assert [item for item, _ in as_lists(given)[0]] == open_items
