"""The settings to try for one source, read off the fields of its settings model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any, Literal, get_args, get_origin

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from contest.storage.tuned import Trial, Values

# Whole numbers are sizes (factors, neighbours, epochs), so they decide what a fit costs.
MOST_GROWTH = 3.0
_MOST_SHRINKING = 4.0
_REACH = 5.0  # of a real number, as a factor to either side of its default
_SHORTEST_SHARE = 0.05  # of the data's span, for `days`
# A draw of many settings at once nearly always spoils one of them.
_CHANGED_AT_ONCE = 3
_RANDOM_TRIALS = 5
_DRAWS = 20
_TRIALS_PER_SETTING = 20


def _rounded(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def _range(field: FieldInfo) -> BaseDistribution | None:
    """Return the values around a field's default that it allows, if it is of a kind to search."""
    kind, default = field.annotation, field.default
    if kind is bool:
        return CategoricalDistribution((False, True))
    if get_origin(kind) is Literal:
        return CategoricalDistribution(get_args(kind))
    if kind not in (int, float) or not isinstance(default, int | float) or default < 0:
        return None

    def limit(name: str, absent: float) -> float:
        return next((getattr(each, name) for each in field.metadata if hasattr(each, name)), absent)

    step = 1 if kind is int else 0.01 * (default or 1)
    low = max(limit("ge", 0), limit("gt", -inf) + step)
    high = min(limit("le", inf), limit("lt", inf) - step)
    if kind is int:
        low, high = max(low, default // _MOST_SHRINKING, 1), min(high, default * MOST_GROWTH)
        return IntDistribution(int(low), int(high), log=True) if low < high else None
    low, high = max(low, default / _REACH), min(high, default * _REACH or 1)
    return FloatDistribution(low, high, log=low > 0) if low < high else None


@dataclass(frozen=True)
class Space:
    """`Values` here hold one value for each range; for `days`, None means all."""

    current: BaseModel
    ranges: Mapping[str, BaseDistribution]
    cost: Callable[[Any], float | None]

    @classmethod
    def of(
        cls,
        current: BaseModel,
        written: Collection[str],
        span_days: float | None = None,
        cost: Callable[[Any], float | None] = lambda _: None,
    ) -> Space:
        """Leave out the `written` settings. `days` is searched if the data's span is given."""
        ranges = {name: _range(field) for name, field in type(current).model_fields.items()}
        if span_days:
            # The part of the range beyond the span is how "all days" gets its turns.
            ranges["days"] = FloatDistribution(_SHORTEST_SHARE * span_days, 2 * span_days, log=True)
        ranges.pop("once", None)  # it is about time, and not about the score
        free = {name: each for name, each in ranges.items() if each and name not in written}
        return cls(current, free, cost)

    @property
    def start(self) -> Values:
        """The current values."""
        return {name: getattr(self.current, name) for name in self.ranges}

    @property
    def defaults(self) -> Values:
        """The values with no tuning."""
        return {name: type(self.current).model_fields[name].default for name in self.ranges}

    def settings(self, values: Values) -> BaseModel:
        """Return the whole settings; raise ValidationError for values that do not go together."""
        return type(self.current).model_validate(dict(self.current) | values)

    def growth(self, values: Values) -> float:
        """Return how many times as much as the defaults these values may cost, at least 1."""
        defaults = self.defaults
        sizes = (name for name, each in self.ranges.items() if isinstance(each, IntDistribution))
        by_size = prod(max(values[name] / defaults[name], 1) for name in sizes)
        new, usual = (self.cost(self.settings(each)) for each in (values, defaults))
        return max(by_size, new / usual if new and usual else 1)

    def propose(self, trials: Sequence[Trial], random: np.random.Generator) -> Values | None:
        """Have Optuna change a few settings of the best trial. None means that the search is over.

        The answer depends only on the arguments, so a resumed search goes on as it would have.
        """
        if len(trials) > _TRIALS_PER_SETTING * len(self.ranges):
            return None
        study, best = self._study(trials, random), max(trials, key=lambda trial: trial.merit)
        for _ in range(_DRAWS):
            names = random.permutation(list(self.ranges))[: 1 + random.integers(_CHANGED_AT_ONCE)]
            drawn = study.ask({str(name): self.ranges[name] for name in names}).params
            values = best.values | {name: self._value(name, each) for name, each in drawn.items()}
            try:
                if self.growth(values) <= MOST_GROWTH and all(values != t.values for t in trials):
                    return values
            except ValidationError:
                continue
        return None

    def _value(self, name: str, drawn: Any) -> Any:
        own = self.ranges[name]
        if name == "days" and isinstance(own, FloatDistribution) and 2 * drawn >= own.high:
            return None
        return _rounded(drawn)

    def _point(self, name: str, value: Any) -> Any:
        """Return the nearest value inside the range, which is all that Optuna accepts."""
        own = self.ranges[name]
        if isinstance(own, IntDistribution | FloatDistribution):
            return own.high if value is None else min(max(value, own.low), own.high)
        return value

    def _study(self, trials: Sequence[Trial], random: np.random.Generator) -> optuna.Study:
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, multivariate=False, seed=int(random.integers(2**31))
        )
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(
            optuna.trial.create_trial(
                params={name: self._point(name, value) for name, value in trial.values.items()},
                distributions=dict(self.ranges),
                value=trial.merit,
            )
            for trial in trials
        )
        return study
