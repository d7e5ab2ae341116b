"""Measure how much better or worse the targets will do than a hold-out's queries.

Each test ranks by plain rank fusion of the built-in sources. Nothing in that was trained on the
hold-out's answers, so every query can take part, and the result holds for any blend.
"""

from collections.abc import Sequence
from dataclasses import astuple, replace
from math import prod

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import stacked
from algos.data.candidates import Candidates
from algos.data.dataset import Events
from algos.data.histories import Histories
from algos.data.matrices import binary, kept, row_lengths, row_numbers
from algos.data.queries import Queries
from algos.sources import SOURCES, source_of, with_dependencies
from algos.splits.folds import Fold, Holdout
from algos.splits.matching import matching_weights
from algos.splits.splitters import HoldoutDesign, Splitter
from blending.experiment import Experiment
from blending.retrieval.block import Retrieval
from blending.validation.estimate import Correction
from blending.validation.result import ValidationQueries
from blending.validation.scoring import fractions, validation_queries
from blending.validation.unobserved_positives import UnobservedPositives
from submissions.evaluation.metrics import Metric

_QUERIES, _DRIFT_QUERIES, _QUICK_QUERIES = 6000, 12_000, 2000
_FEWEST_QUERIES = 50
_MOST_HOLDOUTS = 3
_DRAWS = 6
_MOST_STRETCH = 3
_LEAST_TRUST = 0.5  # a drift too small to measure may still be there
_ENOUGH_QUERIES = 1500
_NOTABLE_LOSS = 0.02  # the share of the rows whose loss is worth fitting the sources again
# The standard deviation of carrying a measured ratio over to the test, as a share of its size.
_NESTED_ERROR, _DRIFT_ERROR = 0.2, 0.1
_UNMEASURED_ERROR = 0.3  # of a score's log, for each step in the log of the number of items


def measure_bias(experiment: Experiment, retrieval: Retrieval) -> Correction:
    """Return the factor for the estimate. It is 1 for hold-outs that need none."""
    design, holdouts = experiment.design, experiment.holdouts
    sources = {name: each for name, each in retrieval.sources.items() if name in SOURCES}
    # A pretrained source has seen the rows that these tests hide.
    sources = {name: each for name, each in sources.items() if not each.source.pretrain}
    retrievers = {n: w for n, w in (retrieval.retrievers or {}).items() if source_of(n) in sources}
    if not (sources and holdouts):
        return Correction()
    tests = [_more_items] * (holdouts[0].listed is not None)
    if design.new_share and not design.quick:
        tests.append(_more_rows)
    elif design.traits.is_random or holdouts[0].thinned.any():
        tests.append(_nested)
    elif design.others and not design.traits.is_fixed:
        tests.append(_drift)
    if not tests:
        return Correction()
    needed = with_dependencies(sources, map(source_of, retrievers)) if retrievers else sources
    ours = replace(retrieval, sources=needed, retrievers=retrievers or None)
    figures = experiment.executor.remembered(
        f"bias/{holdouts[0].name}",
        retrievers,
        lambda: [astuple(test(experiment, ours)) for test in tests],
    )
    factors, variances, _ = zip(*figures, strict=True)
    return Correction(prod(factors), sum(variances))


def _fused(experiment: Experiment, fold: Fold, retrieval: Retrieval, ids: np.ndarray) -> Candidates:
    """Return some queries' lists, best first, with room for entries to leave."""
    depth, label = 3 * retrieval.k, "Measuring the bias"
    blocks = experiment.executor.map(
        lambda block: block.candidates().best(depth), fold, retrieval, [ids], label
    )
    return Candidates.stack(list(blocks))


def _outcome(lists: Candidates, answers: csr_array, metric: Metric) -> np.ndarray:
    """Return the queries' numerators and denominators; both are 0 without an answer."""
    return (row_lengths(answers) > 0) * np.array(fractions(lists, answers, metric))


def _sample(wanted: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(np.flatnonzero(wanted))[:size])


def _influence(outcome: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the log of a score, and how far each query moves it."""
    above, below = outcome @ weights
    return float(np.log(above / below)), weights * (outcome[0] / above - outcome[1] / below)


def _more_items(experiment: Experiment, retrieval: Retrieval) -> Correction:
    """The targets choose among more items than a hold-out, or fewer. See what that costs.

    With more, the real new items join in, which nothing has learned to tell from the others.
    Their answers are unknown, so what more answers are worth is carried over from half as many.
    """
    holdout, real = experiment.holdouts[0], experiment.targets.allowed()
    random, own = np.random.default_rng([experiment.design.seed, 14]), holdout.allowed()
    ratio, lots = real.sum() / own.sum(), random.random(len(own))
    ids = holdout.sample(_QUICK_QUERIES if experiment.design.quick else _QUERIES)
    answers, spare = holdout.answers[ids], real & ~own
    listed = own & (lots < ratio) | spare & (lots * spare.sum() < real.sum() - own.sum())
    before, after = (
        _fused(experiment, replace(holdout, listed=each), retrieval, ids) for each in (own, listed)
    )
    outcomes = [
        _outcome(lists, kept(answers, among[answers.indices]), experiment.metric)
        for lists, among in ((after, listed), (before, own), (before, lots < 0.5))
    ]
    if min(np.count_nonzero(each[0]) for each in outcomes) < _FEWEST_QUERIES:
        return Correction(variance=float(_UNMEASURED_ERROR * np.log(ratio)) ** 2)
    doublings = max(np.log2(ratio), 0)
    sides = [_influence(each, np.ones(len(ids))) for each in outcomes]
    return _carried_over(sides, [1, doublings - 1, -doublings])


def _more_rows(experiment: Experiment, retrieval: Retrieval) -> Correction:
    """The sources will have the items that a hold-out hides. See what losing as many more costs."""
    holdout, design = experiment.holdouts[0], experiment.design
    assert holdout.visible is not None and design.new_share
    random, histories = np.random.default_rng([design.seed, 15]), holdout.queries.histories
    stays = random.random(holdout.dataset.n_items) > design.new_share
    shorter = replace(histories, events=histories.events.take(stays[histories.events.item]))
    nested = replace(
        holdout,
        name=f"{holdout.name}-again",
        queries=replace(holdout.queries, histories=shorter),
        visible=holdout.visible & stays[holdout.dataset.events.item],
    )
    ids, sides = holdout.sample(_QUERIES), []
    for fold in (holdout, nested):
        lists = _fused(experiment, fold, retrieval, ids)
        outcome = _outcome(lists, holdout.answers[ids], experiment.metric)
        if np.count_nonzero(outcome[0]) < _FEWEST_QUERIES:
            return Correction()
        weights = matching_weights(fold.queries.lengths[ids], experiment.target_lengths)
        sides.append(_influence(outcome, weights))
    return _carried_over(sides, [1, -1])


def _carried_over(sides: Sequence[tuple[float, np.ndarray]], signs: Sequence[float]) -> Correction:
    """Add up the logs of some scores of the same queries, each with its sign."""
    cost, noise = (np.array(signs) @ each for each in zip(*sides, strict=True))
    return Correction(float(np.exp(cost)), float(noise @ noise + (_NESTED_ERROR * cost) ** 2))


def _nested(experiment: Experiment, retrieval: Retrieval) -> Correction:
    """Play the organiser on the hold-outs: hide as much again, and see what that costs.

    The step from the real contest to a hold-out is taken to cost the same.
    """
    parts: list[tuple[ValidationQueries, np.ndarray]] = []
    for holdout in experiment.holdouts[:_MOST_HOLDOUTS]:
        if sum(len(queries.users) for queries, _ in parts) < _ENOUGH_QUERIES:
            parts += filter(None, [_before_and_after(experiment, retrieval, holdout)])
    if not parts:
        return Correction()
    queries, outcomes = stacked([each for each, _ in parts]), np.dstack([each for _, each in parts])
    if np.count_nonzero(outcomes, axis=2).min() < _FEWEST_QUERIES:
        return Correction()
    weights, stretch = experiment.estimator(queries).weights, 0.0
    if share := experiment.design.share:
        holdout = experiment.holdouts[0]
        expected = share * queries.as_targets * holdout.answers.nnz / holdout.drawn.nnz
        stretch = _stretch(expected, share, weights)
    # What the shorter histories cost, plus what having fewer answers does.
    signs = np.array([1, stretch - 1, -stretch])
    logs, moves = zip(*(_influence(each, weights) for each in outcomes), strict=True)
    cost, by_user = signs @ logs, np.bincount(queries.users, signs @ moves)
    return Correction(float(np.exp(cost)), by_user @ by_user + (_NESTED_ERROR * cost) ** 2)


def _before_and_after(
    experiment: Experiment, retrieval: Retrieval, holdout: Holdout
) -> tuple[ValidationQueries, np.ndarray] | None:
    """Return outcomes on a hold-out: as it is, with less history, and with fewer answers too."""
    design, metric = experiment.design, experiment.metric
    random = np.random.default_rng([design.seed, 12, holdout.number])
    ids = _sample(holdout.queries.lengths > 0, _QUICK_QUERIES if design.quick else _QUERIES, random)
    if len(ids) < _FEWEST_QUERIES:
        return None
    (nested, taken), answers = _hidden_again(design, holdout, random), holdout.answers[ids]
    before, after = (_fused(experiment, each, retrieval, ids) for each in (holdout, nested))
    if design.share:
        after = after.take(~after.among(taken[ids]))
    outcomes = [_outcome(each, answers, metric) for each in (before, after, after)]
    if design.share:
        unobserved = UnobservedPositives(design.share, holdout.drawn[ids])
        draws = [_thinned(after, answers, unobserved, metric, random) for _ in range(_DRAWS)]
        outcomes[2] = np.mean(draws, axis=0)
    return validation_queries(holdout, ids, metric), np.array(outcomes)


def _stretch(expected: np.ndarray, share: float, weights: np.ndarray) -> float:
    """Return the real step in the log of the number of answers, as a multiple of the nested one.

    They differ because only users with an answer count, and none of those can go below one.
    """
    held_out, real = np.maximum(expected, 1), expected / (1 - share)
    nested = held_out * (1 - share) / (1 - share**held_out)
    up, down = (
        weights @ np.log(each) for each in (real / -np.expm1(-real) / held_out, held_out / nested)
    )
    return float(min(up / max(down, 1e-9), _MOST_STRETCH))


def _thinned(
    lists: Candidates,
    answers: csr_array,
    unobserved: UnobservedPositives,
    metric: Metric,
    random: np.random.Generator,
) -> np.ndarray:
    """Hide a share of the answers too. They leave the lists, as unobserved positives do."""
    gone = kept(unobserved.drawn, random.random(unobserved.drawn.nnz) < unobserved.share)
    left = kept(answers, ~Candidates.from_sparse(answers).among(gone))
    return _outcome(lists.take(~lists.among(gone)), left, metric)


def _hidden_again(
    design: HoldoutDesign, holdout: Holdout, random: np.random.Generator
) -> tuple[Fold, csr_array]:
    """Return the hold-out with more of its queries' histories hidden, and what was taken."""
    histories, items = holdout.queries.histories, round(row_lengths(holdout.answers).mean())
    splitter = _splitter(replace(design, kind="random", items=design.items or items), histories)
    rows, owner = splitter.hide(0, random).rows, histories.events.user
    rows &= (splitter.rows.per_user(~rows) > 0)[owner]
    taken, shown = histories.matrix(1, rows), ~(rows & holdout.thinned[owner])
    shorter = replace(histories, events=histories.events.take(shown))
    nested = replace(holdout, queries=replace(holdout.queries, histories=shorter))
    assert holdout.visible is not None
    loss = 1 - holdout.visible.sum() / holdout.dataset.events.learnable.sum()
    if loss > _NOTABLE_LOSS and not design.quick:
        return _without(nested, histories.users, taken), taken
    return nested, taken


def _splitter(design: HoldoutDesign, histories: Histories) -> Splitter:
    """Return a splitter whose users are these histories."""
    events = replace(histories.events, fit=None)
    own = replace(histories.dataset, events=events, n_users=len(histories), anonymous=range(0))
    return design.splitter(own)


def _without(fold: Fold, users: np.ndarray, items: csr_array) -> Fold:
    """Keep each user's row of `items` from the sources. If they never saw those, the fit stays."""
    assert fold.visible is not None
    n_items = fold.dataset.n_items
    pairs = Events(user=users[row_numbers(items)], item=items.indices).pair_codes(n_items)
    lost = fold.visible & np.isin(fold.dataset.events.pair_codes(n_items), pairs)
    if not lost.any():
        return fold
    return replace(fold, name=f"{fold.name}-again", visible=fold.visible & ~lost)


def _drift(experiment: Experiment, retrieval: Retrieval) -> Correction:
    """Hide the last visible item of the targets and of a hold-out's queries, and compare the two.

    The targets' own rows are the only sample of the test's period and tastes.
    """
    fold: Fold = experiment.holdouts[0]
    design = replace(experiment.design, kind="last", items=1, baskets=None)
    size, now = _QUICK_QUERIES if design.quick else _DRIFT_QUERIES, fold.queries.histories.now
    random, sides = np.random.default_rng([design.seed, 13]), []
    for histories in (experiment.targets.queries.histories, fold.queries.histories):
        hidden = _splitter(design, histories).hide(0, random)
        answers = binary(histories.matrix(1, hidden.answers))
        shown = replace(histories, events=histories.events.take(~hidden.rows), now=now)
        queries = _sample((shown.lengths > 0) & (row_lengths(answers) > 0), size, random)
        fold = _without(fold, histories.users[queries], answers[queries])
        sides.append((shown, queries, answers))
    lengths, logs, variance = sides[0][0].lengths[sides[0][1]], [], 0.0
    for shown, queries, answers in sides:
        if len(queries) < _FEWEST_QUERIES:
            return Correction()
        lists = _fused(experiment, replace(fold, queries=Queries.of(shown)), retrieval, queries)
        outcome = _outcome(lists, answers[queries], experiment.metric)
        if not outcome[0].any():
            return Correction()
        log, moves = _influence(outcome, matching_weights(shown.lengths[queries], lengths))
        logs.append(log)
        variance += moves @ moves
    # Most tests do not drift, so a difference counts only as far as noise cannot explain it.
    difference = logs[0] - logs[1]
    trust = difference**2 / (difference**2 + variance + 1e-12)
    return Correction(
        float(np.exp(trust * difference)),
        max(trust, _LEAST_TRUST) * variance + (_DRIFT_ERROR * difference) ** 2,
    )
