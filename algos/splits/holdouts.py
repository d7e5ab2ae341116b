"""Choose whose rows each hold-out hides, and which of those users are kept for validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.matrices import binary, column_lengths, kept, row_lengths
from algos.data.queries import Queries
from algos.errors import SettingError
from algos.splits.candidate_lists import CandidateLists
from algos.splits.folds import Fold, Holdout
from algos.splits.hideable import Hidden, Hideable
from algos.splits.matching import matching_weights, rates_by_length, weighted_sample
from algos.splits.new_items import with_stand_ins
from algos.splits.similar_users import chances_of_being_kept
from algos.splits.splitters import CutSplitter, HoldoutDesign, Splitter

# Where only the drawn users lose rows, a hold-out takes about this share of all rows at most.
# The sources then see nearly what they will see for the targets.
_HIDDEN_SHARE = 0.1
_MOST_DRAWS = 6
_VALIDATION_SHARE = 0.2
# Users of a length that no target has are worth less to learn from, but not nothing.
_UNMATCHED_WEIGHT = 0.05
# In the estimate: a user who lost rows to the organiser, and a stand-in for distinct targets.
_THINNED_FITNESS, _STAND_IN_FITNESS = 0.1, 0.02


def as_asked(histories: Histories, design: HoldoutDesign) -> Histories:
    """Say whether answers follow the history. A new session's age counts from its own end."""
    now = -np.inf if design.others and not design.traits.is_window else histories.now
    return replace(histories, now=now, looks_ahead=not design.traits.is_random)


@dataclass(frozen=True)
class _Sampler:
    splitter: Splitter
    real: Fold

    @property
    def design(self) -> HoldoutDesign:
        return self.splitter.design

    @property
    def rows(self) -> Hideable:
        return self.splitter.rows

    @property
    def dataset(self) -> Dataset:
        return self.real.dataset

    @property
    def targets(self) -> Histories:
        return self.real.queries.histories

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
        return self.splitter.is_fixed or (self.design.steps_back and not self.apart)

    @cached_property
    def seen(self) -> csr_array:
        """Users x items: what may be learned from."""
        return binary(self.rows.everyone.matrix(1, self.rows.learnable))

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
        if self.design.others or self.apart:
            return np.zeros(self.dataset.n_users, bool)
        return self.splitter.thinned(self.targets.users)

    @cached_property
    def unreachable(self) -> np.ndarray:
        """For each user, Good and Turing's estimate that a hidden item has no row left.

        Hold-outs leave each item a row. So did the organiser, if tables list no item without one.
        """
        dataset, rules = self.dataset, self.dataset.rules
        listed = any(each is not None for each in (dataset.items.listed, rules.allowed, rules.only))
        if not self.splitter.is_random or listed:
            return np.zeros(dataset.n_users)
        return (self.seen @ (column_lengths(self.seen) == 1)) / np.maximum(
            row_lengths(self.seen), 1
        )

    @cached_property
    def candidate_lists(self) -> CandidateLists | None:
        lists = self.dataset.rules.only
        if lists is None:
            return None
        sizes = row_lengths(self.splitter.answers(self.hide(0)))
        each = sizes.sum() / max(np.count_nonzero(sizes), 1)
        return CandidateLists(lists, self.seen, self.rows.everyone.seen, each)

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, *purpose])

    def hide(self, draw: int) -> Hidden:
        return self.splitter.hide(draw if self.hides_for_all else 0, self.random(1, draw))

    def within_the_rules(self, answers: csr_array, listed: np.ndarray | None) -> csr_array:
        """An organiser who limits the candidates does not ask for anything else."""
        rules, entries = self.dataset.rules, Candidates.from_sparse(answers)
        allowed = rules.allowed if listed is None else listed
        if (lists := self.candidate_lists) and lists.pool is not None and not rules.asks_for_new:
            allowed = lists.pool if allowed is None else allowed & lists.pool
        lawful = np.ones(answers.nnz, bool) if allowed is None else allowed[entries.items]
        if rules.forbidden is not None:
            lawful &= ~entries.among(rules.forbidden)
        return kept(answers, lawful)

    def left(self, hidden: Hidden) -> np.ndarray:
        """Return the length of each user's visible history."""
        return row_lengths(self.rows.everyone.matrix(1, self.rows.usable & ~hidden.rows))

    @cached_property
    def answer_rates(self) -> np.ndarray | None:
        """A purchase follows long sessions more often, and only targets with one are scored."""
        if self.design.answer_kinds is None or not isinstance(self.splitter, CutSplitter):
            return None
        hidden = self.hide(0)
        could = self.rows.per_user(hidden.rows) > 0
        answered = row_lengths(self.splitter.answers(hidden)) > 0
        return rates_by_length(self.left(hidden)[could], answered[could])

    def chances(self, hidden: Hidden) -> tuple[np.ndarray, float]:
        """Return each user's weight for being drawn, and the share of users with an answer."""
        answered = row_lengths(self.splitter.answers(hidden)) > 0
        if self.splitter.is_fixed:
            among_targets = answered[self.targets.users].mean()
            known = self.splitter.is_window and among_targets and not self.design.others
            return 1.0 * (answered & self.alike), float(among_targets) if known else 1.0
        left, could = self.left(hidden), self.rows.per_user(hidden.rows) > 0
        drawn = answered & ((left > 0) | (0 in self.design.shown)) & self.alike
        weights = 1.0 * drawn
        if not (self.apart or self.design.shown):
            warm = self.targets.lengths[self.targets.lengths > 0]
            weights[drawn] = _UNMATCHED_WEIGHT + matching_weights(left[drawn], warm)
        if self.design.others and not self.apart:
            weights[self.targets.users] = 0  # their histories are already cut short
        return weights, float(answered[could].mean()) if could.any() else 1.0

    def schedule(self) -> tuple[int, int]:
        """Return how many hold-outs to draw, and how many users each may ask about."""
        hidden = self.hide(0)
        eligible = self.chances(hidden)[0] > 0
        if not eligible.any():
            return (_MOST_DRAWS, self.design.queries) if self.splitter.is_window else (0, 0)
        wanted = (
            self.design.queries / row_lengths(self.splitter.answers(hidden))[eligible].mean() ** 0.5
        )
        size = float(eligible.sum())
        if self.apart or not self.hides_for_all:
            lost = self.rows.per_user(self.rows.usable if self.apart else hidden.rows)[eligible]
            affordable = _HIDDEN_SHARE * self.rows.learnable.sum() / lost.mean()
            size = min(size, max(affordable, size / _MOST_DRAWS))
        if self.splitter.most_holdouts == 1:
            return 1, ceil(min(size, wanted))
        most = self.splitter.most_holdouts if self.hides_for_all else _MOST_DRAWS
        # Only several steps back can show how much the past and the future differ.
        draws = int(np.clip(ceil(wanted / size), 3 if self.design.steps_back else 1, most))
        if self.design.quick:
            draws = 3 if self.splitter.is_window else 1
        unlimited = self.hides_for_all and not self.apart
        return draws, ceil(wanted / draws if unlimited else min(size, wanted / draws))

    def choose(self, weights: np.ndarray, size: int, draw: int) -> np.ndarray:
        """Draw users. Targets who are other users come later, so the newest users stand in."""
        time = self.dataset.events.time
        if time is None or self.hides_for_all or not (self.design.others or self.apart):
            return weighted_sample(weights, size, self.random(2, draw))
        users = np.flatnonzero(weights)
        newest = users[np.argsort(-time[self.rows.everyone.starts[users]], kind="stable")]
        pool = np.zeros_like(weights)
        pool[newest[: size * _MOST_DRAWS]] = weights[newest[: size * _MOST_DRAWS]]
        return weighted_sample(pool, size, self.random(2, draw))

    def made_cold(self, hidden: Hidden, users: np.ndarray, draw: int) -> Hidden:
        """Hide the whole history of as large a share of the users as the targets have cold ones."""
        if self.apart or self.splitter.is_fixed or self.design.shown:
            return hidden
        n_cold = ceil(len(users) * (self.targets.lengths == 0).mean())
        cold = self.random(5, draw).permutation(users)[:n_cold]
        return Hidden(hidden.rows | np.isin(self.dataset.events.user, cold), hidden.answers)

    def made_new(self, hidden: Hidden, draw: int) -> tuple[Hidden, np.ndarray | None]:
        """Hide items as the targets' candidates have new ones, and mark the items that changed.

        With per-user candidates those are the new ones. Otherwise they are all that are eligible.
        """
        rows, lists, random = self.rows, self.candidate_lists, self.random(8, draw)
        if self.design.new_share:
            return hidden, rows.items_of(hidden.rows)
        if not self.dataset.rules.asks_for_new:
            return hidden, None
        if lists:
            return lists.with_new_items(hidden, self.dataset.events.item, random)
        return with_stand_ins(rows, hidden, random)

    def holdout(self, draw: int, size: int) -> Holdout:
        design, rows, events = self.design, self.rows, self.dataset.events
        hidden = self.hide(draw)
        weights, active_share = self.chances(hidden)
        users = self.choose(weights, size, draw)
        chosen = np.isin(events.user, users)
        if not self.hides_for_all:
            hidden = Hidden(hidden.rows & chosen, hidden.answers & chosen)
        hidden = self.splitter.adjusted(hidden, self.random(3, draw))
        hidden, marked = self.made_new(self.made_cold(hidden, users, draw), draw)
        lists = self.candidate_lists
        listed = None if lists else marked
        visible = rows.learnable & ~hidden.rows & ~(chosen & self.apart)
        now = self.splitter.now(visible, draw)
        answers = drawn = self.within_the_rules(self.splitter.answers(hidden), listed)
        if design.liked is not None:
            drawn = binary(answers + rows.everyone.matrix(1, hidden.answers))
        users = users[(row_lengths(answers)[users] > 0) & visible.any()].astype(np.int32)
        shown = events.take(chosen & rows.usable & ~hidden.rows)
        histories, answers = Histories.of(self.dataset, shown, users, now), answers[users]
        histories = as_asked(histories, design)
        given = lists.lend(histories, answers, self.random(6, draw), marked) if lists else None
        thinned = self.thinned[users] & (histories.lengths > 0)
        own = {
            "queries": Queries.of(histories, given, answers),
            "visible": visible,
            "now": now,
            "possible": self.splitter.possible(visible) if listed is None else None,
            "listed": listed,
            "incomplete": None
            if (lost := self.real.incomplete) is None
            else lost | (rows.per_user(hidden.rows) > 0),
        }
        return Holdout(
            **vars(self.real) | own,
            number=draw,
            drawn=drawn[users],
            is_validation=self.random(4).random(self.dataset.n_users)[users] < _VALIDATION_SHARE,
            active_share=active_share,
            as_targets=np.where(thinned, row_lengths(self.seen)[users], histories.lengths),
            thinned=thinned,
            fitness=self.fitness[users],
            unreachable=self.unreachable[users],
            answer_rates=self.answer_rates,
            objectives=tuple(
                self.within_the_rules(each, listed)[users]
                for each in self.splitter.objectives(hidden)
            ),
        )


def draw_holdouts(real: Fold, design: HoldoutDesign) -> list[Holdout]:
    """Return the hold-outs, newest first. There are none if nobody has a row to hide."""
    sampler = _Sampler(design.splitter(real.dataset), real)
    count, size = sampler.schedule()
    count *= 1 if sampler.hides_for_all or design.quick else design.rounds
    drawn = filter(lambda each: len(each.queries), (sampler.holdout(n, size) for n in range(count)))
    holdouts = [
        replace(each, number=number, name=f"{'quick-' * design.quick}holdout-{number + 1}")
        for number, each in enumerate(drawn)
    ]
    if design.traits.is_window and not holdouts:
        raise SettingError(
            f"no window of {design.days:g} days has both answers in it and rows before it. Check "
            "the `time` column, or give fewer `days`.",
            *("holdout", "days"),
        )
    if design.traits.is_window and len(holdouts) > 1:
        # The latest window is the most like the test, so all of it is kept for validation.
        holdouts[0] = replace(holdouts[0], is_validation=np.ones_like(holdouts[0].is_validation))
    return holdouts
