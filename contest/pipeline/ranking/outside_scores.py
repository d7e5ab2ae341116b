"""Turn the scores that a user's own ranker gave the exported rows into lists and validations."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from algos.data.candidates import Candidates, spans
from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker
from blending.retrieval.block import Block, FeatureTable, Retrieval
from blending.validation.estimate import Correction
from blending.validation.scoring import ValidationLists, try_block, validation_queries
from contest.errors import ContestError
from contest.pipeline.ranking.bias import measure_bias
from contest.pipeline.ranking.blend import Blend, Validation
from contest.pipeline.ranking.exported_rows import (
    TARGETS_FOLD,
    Origin,
    current_retrieval,
    judged_batches,
)
from contest.pipeline.ranking.stages import Stages
from contest.plugins.scored_rows import ScoredRows, read_scored_rows, shape_of
from contest.storage.blend_store import BlendStore
from contest.storage.cache import file_digest
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import among, pair_codes
from submissions.tables.text import shown

_AS_SCORED = GroupRanker(method="fusion")
# How much of the way from a reference to a perfect ranking is too far for an honest ranker.
_TOO_FAR_PAST_BLEND, _TOO_FAR_PAST_SOURCE = 0.15, 0.75
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class OutsideScores:
    """What a file of scores comes to."""

    lists: np.ndarray  # for each row of the submission, as `target_lists` gives them
    validations: dict[str, Validation]  # for each group that has judged users
    correction: Correction


def outside_scores(stages: Stages, store: BlendStore, path: Path) -> OutsideScores:
    """Rank the judged users' and the targets' candidates by the file's scores.

    The file has `fold`, `user`, `item` and `score`; scores of training rows are passed over.
    Only the order within a user matters, and a tie goes to the candidate that fusion prefers.
    """
    rows = read_scored_rows(stages.contest, shape_of(stages.contest, path), ["fold"])
    retrieval, blend = current_retrieval(stages, store)
    file = _File(stages, path, rows, parse_numbers(rows.table, "fold", required=True))
    file.check_folds()
    validations = _validations(stages, retrieval, file)
    lists = _target_lists(stages, retrieval, file)
    if "scores" not in stages.contest.config.allow_leaks and (leak := _leak(validations, blend)):
        raise ContestError(f'{path}: {leak} If they were not, set allow_leaks = ["scores"].')
    return OutsideScores(lists, validations, measure_bias(stages, retrieval))


@dataclass(frozen=True)
class _Fold:
    """One fold's rows of the file, sorted by user and item."""

    codes: np.ndarray
    scores: np.ndarray

    def ranked(self, users: np.ndarray, lists: Candidates) -> Candidates | int:
        """Return the lists scored by reciprocal rank, or the code of a pair that only one has."""
        wanted = pair_codes(lists.spread(users), lists.items)
        if not (present := among(wanted, self.codes)).all():
            return int(wanted[present.argmin()])
        starts, stops = (
            np.searchsorted(self.codes, (users.astype(np.int64) + n) << 32) for n in (0, 1)
        )
        if (stops - starts).sum() > len(wanted):
            return int(np.setdiff1d(self.codes[spans(starts, stops - starts)], wanted)[0])
        order = np.lexsort((-self.scores[np.searchsorted(self.codes, wanted)], lists.queries))
        return lists.take(order).rescored(1 / (lists.places + 1))


@dataclass(frozen=True)
class _File:
    stages: Stages
    path: Path
    rows: ScoredRows
    folds: np.ndarray

    def error(self, fault: str) -> ContestError:
        """Blame a mismatch on the export's origin where that is known to differ."""
        if difference := Origin.of(self.stages).difference(self.stages):
            return ContestError(
                f"{fault}. The feature table was exported {difference}. Run both commands "
                "alike, or run `contest features` again and score its rows."
            )
        return ContestError(
            f"{fault}. Score each row of judged.parquet and targets.parquet once, keeping ids as "
            "text, from `contest features` with the same inputs, --seed and --quick."
        )

    def check_folds(self) -> None:
        known = np.isin(self.folds, np.arange(len(self.stages.holdouts) + 1))
        if not known.all():
            row = known.argmin()
            raise self.error(f"{self.rows.table.place(row)}: there is no fold {self.folds[row]:g}")

    def fold(self, number: int, users: np.ndarray) -> _Fold:
        """Return a fold's rows, each of which must be about one of its users."""
        rows, own = self.rows, np.flatnonzero(self.folds == number)
        if (unknown := ~np.isin(rows.users[own], users) | (rows.items[own] < 0)).any():
            raise self.error(f"{rows.pair(own[unknown.argmax()])} is no row of fold {number}")
        codes = pair_codes(rows.users[own], rows.items[own])
        order = np.argsort(codes, kind="stable")
        own, codes = own[order], codes[order]
        if (again := codes[1:] == codes[:-1]).any():
            raise self.error(f"{rows.pair(own[1:][again][0])} comes twice in fold {number}")
        return _Fold(codes, rows.scores[own])

    def mismatch(self, number: int, code: int) -> ContestError:
        """Return the error for a pair that is only in the file, or only among the candidates."""
        contest, rows, (user, item) = self.stages.contest, self.rows, divmod(code, 1 << 32)
        if (found := (self.folds == number) & (rows.users == user) & (rows.items == item)).any():
            return self.error(f"{rows.pair(found.argmax())} is no row of fold {number}")
        side = "the targets" if number == TARGETS_FOLD else "a judged user"
        return self.error(
            f"{self.path}: has no score for user {shown(contest.user_ids[user])} with item "
            f"{shown(contest.item_ids[item])} in fold {number} ({side})"
        )


def _trials(
    stages: Stages, retrieval: Retrieval, file: _File, number: int
) -> list[ValidationLists]:
    (holdout, stage), metric = stages.holdouts[number - 1], stages.setup.metric
    fold = file.fold(number, holdout.queries.users)

    def work(block: Block, queries: np.ndarray) -> ValidationLists | int:
        ranked = fold.ranked(block.histories.users, block.candidates())
        if isinstance(ranked, int):
            return ranked
        table = FeatureTable(ranked, (), np.empty((0, len(ranked.items)), np.float32))
        judged = validation_queries(holdout, number - 1, queries, metric)
        return try_block(block, table, holdout.answers[queries], judged, _AS_SCORED, metric)

    trials, label = [], f"Judging: hold-out {number} of {len(stages.holdouts)}"
    for outcome in stage.map(work, retrieval, judged_batches(stages, holdout), label):
        if isinstance(outcome, int):
            raise file.mismatch(number, outcome)
        trials.append(outcome)
    return trials


def _validations(stages: Stages, retrieval: Retrieval, file: _File) -> dict[str, Validation]:
    setup, parts, key = stages.setup, defaultdict(list), file_digest(file.path)
    for number in range(1, len(stages.holdouts) + 1):
        for trial in _trials(stages, retrieval, file, number):
            parts[GROUPS[setup.groups.of(trial.judged.lengths)[0]]].append(trial)
    validations = {}
    for group in filter(parts.__contains__, GROUPS):
        trial = ValidationLists.stack(parts[group])
        numerators = trial.settle(_AS_SCORED, {}, setup.metric, learn=False)[1]
        validations[group] = Validation(
            judged=trial.judged,
            numerators=numerators,
            corrected=trial.corrected(
                numerators, {}, {}, setup.metric, stages.unobserved(trial.judged)
            ),
            ceilings=trial.ceilings,
            fused=trial.fused,
            singles=trial.singles,
            ranker_key=key,
        )
    return validations


def _target_lists(stages: Stages, retrieval: Retrieval, file: _File) -> np.ndarray:
    stage, parts = stages.real, []
    fold = file.fold(TARGETS_FOLD, stage.queries.users)

    def work(block: Block, _: np.ndarray) -> np.ndarray | int:
        ranked, k = fold.ranked(block.histories.users, block.candidates()), block.retrieval.k
        if isinstance(ranked, int):
            return ranked
        return block.eligibility.filled(ranked.best(k), k, block.catalogue["chart"])

    for outcome in stage.map(
        work, retrieval, [np.arange(len(stage.queries))], "Listing the targets"
    ):
        if isinstance(outcome, int):
            raise file.mismatch(TARGETS_FOLD, outcome)
        parts.append(outcome)
    return np.concatenate(parts)[stages.query_of_row]


def _leak(validations: Mapping[str, Validation], blend: Blend | None) -> str | None:
    """Compare with the stored blend, which had the same features, or else with the best source."""
    if not validations:
        return None
    own = np.concatenate([each.numerators for each in validations.values()])
    ceiling = sum(each.ceilings.sum() for each in validations.values())
    if blend and sum(len(each.numerators) for each in blend.validations.values()) == len(own):
        rival, too_far = "the stored blend", _TOO_FAR_PAST_BLEND
        reference = np.concatenate([blend.validations[group].numerators for group in validations])
    else:
        rival, too_far = "the best source", _TOO_FAR_PAST_SOURCE
        singles = (
            np.concatenate([each.singles[name] for each in validations.values()])
            for name in next(iter(validations.values())).singles
        )
        reference = max(singles, key=np.sum)
    gain, room = own.sum() - reference.sum(), ceiling - reference.sum()
    noise = np.sqrt(len(own)) * np.std(own - reference)
    if room <= 0 or gain <= max(too_far * room, _STANDARD_ERRORS * noise):
        return None
    return (
        f"the scores look as if they were trained on the judged rows: they go {gain / room:.0%} "
        f"of the way from {rival} to a perfect ranking. If so, the estimate is too high. Train "
        "and stop early on train.parquet alone, and keep `label` out of the features."
    )
