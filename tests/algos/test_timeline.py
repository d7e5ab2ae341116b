"""Counts in windows of time, against plain loops."""

import numpy as np
import pytest

from algos.data.timeline import Clock, Timeline


@pytest.mark.parametrize("direction", [-1, 1])
def test_totals_and_gaps(direction):
    random = np.random.default_rng(0)
    keys, times, weights = random.integers([5, 60, 9], size=(200, 3)).T
    distinct, ticks = np.unique(times.astype(float), return_inverse=True)
    timeline = Timeline.of(Clock(distinct), keys, ticks)
    near = timeline.around(keys, ticks, direction)
    found = np.array([*near.totals(7, timeline.running(weights)), *near.gaps()]).T
    for key, time, own in zip(keys, times, found, strict=True):
        away = direction * (times - time)
        side = (keys == key) & (away > 0)
        gaps = [away[side].min(), away[side].max()] if side.any() else [np.nan] * 2
        inside = side & (away <= 7)
        assert np.array_equal(own, [inside.sum(), weights[inside].sum(), *gaps], equal_nan=True)
