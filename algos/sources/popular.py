"""The most popular items: overall, lately, and among users with the same facts."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates, PairScores
from algos.data.matrices import (
    identity,
    row_lengths,
    row_shares,
    row_sums,
    scaled,
    summed,
    transposed,
)
from algos.data.tags import tag_columns
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, pruned_product
from algos.sources.base import Question, Settings, Signal, Source

# Half-lives as shares of the data's span. On a year of sales: about a day, a week and a month.
_HALF_LIVES = {"newest": 1 / 300, "recent": 1 / 50, "season": 1 / 12}
_BINS = 8


class PopularSettings(Settings):
    items_per_segment: PositiveInt = 300


@dataclass(frozen=True)
class PopularityScorer:
    """One score per item, the same for each of `n_queries`."""

    scores: np.ndarray
    n_queries: int

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        """Walk only as far down the chart as the query that skips most needs."""
        depth = k if skip is None else k + int(row_lengths(skip).max(initial=0))
        everyone = csr_array(np.ones((self.n_queries, 1), np.float32))
        n_items = len(self.scores)
        chart = Candidates(np.array([0, n_items]), np.arange(n_items, dtype=np.int32), self.scores)
        whole = SparseProduct(identity(1), chart.as_sparse(n_items))
        head = whole.top(depth, prior=prior).as_sparse(n_items)
        return SparseProduct(everyone, head).top(k, skip)

    def pairs(self, wanted: Candidates) -> PairScores:
        """Look the items up."""
        return PairScores(self.scores[wanted.items])


def user_segments(train: TrainingSet) -> dict[str, csr_array]:
    """Return users x segments for each column: its tags, its words, or its numbers' octiles."""
    users = train.dataset.users
    segments = tag_columns(users)
    for name, values in users.numbers.items():
        known = np.flatnonzero(np.isfinite(values))
        # Users who are only asked about must not move the edges.
        learned = values[known[train.user_counts[known] > 0]]
        edges = np.quantile(learned, np.arange(1, _BINS) / _BINS) if len(learned) else []
        bins = np.searchsorted(edges, values[known])
        segments[name] = summed(known, bins, 1, (len(values), _BINS))
    return segments


def fit(train: TrainingSet, settings: PopularSettings) -> Arrays:
    """Count each item's users. Recent counts are shares of their total, so windows compare."""
    fitted: Arrays = {"overall": train.item_counts}
    timely = train.seen
    if train.events.time is not None:
        for name, share_of_span in _HALF_LIVES.items():
            timely = train.faded(share_of_span)
            counts = row_sums(timely.T)
            fitted[name] = counts / np.float32(max(counts.sum(dtype=np.float64), 1e-9))
    for name, segments in user_segments(train).items():
        # Small segments are shrunk, so that one shopper's basket is no chart.
        activity = segments.T @ row_sums(timely)
        members = scaled(transposed(segments), rows=1 / (activity + 50))
        fitted[f"segments.{name}"] = row_shares(segments)
        fitted[f"charts.{name}"] = pruned_product(
            members, timely, settings.items_per_segment, train.threads
        )
    return fitted


def ask(fitted: Arrays, question: Question, settings: PopularSettings) -> dict[str, Signal]:
    """Give every query the same charts, and its own segments' ones."""
    histories = question.histories
    signals = {"": Signal(PopularityScorer(fitted["overall"], len(histories)))}
    for name in _HALF_LIVES:
        if name in fitted:
            signals[name] = Signal(
                PopularityScorer(fitted[name], len(histories)), listed=name == "recent"
            )
    for key, charts in fitted.items():
        kind, _, name = key.partition(".")
        if kind == "charts":
            own = fitted[f"segments.{name}"][histories.users]
            signals[f"by_{name}"] = Signal(SparseProduct(own, charts), listed=True)
    return signals


SOURCE = Source(name="popular", settings=PopularSettings, fit=fit, ask=ask)
