"""Forecast a job's peak memory from its sizes, and hold the job to `--memory`.

The constants are bytes, set so that the forecast lies above every measured peak.
"""

from __future__ import annotations

__lazy_modules__ = ["blending.experiment", "blending.requests.experiment", "blending.requests.keys"]

from math import ceil, log, sqrt
from typing import NamedTuple

from algos.data.tags import tag_columns
from blending.experiment import Experiment
from blending.requests.experiment import RequestExperiment
from blending.requests.keys import most_keys
from contest.errors import ContestError
from contest.loading import Contest
from contest.machine import usable_memory
from contest.progress import Progress
from contest.run_options import RunOptions

_LIBRARIES, _TORCH = 5e8, 9e8
_ROW, _FITTED_ROW, _RATING = 80, 150, 2000
_NEIGHBOURS_OF_ITEM, _NEIGHBOURS_OF_ROW, _FACTORS = 6000, 500, 1500
_SHOWN_ROW, _INDEXED_ROW = 130, 16
_WITH_AN_ORDER = 2  # `next_item` takes as much again
_BLOCK = 3e8
_VALUE = 5  # a feature as a float, and as the network's input
_FOUND_SHARE = 0.7  # of the answers among the candidates, on the high side


class Forecast(NamedTuple):
    """Bytes with one fit or block at a time, and for each further one."""

    least: float
    per_task: float


def _loaded(contest: Contest) -> float:
    return (
        _LIBRARIES + _TORCH * bool(contest.config.embeddings) + _ROW * len(contest.dataset.events)
    )


def of_lists(contest: Contest, experiment: Experiment, learning: bool) -> Forecast:
    """Add up the rows, one fold's fits, a block, the lists and, if `learning`, the sample."""
    dataset, sources = contest.dataset, experiment.sources.values()
    rows = min(len(dataset.events), experiment.targets.most_rows or len(dataset.events))
    by_order = _WITH_AN_ORDER if dataset.ordered else 1
    neighbours = min(by_order * _NEIGHBOURS_OF_ITEM * dataset.n_items, _NEIGHBOURS_OF_ROW * rows)
    task = max(_BLOCK, by_order * _FITTED_ROW * rows)
    least = _loaded(contest) + neighbours + _FACTORS * dataset.n_items + task
    least += _TORCH * any(each.source.neural for each in sources)
    least += 16 * experiment.metric.k * len(contest.targets)
    if learning and (queries := sum(len(each.queries) for each in experiment.holdouts)):
        found = _FOUND_SHARE * sum(each.answers.nnz for each in experiment.holdouts) / queries
        depth, first = experiment.retrieval([]).depth, 9 * sqrt(max(found, 1))
        sampled = min(depth, first * (1 + log(max(depth / first, 1)))) * min(found, 1)
        columns = 4 * len(tag_columns(dataset.items)) + len(dataset.items.numbers)
        usual = 30 + 20 * (dataset.ordered + bool(experiment.design.repeats))
        least += _VALUE * queries * sampled * (usual + 7 * len(sources) + 3 * columns)
    return Forecast(least, task)


def of_ratings(contest: Contest) -> Forecast:
    """The fits outweigh all else."""
    rows = len(contest.dataset.events)
    return Forecast(_loaded(contest) + _RATING * rows, _RATING * rows / 4)


def of_requests(contest: Contest, experiment: RequestExperiment) -> Forecast:
    """Add up the columns, an index for each key, and a few copies of the sample's features."""
    own, dataset = experiment.requests, contest.dataset
    of_rows = len(own.row_tags) + len(dataset.items.tags) + own.has_items
    of_requests = len(own.request_tags) + len(dataset.users.tags) + (own.users is not None)
    keys = min(of_rows * (1 + of_requests), most_keys(own))
    numbers = len(own.row_numbers) + len(dataset.items.numbers)
    features = 4 * numbers + 6 * (of_rows + of_requests) + 15 * keys + 100 * own.has_items
    features += 12 * len(experiment.sources)
    held = sum(each.nbytes for each in (*own.row_numbers.values(), *own.row_tags.values()))
    held += (_SHOWN_ROW + _INDEXED_ROW * keys + 8 * len(dataset.items.numbers)) * len(own.items)
    sampled = min(own.logged_rows.stop, experiment.settings.rows)
    return Forecast(_loaded(contest) + held + 2.5 * _VALUE * sampled * features + _BLOCK, _BLOCK)


def tasks_within(forecast: Forecast, options: RunOptions, progress: Progress) -> int:
    """Return how many fits or blocks may run at once. Stop if not even one fits in `--memory`."""
    limit = usable_memory() if options.memory is None else options.memory * 1e9
    if forecast.least > limit:
        needs = f"this job may need up to {ceil(forecast.least / 1e8) / 10:g} GB"
        remedy = (
            "To need less, give --quick, or lower `queries`, `candidates` or `rows` in [blend]."
        )
        if options.memory is not None:
            raise ContestError(f"{needs}, and --memory is {options.memory:.3g} GB. {remedy}")
        progress.note(f"This machine has {limit / 1e9:.1f} GB, and {needs}. {remedy}")
    spare = max(limit - forecast.least, 0) / max(forecast.per_task, 1)
    return int(min(1 + spare, options.threads))
