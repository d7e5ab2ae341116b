"""Every metric, written once: over a users x k matrix of hits, or over the errors of ratings."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

NAMES = ("hits", "recall", "precision", "map", "ndcg", "mrr", "hitrate", "rprecision", "clicks")
RATING_METRICS = ("rmse", "mae")
SCORE_METRICS = ("auc", "logloss")  # of a score for every shown row
WHOLE_LIST_METRICS = ("mrr", "map", "ndcg")  # may go without a cut-off
MAX_K = 2_000
_PAGE = 10  # the items that one click shows
MAX_EXPONENTIAL_GRADE = 100
CONVENTIONS = {
    "denominator": ("capped", "all"),
    "average": ("users", "pooled"),
    "empty_users": ("skip", "zero", "one"),
    "gain": ("linear", "exponential"),
}
_USED_BY = {
    "denominator": ("map", "recall"),
    "gain": ("ndcg",),
    "average": (*NAMES[1:-1], "auc"),
    "empty_users": (*NAMES, "auc"),
    "shortest_list": (*NAMES, *SCORE_METRICS),
}

_MEANINGS = {
    "hits": "The number of answers among the first {k}",
    "recall": "Hits among the first {k}, divided by {answers}",
    "precision": "Hits among the first {k}, divided by {k}",
    "map": "Precision at each hit among the first {k}, summed and divided by {answers}",
    "ndcg": "{gain}/log2(rank + 1) for each hit, against an ideal list of min({k}, answers)",
    "mrr": "1/rank of the first hit among the first {k}",
    "hitrate": "1 for any hit among the first {k}",
    "rprecision": "Hits among the first min({k}, answers), divided by all answers",
    "clicks": "Pages of 10 turned before the first hit; with none, 1 + the pages of {k} items",
    "auc": "The chance that a chosen row scores above one that is not, a tie counting half",
    "logloss": "The mean of -log(the chance given to what happened) over all shown rows.",
    "rmse": "The root of the mean squared error over the key's rows.",
    "mae": "The mean absolute error over the key's rows.",
}


@dataclass(frozen=True)
class Grades:
    """The grades of all the answers, user by user."""

    n_answers: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Metric:
    """A metric with its cut-off and conventions. Make one with `parse`."""

    name: str
    k: int = 0  # the cut-off; 0 for a whole list, or for ratings
    denominator: str = "all"
    average: str = "users"
    empty_users: str = "skip"
    gain: str = "linear"
    shortest_list: int = 0  # requests that show fewer rows are not scored

    @classmethod
    def parse(
        cls,
        text: str,
        denominator: str | None = None,
        average: str | None = None,
        empty_users: str | None = None,
        gain: str | None = None,
        shortest_list: int | None = None,
    ) -> Self:
        """Read text such as `map@12`; None takes a convention's default. Raises ValueError."""
        if (plain := text.strip().lower()) in RATING_METRICS:
            return cls(plain)
        plain = re.sub("^r[-_ ]precision", "rprecision", plain)
        match = re.fullmatch(r"([a-z]+)(?:\s*@\s*([0-9]{1,9}))?", plain)
        if not match or match[1] not in (NAMES if match[2] else SCORE_METRICS + WHOLE_LIST_METRICS):
            known = ", ".join(f"{name}@k" for name in NAMES)
            raise ValueError(
                f"{text!r} is not a metric. Use {known} (such as map@12), auc, logloss or rmse"
            )
        name, k = match[1], int(match[2] or 0)
        if match[2] and not 1 <= k <= MAX_K:
            raise ValueError(f"k must be from 1 to {MAX_K:,}, got {k:,}")
        denominator = denominator or ("capped" if name == "map" else "all")
        metric = cls(
            name, k, denominator, average or "users", empty_users or "skip", gain or "linear"
        )
        metric = replace(metric, shortest_list=shortest_list or 0)
        for setting, allowed in CONVENTIONS.items():
            if (value := getattr(metric, setting)) not in allowed:
                raise ValueError(f"{setting} must be {' or '.join(allowed)}, got {value!r}")
        return metric

    def __str__(self) -> str:
        return f"{self.name}@{self.k}" if self.k else self.name

    @property
    def is_rating(self) -> bool:
        """Whether it scores predicted ratings instead of lists."""
        return self.name in RATING_METRICS

    @property
    def sign(self) -> int:
        """1 if higher is better, and -1 for an error."""
        return -1 if self.is_rating or self.name in ("logloss", "clicks") else 1

    @property
    def is_share(self) -> bool:
        """Whether the score lies between 0 and 1."""
        return self.sign > 0 and not self.is_count

    def per_row(self, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """Return each rating's numerator. Its denominator is 1."""
        errors = np.abs(np.asarray(predicted, float) - np.asarray(actual, float))
        return errors**2 if self.name == "rmse" else errors

    def of_mean(self, mean: Any) -> Any:
        """Return the score, given the numerators' sum over the denominators'."""
        return np.sqrt(mean) if self.name == "rmse" else mean

    def error(self, predicted: np.ndarray, actual: np.ndarray, weights: Any = None) -> float:
        """Return the score of some predicted ratings."""
        if len(predicted) != len(actual) or not len(actual):
            raise ValueError(f"need one prediction for each of {len(actual) or 'some'} ratings")
        return float(self.of_mean(np.average(self.per_row(predicted, actual), weights=weights)))

    @property
    def is_count(self) -> bool:
        """Whether the score adds up over users instead of being a mean."""
        return self.name == "hits"

    @property
    def ungraded(self) -> dict[str, Any]:
        """The fields that decide a score where answers have no grades, as in a hold-out."""
        return {name: value for name, value in asdict(self).items() if name != "gain"}

    def uses(self, convention: str) -> bool:
        """Return whether a convention, such as `denominator`, has a meaning for this metric."""
        return self.name in _USED_BY.get(convention, NAMES)

    def ignores(self, convention: str) -> bool:
        """Return whether a convention was changed from its default, to no effect."""
        usual = getattr(self.parse(str(self)), convention)
        return not self.uses(convention) and getattr(self, convention) != usual

    def highest(self, n_users: int) -> float:
        """Return the highest score that is possible for this many users."""
        return float(self.k * n_users) if self.is_count else 1.0 if self.is_share else np.inf

    def convention(self, graded: bool = False) -> str:
        """Return a sentence that says exactly what is computed."""
        if self.sign < 0 and not self.k:
            return _MEANINGS[self.name]
        gain = "1" if not graded else "grade" if self.gain == "linear" else "(2^grade - 1)"
        answers = (
            f"min({self.k}, answers)" if self.denominator == "capped" and self.k else "all answers"
        )
        if self.is_count:
            over = "added up over users"
        elif self.average == "pooled" and self.name == "auc":
            over = "over all rows together"
        elif self.average == "pooled":
            over = "pooled (the users' numerators and denominators are each added up first)"
        elif self.empty_users == "skip":
            over = "the mean over users with an answer"
        else:
            over = f"the mean over all users, where one with no answer scores {self._if_empty}"
        meaning = _MEANINGS[self.name].format(k=self.k, answers=answers, gain=gain)
        if not self.k:
            meaning = meaning.replace(" among the first 0", "").replace(
                "min(0, answers)", "all answers"
            )
        return f"{meaning}; {over}."

    @property
    def _if_empty(self) -> int:
        return int(self.empty_users == "one")

    def per_user(self, hits: np.ndarray, n_answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each user's numerator and denominator, as float64. Uncounted users get 0 and 0.

        `hits` is bool [users, at most k], best first, true only at an answer's first appearance.
        """
        # Hits are rare, so working on their positions beats any pass over the matrix.
        user, place = np.divmod(np.flatnonzero(hits), max(hits.shape[1], 1))
        return self.per_user_of_hits(user, place, n_answers)

    def per_user_of_hits(
        self, user: np.ndarray, place: np.ndarray, n_answers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like `per_user`, from each hit's user and place, sorted by both."""
        if self.name == "rprecision":
            user, place = user[place < n_answers[user]], place[place < n_answers[user]]
        gain = np.bincount(user, self._gains(user, place), len(n_answers)).astype(float, copy=False)
        if self.name == "clicks":
            gain += (
                (-(-self.k // _PAGE) + 1)
                * (n_answers > 0)
                * (np.bincount(user, minlength=len(gain)) == 0)
            )
        return self.fraction(gain, self._divisor(n_answers), n_answers)

    def per_user_graded(
        self, user: np.ndarray, place: np.ndarray, grade: np.ndarray, grades: Grades
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return NDCG's numerators and denominators from each hit's user, place and grade."""
        n_users = len(grades.n_answers)

        def dcg(user: np.ndarray, place: np.ndarray, grade: np.ndarray) -> np.ndarray:
            gain = grade if self.gain == "linear" else np.exp2(grade, dtype=float) - 1
            return np.bincount(user, gain * _discounts(place), n_users).astype(float)

        owner = np.repeat(np.arange(n_users), grades.n_answers)
        ideal = grades.values[np.lexsort((-grades.values, owner))]
        ideal_place = np.arange(len(owner)) - np.searchsorted(owner, owner)
        top = ideal_place < (self.k or np.inf)
        best = dcg(owner[top], ideal_place[top], ideal[top])
        return self.fraction(dcg(user, place, grade), best, grades.n_answers)

    def fraction(
        self, gain: np.ndarray, best: np.ndarray | int | None, n_answers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return numerators and denominators, given each user's gain and the best possible."""
        counted, bonus = (
            (n_answers > 0) | (self.empty_users != "skip"),
            self._if_empty * (n_answers == 0),
        )
        if best is None:
            return gain + bonus, counted.astype(float)
        if self.average == "pooled":
            return gain, best * counted.astype(float)
        return gain / np.where(best, best, 1) + bonus, counted.astype(float)

    def total(self, numerator: np.ndarray, denominator: np.ndarray) -> float:
        """Return the score of these users together; 0 if none is counted."""
        if self.is_count:
            return float(numerator.sum())
        weight = denominator.sum()
        return float(numerator.sum() / weight) if weight else 0.0

    def _gains(self, user: np.ndarray, place: np.ndarray) -> np.ndarray | None:
        if self.name in ("hits", "recall", "precision", "rprecision"):
            return None
        if self.name == "ndcg":
            return _discounts(place)
        so_far = np.arange(1, len(user) + 1) - np.searchsorted(user, user)
        if self.name == "map":
            return so_far / (place + 1)
        if self.name == "clicks":
            return (so_far == 1) * (place // _PAGE)
        return (so_far == 1) / (place + 1 if self.name == "mrr" else 1.0)

    def _divisor(self, n_answers: np.ndarray) -> np.ndarray | int | None:
        capped = np.minimum(n_answers, self.k) if self.k else n_answers
        if self.name == "ndcg":
            return np.append(0, np.cumsum(_discounts(np.arange(capped.max(initial=0)))))[capped]
        if self.name in ("recall", "map"):
            return capped if self.denominator == "capped" else n_answers
        if self.name == "rprecision":
            return n_answers
        return self.k if self.name == "precision" else None


def _discounts(place: np.ndarray) -> np.ndarray:
    return 1 / np.log2(place + 2)


RMSE, MAE = map(Metric, RATING_METRICS)
