"""How long a search may go on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from time import monotonic

_USUAL_MINUTES = 10.0


class OutOfTime(Exception):
    """The time ran out before the search could start."""


@dataclass
class Budget:
    """Minutes from its making, a number of trials, or whichever ends first."""

    minutes: float | None = None
    trials: int | None = None
    clock: Callable[[], float] = monotonic
    started: float = field(init=False)

    def __post_init__(self) -> None:
        self.started = self.clock()
        if not (self.minutes or self.trials):
            self.minutes = _USUAL_MINUTES

    @property
    def spent(self) -> float:
        """Seconds so far."""
        return self.clock() - self.started

    @property
    def left(self) -> float:
        """Seconds to go."""
        return inf if self.minutes is None else 60 * self.minutes - self.spent

    def check(self) -> None:
        """Stop the preparations if the time is up."""
        if self.left <= 0:
            raise OutOfTime
