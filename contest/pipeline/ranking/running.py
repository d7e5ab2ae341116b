"""Run sources on their own: write their lists for the targets, and measure them on a hold-out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from algos import diversity
from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from algos.filters import FILTERS
from algos.sources import with_dependencies
from algos.sources.base import Question, Signal
from blending.retrieval.block import Block, Retrieval
from blending.selection import costly, select_sources
from blending.validation.scoring import found_alone, numerators, validation_queries
from contest.errors import ContestError
from contest.pipeline.candidate_files import CandidateFile
from contest.pipeline.planning import unknown_source
from contest.results import SourceResult, SourcesResult

if TYPE_CHECKING:
    from contest.pipeline.ranking.job import RankingJob

MOST_TARGETS = 200_000
_MEASURED_QUERIES = 4000

Figures = dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class _Lister:
    """Makes a block's lists. It is small, so it can be sent to a cluster."""

    shown: Sequence[str]  # the retrieval's other sources are only built on
    then: Sequence[str] = ()

    def _after_steps(self, lists: Candidates, block: Block) -> Candidates:
        if not self.then:
            return lists
        lists = lists.rescored(np.maximum(lists.scores, 0))
        for step in self.then:
            if step in FILTERS:
                lists = FILTERS[step].apply(lists, block.histories, block.catalogue["counts"])
            else:
                usual = diversity.default_strengths(block.histories.dataset.items, block.main_tags)
                lists = diversity.rerank(lists, block.main_tags, usual)
        return lists.best()

    def lists(self, block: Block) -> Iterator[tuple[str, Candidates, float]]:
        """Yield each listed signal's name, its lists best first, and the seconds they took."""
        signals: dict[str, Signal] = {}
        for source, configured in block.retrieval.sources.items():
            started = perf_counter()
            own = configured.ask(Question(block.histories, block.fitted, signals))
            signals |= own
            for name, signal in own.items():
                if signal.listed and source in self.shown:
                    lists = block.eligibility.top(signal.scorer, block.retrieval.proposals)
                    yield name, self._after_steps(lists, block), perf_counter() - started
                    started = perf_counter()


@dataclass(frozen=True)
class _Run:
    job: RankingJob
    retrieval: Retrieval
    lister: _Lister
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def write(self, all_users: bool) -> dict[str, Path]:
        """Write each listed signal's lists for the targets, and return the files."""
        job, fold, lister = self.job, self.job.experiment.targets, self.lister
        ids = fold.queries.ids
        if len(ids) > MOST_TARGETS and not all_users:
            job.progress.note(
                f"The candidate files hold a sample of {MOST_TARGETS:,} of the {len(ids):,} "
                "targets. Give --all-users for everyone; `blend` always answers for all."
            )
            ids = fold.sample(MOST_TARGETS)
        files: dict[str, CandidateFile] = {}
        with ExitStack() as stack:
            for users, results in job.executor.map(
                lambda block: (block.queries.users, list(lister.lists(block))),
                *(fold, self.retrieval, [ids], "Listing the targets"),
                portable=True,
            ):
                for name, lists, seconds in results:
                    if name not in files:
                        opened = CandidateFile.open(job.contest, job.workspace, name, job.progress)
                        files[name] = stack.enter_context(opened)
                        self.seconds[name] = job.executor.seconds.get((fold.name, name), 0)
                    files[name].add(users, lists)
                    self.seconds[name] += seconds / job.executor.threads
        return {name: file.path for name, file in files.items()}

    def measure(self) -> Figures:
        """Return each listed signal's score, recall and added recall on the newest hold-out."""
        experiment, lister = self.job.experiment, self.lister
        if not experiment.holdouts:
            self.job.progress.note("No user has a row to hide, so nothing can be measured.")
            return {}
        holdout, metric = experiment.holdouts[0], experiment.metric
        queries, label = holdout.sample(_MEASURED_QUERIES), "Measuring on a hold-out"

        def work(block: Block) -> dict[str, tuple[np.ndarray, np.ndarray]]:
            each_answer = Candidates.from_sparse(block.answers)
            return {
                name: (
                    numerators(lists, block.answers, metric),
                    each_answer.among(lists.as_sparse(block.answers.shape[1])),
                )
                for name, lists, _ in lister.lists(block)
            }

        parts = list(
            self.job.executor.map(work, holdout, self.retrieval, [queries], label, portable=True)
        )
        estimator = experiment.estimator(validation_queries(holdout, queries, metric))
        weights = np.repeat(estimator.weights, row_lengths(holdout.answers)[queries])
        found = {name: np.concatenate([part[name][1] for part in parts]) for name in parts[0]}
        alone = found_alone(found)
        figures: Figures = {}
        for name, own in found.items():
            figures[name] = {
                "score": estimator.score(np.concatenate([part[name][0] for part in parts])),
                "recall": float(np.average(own, weights=weights)),
                "added_recall": float(np.average(alone[name], weights=weights))
                if len(lister.shown) > 1
                else None,
            }
        return figures

    def result(self, all_users: bool, skipped: dict[str, str]) -> SourcesResult:
        with self.job.executor.fitting_ahead(self.job.experiment.holdouts, self.retrieval.sources):
            files = self.write(all_users)
        figures = self.measure()
        sources = [
            SourceResult(
                name=name,
                seconds=self.seconds[name],
                file=file,
                **figures.get(name, {"score": None}),
            )
            for name, file in files.items()
        ]
        return SourcesResult(
            metric=str(self.job.experiment.metric), sources=sources, skipped=skipped
        )


def run_all(job: RankingJob, all_users: bool) -> SourcesResult:
    """Run every source that the data supports and that is worth its time."""
    experiment, known = job.experiment, job.experiment.sources
    sure = [name for name in known if name not in costly(known) and known[name].source.has_list]
    with job.executor.fitting_ahead([experiment.targets], with_dependencies(known, sure)):
        selected = select_sources(experiment)
    listing = [name for name in selected.sources if known[name].source.has_list]
    run = _Run(job, experiment.retrieval(listing), _Lister(listing))
    return run.result(all_users, experiment.skipped | selected.dropped)


def _check_step(job: RankingJob, step: str) -> None:
    dataset = job.contest.dataset
    if step in FILTERS:
        needed = FILTERS[step].missing(dataset)
    elif step == "diversity":
        needed = None if dataset.items.tags else "item tags"
    else:
        raise ContestError(
            f"--then: there is no step `{step}`. Use {', '.join(FILTERS)} or diversity."
        )
    if needed:
        raise ContestError(
            f"--then: `{step}` needs {needed}. Add them under [[items]], or leave it out."
        )


def run_one(job: RankingJob, name: str, then: Sequence[str], all_users: bool) -> SourcesResult:
    """Run one source, passing its lists through filters and diversity at their usual strengths."""
    sources, known = job.experiment.sources, [*job.experiment.sources, *job.experiment.skipped]
    if name not in known:
        raise ContestError(unknown_source(name, known))
    if name in job.experiment.skipped:
        raise job.contest.config.error(
            f"`{name}` cannot run: {job.experiment.skipped[name]}. Change that, or run another.",
            "sources",
            name,
        )
    if not sources[name].source.has_list:
        raise ContestError(f"`{name}` is a feature and has no list. Try it with `contest blend`.")
    for step in then:
        _check_step(job, step)
    run = _Run(
        job, job.experiment.retrieval(with_dependencies(sources, [name])), _Lister([name], then)
    )
    return run.result(all_users, {})
