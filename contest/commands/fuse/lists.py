"""Fuse top-N submissions and scored lists."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import median_low

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import NO_ITEM, Candidates
from algos.data.matrices import row_lengths
from algos.kernels.sparse import values_at
from blending.ensemble.ranker import Ranker
from blending.ensemble.votes import Member
from contest.commands.fuse.contest_side import ContestSide
from contest.commands.fuse.numbering import Numbering
from contest.commands.fuse.ranking import NO_FOLD, Fusion
from contest.commands.fuse.request import FEWEST_USERS, Request
from contest.commands.fuse.result import FuseResult, entry_results, validate
from contest.commands.fuse.writing import list_layout, write_lists
from contest.errors import ContestError
from contest.evaluation.inputs import ListInputs
from contest.loading.layout import layout_of
from contest.pipeline.ranking.job import RankingJob
from submissions.evaluation.metrics import MAX_K, Grades, Metric
from submissions.evaluation.scoring import is_graded, per_user, require_shared
from submissions.formats.reading import Lists
from submissions.tables.arrow import positions
from submissions.tables.spelling import two_spellings
from submissions.tables.text import counted


def fuse_lists(request: Request, metric: Metric | None, job: RankingJob | None) -> FuseResult:
    """Write the fused lists. They are as long as the contest's, the metric's or the files'."""
    progress, contest = request.progress, job.contest if job else None
    inputs = ListInputs(contest.config if contest else None, request.workspace, request.lists)
    shapes, files = zip(*map(inputs.submission, request.paths), strict=True)
    key = inputs.key(request.key) if request.key else None
    if contest is None:
        _require_common_users(request, files)
    numbering = Numbering.of(files, key, contest)
    entries = [numbering.entry(*each, progress) for each in zip(shapes, files, strict=True)]
    del files
    if metric is None:
        longest = median_low(int(entry.lists.lengths.max()) for entry in entries)
        metric = Metric("hits", min(longest, MAX_K))
        progress.note(
            f"With no --metric, the lists get {counted(metric.k, 'item')}, as the files have."
        )
    k = job.experiment.metric.k if job else metric.k
    layout = layout_of(contest.config) if contest else list_layout(shapes[0], k, request)

    side = ContestSide.of(job, numbering.users, ()) if job else None
    fusion = Fusion(entries, k, len(numbering.items), request, side)
    rankers: list[Ranker] = []
    folds = np.full(len(numbering.rows), NO_FOLD)
    if request.key and key:
        for note in key.notes:
            progress.note(note)
        grades, keyed = numbering.answers(request.key, key, progress)
        answers = grades.sign()
        teaching = _teaching(request, fusion, answers)
        if (n_users := len(np.unique(numbering.users[teaching]))) < FEWEST_USERS:
            progress.note(
                f"The lists hold an answer for only {counted(n_users, 'user')}, and learning takes "
                f"{FEWEST_USERS}. The key is used to score the plain vote."
            )
        else:
            known = np.isin(numbering.users, numbering.users[keyed])
            folds[known] = request.folds(numbering.users[known])
            if job:
                progress.note(
                    "The contest's sources describe the items; they are fitted only once."
                )
                side = ContestSide.of(job, numbering.users, job.experiment.sources)
                fusion = replace(fusion, side=side)
            rankers = fusion.learn(answers, teaching, folds)

    lists, n_barred, n_filled = fusion.lists(rankers, folds)
    for count, note in (
        (n_barred, "Listed items that the contest's rules bar, or that it does not know"),
        (n_filled, "Places that no entry could fill, and that other eligible items do"),
        (np.count_nonzero(lists[:, -1] == NO_ITEM), f"Lists that are shorter than {k}"),
    ):
        if count:
            progress.note(f"{note}: {count:,}.")
    validation, scores = None, None
    if key:
        sums = _sums(metric, entries, lists, grades, is_graded(key, metric))[:, keyed]
        validation, scores = validate(metric, request.paths, sums, request.options.seed, progress)
    with request.writing():
        write_lists(request.output, layout, numbering, lists)
    return FuseResult(
        output=request.output,
        metric=str(metric),
        method="learned" if rankers else "vote",
        rows=len(lists),
        entries=entry_results(request.paths, fusion.standing, scores),
        validation=validation,
    )


def _require_common_users(request: Request, files: Sequence[Lists]) -> None:
    for path, lists in zip(request.paths, files, strict=True):
        require_shared("user", lists.users, files[0].users, (str(path), str(request.paths[0])))
    for path, lists in zip(request.paths[1:], files[1:], strict=True):
        for noun, ids in (("user", attrgetter("users")), ("item", attrgetter("items.values"))):
            sides = (str(path), ids(lists)), (str(request.paths[0]), ids(files[0]))
            if doubt := two_spellings(noun, *sides):
                request.progress.note(doubt)
        if not (positions(lists.items.values, files[0].items.values) >= 0).any():
            request.progress.note(
                f"{path}: shares no item with {request.paths[0]}. Check that both spell ids alike."
            )


def _teaching(request: Request, fusion: Fusion, answers: csr_array) -> np.ndarray:
    if not len(rows := fusion.teaching(answers)):
        raise ContestError(
            f"{request.key}: none of its answers is in any entry's list. Check that it is the key, "
            "and that it spells ids as the entries do."
        )
    return rows


def _sums(
    metric: Metric, entries: list[Member], lists: np.ndarray, answers: csr_array, graded: bool
) -> np.ndarray:
    """Return each row's numerator for every entry and for the fused lists, and its denominator."""
    fused = Candidates.from_padded(lists)
    numerators, grades = [], Grades(row_lengths(answers), answers.data)
    for own, places in [*((each.lists, each.places) for each in entries), (fused, fused.places)]:
        hit = own.among(answers) & (places < metric.k)
        user, place = own.queries[hit], places[hit]
        if graded:
            earned = values_at(answers, own)[hit]
            gains, denominators = metric.per_user_graded(user, place, earned, grades)
        else:
            gains, denominators = per_user(metric, user, place, grades.n_answers)
        numerators.append(gains)
    return np.array([*numerators, denominators])
