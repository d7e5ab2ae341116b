"""Hold ratings out as the organiser did, so that no model is validated on rows it has seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from algos.data.dataset import Dataset, Events
from algos.splits.hideable import Hidden
from algos.splits.splitters import HoldoutDesign, Splitter

_USUAL_SHARE = 0.2
_LEAST_SHARE = 0.1  # Hiding less would change no model much, and leave the blend few rows.
_MOST_FOLDS = 5
_STEPS = 3  # Back in time, or draws of a cut.


@dataclass(frozen=True)
class HeldOutRatings:
    """Which of the learnable events models learn from, and which they are asked about."""

    visible: np.ndarray  # a mask
    asked: np.ndarray  # ascending positions


def draw_folds(
    dataset: Dataset, targets: Events, design: HoldoutDesign, most_rows: int
) -> list[HeldOutRatings]:
    """Return folds that ask about at most `most_rows` rows; none if nothing can be hidden.

    Where some targets are users with no rating, whole users are hidden to stand for them.
    """
    events, random = dataset.events, np.random.default_rng([design.seed, 1])
    splitter = replace(design, repeats=_asks_again(dataset, targets)).splitter(dataset)
    rows = splitter.rows
    cold_share = np.mean(rows.per_user(rows.learnable)[targets.user] == 0)
    # Windows bring their own new users.
    turn = random.random(dataset.n_users) / _USUAL_SHARE
    turn[(random.random(dataset.n_users) >= cold_share) | splitter.is_window] = -1
    folds = []
    for number, hidden in enumerate(_hidden(splitter, random)):
        strangers = (np.floor(turn) == number)[events.user] & rows.usable
        answers = hidden.answers | strangers if splitter.is_random else hidden.answers
        visible, asked = ~hidden.rows & ~strangers, np.flatnonzero(answers)
        if len(asked) > most_rows:
            asked = np.sort(random.choice(asked, most_rows, replace=False))
        if visible.any() and len(asked):
            folds.append(HeldOutRatings(visible, asked))
            most_rows -= len(asked)
        if not most_rows:
            break
    return folds


def _asks_again(dataset: Dataset, targets: Events) -> bool:
    """Return whether targets repeat a rated pair about as often as the ratings do."""
    rated, counts = np.unique(dataset.events.pair_codes(dataset.n_items), return_counts=True)
    again = np.isin(targets.pair_codes(dataset.n_items), rated).mean()
    return bool(again >= (1 - len(rated) / counts.sum()) / 2)


def _hidden(splitter: Splitter, random: np.random.Generator) -> Iterator[Hidden]:
    """A random split becomes disjoint folds, so that no rating is asked about twice."""
    if not splitter.is_random:
        for step in range(min(_STEPS, splitter.most_holdouts)):
            yield splitter.hide(step, random)
        return
    rows, share = splitter.rows, max(splitter.design.share or _USUAL_SHARE, _LEAST_SHARE)
    part = np.floor((random.permutation(len(rows.usable)) + 0.5) / (len(rows.usable) * share))
    if not rows.repeats:
        part = part[np.unique(rows.pairs, return_index=True)[1]][rows.pairs]
    part = part[rows.originals]
    for number in range(min(int(1 / share + 1e-9), _MOST_FOLDS)):
        own = (part == number) & rows.usable
        yield Hidden(own, own)
