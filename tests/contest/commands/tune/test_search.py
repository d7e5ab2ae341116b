"""The linear ranker, and how a budget is shared and kept."""

import numpy as np
import pytest
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import log_softmax

from algos.errors import AlgorithmError
from blending.rankers.linear import LinearRanker
from blending.rankers.loss import Softmax
from contest.commands.tune.budget import Budget
from contest.commands.tune.search import Search, Study
from contest.commands.tune.space import Space
from contest.progress import Progress
from contest.storage.tuned import Trial


def test_the_ranker_reaches_the_minimum_that_scipy_finds():
    random = np.random.default_rng(0)
    features, offsets = random.normal(size=(3, 200, 6)), random.random((200, 6))
    noisy = features[0] - features[1] + random.gumbel(size=(200, 6))
    labels = noisy.argsort().argsort() >= random.integers(4, 6, (200, 1))

    def loss(weights):
        surprise = -log_softmax(np.tensordot(weights, features, 1) + offsets, axis=1)
        return ((surprise * labels).sum(1) / labels.sum(1) ** 0.5).sum() + 3 * weights @ weights / 2

    parts = (np.float32(offsets.ravel()), np.float32(labels.sum(1) ** 0.5))
    softmax = Softmax(np.arange(201) * 6, labels.ravel(), *parts)
    ranker = LinearRanker.fit(softmax, np.float32(features.reshape(3, -1).T.copy()), None, 1)
    weights, found = ranker.weights, ranker.loss * ranker.total_weight
    best = minimize(loss, np.zeros(3))
    assert found == pytest.approx(best.fun, rel=1e-6)
    assert weights == pytest.approx(best.x, abs=2e-3)


class Knobs(BaseModel):
    first: float = 1.0
    second: float = 1.0
    third: float = 1.0


class PretendBench:
    """Each source takes so many pretended seconds, and can gain so much."""

    def __init__(self, **sources):
        self.sources, self.now = sources, 0.0

    def gain(self, name, settings):
        seconds, worth = self.sources[name]
        self.now += seconds
        if worth is None:
            raise AlgorithmError("it diverged")
        return worth * np.log(settings.first * settings.second * settings.third)

    def search(self, minutes=None, trials=None, **importance):
        space = Space.of(Knobs(), [])
        studies = {
            name: Study(
                name,
                space,
                [Trial(values=space.start, gain=0, seconds=seconds)],
                importance.get(name, 1),
            )
            for name, (seconds, _) in self.sources.items()
        }
        budget = Budget(minutes, trials, clock=lambda: self.now)
        list(Search(self, studies, budget, 0, Progress()).trials())
        return studies


def test_the_time_goes_where_it_pays_and_leaves_room_for_the_verdicts():
    bench = PretendBench(useful=(1, 0.01), useless=(1, 0), slow=(25, 0.01), broken=(1, None))
    studies = bench.search(minutes=1)
    trials = {name: len(study.trials) - 1 for name, study in studies.items()}
    assert trials["useful"] > 5 * trials["useless"] > 0 == trials["slow"]
    assert [name for name, study in studies.items() if study.finalist] == ["useful"]
    assert 50 < bench.now <= 60 - 2


def test_a_number_of_trials_gives_the_same_search_at_any_speed():
    quick, slow = (PretendBench(a=(s, 0.01), b=(2, 0.02)).search(trials=12) for s in (1, 500))
    assert sum(len(study.trials) - 1 for study in quick.values()) == 12
    for name in quick:
        assert [t.values for t in quick[name].trials] == [t.values for t in slow[name].trials]


def test_a_cheap_source_that_the_blend_would_not_miss_gets_few_trials():
    studies = PretendBench(cheap=(0.2, 0.01), needed=(2, 0.01)).search(minutes=1, cheap=0.02)
    assert len(studies["needed"].trials) > 2 * len(studies["cheap"].trials)
