"""Score a submission's lists against a key."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.evaluation.metrics import MAX_EXPONENTIAL_GRADE, Grades, Metric
from submissions.formats.reading import Key, Lists
from submissions.tables.arrow import folded, is_empty, matches, positions, texts
from submissions.tables.spelling import two_spellings
from submissions.tables.table import Column, among, distinct, first_rows, pair_codes
from submissions.tables.text import counted, shown

_MAX_PARTS = 100  # with more values than this, a column is not Kaggle's Usage


@dataclass(frozen=True, kw_only=True)
class Score:
    """A score, with each key user's numerator and denominator."""

    score: float
    users: int  # who count
    missing_users: int  # who count, but have no row in the submission
    other_users: int  # who have a row, but are not in the key
    by_usage: dict[str, float]
    by_objective: dict[str, float]
    numerator: np.ndarray
    denominator: np.ndarray
    answered: np.ndarray  # whether the submission has a row for each
    convention: str
    notes: list[str]


def require_shared(
    noun: str, submitted: pa.Array, wanted: pa.Array, names: tuple[str, str]
) -> None:
    """Refuse a submission that has none of the ids that are wanted."""
    for ids, name in zip((submitted, wanted), names, strict=True):
        if not len(ids):
            raise FileError(f"{name}: holds no row. Check that this is the right file.")
    if not (positions(wanted, submitted) >= 0).any():
        raise FileError(
            f"{names[0]} and {names[1]} share no {noun}: one has {shown(submitted[0])}, the other "
            f"{shown(wanted[0])}. Check the files, and that both spell ids alike."
        )


def usage_parts(
    usage: Column | None, counts: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the rows that still count without Kaggle's `Ignored` ones, and each part's rows."""
    if usage is None:
        return counts, {}
    counts = counts & ~matches(usage.values, "(?i)^ignored?$")[usage.codes]
    names = pc.utf8_capitalize(usage.values)
    if len(known := names.unique()) > _MAX_PARTS:
        return counts, {}
    part = positions(names, known)[usage.codes]
    parts = {name: counts & (part == number) for number, name in enumerate(known.to_pylist())}
    return counts, {name: rows for name, rows in sorted(parts.items()) if name and rows.any()}


def is_graded(key: Key, metric: Metric) -> bool:
    """Return whether the key has grades and the metric counts them."""
    grades = key.lists.grades
    if grades is None or not metric.uses("gain"):
        return False
    if metric.gain == "exponential" and grades.max(initial=0) > MAX_EXPONENTIAL_GRADE:
        raise FileError(
            f"the key, line {key.lists.lines[grades.argmax()]}: a grade of {grades.max():g} is "
            f"above {MAX_EXPONENTIAL_GRADE}, the limit for an exponential gain. Use the linear one."
        )
    return True


def score_lists(submission: Lists, key: Key, metric: Metric) -> Score:
    """Cut each list at k and score it. A repeated item takes a slot and earns nothing."""
    truth = key.lists
    real = ~truth.items.empty()
    true_item = truth.items.find(truth.items.values)
    true_pairs = pair_codes(truth.user, true_item)[real]
    answers = distinct(true_pairs)
    n_answers = np.bincount(answers >> 32, minlength=len(truth.users))

    known = positions(submission.users, truth.users)
    user, place = known[submission.user], submission.places
    item = submission.items.find(truth.items.values)
    tried = np.flatnonzero((user >= 0) & (item >= 0) & (place < metric.k))
    pairs = pair_codes(user[tried], item[tried])
    right = among(pairs, answers)
    hit = tried[right][first_rows(pairs[right])]
    if is_graded(key, metric):
        grades = np.zeros(len(answers))
        grades[np.searchsorted(answers, true_pairs)] = truth.best_grades(true_item)[real]
        earned = grades[np.searchsorted(answers, pair_codes(user[hit], item[hit]))]
        numerator, denominator = metric.per_user_graded(
            user[hit], place[hit], earned, Grades(n_answers, grades)
        )
    else:
        numerator, denominator = per_user(metric, user[hit], place[hit], n_answers)

    counts, parts = usage_parts(key.usage, (n_answers > 0) | (metric.empty_users != "skip"))
    by_usage = {
        name: metric.total(_weighted(numerator, denominator * at, key), denominator * at)
        for name, at in parts.items()
    }
    notes, denominator = key.notes + submission.notes, denominator * counts
    by_objective = {
        name: metric.total(numerator[at & counts], denominator[at])
        for name, at in _objectives(key).items()
    }
    numerator = _weighted(numerator, denominator, key)
    for noun, own, true in (
        ("user", submission.users, truth.users),
        ("item", submission.items.values, truth.items.values),
    ):
        notes += filter(None, [two_spellings(noun, ("the submission", own), ("the key", true))])
    if len(submission.again[0]):
        notes.append(
            f"A user comes again on {counted(len(submission.again[0]), 'line')}. Its lines are "
            f"joined in order and cut at {metric.k}."
        )
    if n_long := np.count_nonzero(place == metric.k):
        notes.append(f"Only the first {metric.k} items count; {n_long:,} of the lists hold more.")
    if not len(item):
        notes.append("Every submitted list is empty.")
    elif (item < 0).all():
        _refuse_other_case(submission.items.values, truth.items.values)
        notes.append("No submitted item is anywhere in the key.")
    answered = positions(truth.users, submission.users) >= 0
    return Score(
        score=metric.total(numerator, denominator),
        users=int(counts.sum()),
        missing_users=int((counts & ~answered).sum()),
        other_users=int((known < 0).sum()),
        by_usage=by_usage,
        by_objective=by_objective,
        numerator=numerator,
        denominator=denominator,
        answered=answered,
        convention=metric.convention(is_graded(key, metric)),
        notes=notes,
    )


def _objectives(key: Key) -> dict[str, np.ndarray]:
    """Mark the rows of each objective."""
    if key.objectives is None:
        return {}
    number = key.objectives.find(texts(key.weights))
    return {name: number == at for at, name in enumerate(key.weights)}


def _weighted(numerator: np.ndarray, denominator: np.ndarray, key: Key) -> np.ndarray:
    """Scale the rows that count, so that their total is the weighted mean of the objectives'."""
    numerator = numerator * (denominator > 0)
    for name, rows in _objectives(key).items():
        if own := denominator[rows].sum():
            numerator[rows] *= key.weights[name] * denominator.sum() / own
    return numerator


def _refuse_other_case(submitted: pa.Array, answers: pa.Array) -> None:
    """A score of 0 may be true, but not if the ids match in another letter case."""
    twin = positions(folded(submitted), folded(answers))
    if (alike := (twin >= 0) & ~is_empty(submitted)).any():
        row = alike.argmax()
        raise FileError(
            f"the submission and the key share no item: one has {shown(submitted[row])}, the "
            f"other {shown(answers[twin[row]])}. Make both spell ids alike."
        )


def per_user(
    metric: Metric, user: np.ndarray, place: np.ndarray, n_answers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return every numerator and denominator, given the user and place of each hit."""
    order = np.lexsort((place, user))
    return metric.per_user_of_hits(user[order], place[order], n_answers)
