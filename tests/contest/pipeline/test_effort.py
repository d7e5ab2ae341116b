"""The settings and choices that decide how much work a blend does."""

import numpy as np
import pytest

from algos.data.dataset import Events
from blending.selection import select_sources
from contest.pipeline.flow import open_job
from contest.progress import Progress
from contest.run_options import RunOptions
from tests.support.demo import FILES, hits, refusal, results, run, write
from tests.support.synthetic import write_contest


def opened(folder, **options):
    return open_job(folder / "contest.toml", folder, RunOptions(**options), Progress())


def with_lines(folder, lines):
    with (write(folder, FILES) / "contest.toml").open("a") as config:
        config.write(lines)
    return folder


def test_a_quick_blend_does_less_and_still_beats_every_source(cli, tmp_path):
    quick = run(cli, write(tmp_path, FILES), "blend", "--quick")
    assert len(quick["holdouts"]) == 1
    assert quick["estimate"] > quick["best_source_score"]
    assert quick["interval"][0] < hits(results(tmp_path)) < quick["interval"][1]
    assert not (tmp_path / ".contest" / "blend.json").exists()
    with opened(tmp_path, quick=True) as job:
        retrieval = job.stored().retrieval
    assert retrieval.depth == 50
    assert not {"als", "ease", "slim", "graph_filter"} & set(retrieval.sources)


def test_lightgbm_settings_shape_the_trees_under_any_usual_name(cli, tmp_path):
    with_lines(tmp_path, "[blend.lightgbm]\nn_estimators = 3\nnum_leaves = 2\n")
    run(cli, tmp_path, "blend", "--quick", "--estimate-only")
    with opened(tmp_path, quick=True) as job:
        forest = job.stored().models["final"].forest
    assert len(forest.features) == 3  # one split in each tree


@pytest.mark.parametrize(
    ("line", "message"), [("num_leafs = 4", "num_leaves"), ("num_leaves = 1", "num_leaves")]
)
def test_a_wrong_lightgbm_setting_is_named(cli, tmp_path, line, message):
    assert message in refusal(cli, with_lines(tmp_path, f"[blend.lightgbm]\n{line}\n"), "blend")


def test_signals_that_add_nothing_stop_proposing_but_the_charts_never_do(tmp_path):
    write(tmp_path, FILES)
    (tmp_path / "contest.toml").write_text(FILES["contest.toml"])
    with opened(tmp_path, quick=True) as job:
        cast = select_sources(job.experiment)
    assert {"popular", "same_tag"} <= set(cast.retrievers)
    assert {"item_knn", "rp3beta", "user_knn", "user_knn_all"} - set(cast.retrievers)


def test_the_newest_rows_include_ties_and_stay_within_the_mask():
    zeros = np.zeros(6, np.int32)
    events = Events(user=zeros, item=zeros, time=np.array([5.0, 1, 3, 3, 9, 2]))
    mask = np.array([1, 1, 1, 1, 0, 1], bool)
    assert np.flatnonzero(events.newest(mask, 2)).tolist() == [0, 2, 3]
    assert (events.newest(mask, 5) == mask).all()
    assert events.time.tolist() == [5, 1, 3, 3, 9, 2]


def test_sources_learn_from_the_newest_rows_and_targets_keep_their_whole_history(tmp_path):
    config = write_contest(tmp_path, scale=0.0005, n_articles=500)
    config.write_text(config.read_text() + "\n[blend]\nrows = 4000\n")
    with opened(tmp_path) as job:
        fold, events = job.experiment.targets, job.contest.dataset.events
        learned = fold.training_set().histories.events
    assert 4000 <= len(learned) < 4200
    assert len(learned) == np.count_nonzero(events.time >= learned.time.min())
    assert len(fold.queries.histories.events) == len(events) > 15_000


def test_the_synthetic_contest_is_seeded_and_says_what_it_is(tmp_path):
    def made(name, seed):
        write_contest(tmp_path / name, 0.0002, seed, n_articles=300)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first = made("first", 1)
    assert first == made("again", 1) != made("other", 2)
    assert first["contest.toml"].startswith(b"# Synthetic")
