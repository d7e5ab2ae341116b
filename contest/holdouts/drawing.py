"""Choose whose rows each hold-out hides, and which of those users are kept for judging."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.sparse import csr_array

from algos.dataset import Dataset
from algos.eligibility import Repeats
from algos.histories import Histories
from algos.matrices import binary, row_lengths
from contest.holdouts.hiding import Hidden, Hider
from contest.holdouts.matching import matching_weights, weighted_sample

# A hold-out hides about this share of the rows at most, so that it stays like the real task.
_HIDDEN_SHARE = 0.07
_MOST_DRAWS = 6
_JUDGED_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class HoldoutDesign:
    """How the organiser made the test, and how much to draw."""

    kind: str
    items: int | None = None
    share: float | None = None
    days: float | None = None
    given: csr_array | None = None
    others: bool = False
    repeats: Repeats = False
    answer_kinds: tuple[int, ...] | None = None
    liked: float | None = None
    queries: int = 60_000  # over all hold-outs, for one answer each; fewer where there are more
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """What sources may learn from, whom to ask about, and the right answers."""

    visible: np.ndarray  # a mask over the dataset's events
    now: float | None  # when the visible rows end, if the hold-out is a step back in time
    queries: Histories
    answers: csr_array  # queries x items; every query has at least one
    judged: np.ndarray  # the queries that nothing may be fitted on until the estimate is made
    active_share: float  # of the users who could have had an answer, the share who do
    only: csr_array | None = None  # each query's own candidates
    steps_back: int = 0


@dataclass(frozen=True)
class _Drawer:
    hider: Hider
    design: HoldoutDesign
    targets: Histories

    @property
    def dataset(self) -> Dataset:
        return self.hider.dataset

    @property
    def apart(self) -> bool:
        """Whether the targets' own histories are not learned from, so the queries' must not be."""
        fit = self.targets.events.fit
        return (
            self.design.others
            if not len(self.targets.events)
            else fit is not None and not fit.any()
        )

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, *purpose])

    def answers_of(self, hidden: Hidden) -> csr_array:
        """Return users x items."""
        if self.design.given is not None:
            return self.design.given
        rating, rows = self.dataset.events.rating, hidden.answers
        if self.design.liked is not None and rating is not None:
            rows = rows & (rating >= self.design.liked)
        return binary(self.hider.everyone.matrix(1, rows))

    def chances(self, hidden: Hidden) -> tuple[np.ndarray, float]:
        """Return each user's weight for being drawn, and the share of users with an answer."""
        answered = row_lengths(self.answers_of(hidden)) > 0
        left = row_lengths(self.hider.everyone.matrix(1, self.hider.usable & ~hidden.rows))
        could = self.hider.per_user(hidden.rows & self.hider.usable) > 0
        if self.design.kind in ("window", "given"):
            could = np.isin(np.arange(len(left)), self.targets.users)
            if self.design.others or self.apart or not (answered & could).any():
                could = answered
            return 1.0 * answered, answered[could].mean() if could.any() else 1.0
        weights = 1.0 * (answered & (left > 0))
        if not self.apart:
            if self.design.others:
                # The targets' histories are already cut short.
                weights[self.targets.users] = 0
            else:
                weights[answered & (left == 0)] = 1
            weights[weights > 0] = matching_weights(left[weights > 0], self.targets.lengths)
        return weights, answered[could].mean() if could.any() else 1.0

    def hide(self, draw: int, steps_back: int) -> Hidden:
        design = self.design
        if design.kind == "random":
            return self.hider.at_random(design.items, design.share, self.random(1, draw))
        if design.kind == "last":
            return self.hider.last(design.items or 1, steps_back)
        if design.kind == "cut":
            return self.hider.cut(design.items, self.random(1, draw))
        if design.kind == "window":
            assert design.days is not None
            return self.hider.window(design.days, steps_back)
        assert design.given is not None
        return self.hider.given(design.given)

    def schedule(self) -> tuple[int, int]:
        """Return how many hold-outs to draw, and how many users each may ask about."""
        hidden = self.hide(0, 0)
        eligible = self.chances(hidden)[0] > 0
        if not eligible.any():
            return 0, 0
        n_answers = row_lengths(self.answers_of(hidden))[eligible].mean()
        wanted = self.design.queries / n_answers**0.6
        if self.design.kind == "given":
            return 1, ceil(wanted)
        size = float(eligible.sum())
        if self.design.kind != "window" or self.apart:
            lost = self.hider.usable if self.apart else hidden.rows
            affordable = _HIDDEN_SHARE * self.hider.learnable.sum()
            size = min(size, max(affordable / self.hider.per_user(lost)[eligible].mean(), size / 6))
        draws = int(
            np.clip(ceil(wanted / size), 2 if self.design.kind != "window" else 3, _MOST_DRAWS)
        )
        return draws, ceil(
            wanted / draws
            if self.design.kind == "window" and not self.apart
            else min(size, wanted / draws)
        )

    def draws(self) -> Iterator[Holdout]:
        count, size = self.schedule()
        used, steps_back = np.zeros(self.dataset.n_users, bool), 0
        for draw in range(count):
            hidden = self.hide(draw, steps_back)
            weights, active_share = self.chances(hidden)
            unused = weights * ~used
            users = weighted_sample(unused, size, self.random(2, draw))
            if len(users):
                yield self.assemble(draw, steps_back, hidden, users, active_share)
            # `last` and `window` hide the same rows every time, so they must move on.
            used[users] = self.design.kind == "last"
            spent = np.count_nonzero(unused) - len(users) < size / 4
            if self.design.kind == "window" or (self.design.kind == "last" and spent):
                used[:], steps_back = False, steps_back + 1

    def assemble(
        self, draw: int, steps_back: int, hidden: Hidden, users: np.ndarray, active_share: float
    ) -> Holdout:
        design, hider, events = self.design, self.hider, self.dataset.events
        chosen = np.isin(events.user, users)
        now = None
        if design.kind == "window":
            assert design.days is not None
            now = hider.window_start(design.days, steps_back)
        else:
            hidden = Hidden(hidden.rows & chosen, hidden.answers & chosen)
        if design.kind == "random":
            hidden = hider.leaving_each_item_a_row(hidden, self.random(3, draw))
        visible = hider.learnable & ~hidden.rows & ~(chosen & self.apart)
        if now is None and events.time is not None:
            now = float(events.time[visible].max()) if visible.any() else 0.0
        shown = chosen & hider.usable & ~hidden.rows
        answers = self.answers_of(hidden)
        users = users[row_lengths(answers)[users] > 0].astype(np.int32)
        judged = self.random(4).random(self.dataset.n_users)[users] < _JUDGED_SHARE
        if design.kind == "window" and steps_back == 0 and draw == 0:
            judged[:] = True
        return Holdout(
            visible=visible,
            now=now,
            queries=Histories.of(self.dataset, events.take(shown), users, now),
            answers=answers[users],
            judged=judged,
            active_share=float(active_share),
            steps_back=steps_back,
        )


def draw_holdouts(dataset: Dataset, design: HoldoutDesign, targets: Histories) -> list[Holdout]:
    """Return the hold-outs, newest first. There are none if nobody has a row to hide."""
    drawer = _Drawer(Hider(dataset, design.repeats, design.answer_kinds), design, targets)
    return [holdout for holdout in drawer.draws() if len(holdout.queries)]
