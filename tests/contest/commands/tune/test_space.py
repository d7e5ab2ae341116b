"""Search spaces come from settings models, and keep a trial's cost in bounds."""

from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, model_validator

from algos.ratings import MODELS
from algos.sources import SOURCES
from contest.commands.tune.space import Space
from contest.storage.tuned import Trial


class Knobs(BaseModel):
    enabled: bool | None = None
    days: PositiveFloat | None = None
    factors: PositiveInt = 100
    epochs: int = Field(8, ge=4, lt=13)
    fixed: int = Field(0, ge=0, le=0)
    penalty: PositiveFloat = 10.0
    share: float = Field(0.5, ge=0, le=1)
    boost: float = 0.0
    norm: Literal["l1", "l2"] = "l2"
    bias: bool = True
    names: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _l1_needs_bias(self):
        if self.norm == "l1" and not self.bias:
            raise ValueError("l1 needs bias")
        return self


def search(space, gain, count):
    trials = [Trial(values=space.start, gain=gain(space.start), seconds=0)]
    while len(trials) <= count:
        if (values := space.propose(trials, np.random.default_rng(len(trials)))) is None:
            break
        trials.append(Trial(values=values, gain=gain(values), seconds=0))
    return trials


def test_ranges_lie_around_the_defaults_and_inside_the_bounds():
    ranges = Space.of(Knobs(factors=250), written=["bias"], span_days=100).ranges
    assert {name: getattr(r, "choices", None) or (r.low, r.high) for name, r in ranges.items()} == {
        "days": (5, 200),
        "factors": (25, 300),
        "epochs": (4, 12),
        "penalty": (2, 50),
        "share": (0.1, 1),
        "boost": (0, 1),
        "norm": ("l1", "l2"),
    }


def test_proposals_are_valid_new_and_at_most_three_times_as_costly():
    space = Space.of(Knobs(), [], span_days=100, cost=lambda knobs: knobs.factors**3)
    trials = search(space, lambda values: values["factors"] * values["epochs"], 40)
    assert len({trial.model_dump_json(include={"values"}) for trial in trials}) == 41
    settings = [space.settings(trial.values) for trial in trials]
    assert 100 < max(each.factors for each in settings) <= 144
    assert all(each.days is None or each.days <= 100 for each in settings)


def test_the_search_finds_a_peak_and_passes_over_failures():
    def gain(values):
        return None if values["penalty"] < 4 else -(np.log(values["penalty"] / 30) ** 2)

    space = Space.of(Knobs(), set(Knobs.model_fields) - {"penalty"})
    trials = search(space, gain, 100)
    assert len(trials) == 21
    assert max(trials, key=lambda each: each.merit).values["penalty"] == pytest.approx(30, rel=0.1)


def test_a_small_space_runs_out():
    space = Space.of(Knobs(), set(Knobs.model_fields) - {"bias"})
    assert [trial.values["bias"] for trial in search(space, lambda _: 0, 9)] == [True, False]


@pytest.mark.parametrize("model", [*(each.settings for each in SOURCES.values()), *MODELS.values()])
def test_every_source_accepts_both_ends_of_its_ranges(model):
    space = Space.of(model(), [])
    for name, each in space.ranges.items():
        for end in getattr(each, "choices", None) or (each.low, each.high):
            assert getattr(space.settings({name: end}), name) == end
