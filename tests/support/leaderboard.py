"""Simulated contests with a public and a private leaderboard."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from blending.ensemble.leaderboard import Feedback, fuse_lists, list_weights, rating_weights
from submissions.evaluation.metrics import Metric

METRIC = Metric.parse("hitrate@5")
TRUE_WEIGHTS = np.array([0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0, 0])
MISLEADING_WEIGHTS = np.array([0.5, 0.4, 0.5, 0.4, 0.3, 0.2, 0.6, 0.6])
SUBMISSIONS, STEP = 40, 0.12
JUDGED, PUBLIC, PRIVATE = 2000, 400, 1600


@dataclass(frozen=True)
class Lists:
    """Users whose one answer is drawn from 30 candidates."""

    signals: np.ndarray  # users x candidates x sources
    chances: np.ndarray
    answers: np.ndarray

    @classmethod
    def draw(cls, n_users: int, weights: np.ndarray, random: np.random.Generator) -> Lists:
        signals = random.normal(size=(n_users, 30, len(weights)))
        worth = signals @ weights
        answers = (worth + random.gumbel(size=worth.shape)).argmax(axis=1)
        return cls(signals, softmax(worth, axis=1), answers)

    def submit(self, weights: np.ndarray) -> np.ndarray:
        return np.argsort(-self.signals @ weights, axis=1)[:, : METRIC.k].astype(np.int32)

    def points(self, lists: np.ndarray) -> np.ndarray:
        return (lists == self.answers[:, None]).any(axis=1)

    def merit(self, points: np.ndarray) -> float:
        return float(points.mean())

    def private(self, lists: np.ndarray) -> float:
        """The score to expect, so that the private part's own luck blurs no comparison."""
        return float(np.take_along_axis(self.chances, lists, 1)[PUBLIC:].sum(axis=1).mean())

    def shrunk(self, evidence: Feedback, submitted: list[np.ndarray]) -> np.ndarray:
        return fuse_lists(submitted, list_weights(evidence, submitted, METRIC).tolist())


@dataclass(frozen=True)
class Ratings:
    """Ratings that are a weighted sum of the sources, and noise."""

    signals: np.ndarray  # rows x sources
    means: np.ndarray
    answers: np.ndarray
    noise = 2.0

    @classmethod
    def draw(cls, n_rows: int, weights: np.ndarray, random: np.random.Generator) -> Ratings:
        signals = random.normal(size=(n_rows, len(weights)))
        return cls(signals, signals @ weights, random.normal(signals @ weights, cls.noise))

    def submit(self, weights: np.ndarray) -> np.ndarray:
        return self.signals @ weights

    def points(self, predicted: np.ndarray) -> np.ndarray:
        return (predicted - self.answers) ** 2

    def merit(self, points: np.ndarray) -> float:
        return -float(points.mean() ** 0.5)

    def private(self, predicted: np.ndarray) -> float:
        return -float(np.sqrt(np.mean((predicted - self.means)[PUBLIC:] ** 2) + self.noise**2))

    def shrunk(self, evidence: Feedback, submitted: list[np.ndarray]) -> np.ndarray:
        return rating_weights(evidence, submitted) @ np.array(submitted)


def simulate(kind: type[Lists | Ratings], misleading: bool, seed: int) -> np.ndarray:
    """Return the hill-climb's public and private gains over the start, then the shrunk mix's.

    They are shares of the starting score, and a lower error counts as a gain.
    """
    random = np.random.default_rng(seed)
    weights = MISLEADING_WEIGHTS if misleading else TRUE_WEIGHTS
    holdout = kind.draw(JUDGED, weights, random)
    test = kind.draw(PUBLIC + PRIVATE, TRUE_WEIGHTS, random)

    def public(answers: np.ndarray) -> float:
        return test.merit(test.points(answers)[:PUBLIC])

    judged, submitted, scores = [], [], []
    for number in range(1 + SUBMISSIONS):
        tried = weights + (number > 0) * random.normal(0, STEP, len(weights))
        judged.append(holdout.points(holdout.submit(tried)))
        submitted.append(test.submit(tried))
        scores.append(public(submitted[-1]))
        if np.argmax(scores) == number:
            weights = tried
    evidence = Feedback(
        estimates=np.abs([holdout.merit(each) for each in judged]),
        judged=np.full(len(judged), JUDGED),
        holdouts=np.zeros(len(judged)),
        leaderboard=np.abs(scores),
        public=PUBLIC,
        variance=float(judged[0].var()),
    )
    finals = submitted[0], submitted[np.argmax(scores)], test.shrunk(evidence, submitted)
    start, *ends = np.array([(public(each), test.private(each)) for each in finals])
    return ((ends - start) / np.abs(start)).ravel()
