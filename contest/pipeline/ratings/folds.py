"""Hold ratings out as the organiser did, so that every model is judged on rows it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from algos.data.dataset import Dataset, Events
from algos.ratings.model import learnable
from algos.splits.splitter import Hidden, Splitter
from contest.config.tables import HoldoutTable
from contest.loading import Contest

_USUAL_SHARE = 0.2
_LEAST_SHARE = 0.1  # Hiding less would change no model much, and leave the blend few rows.
_MOST_FOLDS = 5
_STEPS = 3  # Back in time, or draws of a cut.


@dataclass(frozen=True)
class Fold:
    """Which of the learnable events models learn from, and which they are asked about."""

    visible: np.ndarray  # a mask
    asked: np.ndarray  # ascending positions


def draw_folds(contest: Contest, holdout: HoldoutTable, most_rows: int, seed: int) -> list[Fold]:
    """Return folds that ask about at most `most_rows` rows; none if nothing can be hidden.

    Where some targets are users with no rating, whole users are hidden to stand for them.
    """
    dataset = learnable(contest.dataset)
    events, random = dataset.events, np.random.default_rng([seed, 1])
    splitter, kind = Splitter(dataset, _asks_again(contest, dataset), None), holdout.kind
    cold_share = np.mean(splitter.per_user(splitter.learnable)[contest.targets.users] == 0)
    # Windows bring their own new users.
    turn = random.random(dataset.n_users) / _USUAL_SHARE
    turn[(random.random(dataset.n_users) >= cold_share) | (kind == "window")] = -1
    folds = []
    for number, hidden in enumerate(_hidden(contest, holdout, splitter, random)):
        strangers = (np.floor(turn) == number)[events.user] & splitter.usable
        answers = hidden.answers | strangers if kind == "random" else hidden.answers
        visible, asked = ~hidden.rows & ~strangers, np.flatnonzero(answers)
        if len(asked) > most_rows:
            asked = np.sort(random.choice(asked, most_rows, replace=False))
        if visible.any() and len(asked):
            folds.append(Fold(visible, asked))
            most_rows -= len(asked)
        if not most_rows:
            break
    return folds


def _asks_again(contest: Contest, dataset: Dataset) -> bool:
    """Return whether targets repeat a rated pair about as often as the ratings do."""
    rated, counts = np.unique(dataset.events.pair_codes(dataset.n_items), return_counts=True)
    targets = contest.targets
    assert targets.items is not None
    asked = Events(user=targets.users, item=targets.items).pair_codes(dataset.n_items)
    return bool(np.isin(asked, rated).mean() >= (1 - len(rated) / counts.sum()) / 2)


def _hidden(
    contest: Contest, holdout: HoldoutTable, splitter: Splitter, random: np.random.Generator
) -> Iterator[Hidden]:
    if holdout.kind == "random":
        share = max(holdout.share or _USUAL_SHARE, _LEAST_SHARE)
        n_rows = len(splitter.usable)
        part = np.floor((random.permutation(n_rows) + 0.5) / (n_rows * share))
        if not splitter.repeats:
            part = part[np.unique(splitter.pairs, return_index=True)[1]][splitter.pairs]
        part = part[splitter.originals]
        for number in range(min(int(1 / share + 1e-9), _MOST_FOLDS)):
            rows = (part == number) & splitter.usable
            yield Hidden(rows, rows)
    elif holdout.kind == "given":
        assert contest.given is not None
        yield splitter.given(contest.given)
    else:
        for step in range(_STEPS):
            if holdout.kind == "window":
                assert holdout.days is not None
                yield splitter.window(holdout.days, step)
            elif holdout.kind == "last":
                yield splitter.last(holdout.items or 1, step)
            else:
                yield splitter.cut(holdout.items, random)
