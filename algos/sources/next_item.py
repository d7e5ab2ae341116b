"""Co-visitation: what follows, precedes or shares a basket with a history's newest items."""

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates, starts_of
from algos.data.dataset import Dataset
from algos.data.histories import FAST_DECAY
from algos.data.matrices import (
    binary,
    identity,
    inverse_power,
    pruned,
    row_lengths,
    scaled,
    summed,
    transposed,
    unit_rows,
    with_values,
)
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, pruned_product
from algos.sources.base import Question, Settings, Signal, Source

_CONTEXT_STEPS = 4


class NextItemSettings(Settings):
    neighbours: PositiveInt = 100
    reach: PositiveInt = 5
    items_per_step: PositiveInt = 100
    contexts_per_item: PositiveInt = 500


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Something must set some of a user's events apart from the others."""
    structured = dataset.ordered or dataset.events.basket is not None or len(dataset.kinds) > 1
    return None if structured else "an order, a time, baskets or event types"


def _grouped(
    train: TrainingSet, groups: np.ndarray, cap: int, where: np.ndarray | slice = slice(None)
) -> csr_array:
    """Return groups x items. A large group is sampled down to `cap` items, which count less."""
    shape = (int(groups.max(initial=0)) + 1, train.dataset.n_items)
    members = summed(groups[where], train.events.item[where], 1, shape)
    if row_lengths(members).max() > cap:
        lots = 1 + np.random.default_rng(train.seed).random(members.nnz)
        members = pruned(with_values(members, lots), cap, train.threads)
    return scaled(binary(members), rows=inverse_power(row_lengths(members), 0.5))


def _later_steps(train: TrainingSet, reach: int) -> csr_array:
    """Return steps x steps: 1 / d for a user's step d further on, less after a long pause."""
    steps, time = train.histories.steps, train.events.time
    firsts = np.flatnonzero(np.diff(steps, prepend=0))
    users, size = train.events.user[firsts], len(firsts) + 1
    table, usual_pause = np.zeros((size, reach), np.float32), 0.0
    for distance in range(1, reach + 1):
        start = np.flatnonzero(users[distance:] == users[:-distance])
        weights = np.full(len(start), 1 / distance)
        if time is not None and len(start):
            pause = time[firsts[start + distance]] - time[firsts[start]]
            usual_pause = usual_pause or float(np.median(pause)) + 1
            weights /= np.log2(2 + pause / (distance * usual_pause))
        table[start + 1, distance - 1] = weights
    linked = table > 0
    ends = np.arange(size, dtype=np.int32)[:, None] + np.arange(1, reach + 1, dtype=np.int32)
    return Candidates(starts_of(linked.sum(axis=1)), ends[linked], table[linked]).as_sparse(size)


def _adjacent_steps(later: csr_array) -> csr_array:
    """Lean hard towards the very next step, and count earlier ones half."""
    sharp = with_values(later, later.data**3)
    return sharp + 0.5 * sharp.T


def _contexts(train: TrainingSet, at_step: csr_array, cap: int) -> Arrays:
    """Index every step that has a next one by its own and the previous steps' items."""
    one_on = binary(_later_steps(train, 1))
    one_back = FAST_DECAY * transposed(one_on)
    context = earlier = at_step
    for _ in range(_CONTEXT_STEPS - 1):
        earlier = one_back @ earlier
        earlier.sort_indices()
        context = context + earlier
    followed = np.flatnonzero(row_lengths(one_on))
    rarity = 1 / np.log(3 + train.item_counts)
    index = transposed(scaled(unit_rows(context[followed]), columns=rarity))
    return {"contexts": pruned(index, cap, train.threads), "outcomes": one_on[followed] @ at_step}


def fit(train: TrainingSet, settings: NextItemSettings) -> Arrays:
    """Count pairs, divided by n(i) ** 0.7 and n(j) ** 0.3 to lean towards P(j | i)."""
    dataset, steps, cap = train.dataset, train.histories.steps, settings.items_per_step

    def pairs(first: csr_array, second: csr_array, *, diagonal: bool = False) -> csr_array:
        left = transposed(scaled(first, columns=inverse_power(train.item_counts, 0.7)))
        right = scaled(second, columns=inverse_power(train.item_counts, 0.3))
        return pruned_product(left, right, settings.neighbours, train.threads, diagonal=diagonal)

    fitted: Arrays = {}
    at_step, later = _grouped(train, steps, cap), _later_steps(train, settings.reach)
    if dataset.ordered:
        ahead = later @ at_step
        fitted |= {"forward": pairs(at_step, ahead), "backward": pairs(ahead, at_step)}
        del ahead  # it is several times the size of the events
        fitted |= _contexts(train, at_step, settings.contexts_per_item)
        fitted["adjacent"] = pairs(at_step, _adjacent_steps(later) @ at_step)
    if train.events.basket is not None:
        baskets = _grouped(train, train.events.basket, cap)
        fitted["basket"] = pairs(baskets, baskets)
    if len(dataset.kinds) > 1:
        now_or_later = later + identity(later.shape[0])
        for kind, name in enumerate(dataset.kinds):
            outcomes = _grouped(train, steps, cap, train.histories.of_kind(kind))
            fitted[f"to_{name}"] = pairs(at_step, now_or_later @ outcomes, diagonal=True)
    return fitted


def ask(fitted: Arrays, question: Question, settings: NextItemSettings) -> dict[str, Signal]:
    """Follow each kind of pair from the last few steps; the first kind is the source's own list."""
    histories = question.histories
    signals = {
        name if position else "": Signal(
            SparseProduct(histories.recent, pairs), detailed=not position
        )
        for position, (name, pairs) in enumerate(fitted.items())
        if name not in ("contexts", "outcomes")
    }
    if histories.dataset.ordered:
        signals["adjacent"] = Signal(SparseProduct(histories.last, fitted["adjacent"]))
        signals["last"] = Signal(SparseProduct(histories.last, fitted["forward"]), retrieves=False)
        previous = histories.matrix(1, histories.steps_back == 1)
        signals["previous"] = Signal(SparseProduct(previous, fitted["forward"]), retrieves=False)
        alike = SparseProduct(unit_rows(histories.recent), fitted["contexts"]).top(
            settings.neighbours
        )
        votes = alike.rescored(alike.scores**3).as_sparse(fitted["contexts"].shape[1])
        signals["context"] = Signal(SparseProduct(votes, fitted["outcomes"]), detailed=True)
    return signals


SOURCE = Source(name="next_item", settings=NextItemSettings, fit=fit, ask=ask, missing=missing)
