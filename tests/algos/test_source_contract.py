"""What every registered source promises. A new source is tested by being registered.

The transformer needs PyTorch, and its last digits depend on the threads: see test_transformer.py.
"""

from dataclasses import replace

import numpy as np
import pytest

from algos.data.arrays import array_digest, flatten, unflatten
from algos.data.histories import Histories
from algos.data.training_set import TrainingSet
from algos.sources import SOURCES, ask_sources
from tests.support.made_up import as_lists, every_pair, fitted_source, from_lists, with_everything

DATASET = with_everything()
EVERYONE = np.arange(DATASET.n_users)
K = 12


class Fitted:
    def __init__(self, name, dataset=DATASET, visible=None, threads=1):
        self.name, self.dataset = name, dataset
        self.train = TrainingSet.of(dataset, visible, threads=threads)
        self.plan, self.arrays = fitted_source(name, self.train)

    def histories(self, users):
        return Histories.of(self.dataset, self.dataset.events, users, self.train.now)

    def scorers(self, users):
        signals = ask_sources(self.plan, self.arrays, self.histories(users))
        return {n: s.scorer for n, s in signals.items() if n.partition(".")[0] == self.name}

    def lists(self, users):
        seen = self.histories(users).seen
        return {n: as_lists(s.top(K, seen).best()) for n, s in self.scorers(users).items()}


@pytest.fixture(scope="module", params=[name for name in SOURCES if name != "transformer"])
def source(request):
    return Fitted(request.param)


def test_it_runs_on_data_with_every_column_and_finds_something(source):
    few = replace(DATASET, n_catalogue=100)
    assert None in {SOURCES[source.name].missing(each, True) for each in (DATASET, few)}
    assert source.scorers(EVERYONE)[source.name].top(K).lengths.mean() > 1


def test_lists_are_short_finite_distinct_and_obey_skip_and_prior(source):
    seen = source.histories(EVERYONE).seen
    prior = (np.arange(DATASET.n_items) % 3 > 0).astype(np.float32)
    for scorer in source.scorers(EVERYONE).values():
        lists = scorer.top(K, seen, prior)
        assert len(lists) == len(EVERYONE)
        assert lists.lengths.max() <= K
        assert np.isfinite(lists.scores).all()
        assert len(set(zip(lists.queries, lists.items, strict=True))) == len(lists.items)
        assert not lists.among(seen).any()
        assert prior[lists.items].all()


def test_top_and_pairs_agree(source):
    for scorer in source.scorers(EVERYONE).values():
        lists = scorer.top(K)
        assert scorer.pairs(lists).total == pytest.approx(lists.scores, rel=1e-4, abs=1e-6)
        assert np.isfinite(scorer.pairs(every_pair(len(EVERYONE), DATASET.n_items)).total).all()


def test_a_users_list_does_not_depend_on_the_others_in_the_block(source):
    whole, some = source.lists(EVERYONE), np.array([149, 77, 3])
    assert source.lists(some) == {name: [own[u] for u in some] for name, own in whole.items()}


@pytest.mark.parametrize("users", [[], [149]], ids=["nobody", "cold"])
def test_the_same_signals_answer_for_nobody_and_for_a_cold_user(source, users):
    lists = source.lists(np.array(users, int))
    assert list(lists) == list(source.scorers(EVERYONE))
    assert {len(own) for own in lists.values()} == {len(users)}


def test_a_query_need_not_have_been_fitted_on(source):
    without = Fitted(source.name, visible=DATASET.events.user >= 20)
    assert without.scorers(np.arange(20))[source.name].top(K).lengths.sum() > 20


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_it_fits_on_next_to_nothing(source, rows):
    little = Fitted(source.name, visible=np.arange(len(DATASET.events)) < rows)
    lists = little.lists(EVERYONE)
    assert list(lists) == list(source.scorers(EVERYONE))
    assert np.isfinite([score for each in lists.values() for own in each for _, score in own]).all()


def test_fits_are_the_same_bytes_at_any_thread_count_and_survive_the_cache(source):
    again = Fitted(source.name, threads=3)
    assert array_digest(again.arrays[source.name]) == array_digest(source.arrays[source.name])
    again.arrays = {name: unflatten(flatten(arrays)) for name, arrays in again.arrays.items()}
    assert again.lists(EVERYONE) == source.lists(EVERYONE)


def test_asking_changes_no_fitted_array(source):
    fresh = Fitted(source.name)
    before = {name: array_digest(arrays) for name, arrays in fresh.arrays.items()}
    fresh.lists(EVERYONE)
    assert {name: array_digest(arrays) for name, arrays in fresh.arrays.items()} == before


def test_rows_that_may_only_be_asked_about_leave_no_trace(source):
    learned = DATASET.events.user < 100
    marked = replace(DATASET, events=replace(DATASET.events, fit=learned))
    absent = replace(DATASET, events=DATASET.events.take(learned))
    fits = [Fitted(source.name, each).arrays[source.name] for each in (marked, absent)]
    assert array_digest(fits[0]) == array_digest(fits[1])


def test_on_bare_pairs_it_runs_or_says_what_it_lacks(source):
    bare = from_lists([[0, 1], [0, 1, 2], [1, 2], [2, 3]])
    lacking = SOURCES[source.name].missing(bare, False)
    assert lacking or any(Fitted(source.name, bare).lists(np.arange(4))[source.name])
