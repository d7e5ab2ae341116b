"""Choose whose rows each hold-out hides, and which of those users are kept for judging."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.matrices import binary, column_lengths, kept, row_lengths
from algos.eligibility import Repeats
from algos.splits.candidate_lists import CandidateLists
from algos.splits.matching import matching_weights, weighted_sample
from algos.splits.similar_users import chances_of_being_kept
from algos.splits.splitter import Hidden, Splitter

# Where only the drawn users lose rows, a hold-out takes about this share of all rows at most.
# The sources then see nearly what they will see for the targets.
_HIDDEN_SHARE = 0.1
_MOST_DRAWS = 6
_MOST_STEPS_BACK = {"last": 3, "window": 6}
_JUDGED_SHARE = 0.2
# Users of a length that no target has are worth less to learn from, but not nothing.
_UNMATCHED_WEIGHT = 0.05
# In the estimate: a user who lost rows to the organiser, and a stand-in for distinct targets.
_THINNED_FITNESS, _STAND_IN_FITNESS = 0.1, 0.02


@dataclass(frozen=True, kw_only=True)
class HoldoutDesign:
    """How the organiser made the test, and how much to draw."""

    kind: str
    items: int | None = None
    baskets: int | None = None
    whole_steps: bool = False  # whether `last` and `cut` leave no part of a basket or an instant
    new_answers: bool = False  # whether the new items in users' own lists can be answers
    share: float | None = None
    days: float | None = None
    given: csr_array | None = None
    others: bool = False
    repeats: Repeats = False
    answer_kinds: tuple[int, ...] | None = None
    liked: float | None = None
    queries: int = 60_000  # over all hold-outs, for one answer each; fewer where there are more
    quick: bool = False  # as few hold-outs as can be learned from and judged on
    seed: int = 0

    @property
    def steps_back(self) -> bool:
        """Whether hold-outs are successive steps into the past, and the test one step ahead."""
        return self.kind == "window" or (self.kind == "last" and not self.others)


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """What sources may learn from, whom to ask about, and the right answers."""

    visible: np.ndarray  # a mask over the dataset's events
    queries: Histories
    answers: csr_array  # queries x items; every query has at least one
    drawn: csr_array  # the answers, and the items that are none only for want of being liked
    judged: np.ndarray  # the queries that nothing may be fitted on until the estimate is made
    active_share: float  # of the users who could have had an answer, the share who do
    as_targets: np.ndarray  # for each query, the length of the targets whom it stands for
    thinned: np.ndarray  # whether the organiser has hidden some of that user's rows at random too
    fitness: np.ndarray  # how well it stands for the targets, beside others of that length
    unreachable: np.ndarray  # the chance that its real answer is an item with no row left
    only: csr_array | None = None  # each query's own candidates
    possible: np.ndarray | None = None  # the items that existed at the time; None: all


@dataclass(frozen=True)
class _Sampler:
    splitter: Splitter
    design: HoldoutDesign
    targets: Histories

    @property
    def dataset(self) -> Dataset:
        return self.splitter.dataset

    @cached_property
    def apart(self) -> bool:
        """Whether the targets' histories may only be asked about.

        The queries' histories are then kept from the sources too, and nothing else about the
        targets shapes the hold-outs.
        """
        fit = self.targets.events.fit
        return fit is not None and len(fit) > 0 and fit.mean() < 0.5

    @property
    def hides_for_all(self) -> bool:
        """Whether users who are not drawn lose their rows too, as the future is hidden from all."""
        design = self.design
        if design.kind in ("window", "given"):
            return True
        return design.steps_back and not self.apart

    @cached_property
    def seen(self) -> csr_array:
        """Users x items: what may be learned from."""
        return binary(self.splitter.everyone.matrix(1, self.splitter.learnable))

    @cached_property
    def _likeness(self) -> np.ndarray | None:
        return None if self.apart else chances_of_being_kept(self.seen, self.targets.users)

    @cached_property
    def alike(self) -> np.ndarray:
        """The users who may stand for the targets."""
        chances = 1 if self._likeness is None else self._likeness
        return self.random(7).random(self.dataset.n_users) < chances

    @cached_property
    def fitness(self) -> np.ndarray:
        """Distinct targets stand best for themselves; otherwise whole histories do."""
        if self._likeness is None:
            return np.where(self.thinned, _THINNED_FITNESS, 1)
        is_target = np.isin(np.arange(self.dataset.n_users), self.targets.users)
        return np.where(is_target, 1, _STAND_IN_FITNESS)

    @cached_property
    def thinned(self) -> np.ndarray:
        """The users who lost rows to a random split. Their queries stand for themselves."""
        design, users = self.design, np.arange(self.dataset.n_users)
        if design.others or self.apart or design.kind not in ("random", "given"):
            return np.zeros(len(users), bool)
        if design.kind == "given":  # its answers thin the histories only where those hold them
            return self.splitter.per_user(self.hide(0).rows) > 0
        return np.isin(users, self.targets.users) | bool(design.share)

    @cached_property
    def unreachable(self) -> np.ndarray:
        """For each user, Good and Turing's estimate that a hidden item has no row left.

        Hold-outs leave each item a row. So did the organiser, if tables list no item without one.
        """
        dataset, rules = self.dataset, self.dataset.rules
        listed = any(each is not None for each in (dataset.items.listed, rules.allowed, rules.only))
        if self.design.kind != "random" or listed:
            return np.zeros(dataset.n_users)
        return (self.seen @ (column_lengths(self.seen) == 1)) / np.maximum(
            row_lengths(self.seen), 1
        )

    @cached_property
    def candidate_lists(self) -> CandidateLists | None:
        lists = self.dataset.rules.only
        if lists is None:
            return None
        sizes = row_lengths(self.answers_of(self.hide(0)))
        each = sizes.sum() / max(np.count_nonzero(sizes), 1)
        return CandidateLists(lists, self.seen, self.splitter.everyone.seen, each)

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, *purpose])

    def hide(self, draw: int) -> Hidden:
        design, splitter = self.design, self.splitter
        if design.given is not None:
            return splitter.given(design.given)
        if design.days is not None:
            return splitter.window(design.days, draw)
        steps_back = draw if self.hides_for_all else 0
        if design.baskets:
            return splitter.last_baskets(design.baskets, steps_back)
        if design.kind == "last":
            hidden = splitter.last(design.items or 1, steps_back)
            return splitter.whole_steps(hidden) if design.whole_steps else hidden
        if design.kind == "cut":
            return splitter.cut(design.items, self.random(1, draw), design.whole_steps)
        return splitter.at_random(design.items, design.share, self.random(1, draw))

    def answers_of(self, hidden: Hidden) -> csr_array:
        """Return users x items."""
        if self.design.given is not None:
            return self.design.given
        rating, rows = self.dataset.events.rating, hidden.answers
        if self.design.liked is not None and rating is not None:
            rows = rows & (rating >= self.design.liked)
        return binary(self.splitter.everyone.matrix(1, rows))

    def within_the_rules(self, answers: csr_array) -> csr_array:
        """An organiser who limits the candidates does not ask for anything else."""
        rules, entries = self.dataset.rules, Candidates.from_sparse(answers)
        lawful = (
            np.ones(answers.nnz, bool) if rules.allowed is None else rules.allowed[entries.items]
        )
        if rules.forbidden is not None:
            lawful &= ~entries.among(rules.forbidden)
        return kept(answers, lawful)

    def chances(self, hidden: Hidden) -> tuple[np.ndarray, float]:
        """Return each user's weight for being drawn, and the share of users with an answer."""
        answered = row_lengths(self.answers_of(hidden)) > 0
        if self.design.kind in ("window", "given"):
            among_targets = answered[self.targets.users].mean()
            known = self.design.kind == "window" and among_targets and not self.design.others
            return 1.0 * (answered & self.alike), float(among_targets) if known else 1.0
        left = row_lengths(self.splitter.everyone.matrix(1, self.splitter.usable & ~hidden.rows))
        could = self.splitter.per_user(hidden.rows) > 0
        drawn = answered & (left > 0) & self.alike
        weights = 1.0 * drawn
        if not self.apart:
            warm = self.targets.lengths[self.targets.lengths > 0]
            weights[drawn] = _UNMATCHED_WEIGHT + matching_weights(left[drawn], warm)
            if self.design.others:
                weights[self.targets.users] = 0  # their histories are already cut short
        return weights, float(answered[could].mean()) if could.any() else 1.0

    def schedule(self) -> tuple[int, int]:
        """Return how many hold-outs to draw, and how many users each may ask about."""
        hidden = self.hide(0)
        eligible = self.chances(hidden)[0] > 0
        if not eligible.any():
            return (_MOST_DRAWS, self.design.queries) if self.design.kind == "window" else (0, 0)
        wanted = self.design.queries / row_lengths(self.answers_of(hidden))[eligible].mean() ** 0.5
        size = float(eligible.sum())
        if self.apart or not self.hides_for_all:
            lost = self.splitter.per_user(self.splitter.usable if self.apart else hidden.rows)[
                eligible
            ]
            affordable = _HIDDEN_SHARE * self.splitter.learnable.sum() / lost.mean()
            size = min(size, max(affordable, size / _MOST_DRAWS))
        if self.design.kind == "given":
            return 1, ceil(min(size, wanted))
        most = _MOST_STEPS_BACK[self.design.kind] if self.hides_for_all else _MOST_DRAWS
        # Only several steps back can show how much the past and the future differ.
        draws = int(np.clip(ceil(wanted / size), 3 if self.design.steps_back else 1, most))
        if self.design.quick:
            draws = 3 if self.design.kind == "window" else 1
        unlimited = self.hides_for_all and not self.apart
        return draws, ceil(wanted / draws if unlimited else min(size, wanted / draws))

    def choose(self, weights: np.ndarray, size: int, draw: int) -> np.ndarray:
        """Draw users. Targets who are other users come later, so the newest users stand in."""
        time = self.dataset.events.time
        if time is None or self.hides_for_all or not (self.design.others or self.apart):
            return weighted_sample(weights, size, self.random(2, draw))
        users = np.flatnonzero(weights)
        newest = users[np.argsort(-time[self.splitter.everyone.starts[users]], kind="stable")]
        pool = np.zeros_like(weights)
        pool[newest[: size * _MOST_DRAWS]] = weights[newest[: size * _MOST_DRAWS]]
        return weighted_sample(pool, size, self.random(2, draw))

    def made_cold(self, hidden: Hidden, users: np.ndarray, draw: int) -> Hidden:
        """Hide the whole history of as large a share of the users as the targets have cold ones."""
        if self.apart or self.design.kind in ("window", "given"):
            return hidden
        n_cold = ceil(len(users) * (self.targets.lengths == 0).mean())
        cold = self.random(5, draw).permutation(users)[:n_cold]
        return Hidden(hidden.rows | np.isin(self.dataset.events.user, cold), hidden.answers)

    def holdout(self, draw: int, size: int) -> Holdout:
        design, splitter, events = self.design, self.splitter, self.dataset.events
        hidden = self.hide(draw)
        weights, active_share = self.chances(hidden)
        users = self.choose(weights, size, draw)
        chosen = np.isin(events.user, users)
        if not self.hides_for_all:
            hidden = Hidden(hidden.rows & chosen, hidden.answers & chosen)
        if design.kind == "random":
            hidden = splitter.leaving_each_item_a_row(hidden, self.random(3, draw))
        hidden, made_new = self.made_cold(hidden, users, draw), None
        if self.candidate_lists and design.new_answers:
            hidden, made_new = self.candidate_lists.with_new_items(
                hidden, events.item, self.random(8, draw)
            )
        visible = splitter.learnable & ~hidden.rows & ~(chosen & self.apart)
        now = (
            events.end(visible) if design.days is None else splitter.window_start(design.days, draw)
        )
        answers = self.within_the_rules(self.answers_of(hidden))
        users = users[row_lengths(answers)[users] > 0].astype(np.int32)
        if not visible.any():
            users = users[:0]
        shown = events.take(chosen & splitter.usable & ~hidden.rows)
        queries, only = Histories.of(self.dataset, shown, users, now), None
        if self.candidate_lists:
            only = self.candidate_lists.lend(
                queries, answers[users], self.random(6, draw), made_new
            )
        thinned = self.thinned[users] & (queries.lengths > 0)
        return Holdout(
            as_targets=np.where(thinned, row_lengths(self.seen)[users], queries.lengths),
            thinned=thinned,
            fitness=self.fitness[users],
            drawn=(
                answers
                if design.liked is None
                else binary(answers + splitter.everyone.matrix(1, hidden.answers))
            )[users],
            unreachable=self.unreachable[users],
            visible=visible,
            queries=queries,
            answers=answers[users],
            judged=self.random(4).random(self.dataset.n_users)[users] < _JUDGED_SHARE,
            active_share=active_share,
            possible=splitter.existing(visible) if design.kind == "window" else None,
            only=only,
        )


def draw_holdouts(dataset: Dataset, design: HoldoutDesign, targets: Histories) -> list[Holdout]:
    """Return the hold-outs, newest first. There are none if nobody has a row to hide."""
    sampler = _Sampler(Splitter(dataset, design.repeats, design.answer_kinds), design, targets)
    count, size = sampler.schedule()
    drawn = (sampler.holdout(draw, size) for draw in range(count))
    holdouts = [holdout for holdout in drawn if len(holdout.queries)]
    if design.kind == "window" and len(holdouts) > 1:
        # The latest window is the most like the test, so all of it is kept for judging.
        holdouts[0] = replace(holdouts[0], judged=np.ones_like(holdouts[0].judged))
    return holdouts
