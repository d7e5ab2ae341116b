"""Stop when a source of the user's looks as if it saw the rows that a hold-out hides."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algos.data.candidates import Candidates
from algos.data.matrices import column_lengths
from algos.sources import SOURCES, ConfiguredSource
from algos.splits.folds import Fold, Holdout
from blending.experiment import Experiment
from blending.rankers.linear import LinearRanker
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block, Retrieval
from blending.selection import select_sources
from contest.config import Config
from contest.pipeline.executor import CachingExecutor
from contest.plugins.suspects import STANDARD_ERRORS, leak_error, reads_outside_data, suspects

_QUERIES = 4000
_RIVALS = ("popular", "item_knn")
# In the odds of having an answer in the top k, against the best built-in source.
_TOO_GOOD = 2.5
# Against the answers that the same lists would hold if they were dealt out at random.
_TOO_BAD, _ENOUGH_BY_CHANCE = 0.2, 8
# In nats an answer, beyond all the built-in sources together.
_TOO_MUCH_GAIN = 0.1
_CHANCE_GAIN = 10  # in nats over all queries: what a few more features gain on noise
_FEWEST_QUERIES = 50
_TOO_RARE = 0.25  # how often the targets get a sure score, against the hold-out's queries


def refuse_leaky_sources(config: Config, experiment: Experiment, executor: CachingExecutor) -> None:
    """Stop for a source of the user's that is far too good, or that never lists an answer."""
    names = suspects(config, experiment.sources, "lists", "plugin")
    if not names or not experiment.holdouts:
        return
    check = _LeakCheck(config, experiment, executor)
    findings = ((name, finding) for name in names if (finding := check.finding(name)))
    slot = f"leaks/{experiment.holdouts[0].name}"
    if found := executor.remembered(slot, names, lambda: next(findings, None)):
        raise leak_error(config, *found)


def _too_good(own: float, best: float, size: int) -> bool:
    limit = _TOO_GOOD * best / (1 + (_TOO_GOOD - 1) * best)
    noise = np.sqrt((own * (1 - own) + best * (1 - best)) / size)
    return own > max(limit, best + STANDARD_ERRORS * noise)


def _avoids_answers(holdout: Holdout, lists: Candidates) -> tuple[int, float] | None:
    """A model that knows the hidden rows, and leaves out what a user has, leaves them out too."""
    held = int(lists.among(holdout.answers).sum())
    by_chance = float(column_lengths(holdout.answers)[lists.items].sum() / len(lists))
    is_odd = by_chance >= _ENOUGH_BY_CHANCE and held <= _TOO_BAD * by_chance
    return (held, by_chance) if is_odd else None


@dataclass(frozen=True)
class _LeakCheck:
    config: Config
    experiment: Experiment
    executor: CachingExecutor

    def finding(self, name: str) -> str | None:
        is_lists = "lists" in self.config.sources[name]
        return self._in_lists(name) if is_lists else self._in_plug_in(name)

    def _on_a_sample[Result](
        self, work: Callable[[Block], Result], fold: Fold, retrieval: Retrieval
    ) -> list[Result]:
        label = f"Checking for leaks: {fold.name}"
        return list(self.executor.map(work, fold, retrieval, [fold.sample(_QUERIES)], label))

    def _beside_rivals(self, *names: str) -> Retrieval:
        """Any honest model beats a few weak sources, so these take part even if switched off."""
        ours = [name for name in select_sources(self.experiment).sources if name in SOURCES]
        retrieval = self.experiment.retrieval([*ours, *names])
        rivals = {n: ConfiguredSource(SOURCES[n], SOURCES[n].settings()) for n in _RIVALS}
        return replace(retrieval, sources={**rivals, **retrieval.sources})

    @cached_property
    def _rivals(self) -> dict[str, float]:
        return self._found(self.experiment.holdouts[0], self._beside_rivals())[0]

    def _found(self, holdout: Holdout, retrieval: Retrieval) -> tuple[dict[str, float], int]:
        """Return the share of a sample of answers in each list's top k, and the sample's size."""

        def work(block: Block) -> dict[str, int]:
            return {
                name: block.eligibility.top(signal.scorer, retrieval.k).among(block.answers).sum()
                for name, signal in block.listed_signals.items()
            }

        parts = self._on_a_sample(work, holdout, retrieval)
        sizes = np.diff(holdout.answers.indptr)[holdout.sample(_QUERIES)]
        size = int(np.minimum(sizes, retrieval.k).sum())
        return {name: sum(part[name] for part in parts) / size for name in parts[0]}, size

    def _in_lists(self, name: str) -> str | None:
        retrieval, rivals = self.experiment.retrieval([name]), self._rivals
        best = max(rivals, key=rivals.__getitem__)
        for holdout in self.experiment.holdouts:
            start = f"The lists of `{name}` for {holdout.name} look as if they saw the hidden rows:"
            fitted = dict(self.executor.fit_each(holdout, retrieval.sources))[name]
            lists = Candidates.from_sparse(fitted["lists"][holdout.queries.users])
            if odd := _avoids_answers(holdout, lists):
                return (
                    f"{start} they hold {odd[0]:,} answers where chance gives {odd[1]:,.0f}, as "
                    "when a model trained on everything leaves out what users have"
                )
            found, size = self._found(holdout, retrieval)
            if _too_good(found[name], rivals[best], size):
                return (
                    f"{start} their top {retrieval.k} hold {found[name]:.1%} of the answers, and "
                    f"the best built-in source's ({best}) {rivals[best]:.1%}"
                )
        return None

    def _in_plug_in(self, name: str) -> str | None:
        """One that reads only `data` may be as good as it likes, if it is so for the targets."""
        if not (reads_outside_data(self.config, name) or self._is_sure_only_in_holdouts(name)):
            return None

        def describe(block: Block) -> TrainingRows:
            random = np.random.default_rng(block.queries.ids[0])
            return TrainingRows.of_block(block, block.candidates(), random)

        rows = self._on_a_sample(describe, self.experiment.holdouts[0], self._beside_rivals(name))
        if (size := sum(each.n_queries for each in rows)) < _FEWEST_QUERIES:
            return None
        others = [replace(own, table=own.table.where(lambda f: f.source != name)) for own in rows]
        without, every = (LinearRanker.of_rows(r, self.executor.threads) for r in (others, rows))
        if (gain := without.loss - every.loss) < _TOO_MUCH_GAIN + _CHANCE_GAIN / size:
            return None
        return (
            f"The plug-in `{name}` looks as if it saw the hidden rows: beside the built-in "
            f"sources, it makes a hold-out's answers {np.exp(gain):.2f} times as likely"
        )

    def _is_sure_only_in_holdouts(self, name: str) -> bool:
        """What a source has memorised is in the targets' histories, and of no use to them."""
        holdout, retrieval = self.experiment.holdouts[0], self.experiment.retrieval([name])
        if not retrieval.sources[name].source.has_list:
            return False

        def best(block: Block) -> Candidates:
            return block.eligibility.top(block.signals[name].scorer, 1)

        hidden, real = (
            Candidates.stack(self._on_a_sample(best, fold, retrieval))
            for fold in (holdout, self.experiment.targets)
        )
        right = hidden.scores[hidden.among(holdout.answers[holdout.sample(_QUERIES)])]
        if len(right) < _FEWEST_QUERIES:
            return False
        sure = [np.sum(each.scores >= np.median(right)) / len(each) for each in (real, hidden)]
        return bool(sure[0] < _TOO_RARE * sure[1])
