"""Choosing among the keys of a wide log."""

from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset, Events
from algos.data.requests import Requests
from algos.splits.request_folds import never_validating, split_requests
from blending.requests.screening import Screen, agreement

NOTHING = Dataset(
    events=Events(user=np.zeros(0), item=np.zeros(0)), n_users=0, n_items=0, n_catalogue=0
)


def test_agreement_adds_up_the_pairs_within_each_group():
    random = np.random.default_rng(0)
    residuals, groups = random.normal(size=(12, 3)), random.integers(3, size=12)
    pairs = [(a, b) for a, b in combinations(range(12), 2) if groups[a] == groups[b]]
    products = np.array([residuals[a] * residuals[b] for a, b in pairs])
    members = csr_array(1.0 * (groups == np.arange(3)[:, None]))
    wanted = products.sum() / np.sqrt((products**2).sum())
    assert agreement(csr_array(residuals), [members]) == pytest.approx([wanted])


@pytest.mark.parametrize("seed", range(3))
def test_an_effect_is_credited_to_the_key_that_has_it(seed):
    random, n_requests = np.random.default_rng(seed), 3000
    lists = Candidates.from_padded(np.tile(np.arange(6), (n_requests, 1)))
    user, other = random.integers(30, size=(2, n_requests))
    popular, personal, noise = random.integers(-1, 5, (3, 6 * n_requests))
    appeal = (popular == 0) + 2 * (personal == lists.spread(user % 5))
    appeal = appeal + random.gumbel(size=len(appeal))
    screen = Screen(lists, 1.0 * (lists.rescored(appeal).ranks() == 0), [user, other])
    found = np.array([screen.evidence(each) for each in (popular, personal, noise)]) > 15
    assert found.tolist() == [[True, False, False], [False, True, False], [False] * 3]


@pytest.mark.parametrize("later", [0, 150, 900])
@pytest.mark.parametrize("strangers", [0, 50])
def test_the_labels_that_choose_give_no_estimate_whatever_the_targets(later, strangers):
    steps, rows = np.arange(200), np.zeros(600, np.int32)
    requests = Requests(
        starts=2 * np.arange(301),
        n_logged=200,
        items=rows,
        has_items=False,
        places=rows,
        labels=rows,
        users=np.append(steps % 50, steps[:100] % 50 + strangers),
        times=1.0 * np.append(steps, later + steps[:100] * (1 + later // 200)),
    )
    split = split_requests(requests, NOTHING, 1000, seed=3)
    choosing = never_validating(requests, seed=3)
    assert split.by_time == bool(later)
    assert choosing.sum() > 40 and not (choosing & split.is_validation).any()
