"""The features of shown rows: the log's columns, counts in windows of time, and click rates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from algos.data.candidates import Candidates
from algos.data.requests import Requests
from algos.data.timeline import Clock, Timeline
from algos.splits.request_folds import RequestFold
from blending.features.table import UNKNOWN, Columns, Feature
from blending.requests.keys import ITEM, USER, Key, LogColumns
from blending.requests.traces import UNIT, Trace, traces

# As shares of the log's span. For a week: 10 minutes, 34 minutes, 2, 6 and 17 hours, and 2 days.
_WINDOWS = (1 / 1000, 1 / 300, 1 / 100, 1 / 30, 1 / 10, 1 / 3.5)
_FEW_VALUES = 50  # with no more, a column's counts only follow the whole log's traffic

Task = Callable[[], Columns]


def _feature(name: str, column: str) -> Feature:
    return Feature(name, "request", name, column=column)


def within_list(
    feature: Feature, values: np.ndarray, lists: Candidates, *, wide: bool = False
) -> Columns:
    """Yield a number, its rank in its list from 0 to 1, and its distance from the list's mean.

    Counts differ by ratios, so their distance is that of logarithms. A `wide` view, for the
    user's own numbers, is in their unit, and adds the distances from the list's ends.
    """
    values = values.astype(np.float32)
    known, filled = ~np.isnan(values), np.fmax(values, UNKNOWN)
    above, below = (lists.rescored(sign * filled).ranks() for sign in (1, -1))
    share = 0.5 + (below - above) / lists.spread(2 * np.maximum(lists.lengths - 1, 1))
    base = feature.subject
    yield feature, values
    yield feature._replace(name=f"{base}:rank", kind="share"), share.astype(np.float32)
    scaled = values if wide else np.arcsinh(values)
    low, high = (lists.spread(lists.reduce(end, values, np.nan)) for end in (np.fmin, np.fmax))
    total, count = (lists.reduce(np.add, 1.0 * x) for x in (np.where(known, scaled, 0), known))
    # Exactly 0 in a list that is all alike: rounding would make a constant look like a signal.
    distance = (scaled - lists.spread(total / np.maximum(count, 1))) * (high > low)
    yield feature._replace(name=f"{base}:against_mean"), distance.astype(np.float32)
    if wide:
        yield feature._replace(name=f"{base}:within_range"), (values - low) / (high - low + 1e-30)


@dataclass(frozen=True)
class Describer:
    """Only with `look_ahead` does a feature read a request that is later than its own."""

    columns: LogColumns
    look_ahead: bool
    # Sorted once, because the targets are described a part at a time.
    _indexes: dict[Key, tuple[np.ndarray, Timeline | None]] = field(default_factory=dict)
    # For the same reason, each key's rates under the labels that the latest fold knew.
    _rate_tables: dict[Key, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @property
    def requests(self) -> Requests:
        """The log and the targets."""
        return self.columns.requests

    @cached_property
    def _time(self) -> tuple[Clock, np.ndarray]:
        assert self.requests.times is not None
        times, ticks = np.unique(self.requests.times, return_inverse=True)
        return Clock(times), ticks

    @cached_property
    def _all_requests(self) -> Timeline:
        clock, ticks = self._time
        return Timeline.of(clock, np.zeros(len(ticks), np.int32), ticks)

    @cached_property
    def _windows(self) -> dict[str, float]:
        assert self.requests.times is not None
        span = max(np.ptp(self.requests.times[: self.requests.n_logged]), 1e-6)
        return {_duration(share * span): share * span for share in _WINDOWS}

    @property
    def _directions(self) -> dict[str, int]:
        return {"before": -1, "after": 1} if self.look_ahead else {"before": -1}

    def tasks(self, fold: RequestFold, ids: np.ndarray) -> Iterator[Task]:
        """Yield independent pieces of work that together describe these requests' rows."""
        lists, rows, columns = self.requests.lists(ids), self.requests.rows_of(ids), self.columns
        yield partial(self._of_requests, ids, lists)
        for name in columns.row_numbers:
            yield partial(self._of_number, name, rows, lists)
        yield partial(self._levels, rows)
        for key in columns.row_keys:
            yield partial(self._by_key, key, fold, rows, lists)
        if self.requests.times is not None and (ITEM,) in columns.row_keys:
            yield from (partial(self._recent_means, name, rows, lists) for name in self._traces)

    def _of_number(self, name: str, rows: np.ndarray, lists: Candidates) -> Columns:
        values = self.columns.row_numbers[name][rows]
        return within_list(_feature(name, name), values, lists, wide=True)

    @cached_property
    def _traces(self) -> dict[str, Trace]:
        timeline = self._index((ITEM,))[1]
        assert timeline is not None
        return dict(traces(self.requests, timeline, self._time[1]))

    def _recent_means(self, name: str, rows: np.ndarray, lists: Candidates) -> Columns:
        own, (timeline, *running) = self.requests, self._traces[name]
        for side, direction in self._directions.items():
            near = timeline.around(own.items[rows] + 1, self._time[1][own.owners[rows]], direction)
            for label, seconds in list(self._windows.items())[1::2]:
                _, total, weight = near.totals(seconds, *running)
                feature = _feature(f"{ITEM}:{name} {label} {side}", ITEM)
                yield from within_list(feature, 10 * total / (weight + UNIT), lists)

    def _of_requests(self, ids: np.ndarray, lists: Candidates) -> Columns:
        for name, values in self.columns.request_numbers.items():
            yield _feature(name, name), lists.spread(values[ids])
        if self.requests.times is None:
            return
        clock, ticks = self._time
        for name in self.columns.request_keys:
            if len(self.columns.counts[name]) - 1 <= _FEW_VALUES:
                continue
            codes = self.columns.request_tags[name].astype(np.int32) + 1
            timeline = Timeline.of(clock, codes, ticks)
            for side, direction in self._directions.items():
                near = timeline.around(codes[ids], ticks[ids], direction)
                label, seconds = list(self._windows.items())[2]
                views = {f"requests {label}": near.totals(seconds)[0], "gap": near.gaps()[0]}
                for view, values in views.items():
                    own = np.where(codes[ids] > 0, values, np.nan)
                    yield _feature(f"{name}:{view} {side}", name), lists.spread(own)

    def _levels(self, rows: np.ndarray) -> Columns:
        """A category is never a number: each common one is a 0 or 1 of its own."""
        for name, levels in self.columns.levels.items():
            values = self.columns.values(name, rows)
            for place, level in enumerate(levels, 1):
                yield _feature(f"{name}:is value {place}", name), values == level

    def _by_key(self, key: Key, fold: RequestFold, rows: np.ndarray, lists: Candidates) -> Columns:
        (codes, timeline), name = self._index(key), "+".join(key)
        views = [*self._rates(key, fold, rows)]
        if timeline is not None:
            views += self._counts(key, codes, timeline, rows)
        for view, values in views:
            own = np.where(codes[rows] > 0, values, np.nan)
            yield from within_list(_feature(f"{name}:{view}", name), own, lists)

    def _index(self, key: Key) -> tuple[np.ndarray, Timeline | None]:
        if key not in self._indexes:
            codes, timeline = self.columns.codes(key), None
            if self.requests.times is not None:
                clock, ticks = self._time
                timeline = Timeline.of(clock, codes, ticks[self.requests.owners], key == (ITEM,))
            self._indexes[key] = codes, timeline
        return self._indexes[key]

    @cached_property
    def _expected(self) -> np.ndarray:
        """For each logged row, the mean label of its list."""
        own, rows = self.requests, self.requests.logged_rows
        return (np.bincount(own.owners[rows], own.labels[rows]) / own.sizes[: own.n_logged])[
            own.owners[rows]
        ]

    def _rates(
        self, key: Key, fold: RequestFold, rows: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Compare the known labels under each key with what their lists would give by chance."""
        own, codes = self.requests, self._index(key)[0]
        if key not in self._rate_tables or self._rate_tables[key][0] is not fold.known:
            known, logged = np.repeat(fold.known, own.sizes[: own.n_logged]), own.logged_rows
            values, size = codes[logged][known].astype(np.intp), codes.max() + 1
            got, expected = (
                np.bincount(values, each[known], size)
                for each in (own.labels[logged], self._expected)
            )
            shown = np.bincount(values, minlength=size) / max(fold.known.mean(), 1e-9)
            table = np.array([(got + 1) / (expected + 1), shown], np.float32)
            self._rate_tables[key] = fold.known, table
        table = self._rate_tables[key][1]
        return zip(("click rate", "labelled rows"), table[:, codes[rows]], strict=True)

    def _counts(
        self, key: Key, codes: np.ndarray, timeline: Timeline, rows: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        own, request_ticks = self.requests, self._time[1]
        ticks, windows = request_ticks[own.owners[rows]], list(self._windows.items())
        attention = timeline.running((UNIT // own.sizes)[own.owners]) if key == (ITEM,) else None
        for side, direction in self._directions.items():
            near = timeline.around(codes[rows], ticks, direction)
            # Longer spans grow with the log, so the targets' would lie beyond any that was learned.
            gap, age = np.minimum(near.gaps(), np.float32(windows[-1][1]))
            yield f"gap {side}", gap
            if key in ((ITEM,), (USER, ITEM)):
                yield f"farthest {side}", age
            if attention is None:
                for label, seconds in windows[:: 2 if key == (USER, ITEM) else 3]:
                    yield f"shown {label} {side}", near.totals(seconds)[0]
                continue
            traffic = self._all_requests.around(np.zeros(len(rows), np.int32), ticks, direction)
            rates = []
            for label, seconds in windows:
                count, weight = near.totals(seconds, attention)
                rates.append(100 * count / (traffic.totals(seconds)[0] + 5))
                yield f"shown {label} {side}", rates[-1]
                if len(rates) > 2:
                    yield f"trend {label} {side}", np.log((rates[-3] + 0.5) / (rates[-1] + 0.5))
                yield f"attention {label} {side}", 10 * (weight / UNIT + 0.1) / (count + 1)


def _duration(seconds: float) -> str:
    unit, size = next(
        ((u, s) for u, s in (("d", 86_400), ("h", 3600), ("m", 60)) if seconds >= s), ("s", 1)
    )
    return f"{seconds / size:.3g}{unit}"
