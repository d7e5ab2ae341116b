"""Turn the scores that a user's own ranker gave the exported rows into lists and validations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from algos.data.arrays import stacked
from algos.data.candidates import spans
from algos.splits.folds import Holdout
from blending.bias import measure_bias
from blending.blend import Blend
from blending.features.table import FeatureTable
from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker
from blending.retrieval.block import Block, Retrieval
from blending.train import validated
from blending.validation.result import Validation
from blending.validation.scoring import Shortlists, baselines, validation_queries
from contest.errors import ContestError
from contest.pipeline.ranking.exported_rows import TARGETS_FOLD, Origin, current_retrieval
from contest.plugins.scored_rows import ScoredRows, read_scored_rows, shape_of
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import among, pair_codes
from submissions.tables.text import shown

if TYPE_CHECKING:
    from contest.pipeline.ranking.job import RankingJob

_AS_SCORED = GroupRanker(method="scores")
# How much of the way from a reference to a perfect ranking is too far for an honest ranker.
_TOO_FAR_PAST_BLEND, _TOO_FAR_PAST_SOURCE = 0.15, 0.75
_STANDARD_ERRORS = 3


def outside_scores(job: RankingJob, path: Path) -> tuple[Blend, np.ndarray]:
    """Rank the validation users' and the targets' candidates by the file's scores.

    The file has `fold`, `user`, `item` and `score`; scores of training rows are passed over.
    Only the order within a user matters, and a tie goes to the candidate that fusion prefers.
    """
    rows = read_scored_rows(job.contest, shape_of(job.contest, path), ["fold"])
    experiment, (retrieval, stored) = job.experiment, current_retrieval(job)
    file = _File(job, retrieval, path, rows, parse_numbers(rows.table, "fold", required=True))
    file.check_folds()
    parts = [part for holdout in experiment.holdouts for part in file.shortlists(holdout)]
    by_group = {name: [own for group, own in parts if group == name] for name in GROUPS}
    shortlists = {name: stacked(own) for name, own in by_group.items() if own}
    rankers = dict.fromkeys(GROUPS, _AS_SCORED)
    validations = validated(experiment, rankers, shortlists, rankers, learn=False)[1]
    lists = file.target_lists()
    if "scores" not in job.contest.config.allow_leaks and (leak := _leak(validations, stored)):
        raise ContestError(f'{path}: {leak} If they were not, set allow_leaks = ["scores"].')
    blend = Blend(
        method="scores",
        retrieval=retrieval,
        features=(),
        rankers=rankers,
        validations=validations,
        models={},
        correction=measure_bias(experiment, retrieval),
    )
    return blend, lists


@dataclass(frozen=True)
class _File:
    job: RankingJob
    retrieval: Retrieval
    path: Path
    rows: ScoredRows
    folds: np.ndarray

    def error(self, fault: str) -> ContestError:
        """Blame a mismatch on the export's origin where that is known to differ."""
        if difference := Origin.of(self.job).difference(self.job):
            return ContestError(
                f"{fault}. The feature table was exported {difference}. Run both commands "
                "alike, or run `contest features` again and score its rows."
            )
        return ContestError(
            f"{fault}. Score each row of judged.parquet and targets.parquet once, keeping ids as "
            "text, from `contest features` with the same inputs, --seed and --quick."
        )

    def check_folds(self) -> None:
        known = np.isin(self.folds, np.arange(len(self.job.experiment.holdouts) + 1))
        if not known.all():
            row = known.argmin()
            raise self.error(f"{self.rows.table.place(row)}: there is no fold {self.folds[row]:g}")

    def ranker(self, number: int, users: np.ndarray) -> Callable[[Block], FeatureTable]:
        """Return what ranks a block by a fold's rows, each of which must be about its users."""
        rows, own = self.rows, np.flatnonzero(self.folds == number)
        if (unknown := ~np.isin(rows.users[own], users) | (rows.items[own] < 0)).any():
            raise self.error(f"{rows.pair(own[unknown.argmax()])} is no row of fold {number}")
        codes = pair_codes(rows.users[own], rows.items[own])
        order = np.argsort(codes, kind="stable")
        own, codes = own[order], codes[order]
        if (again := codes[1:] == codes[:-1]).any():
            raise self.error(f"{rows.pair(own[1:][again][0])} comes twice in fold {number}")
        scores = rows.scores[own]

        def ranked(block: Block) -> FeatureTable:
            lists, users = block.candidates(), block.queries.users.astype(np.int64)
            wanted = pair_codes(lists.spread(users), lists.items)
            if not (present := among(wanted, codes)).all():
                raise self.mismatch(number, wanted[present.argmin()])
            starts, stops = (np.searchsorted(codes, (users + n) << 32) for n in (0, 1))
            if (stops - starts).sum() > len(wanted):
                extra = np.setdiff1d(codes[spans(starts, stops - starts)], wanted)
                raise self.mismatch(number, extra[0])
            order = np.lexsort((-scores[np.searchsorted(codes, wanted)], lists.queries))
            return FeatureTable.of(lists.take(order).rescored(1 / (lists.places + 1)), ())

        return ranked

    def mismatch(self, number: int, code: int) -> ContestError:
        """Return the error for a pair that is only in the file, or only among the candidates."""
        contest, rows, (user, item) = self.job.contest, self.rows, divmod(int(code), 1 << 32)
        if (found := (self.folds == number) & (rows.users == user) & (rows.items == item)).any():
            return self.error(f"{rows.pair(found.argmax())} is no row of fold {number}")
        side = "the targets" if number == TARGETS_FOLD else "a judged user"
        return self.error(
            f"{self.path}: has no score for user {shown(contest.user_ids[user])} with item "
            f"{shown(contest.item_ids[item])} in fold {number} ({side})"
        )

    def shortlists(self, holdout: Holdout) -> list[tuple[str, Shortlists]]:
        """Return each block of validation users, with its group."""
        experiment, metric = self.job.experiment, self.job.experiment.metric
        ranked = self.ranker(holdout.number + 1, holdout.queries.users)

        def work(block: Block) -> tuple[str, Shortlists]:
            table, queries = ranked(block), validation_queries(holdout, block.queries.ids, metric)
            plain = baselines(block, table.candidates, queries, metric)
            short = Shortlists(_AS_SCORED.shortlist(table, metric.k), block.answers, plain)
            return experiment.groups.shared_by(queries.lengths), short

        batches = experiment.by_group(holdout, holdout.is_validation).values()
        label = f"Validating: hold-out {holdout.number + 1} of {len(experiment.holdouts)}"
        return list(experiment.executor.map(work, holdout, self.retrieval, batches, label))

    def target_lists(self) -> np.ndarray:
        """Return a list for each row of the submission."""
        experiment, fold = self.job.experiment, self.job.experiment.targets
        ranked = self.ranker(TARGETS_FOLD, fold.queries.users)

        def work(block: Block) -> np.ndarray:
            return block.filled(_AS_SCORED.ranked(block, ranked(block)))

        label = "Listing the targets"
        parts = experiment.executor.map(work, fold, self.retrieval, [fold.queries.ids], label)
        return np.concatenate(list(parts))[experiment.query_of_row]


def _leak(validations: Mapping[str, Validation], blend: Blend | None) -> str | None:
    """Compare with the stored blend, which had the same features, or else with the best source."""
    if not validations:
        return None
    own = np.concatenate([each.numerators for each in validations.values()])
    ceiling = sum(each.ceilings.sum() for each in validations.values())
    if blend and sum(len(each.numerators) for each in blend.validations.values()) == len(own):
        rival = Rival.blend(np.concatenate([blend.validations[g].numerators for g in validations]))
    else:
        singles = (
            np.concatenate([each.singles[name] for each in validations.values()])
            for name in next(iter(validations.values())).singles
        )
        rival = Rival.source(max(singles, key=np.sum))
    return leak_in_scores(own, rival, ceiling)


class Rival(NamedTuple):
    """What outside scores are set against, with each query's numerator."""

    name: str
    too_far: float
    numerators: np.ndarray

    @classmethod
    def blend(cls, numerators: np.ndarray) -> Rival:
        """The stored blend."""
        return cls("the stored blend", _TOO_FAR_PAST_BLEND, numerators)

    @classmethod
    def source(cls, numerators: np.ndarray, noun: str = "source") -> Rival:
        """The best single source or feature."""
        return cls(f"the best {noun}", _TOO_FAR_PAST_SOURCE, numerators)


def leak_in_scores(own: np.ndarray, rival: Rival, ceiling: float) -> str | None:
    """Say so if outside scores come too near the ceiling to be honest."""
    name, too_far, reference = rival
    gain, room = own.sum() - reference.sum(), ceiling - reference.sum()
    noise = np.sqrt(len(own)) * np.std(own - reference)
    if room <= 0 or gain <= max(too_far * room, _STANDARD_ERRORS * noise):
        return None
    return (
        f"the scores look as if they were trained on the judged rows: they go {gain / room:.0%} "
        f"of the way from {name} to a perfect ranking. If so, the estimate is too high. Train "
        "and stop early on train.parquet alone, and keep `label` out of the features."
    )
