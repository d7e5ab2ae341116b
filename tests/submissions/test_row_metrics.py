"""Metrics of shown rows, against scikit-learn and values worked by hand."""

import numpy as np
import pytest
from sklearn import metrics

from submissions.evaluation.metrics import Metric
from submissions.evaluation.row_metrics import per_request


def total(metric, sizes, scores, labels):
    starts = np.append(0, np.cumsum(sizes))
    return metric.total(*per_request(metric, starts, np.array(scores), np.array(labels, float)))


@pytest.mark.parametrize("seed", range(5))
def test_against_scikit_learn(seed):
    random = np.random.default_rng(seed)
    scores, grades = random.random((30, 12)), random.integers(4, size=(30, 12))
    grades[:, :2] = 0, 1
    chosen, tied = grades > 0, scores.round(1)

    def mean(function, own):
        return np.mean([function(*pair) for pair in zip(chosen, own, strict=True)])

    for metric, own, labels, wanted in (
        (Metric("auc"), tied, chosen, mean(metrics.roc_auc_score, tied)),
        (
            Metric("auc", average="pooled"),
            tied,
            chosen,
            metrics.roc_auc_score(chosen.ravel(), tied.ravel()),
        ),
        (Metric("logloss"), scores, chosen, metrics.log_loss(chosen.ravel(), scores.ravel())),
        (Metric.parse("map"), scores, chosen, mean(metrics.average_precision_score, scores)),
        (Metric.parse("ndcg"), scores, grades, metrics.ndcg_score(grades, scores)),
        (
            Metric("ndcg", 5, gain="exponential"),
            scores,
            grades,
            metrics.ndcg_score(2**grades - 1, scores, k=5),
        ),
    ):
        assert total(metric, [12] * 30, own.ravel(), labels.ravel()) == pytest.approx(wanted)


def test_requests_with_no_choice_or_all_chosen():
    sizes, scores, labels = [2, 2, 3], [2, 1, 2, 1, 3, 2, 1], [0, 0, 1, 1, 0, 1, 0]
    assert total(Metric("auc"), sizes, scores, labels) == 0.5
    assert total(Metric("mrr"), sizes, scores, labels) == (1 + 0.5) / 2
    assert total(Metric("mrr", empty_users="zero"), sizes, scores, labels) == 1.5 / 3
    assert total(Metric("mrr", empty_users="one"), sizes, scores, labels) == 2.5 / 3
    assert total(Metric("mrr", shortest_list=3), sizes, scores, labels) == 0.5


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("map", 0.275429), ("ndcg", 0.437778), ("mrr", 0.322821), ("ndcg@5", 0.214555)],
)
def test_the_values_that_trec_eval_gives(name, wanted):
    random = np.random.default_rng(0)
    scores = random.random(3000)
    grades = random.integers(4, size=3000) * (random.random(3000) < 0.2)
    metric = Metric.parse(name, empty_users="zero")
    assert total(metric, [15] * 200, scores, grades) == pytest.approx(wanted, abs=1e-6)
