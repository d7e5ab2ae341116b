"""Learn a blend of ratings from all users, and validate it by cross-fitting."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from algos.parallel import ordered_map
from blending.groups import GROUPS
from blending.ratings.blender import RatingBlender, RatingRanker, RatingRows

_PARTS = 3

Rankers = dict[str, RatingRanker]  # by group


@dataclass(frozen=True)
class RatingBlend:
    """Rankers by group, and two predictions for each held-out row."""

    rankers: Rankers
    validated: np.ndarray  # by a blend that saw none of its user's rows
    fitted: np.ndarray  # by the rankers as they were learned, which shows later edits by hand


@dataclass(frozen=True)
class RatingLearner:
    """With fewer than all groups, the predictions for the others' rows are left at zero."""

    blender: RatingBlender
    fit_sources: Callable[[], RatingRows]  # each model's predictions for the held-out rows
    ratings: np.ndarray
    groups: tuple[str, ...]
    track: Callable[[Iterable[Rankers], str, int], Iterator[Rankers]]
    threads: int

    def training_rows(self, predictions: RatingRows) -> RatingRows:
        """The pairs to rate are given, so there is nothing to retrieve."""
        return predictions

    def train(self, rows: RatingRows) -> list[Rankers]:
        """Learn from all users, and again without each third of them."""
        part = self.blender.user_parts(rows.users, _PARTS, purpose=0)

        def without(left_out: int) -> Rankers:
            kept = part != left_out
            return self.blender.learn(rows.take(kept), self.ratings[kept], self.groups)

        learned = ordered_map(without, range(-1, _PARTS), self.threads)
        return list(self.track(learned, "Learning the blend", _PARTS + 1))

    def validate(self, learned: list[Rankers], rows: RatingRows) -> RatingBlend:
        """Predict each third's rows by the rankers that have not seen them."""
        part = self.blender.user_parts(rows.users, _PARTS, purpose=0)
        own = np.isin(rows.groups, [GROUPS.index(group) for group in self.groups])
        validated, fitted = np.zeros((2, len(rows)))
        fitted[own] = self.blender.predict(learned[0], rows.take(own))
        for left_out, each in enumerate(learned[1:]):
            unseen = own & (part == left_out)
            validated[unseen] = self.blender.predict(each, rows.take(unseen))
        return RatingBlend(learned[0], validated, fitted)
