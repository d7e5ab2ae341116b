"""Count what shares a key with a row, such as its item, in windows of time before or after it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_TICK_BITS = 32


@dataclass(frozen=True)
class Clock:
    """The distinct times of a log. A tick is a position among them."""

    times: np.ndarray

    def moved(self, ticks: np.ndarray, seconds: float) -> np.ndarray:
        """Return the first tick of a window that reaches back, or that after one reaching ahead."""
        return np.searchsorted(
            self.times, self.times + seconds, "left" if seconds < 0 else "right"
        )[ticks]


@dataclass(frozen=True)
class Timeline:
    """Events sorted by key and then by time."""

    clock: Clock
    stamps: np.ndarray  # each event's key and tick as one int64, ascending
    order: np.ndarray | None  # which of the given events each is

    @classmethod
    def of(
        cls, clock: Clock, keys: np.ndarray, ticks: np.ndarray, weighed: bool = True
    ) -> Timeline:
        """Sort events whose keys are below 2**31. It is quicker if they are never `weighed`."""
        stamps = keys.astype(np.int64) << _TICK_BITS | ticks
        if not weighed:
            stamps.sort()
            return cls(clock, stamps, None)
        order = np.argsort(stamps).astype(np.int32)
        return cls(clock, stamps[order], order)

    def running(self, weights: np.ndarray) -> np.ndarray:
        """Return the running total of whole-number weights, whose differences are exact."""
        assert self.order is not None
        return np.append(0, np.cumsum(weights[self.order], dtype=np.int64))

    def around(self, keys: np.ndarray, ticks: np.ndarray, direction: int) -> Neighbours:
        """Look before (-1) or after (1) each of some moments. The moment itself is in neither."""
        stamps = keys.astype(np.int64) << _TICK_BITS | ticks
        order = np.argsort(stamps)  # searches that go in order stay in the processor's cache
        return Neighbours(self, stamps[order], order, direction)


@dataclass(frozen=True)
class Neighbours:
    """The events on one side of each of some moments, among those with its key."""

    timeline: Timeline
    stamps: np.ndarray
    order: np.ndarray
    direction: int

    @cached_property
    def _ticks(self) -> np.ndarray:
        return self.stamps & (1 << _TICK_BITS) - 1

    @cached_property
    def _near(self) -> np.ndarray:
        return np.searchsorted(self.timeline.stamps, self.stamps + (self.direction > 0))

    def _edge(self, seconds: float) -> np.ndarray:
        ticks = self.timeline.clock.moved(self._ticks, self.direction * seconds)
        return np.searchsorted(self.timeline.stamps, self.stamps - self._ticks + ticks)

    def _unsorted(self, values: np.ndarray) -> np.ndarray:
        result = np.empty(len(values), np.float32)
        result[self.order] = values
        return result

    def totals(self, seconds: float, *running: np.ndarray) -> list[np.ndarray]:
        """Return the number of events within a window, and then each weight's total over them."""
        edge = self._edge(seconds)
        sums = (edge - self._near, *(each[edge] - each[self._near] for each in running))
        return [self._unsorted(self.direction * each) for each in sums]

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the seconds to the nearest event and to the farthest; NaN if there is none."""
        stamps, times, edge = self.timeline.stamps, self.timeline.clock.times, self._edge(np.inf)
        near, far = (self._near - 1, edge) if self.direction < 0 else (self._near, edge - 1)

        def seconds_to(events: np.ndarray) -> np.ndarray:
            ticks = stamps.take(events, mode="clip") & (1 << _TICK_BITS) - 1
            seconds = np.abs(times[ticks] - times[self._ticks])
            return self._unsorted(np.where(edge == self._near, np.nan, seconds))

        return seconds_to(near), seconds_to(far)
