"""Logs of requests with many columns or long lists."""

import numpy as np
import pandas as pd
import pytest

from algos.data.arrays import narrowed
from algos.data.candidates import Candidates, starts_of
from blending.features.table import FeatureTable
from blending.requests.labelled import Labelled
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
from tests.support.flights import write_flights
from tests.support.requests import QUICK, made_up_log, scored, write_requests


def test_a_wide_log_keeps_the_keys_that_tell(cli, run, tmp_path):
    log, random = made_up_log(liking=3), np.random.default_rng(1)
    noise = pd.DataFrame(random.integers(30, size=(len(log), 40))).add_prefix("noise")
    columns = 'user = "user"\ntime = "time"\ntags = ["noise*", "genre"]'
    options = write_requests(tmp_path, log.join(noise), columns=columns, more=QUICK)
    estimate, score = run("blend", *options)["estimate"], scored(run, tmp_path, options)
    assert score > 0.7 and abs(estimate - score) < 0.06
    cli("features", *options)
    names = pd.read_parquet(tmp_path / "out" / "features" / "targets.parquet").columns
    assert names.str.endswith("click_rate").sum() == 32
    assert names.str.fullmatch("user.genre.*click_rate").any()


def test_parquet_read_in_passes_gives_what_text_gives(tmp_path, monkeypatch):
    monkeypatch.setattr("contest.loading.requests._CELLS_AT_ONCE", 1)
    log = made_up_log(100).assign(stops=lambda rows: rows.item % 3, shelf=lambda rows: rows.item)
    columns = 'user = "user"\nnumbers = ["price", "stops"]\ntags = ["genre", "shelf", "stops"]'
    config = write_requests(tmp_path, log, columns=columns)[1]

    def loaded():
        return load_contest(
            load_config(config), Workspace(tmp_path / "out"), Progress(), 2
        ).requests

    from_text = loaded()
    for name in ("train", "test"):
        pd.read_csv(tmp_path / f"{name}.csv").to_parquet(tmp_path / f"{name}.parquet")
    config.write_text(config.read_text().replace(".csv", ".parquet"))
    np.testing.assert_equal(vars(loaded()), vars(from_text))
    assert sorted(from_text.row_numbers["price"]) == sorted(log.price.astype(np.float32))
    assert [each.itemsize for each in from_text.row_tags.values()] == [1, 2, 1]


@pytest.mark.parametrize("seed", range(5))
def test_narrowed_columns_lose_nothing(seed):
    random = np.random.default_rng(seed)
    halves = random.normal(size=50).astype(np.float16).astype(np.float32)
    for edge in (np.nan, 0, 2049, 65_504, 65_536, 2**-14, 2**-30, 0.1):
        values = np.append(halves, np.float32(edge))
        np.testing.assert_array_equal(narrowed(values).astype(np.float32), values)
    assert narrowed(np.append(halves, np.float32(np.nan))).itemsize == 2
    for top, size in ((127, 1), (128, 2), (32_767, 2), (32_768, 4)):
        own = narrowed(np.array([-1, top], np.int32))
        assert (own.tolist(), own.itemsize) == ([-1, top], size)


def test_a_thinned_list_keeps_its_choices_and_a_fair_sample_of_the_rest():
    sizes, labels = np.array([3, 40]), np.zeros(43, np.float32)
    labels[[0, 10, 42]] = 1
    lists = Candidates(starts_of(sizes), np.arange(43, dtype=np.int32), labels)
    rows = Labelled(np.arange(2), sizes, FeatureTable.of(lists, []), labels)
    random = np.random.default_rng(0)
    draws = [rows.thinned(19, random) for _ in range(400)]
    assert all(each.lists.lengths.tolist() == [3, 21] for each in draws)
    assert all((labels[each.lists.items] == each.labels).all() for each in draws)
    shares = np.bincount(np.concatenate([each.lists.items for each in draws])) / 400
    assert shares == pytest.approx(np.where((labels > 0) | (lists.queries == 0), 1, 0.5), abs=0.1)


def test_chances_in_long_lists_add_up_to_the_choices(run, tmp_path):
    random, request = np.random.default_rng(0), np.repeat(np.arange(400), 80)
    price, keen = random.normal(size=len(request)), (random.random(400) < 0.5)[request]
    chances = np.where(keen, 0.08, 0.02) * np.exp(-0.5 * price)
    log = pd.DataFrame({"request": request, "item": np.arange(len(request)), "price": price})
    log = log.assign(keen=1 * keen, clicked=1 * (random.random(len(log)) < chances))
    options = write_requests(tmp_path, log, columns='numbers = ["price", "keen"]', more=QUICK)
    found = pd.read_csv(run("blend", *options)["submission"]).iloc[:, 2].to_numpy()
    keen, chances = keen[-len(found) :], chances[-len(found) :]
    for own in (keen, ~keen):
        assert found[own].mean() == pytest.approx(chances[own].mean(), rel=0.3)


def test_offers_with_ids_of_their_own_are_ranked_without_sources(run, tmp_path):
    options = ("--config", write_flights(tmp_path, 150), "--out", tmp_path / "out", "--quick")
    result = run("blend", *options)
    score = run("score", result["submission"], "--key", tmp_path / "key.txt", *options[:4])
    assert score["score"] > 0.3  # chance gives about 0.06
    assert "hardly ever shown twice" in run("run-all", *options[:4])["skipped"]["item_knn"]
