"""The report's figures, against the estimate, the hold-outs' own rows and hand-worked cases."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from algos.data.histories import Histories
from algos.data.matrices import summed
from algos.data.queries import Queries
from algos.data.training_set import TrainingSet
from algos.ratings import MODELS
from algos.sources import SOURCES
from blending.features.items import CATALOGUE, describe
from blending.rankers.group_ranker import GroupRanker
from blending.retrieval.block import Block, Retrieval
from blending.validation.scoring import found_alone
from contest.commands.report import build_report, meanings
from contest.commands.report.content import summary
from contest.commands.report.holdout import FATES, Tracer
from submissions.evaluation.metrics import Metric
from tests.contest.commands.report.conftest import OWNER, at, edit_records, opened
from tests.support.made_up import fitted_source, from_lists


def reported(folder, **options):
    with opened(folder, **options) as job:
        return build_report(job, 20)


@pytest.fixture(scope="module")
def report(forks):
    return reported(forks)


def test_each_way_to_lose_an_answer_in_a_case_worked_by_hand():
    # Item i has 9 - i users. The query has item 8 and a list of one, so of the four proposals
    # 0 to 3, the union keeps 0 to 2. Item 0 is exhausted, and the filter puts it below item 1.
    dataset = from_lists([list(range(9 - user)) for user in range(9)] + [[]])
    counts = np.array([9, *[99] * 8], np.float32)
    dataset = replace(dataset, items=replace(dataset.items, true_count=counts))
    train = TrainingSet.of(dataset)
    plan, fitted = fitted_source("popular", train)
    catalogue = describe(train, np.arange(9) != 8, False) | {"prior": np.float32(np.arange(9) != 8)}
    retrieval = Retrieval(plan, repeats=False, k=1, proposals=4, depth=3)
    query = Histories.of(dataset, dataset.events, np.array([9]))
    answers = summed(np.zeros(6), np.array([0, 1, 2, 3, 4, 8]), 1, (1, 9))
    block = Block(retrieval, fitted | {CATALOGUE: catalogue}, Queries.of(query, None, answers))
    record = GroupRanker(method="fusion", strengths={"exhausted": 0.2})
    tracer = Tracer(block, answers, record, Metric.parse("hits@1"), {"exhausted": 0.2})
    trace = tracer.trace(None)
    assert [FATES[fate] for fate in trace.fates] == [
        "removed by a filter or diversity",
        "in the list",
        "ranked too low",
        "cut from the union",
        "no source proposes it",
        "not eligible",
    ]
    assert trace.losses.tolist() == [[0] * 5]  # the one place holds an answer already
    assert trace.blend_places.tolist() == [1, 2, 3, 0, 0, 0]
    assert trace.source_places["popular"].tolist() == [1, 2, 3, 4, 0, 0]


def test_with_every_judged_user_the_figures_are_the_estimates(report, weighted, shop):
    # The final model, which has seen these users, would score otherwise.
    for each in (report, reported(weighted), reported(shop, seed=7, quick=True)):
        lists, summary = each.lists, each.summary
        assert lists.queries == summary.judged
        lift = summary.estimate / lists.score  # from the hold-outs to the targets
        assert lift == pytest.approx(1, abs=0.25)
        assert lists.sources[0].score * lift == pytest.approx(summary.best_source_score)


def test_fates_and_curves_agree_with_the_estimate_and_the_ceiling(report):
    lists, summary = report.lists, report.summary
    fates, curve = lists.fates["all"], lists.recall_by_depth["the blend"]
    assert fates["in the list"] == pytest.approx(lists.score / summary.targets)
    assert curve[lists.k - 1] == pytest.approx(fates["in the list"])
    assert curve[-1] == pytest.approx(summary.ceiling / summary.targets)
    assert curve[-1] == pytest.approx(fates["in the list"] + fates["ranked too low"])
    assert fates["cut from the union"] > 0 and fates["no source proposes it"] > 0


def test_overlap_and_added_recall_are_consistent(report):
    rivals = {each.name: each for each in report.lists.sources if each.overlap}
    assert f"same_tag.{OWNER}" not in rivals and len(rivals) > 5
    for name, own in rivals.items():
        for other, share in own.overlap.items():
            theirs = rivals[other]
            assert own.recall * share == pytest.approx(theirs.recall * theirs.overlap[name])
        shared = [own.recall * share for other, share in own.overlap.items() if other != name]
        assert own.added_recall <= own.recall - max(shared) + 1e-9
    anyone = 1 - report.lists.fates["all"]["no source proposes it"]
    assert 0 < sum(each.added_recall for each in report.lists.sources) < anyone


def test_an_answer_counts_as_added_for_at_most_one_row():
    found = {"a": [1, 1, 0, 0], "a.x": [0, 1, 1, 1], "a.y": [0, 0, 1, 0]}
    alone = found_alone({name: np.array(own, bool) for name, own in found.items()})
    assert [own.nonzero()[0].tolist() for own in alone.values()] == [[0], [3], []]


def test_losses_lead_from_the_score_to_the_ceiling_and_on_to_a_perfect_one(report, shop):
    lists, summary = report.lists, report.summary
    assert lists.score + lists.losses["ranked too low"] == pytest.approx(summary.ceiling)
    assert lists.score + sum(lists.losses.values()) == pytest.approx(summary.targets)
    # Under map, an answer that is in the list but not at its top loses score too.
    lists = reported(shop, seed=7, quick=True).lists
    assert lists.score + sum(lists.losses.values()) == pytest.approx(1)
    assert lists.losses["ranked too low"] > lists.fates["all"]["ranked too low"]


def test_every_source_and_model_has_a_meaning():
    assert set(meanings.SOURCES) == {*SOURCES, *MODELS}
    assert set(meanings.REMEDIES) == set(FATES[1:])


def test_a_filters_effect_is_what_switching_it_off_costs(weighted, forks_copy):
    pressed = reported(weighted)
    weights = pressed.summary.groups["light"].weights
    strengths = {f"diversity.{OWNER}": 0.8}
    edit_records(forks_copy, method="anneal", model=None, weights=weights, strengths=strengths)
    with opened(forks_copy) as job:
        change = pressed.summary.estimate - summary(job).estimate
    change *= pressed.lists.score / pressed.summary.estimate
    step = next(each for each in pressed.lists.steps if each.name == "popularity_ceiling")
    assert change and step.as_stored.change == pytest.approx(change)
    assert set(pressed.topics) == {"links", f"shared {OWNER}", "popularity"}


def test_importance_finds_what_was_planted(report):
    assert sum(report.lists.importance.values()) == pytest.approx(1)
    assert f"shared {OWNER}" in list(report.topics)[:3]
    assert not any(name.startswith("user:") for name in report.lists.importance)


def test_errors_by_model_match_run_all_and_the_estimate(cli, stars):
    report = reported(stars)
    alone = json.loads(cli("run-all", *at(stars), "--json").stdout)["sources"]
    expected = {each["name"]: each["score"] for each in alone} | {
        "the blend": report.summary.estimate
    }
    for group, model in report.winners.items():
        assert report.errors[model][group] == min(own[group] for own in report.errors.values())
        assert group == "all" or report.summary.groups[group].judged >= 100
    assert {name: own["all"] for name, own in report.errors.items()} == pytest.approx(expected)


def test_the_page_is_offline_states_its_sample_and_is_the_same_at_any_threads(cli, forks_copy):
    state = [forks_copy / "lists.csv", forks_copy / ".contest" / "blend.json"]
    before, pages = [path.read_bytes() for path in state], []
    for threads in (1, 2):
        done = cli("report", *at(forks_copy), "--users", 30, "--threads", threads, "--json")
        pages.append((forks_copy / "report.html").read_text(encoding="utf-8"))
    assert pages[0] == pages[1] and [path.read_bytes() for path in state] == before
    assert json.loads(done.stdout)["users"] == 30
    assert "A sample of 30 of the 301 target users" in pages[0]
    assert not re.search(r"https?:|@import|<link|url\((?!#)", pages[0])


def test_the_page_never_replaces_the_submission(cli, shop, tmp_path):
    config = (shop / "contest.toml").read_text(encoding="utf-8").replace("lists.csv", "report.html")
    for name in ("rows.csv", "map.csv"):
        (tmp_path / name).write_bytes((shop / name).read_bytes())
    (tmp_path / "contest.toml").write_text(config, encoding="utf-8")
    cli("blend", *at(tmp_path), "--quick")
    assert "is an input or the submission" in cli("report", *at(tmp_path), status=2).stderr
    assert "sku" in (tmp_path / "report.html").read_text(encoding="utf-8")[:40]
