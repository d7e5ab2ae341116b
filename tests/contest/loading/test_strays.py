"""A time or a rating that lies far from all the others changes nothing else."""

import numpy as np
import pytest

from submissions.errors import FileError
from tests.support.folder import TABLE

TIMED = TABLE + 'time = "time"\n'
RATED = TABLE + 'rating = "r"\n'
DAY = 86_400


def events(folder, config, log):
    return folder.load(config, log_csv=log.to_csv(index=False)).dataset.events


@pytest.mark.parametrize(
    ("rows", "value"),
    [(1, 1_740_000_000), (3, 1_710_000_000), (1, 4_100_000_000), (1, 0), (900, 0)],
)
def test_stray_times_are_moved_to_the_nearer_end(folder, log, rows, value):
    usual = log.time[rows:]
    log.loc[: rows - 1, "time"] = value
    times = events(folder, TIMED, log).time
    assert (len(times), times.min(), times.max()) == (len(log), usual.min(), usual.max())
    assert "log.csv, line 2: time" in folder.notes
    assert value in events(folder, TIMED + "keep_outliers = true", log).time


def test_strays_at_several_distances_are_all_found(folder, log):
    end = log.time[2:].max()
    log.loc[:1, "time"] = [end + 400 * DAY, end + 40 * DAY]
    assert events(folder, TIMED, log).time.max() == end


@pytest.mark.parametrize("rows", [40, 900])
def test_many_late_times_are_an_error(folder, log, rows):
    log.loc[5 : 4 + rows, "time"] = 4_100_000_000
    with pytest.raises(FileError, match=r"line 7: time .* far later .*keep_outliers"):
        events(folder, TIMED, log)


@pytest.mark.parametrize("seed", range(8))
def test_growth_a_fading_tail_and_two_seasons_are_left_alone(folder, log, seed):
    random = np.random.default_rng(seed)
    spread = random.exponential(30 * DAY, len(log)).round()
    seasons = log.time + 365 * DAY * (random.random(len(log)) < 0.3)
    for times in (1.7e9 - spread, 1.7e9 + spread // DAY * DAY, seasons):
        found = events(folder, TIMED, log.assign(time=np.int64(times))).time
        assert np.array_equal(np.sort(found), np.sort(times))


@pytest.mark.parametrize(("rows", "value"), [(1, -999), (800, -999), (2, 45), (100, 99)])
def test_a_rating_off_the_scale_is_no_rating(folder, log, rows, value):
    log.loc[: rows - 1, "r"] = value
    ratings = events(folder, RATED, log).rating
    assert (len(ratings), ratings.min(), ratings.max()) == (len(log), 1, 5)
    config = (
        RATED.replace("map@3", "rmse") + '[targets]\npath = "log.csv"\nuser = "user"\nitem = "item"'
    )
    assert sorted(events(folder, config, log).rating) == sorted(log.r[rows:])
    assert "outside the scale of 1 to 5" in folder.notes


@pytest.mark.parametrize("seed", range(5))
def test_long_tails_and_uneven_scales_are_left_alone(folder, log, seed):
    random = np.random.default_rng(seed)
    size = len(log)
    for values in (
        random.zipf(2.0, size),
        random.choice([0, 1, 10], size, p=[0.6, 0.3, 0.1]),
        random.choice([1, 2, 3, 5, 10], size),
        random.choice([0, 100], size),
    ):
        assert sorted(events(folder, RATED, log.assign(r=values)).rating) == sorted(values)
