"""Run sources on their own: write their lists for the targets, and measure them on a hold-out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import numpy as np

from algos import diversity
from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from algos.filters import FILTERS
from algos.sources import with_dependencies
from algos.sources.base import Question, Signal
from blending.features.items import section
from blending.retrieval.block import Block, Retrieval
from blending.validation.scoring import numerators, validation_queries
from contest.errors import ContestError
from contest.pipeline.candidate_files import CandidateFile
from contest.pipeline.planning import unknown_source
from contest.pipeline.ranking.selection import costly, select_sources
from contest.pipeline.ranking.stages import Stages
from contest.results import SourceResult, SourcesResult
from contest.storage.workspace import Workspace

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
                tags = section(block.catalogue, "main_tag")
                lists = diversity.rerank(lists, tags, diversity.default_strengths(tags))
        return lists.best()

    def lists(self, block: Block) -> Iterator[tuple[str, Candidates, float]]:
        """Yield each listed signal's name, its lists best first, and the seconds they took."""
        signals: dict[str, Signal] = {}
        for source, configured in block.retrieval.plan.items():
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
    stages: Stages
    retrieval: Retrieval
    lister: _Lister
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def write(self, workspace: Workspace, all_users: bool) -> dict[str, Path]:
        """Write each listed signal's lists for the targets, and return the files."""
        stages, stage, lister = self.stages, self.stages.real, self.lister
        queries = np.arange(len(stage.queries))
        if len(queries) > MOST_TARGETS and not all_users:
            stages.progress.note(
                f"The candidate files hold a sample of {MOST_TARGETS:,} of the {len(queries):,} "
                "targets. Give --all-users for everyone; `blend` always answers for all."
            )
            queries = stage.sample(MOST_TARGETS)
        files: dict[str, CandidateFile] = {}
        with ExitStack() as stack:
            for users, results in stage.map(
                lambda block, _: (block.histories.users, list(lister.lists(block))),
                self.retrieval,
                [queries],
                "Listing the targets",
                self.seconds,
                portable=True,
            ):
                for name, lists, seconds in results:
                    if name not in files:
                        opened = CandidateFile.open(
                            stages.contest, workspace, name, stages.progress
                        )
                        files[name] = stack.enter_context(opened)
                    files[name].add(users, lists)
                    self.seconds[name] += seconds / stages.threads
        return {name: file.path for name, file in files.items()}

    def measure(self) -> Figures:
        """Return each listed signal's score, recall and added recall on the newest hold-out."""
        if not self.stages.holdouts:
            self.stages.progress.note("No user has a row to hide, so nothing can be measured.")
            return {}
        (holdout, stage), metric = self.stages.holdouts[0], self.stages.setup.metric
        queries, lister, all_answers = stage.sample(_MEASURED_QUERIES), self.lister, holdout.answers

        def work(block: Block, positions: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
            answers = all_answers[positions]
            each_answer = Candidates.from_sparse(answers)
            return {
                name: (
                    numerators(lists.take(lists.places < metric.k), answers, metric),
                    each_answer.among(lists.as_sparse(answers.shape[1])),
                )
                for name, lists, _ in lister.lists(block)
            }

        parts = list(
            stage.map(work, self.retrieval, [queries], "Measuring on a hold-out", portable=True)
        )
        estimator = self.stages.estimator(validation_queries(holdout, 0, queries, metric))
        weights = np.repeat(estimator.weights, row_lengths(holdout.answers)[queries])
        found = {name: np.concatenate([part[name][1] for part in parts]) for name in parts[0]}
        # A source's further lists, such as one per tag column, are parts of it and not rivals.
        finders = np.sum([found[name] for name in lister.shown], axis=0)
        figures: Figures = {}
        for name, own in found.items():
            alone = own & (finders - found[name.partition(".")[0]] == 0)
            figures[name] = {
                "score": estimator.score(np.concatenate([part[name][0] for part in parts])),
                "recall": float(np.average(own, weights=weights)),
                "added_recall": float(np.average(alone, weights=weights))
                if len(lister.shown) > 1
                else None,
            }
        return figures

    def result(
        self, workspace: Workspace, all_users: bool, skipped: dict[str, str]
    ) -> SourcesResult:
        with self.stages.fitting_next(range(len(self.stages.holdouts)), self.retrieval.plan):
            files = self.write(workspace, all_users)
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
        return SourcesResult(metric=str(self.stages.setup.metric), sources=sources, skipped=skipped)


def run_all(stages: Stages, workspace: Workspace, all_users: bool) -> SourcesResult:
    """Run every source that the data supports and that earns its cost."""
    plan = stages.setup.sources
    sure = [name for name in plan if name not in costly(plan) and plan[name].source.has_list]
    with stages.real.fitting_ahead(with_dependencies(plan, sure)):
        selected = select_sources(stages)
    listing = [name for name in selected.sources if stages.setup.sources[name].source.has_list]
    run = _Run(stages, stages.setup.retrieval(listing), _Lister(listing))
    return run.result(workspace, all_users, stages.setup.skipped | selected.dropped)


def _check_step(stages: Stages, step: str) -> None:
    dataset = stages.contest.dataset
    if step in FILTERS:
        lacking = FILTERS[step].missing(dataset)
    elif step == "diversity":
        lacking = None if dataset.items.tags else "item tags"
    else:
        raise ContestError(
            f"--then: there is no step `{step}`. Use {', '.join(FILTERS)} or diversity."
        )
    if lacking:
        raise ContestError(
            f"--then: `{step}` needs {lacking}. Add them under [[items]], or leave it out."
        )


def run_one(
    stages: Stages, workspace: Workspace, name: str, then: Sequence[str], all_users: bool
) -> SourcesResult:
    """Run one source, passing its lists through filters and diversity at their usual strengths."""
    plan, known = stages.setup.sources, [*stages.setup.sources, *stages.setup.skipped]
    if name not in known:
        raise ContestError(unknown_source(name, known))
    if name in stages.setup.skipped:
        raise stages.contest.config.error(
            f"`{name}` cannot run: {stages.setup.skipped[name]}. Change that, or run another.",
            "sources",
            name,
        )
    if not plan[name].source.has_list:
        raise ContestError(f"`{name}` is a feature and has no list. Try it with `contest blend`.")
    for step in then:
        _check_step(stages, step)
    run = _Run(
        stages, stages.setup.retrieval(with_dependencies(plan, [name])), _Lister([name], then)
    )
    return run.result(workspace, all_users, {})
