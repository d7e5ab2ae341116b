"""A hold-out gives a query what a target will have, and nothing more."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Rules
from algos.data.histories import Histories
from algos.data.training_set import TrainingSet
from algos.splits.baskets import cuts_between_steps
from algos.splits.similar_users import chances_of_being_kept
from tests.support.folder import TABLE
from tests.support.holdouts import DESIGNS, asked, pairs
from tests.support.made_up import draw, from_lists
from tests.support.ratings import folds_of_contest


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_rows_copy_is_hidden_with_it(design):
    random = np.random.default_rng(0)
    lists = [np.repeat(random.choice(40, 6, replace=False), 2) for _ in range(100)]
    dataset = from_lists(lists, time=np.tile(np.repeat(np.arange(6) * 6e5, 2), 100), ordered=True)
    holdouts = draw(dataset, repeats=True, **design)
    assert holdouts
    for holdout in holdouts:
        visible = pairs(TrainingSet.of(dataset, holdout.visible).seen, np.arange(100))
        assert not pairs(holdout.answers, holdout.queries.users) & visible


def test_a_pair_that_was_rated_twice_stays_in_one_fold(folder, log):
    log = log.drop_duplicates(["user", "item"]).drop(columns="time")
    config = TABLE.replace("map@3", "rmse") + 'rating = "r"\n[targets]\npath = "t.csv"\n'
    twice = log.to_csv(index=False) + log.to_csv(index=False, header=False)
    contest = folder.load(
        config + 'user = "user"\nitem = "item"', log_csv=twice, t_csv="user,item\n1,x\n"
    )
    codes = contest.dataset.events.pair_codes(contest.dataset.n_items)
    for fold in folds_of_contest(contest):
        assert not np.isin(codes[fold.asked], codes[fold.visible]).any()


def test_baskets_are_hidden_whole():
    dataset = from_lists([[0, 1, 2, 3, 4, 0]], basket=np.int32([5, 6, 6, 7, 7, 7]), ordered=True)
    steps = draw(dataset, kind="last", baskets=1, repeats=True)
    assert [asked(each)[0] for each in steps] == [([0, 1, 2], [0, 3, 4]), ([0], [1, 2])]
    assert asked(draw(dataset, kind="last", items=1, whole_steps=True)[0])[0] == ([0, 1, 2], [4])
    cuts = {
        len(asked(h)[0][0])
        for s in range(9)
        for h in draw(dataset, kind="cut", items=1, whole_steps=True, seed=s)
    }
    assert cuts == {1, 3}


@pytest.mark.parametrize("role", ["basket", "time"])
@pytest.mark.parametrize("lost", [0, 1])
def test_the_targets_last_steps_show_where_the_organiser_cut(role, lost):
    steps = np.repeat(np.arange(4), 3)[: 12 - lost]
    dataset = from_lists([range(len(steps))] * 50, ordered=True, **{role: np.tile(steps, 50)})
    everyone = Histories(dataset, np.arange(50), dataset.events)
    assert cuts_between_steps(everyone, np.arange(50), 1) == (not lost)


def two_markets():
    random = np.random.default_rng(0)
    return from_lists(
        [user % 2 * 100 + random.choice(100, 8, replace=False) for user in range(2000)]
    )


def test_only_the_targets_market_is_asked_about():
    dataset = two_markets()
    holdouts = draw(dataset, np.arange(0, 800, 2), kind="random", items=1)
    users = np.concatenate([each.queries.users for each in holdouts])
    assert np.mean(users % 2) < 0.02 and np.mean(users >= 800) > 0.3
    assert chances_of_being_kept(TrainingSet.of(dataset).seen, np.arange(400)) is None


def with_lists(dataset, lists, n_items):
    only = from_lists(lists, n_items)
    matrix = csr_array(
        (np.ones(len(only.events)), (only.events.user, only.events.item)), (len(lists), n_items)
    )
    return replace(dataset, n_items=n_items, n_catalogue=n_items, rules=Rules(only=matrix))


@pytest.mark.parametrize("personal", [True, False])
def test_lent_lists_suit_their_users_as_the_organisers_do(personal):
    random, dataset = np.random.default_rng(1), two_markets()
    lists = [
        random.choice(100, 20, False)
        + 100 * (user % 2 if personal else random.integers(2, size=20))
        for user in range(2000)
    ]
    holdout = draw(with_lists(dataset, lists, 200), kind="random", items=1)[0]
    lent = Candidates.from_sparse(holdout.queries.given)
    at_home = np.mean(lent.items // 100 == lent.spread(holdout.queries.users) % 2)
    assert at_home == pytest.approx(1 if personal else 0.525, abs=0.02)
    assert set(lent.lengths) == {20}


def test_answers_are_new_as_often_as_the_lists_items_are():
    random, dataset = np.random.default_rng(1), two_markets()
    dataset = with_lists(dataset, [random.choice(400, 20, False) for _ in range(2000)], 400)
    dataset, shares = replace(dataset, rules=replace(dataset.rules, asks_for_new=True)), []
    for holdout in draw(dataset, kind="random", items=1):
        is_new = TrainingSet.of(dataset, holdout.visible).seen.sum(axis=0) == 0
        shares.append(
            [is_new[each.indices].mean() for each in (holdout.answers, holdout.queries.given)]
        )
    assert np.mean(shares, axis=0) == pytest.approx([0.5, 0.5], abs=0.06)


def test_many_new_candidates_need_a_word_from_the_config(folder, log):
    random = np.random.default_rng(0)
    lists = "".join(
        f"{u}:{','.join(map(str, random.choice(600, 20, False)))}\n" for u in range(400)
    )
    config = TABLE + '[candidates]\npath = "c.txt"\nformat = "lists"\n'
    folder.fill(config, log_csv=log.to_csv(index=False), c_txt=lists)
    assert "`new_answers = true`" in folder.cli("blend", *folder.options, status=2).stderr
