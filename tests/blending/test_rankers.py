"""The learned rankers and their parts, against LightGBM, NumPy and planted truths."""

import lightgbm
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from algos.data.arrays import array_digest
from algos.data.candidates import Candidates
from algos.errors import SettingError
from algos.trees import using_lightgbm
from blending.features.table import UNKNOWN, FeatureTable
from blending.groups import Groups
from blending.rankers.anneal import anneal
from blending.rankers.forest import Forest
from blending.rankers.linear import LinearRanker
from blending.rankers.loss import Softmax
from blending.rankers.model import Model, Training
from blending.rankers.network import Network, standardised
from blending.rankers.sampling import TrainingRows
from blending.rankers.settings import TreeSettings
from blending.rankers.strengths import learn_strengths
from blending.rankers.trainer import Trainer, flattened
from blending.retrieval.fusion import fused, mixture_weights, reciprocal_ranks
from contest.progress import Progress
from contest.storage.records import from_arrays, to_arrays
from submissions.evaluation.metrics import Metric
from tests.support.made_up import as_lists, declared, scored

WIDTH = 30


def planted(logits_of, names, n_queries=600, seed=0, thinned=False):
    """Queries whose one answer is drawn from the softmax of known logits."""
    random = np.random.default_rng(seed)
    features = random.random((len(names), n_queries * WIDTH), np.float32)
    features[[name.startswith("filter") for name in names]] //= 0.5
    noisy = (logits_of(features) + random.gumbel(size=features.shape[1])).reshape(-1, WIDTH)
    labels = (noisy == noisy.max(axis=1, keepdims=True)).ravel()
    items = np.tile(np.arange(WIDTH, dtype=np.int32), n_queries)
    lists = Candidates(np.arange(n_queries + 1) * WIDTH, items, features[0])
    table = FeatureTable(lists, declared(*names), features)
    return TrainingRows.of(table, labels, np.ones(n_queries, int), random if thinned else None)


@pytest.mark.parametrize("leaves", [2, 31, 200])
def test_the_forest_predicts_what_lightgbm_does(leaves):
    random = np.random.default_rng(0)
    rows = random.normal(size=(1500, 5)).astype(np.float32).round(1)
    targets = rows[:, 0] * rows[:, 1] + np.sin(3 * rows[:, 2])
    rows[::7, 0] = UNKNOWN
    settings = {"num_leaves": leaves, "min_data_in_leaf": 2, "use_missing": False, "verbosity": -1}
    booster = lightgbm.train(settings | {"num_threads": 1}, lightgbm.Dataset(rows, targets), 12)
    forest, expected = Forest.from_lightgbm(booster.model_to_string()), booster.predict(rows)
    reordered = np.arange(5)[::-1].copy()
    assert forest.predict(rows.T[::-1], reordered) == pytest.approx(expected, abs=1e-5)
    assert (forest + forest).predict(rows.T, np.arange(5)) == pytest.approx(2 * expected, abs=1e-5)


def test_the_network_predicts_what_numpy_does_wherever_a_row_stands():
    sample, rows = planted(lambda f: f[0], tuple("abcdefghij"), 11), np.arange(10)
    features = sample.table.values
    features[1] -= 0.5
    features[2, ::3] = UNKNOWN
    network = Network.untrained([sample], np.random.default_rng(0))
    inputs = standardised(network, [sample])
    unit, centre, gain = network.scaling[1]
    exact = (np.sign(features[1]) * np.log2(1 + np.abs(features[1]) / unit) - centre) * gain
    assert inputs[:, 1] == pytest.approx(exact, abs=0.11)
    assert not inputs[::3, 2].any()
    hidden = np.maximum(np.maximum(inputs @ network.first.T, 0) @ network.second.T, 0)
    scores = network.predict(features, rows)
    assert scores == pytest.approx(hidden @ network.last[0], abs=0.04)
    assert np.array_equal(network.predict(features[:, 205:208], rows), scores[205:208])


def test_merged_networks_score_the_mean_of_their_members():
    sample, rows = planted(lambda f: f[0], ("a", "b"), 5), np.arange(2)
    members = [Network.untrained([sample], np.random.default_rng(seed)) for seed in range(3)]
    *scores, merged = (
        each.predict(sample.table.values, rows) for each in (*members, Network.merged(members))
    )
    assert merged == pytest.approx(np.mean(scores, axis=0), abs=1e-5)


def test_the_gradient_is_the_slope_of_the_loss():
    loss = Softmax(
        np.array([0, 3, 7]),
        np.array([1, 0, 0, 0, 1, 1, 0], bool),
        np.float32([0, 1, 0] * 2 + [2]),
        np.float32([1, 3]),
    )
    scores = np.linspace(-1, 1, 7)
    slope = approx_fprime(scores, lambda each: loss.value(each).sum(), 1e-6)
    assert loss.derivatives(scores)[0] == pytest.approx(slope, abs=1e-4)


def test_the_trainers_gradient_is_the_slope_of_the_networks_loss():
    sample = planted(lambda f: f[0], ("a", "b", "c"), 9, thinned=True)
    network = Network.untrained([sample], np.random.default_rng(0))
    trainer, inputs = Trainer(network, [sample], 0.0, 1), standardised(network, [sample])
    weights, widths = flattened(network)

    def loss(flat):
        first, second, last = np.split(flat, np.cumsum(widths[:2] * widths[1:]))
        wide = np.maximum(inputs @ first.reshape(widths[0], -1), 0)
        return trainer.loss.value(np.maximum(wide @ second.reshape(widths[1], -1), 0) @ last).sum()

    slope = approx_fprime(weights.astype(np.float64), loss, 1e-7)
    assert np.abs(slope).max() > 0.1
    assert trainer.gradients(weights, widths, np.arange(9)[::-1].copy()) == pytest.approx(
        slope, abs=1e-4
    )


def test_thinned_negatives_still_stand_for_the_whole_list():
    sample = planted(lambda f: f[0], ("a",), thinned=True)
    assert sample.labels.sum() == 600
    assert len(sample.labels) < 0.85 * 600 * WIDTH
    assert np.exp(Softmax.of([sample]).offsets).sum() == pytest.approx(600 * WIDTH, rel=0.01)


def test_a_model_from_few_queries_leans_on_the_fused_score():
    sample = planted(lambda f: f[1], ("fusion:score", "b"), 40)
    model = Training([sample], 0, 1, Progress().track).new_model(1, 1)
    table, rows = sample.table.values, np.arange(2)
    stored = from_arrays(to_arrays({"": model.shrunk(120)}), Model, Network, Forest)[""]
    expected = 0.5 * model.predict(table, rows) + 0.6 * np.log(table[0])
    assert stored.predict(table, rows) == pytest.approx(expected, abs=1e-5)
    assert model.shrunk(100_000).trust > 0.99


def test_the_model_learns_an_interaction_and_ignores_the_thread_count():
    def truth(features):
        return 16 * (features[0] - 0.5) * (features[1] - 0.5)

    samples = [planted(truth, ("a", "b", "c"), seed=seed, thinned=True) for seed in (0, 1)]
    trainings = [Training(samples, 0, threads, Progress().track) for threads in (1, 3)]
    models = [each.continued(each.new_model(8, 10), 2, 5) for each in trainings]
    assert array_digest(models[0].arrays()) == array_digest(models[1].arrays())
    fresh = planted(truth, ("a", "b", "c"), seed=2).table.values
    scores = models[0].predict(fresh, np.arange(3))
    assert np.corrcoef(scores, truth(fresh))[0, 1] > 0.8


def test_annealing_finds_the_useful_signal_and_the_useful_filter():
    names = ("good:share", "noise:share", "filter:telling", "filter:idle")
    sample = planted(lambda f: 9 * f[0] - 9 * f[2], names)
    weights, strengths = anneal([sample], Metric.parse("mrr@5"), 400, np.random.default_rng(0))
    assert weights["good"] == 1
    assert 0 <= weights["noise"] < 0.2
    assert strengths["telling"] < 0.7 < 0.9 < strengths["idle"] <= 1


def test_the_linear_ranker_credits_only_what_nothing_else_can_replace():
    sample = planted(lambda f: 4 * f[0] + 4 * f[1], ("alone", "twin", "noise", "other twin"), 1500)
    sample.table.values[3] = sample.table.values[1]
    probe = LinearRanker.of_rows([sample], 1)
    assert probe.gain([0]) > 0.2
    assert abs(probe.gain([2])) < 0.005
    assert probe.gain([1]) < 0.005 < 0.2 < probe.gain([1], already_gone=[3])


def test_a_strength_changes_for_a_real_gain_and_not_for_noise():
    def gains(strengths):
        # Any change of "idle" wins 53 queries and loses 50.
        noise = np.arange(400) < 50 if strengths["idle"] == 1 else np.arange(400) >= 347
        return 1.0 * noise + (np.arange(400) < 60) * (strengths["useful"] == 0.5)

    learned = learn_strengths(gains, ["idle", "useful"], {}, np.ones(400, bool))
    assert learned == {"idle": 1, "useful": 0.5}


def test_rank_fusion_by_hand_with_ties_sharing_a_rank():
    lists = [reciprocal_ranks(each) for each in (scored({0: 5, 1: 5, 2: 1}), scored({2: 9, 3: 0}))]
    [fusion] = as_lists(fused(lists, [1, 2], 4).top(4).best())
    assert dict(fusion) == pytest.approx({2: 1 / 13 + 2 / 11, 0: 1 / 11, 1: 1 / 11})


def test_mixture_weights_are_answers_per_unit_of_list():
    evidence = np.repeat(np.eye(2), [899, 99], axis=1)
    shares, weights = mixture_weights(evidence, np.array([3000.0, 1000]), np.ones(998))
    assert shares == pytest.approx([0.9, 0.1])
    assert weights == pytest.approx([1, 1 / 3], rel=0.01)


def test_groups_cut_where_they_say():
    assert Groups().of(np.array([0, 1, 4, 5, 10, 11])).tolist() == [0, 1, 1, 2, 2, 3]


def test_among_hundreds_of_steps_none_is_switched_on_by_luck():
    def gains(strengths):
        on = [(int(name), int(100 * level)) for name, level in strengths.items() if level != 1]
        return sum((np.random.default_rng(each).normal(size=200) for each in on), np.zeros(200))

    learned = learn_strengths(gains, list(map(str, range(300))), {}, np.ones(200, bool))
    assert set(learned.values()) == {1}


def test_lightgbm_takes_its_own_aliases_and_fails_with_a_remedy():
    chosen = TreeSettings(num_round=3, min_samples_leaf=4, shrinkage_rate=0.5, max_bins=9)
    assert (chosen.num_iterations, chosen.chosen) == (
        3,
        {"learning_rate": 0.5, "min_data_in_leaf": 4, "max_bin": 9},
    )
    settings = {"bagging_fraction": 0.001, "bagging_freq": 1, "verbosity": -1}
    rows = np.random.default_rng(0).random((100, 2))
    with pytest.raises(SettingError, match="Raise the fractions"), using_lightgbm() as lightgbm:
        lightgbm.train(settings, lightgbm.Dataset(rows, rows[:, 0]), 2)
