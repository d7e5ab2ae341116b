"""Likeness, seeds, the pool, and the two sources that read ratings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Facts
from algos.data.training_set import TrainingSet
from algos.errors import AlgorithmError
from algos.ratings.likeness import Likeness
from algos.ratings.model import Scale
from algos.ratings.seed_associate_fit import SeedSettings
from algos.sources import SOURCES, ConfiguredSource, ask_sources
from tests.support.ratings import dataset_of, made_up


def lists_of(mask):
    return Candidates.from_sparse(csr_array(np.array(mask, np.float32)))


def all_pairs(likeness, size):
    best, _ = likeness.to_seeds(lists_of(np.eye(size)), lists_of(np.ones((size, size))), 0.5)
    return best.reshape(size, size)


def random_facts(size, seed=0):
    random = np.random.default_rng(seed)
    tags = {name: csr_array((random.random((size, 9)) < 0.2).astype("f4")) for name in "ab"}
    minutes = np.where(random.random(size) < 0.3, np.nan, random.uniform(-20, 200, size))
    return Facts(tags=tags, numbers={"minutes": minutes.astype("f4")})


def scorer_of(name, dataset, **settings):
    train, plan = (
        TrainingSet.of(dataset),
        {name: ConfiguredSource(SOURCES[name], SOURCES[name].settings(**settings))},
    )
    fitted = {name: plan[name].fit(train)}
    return ask_sources(plan, fitted, train.histories)[name].scorer, train.seen


def test_likeness_by_hand_over_the_columns_that_both_items_have():
    facts = Facts(
        tags={
            "genres": csr_array(np.array([[1, 1, 0], [0, 1, 1], [1, 1, 0], [0, 0, 0]], "f4")),
            "director": csr_array(np.array([[1], [1], [0], [0]], "f4")),
        },
        numbers={"runtime": np.array([90, 120, np.nan, np.nan], "f4")},
    )
    weights = {"genres": 0.4, "director": 0.25, "runtime": 0.1}
    pairs = all_pairs(Likeness.of(facts, 4, weights), 4)
    assert pairs[0, 1:] == pytest.approx([(0.4 / 3 + 0.25 + 0.1 * 0.75) / 0.75, 1, 0])
    assert pairs[1, 2] == pytest.approx(1 / 3)


@pytest.mark.parametrize("seed", range(3))
def test_likeness_is_symmetric_and_between_zero_and_one(seed):
    pairs = all_pairs(Likeness.of(random_facts(30, seed), 30, {}), 30)
    assert (pairs == pairs.T).all()
    assert pairs.min() == 0 and 0.5 < pairs.max() <= 1


def test_a_weight_for_no_column_is_refused():
    with pytest.raises(AlgorithmError, match=r"'genre'.*a, b, minutes"):
        Likeness.of(random_facts(3), 3, {"genre": 1})


def test_seeds_are_favourites_or_else_the_highest_rated():
    events = dataset_of([0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2], [4, 3.5, 5, 2, 3, 3]).events
    scale = Scale(3, 1, 0.5, 5)
    seeds = SeedSettings().seeds_of(events, 3, scale)
    assert (seeds.items.tolist(), seeds.lengths.tolist()) == ([2, 0, 1, 2], [2, 2, 0])
    assert SeedSettings(seeds=1).seeds_of(events, 3, scale).items.tolist() == [2, 1]


@pytest.fixture(scope="module")
def films():
    dataset = made_up(n_users=30, n_items=199, density=0.04)
    return replace(
        dataset, items=replace(random_facts(200), public_ratings=dataset.items.public_ratings)
    )


@pytest.mark.parametrize("threshold", [0.5, 0.95])
def test_the_lazy_walk_finds_the_best_of_the_whole_pool(films, threshold):
    pool, seen = scorer_of("seed_associate_fit", films, threshold=threshold)
    unseen = lists_of(seen.toarray() == 0)
    scored = unseen.rescored(pool.pairs(unseen).total)
    expected, found = scored.take(scored.scores > 0).best(3), pool.top(3, seen)
    assert found.lengths.tolist() == expected.lengths.tolist()
    assert found.items.tolist() == expected.items.tolist()
    assert found.lengths[-1] == 3, "a user with no seed gets the whole catalogue"


def test_a_higher_threshold_never_enlarges_the_pool_and_seen_items_stay_out(films):
    def pool(threshold):
        scorer, seen = scorer_of("seed_associate_fit", films, threshold=threshold)
        found = scorer.top(200, seen)
        assert not found.among(seen).any()
        return set(zip(found.queries, found.items, strict=True))

    assert pool(0.8) < pool(0.5) < pool(0.2)


@pytest.mark.parametrize("name", ["seed_associate_fit", "predicted_rating"])
def test_a_user_who_disagrees_with_the_critics_gets_what_they_pan(name):
    critics = np.linspace(1, 9, 40, dtype=np.float32)
    rated = np.arange(1, 39)
    stars = np.append(critics[rated], 10 - critics[rated]) / 2
    facts = Facts(public_ratings={"critics": critics})
    dataset = dataset_of(np.repeat([0, 1], 38), np.tile(rated, 2), stars, n_items=40, facts=facts)
    scorer, seen = scorer_of(name, dataset)
    assert scorer.top(1, seen).items.tolist() == [39, 0]
