"""Measure how much better or worse the targets will do than a hold-out's queries.

Each test ranks by plain rank fusion of the built-in sources. Nothing in that was trained on the
hold-out's answers, so every query can take part, and the result holds for any blend.
"""

from dataclasses import astuple, replace

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import Events
from algos.data.histories import Histories
from algos.data.matrices import binary, kept, row_lengths, row_numbers
from algos.sources import SOURCES, with_dependencies
from algos.splits.holdouts import Holdout
from algos.splits.matching import matching_weights
from algos.splits.splitter import Splitter
from blending.features.pairs import source_of
from blending.retrieval.block import Retrieval
from blending.validation.estimate import Correction, ValidationQueries
from blending.validation.scoring import fractions, validation_queries
from blending.validation.unobserved_positives import UnobservedPositives
from contest.pipeline.ranking.stage import Stage
from contest.pipeline.ranking.stages import Stages
from contest.storage.cache import digest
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
_NESTED_DOUBT, _DRIFT_DOUBT = 0.2, 0.1


def measure_bias(stages: Stages, retrieval: Retrieval) -> Correction:
    """Return the factor for the estimate. It is 1 for hold-outs that need none."""
    design = stages.setup.design
    plan = {name: configured for name, configured in retrieval.plan.items() if name in SOURCES}
    retrievers = {n: w for n, w in (retrieval.retrievers or {}).items() if source_of(n) in plan}
    if not (plan and stages.holdouts):
        return Correction()
    if design.kind == "random" or stages.holdouts[0][0].thinned.any():
        test = _nested
    elif design.others and design.kind in ("last", "cut"):
        test = _drift
    else:
        return Correction()

    def build() -> dict[str, np.ndarray]:
        needed = with_dependencies(plan, map(source_of, retrievers)) if retrievers else plan
        ours = replace(retrieval, plan=needed, retrievers=retrievers or None)
        return {"figures": np.array(astuple(test(stages, ours)))}

    slot, key = f"bias/{stages.holdouts[0][1].name}", digest(stages.key, retrievers)
    return Correction(*stages.cache.fetch(slot, key, build)["figures"].tolist())


def _fused(stages: Stages, stage: Stage, retrieval: Retrieval, queries: np.ndarray) -> Candidates:
    """Return some queries' lists, best first, with room for entries to leave."""
    depth = 3 * stages.setup.metric.k
    blocks = stage.map(
        lambda block, _: block.candidates().best(depth), retrieval, [queries], "Measuring the bias"
    )
    return Candidates.stack(list(blocks))


def _outcome(lists: Candidates, answers: csr_array, metric: Metric) -> np.ndarray:
    """Return the queries' numerators and denominators; both are 0 without an answer."""
    top = lists.take(lists.places < metric.k)
    return (row_lengths(answers) > 0) * np.array(fractions(top, answers, metric))


def _sample(wanted: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(np.flatnonzero(wanted))[:size])


def _influence(outcome: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the log of a score, and how far each query moves it."""
    above, below = outcome @ weights
    return float(np.log(above / below)), weights * (outcome[0] / above - outcome[1] / below)


def _nested(stages: Stages, retrieval: Retrieval) -> Correction:
    """Play the organiser on the hold-outs: hide as much again, and see what that costs.

    The step from the real contest to a hold-out is taken to cost the same.
    """
    parts: list[tuple[ValidationQueries, np.ndarray]] = []
    for number in range(min(len(stages.holdouts), _MOST_HOLDOUTS)):
        if sum(len(judged.users) for judged, _ in parts) < _ENOUGH_QUERIES:
            parts += filter(None, [_before_and_after(stages, retrieval, number)])
    if not parts:
        return Correction()
    judged, outcomes = (
        ValidationQueries.stack([each for each, _ in parts]),
        np.dstack([each for _, each in parts]),
    )
    if np.count_nonzero(outcomes, axis=2).min() < _FEWEST_QUERIES:
        return Correction()
    weights, stretch = stages.estimator(judged).weights, 0.0
    if share := stages.setup.design.share:
        holdout = stages.holdouts[0][0]
        expected = share * judged.as_targets * holdout.answers.nnz / holdout.drawn.nnz
        stretch = _stretch(expected, share, weights)
    # What the shorter histories cost, plus what having fewer answers does.
    signs = np.array([1, stretch - 1, -stretch])
    logs, moves = zip(*(_influence(each, weights) for each in outcomes), strict=True)
    cost, by_user = signs @ logs, np.bincount(judged.users, signs @ moves)
    return Correction(float(np.exp(cost)), by_user @ by_user + (_NESTED_DOUBT * cost) ** 2)


def _before_and_after(
    stages: Stages, retrieval: Retrieval, number: int
) -> tuple[ValidationQueries, np.ndarray] | None:
    """Return outcomes on a hold-out: as it is, with less history, and with fewer answers too."""
    (holdout, stage), setup = stages.holdouts[number], stages.setup
    random, metric = np.random.default_rng([stage.seed, 12, number]), setup.metric
    queries = _sample(
        holdout.queries.lengths > 0, _QUICK_QUERIES if setup.quick else _QUERIES, random
    )
    if len(queries) < _FEWEST_QUERIES:
        return None
    (nested, taken), answers = (
        _hidden_again(stages, holdout, stage, random),
        holdout.answers[queries],
    )
    before, after = (_fused(stages, each, retrieval, queries) for each in (stage, nested))
    if setup.design.share:
        after = after.take(~after.among(taken[queries]))
    outcomes = [_outcome(each, answers, metric) for each in (before, after, after)]
    if setup.design.share:
        unobserved = UnobservedPositives(setup.design.share, holdout.drawn[queries])
        draws = [_thinned(after, answers, unobserved, metric, random) for _ in range(_DRAWS)]
        outcomes[2] = np.mean(draws, axis=0)
    return validation_queries(holdout, number, queries, metric), np.array(outcomes)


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
    stages: Stages, holdout: Holdout, stage: Stage, random: np.random.Generator
) -> tuple[Stage, csr_array]:
    """Return the stage with more of its queries' histories hidden, and what was taken."""
    design, queries = stages.setup.design, holdout.queries
    splitter, items = (
        _splitter_of(stages, queries),
        design.items or round(row_lengths(holdout.answers).mean()),
    )
    rows, owner = splitter.at_random(items, design.share, random).rows, queries.events.user
    rows &= (splitter.per_user(~rows) > 0)[owner]
    taken, shown = queries.matrix(1, rows), ~(rows & holdout.thinned[owner])
    nested = replace(stage, queries=replace(stage.queries, events=queries.events.take(shown)))
    loss = 1 - holdout.visible.sum() / stage.dataset.events.learnable.sum()
    if loss > _NOTABLE_LOSS and not design.quick:
        nested = _without(nested, queries.users, taken)
    return nested, taken


def _splitter_of(stages: Stages, histories: Histories) -> Splitter:
    """Return a splitter whose users are these histories."""
    design, events = stages.setup.design, replace(histories.events, fit=None)
    own = replace(histories.dataset, events=events, n_users=len(histories), anonymous=range(0))
    return Splitter(own, design.repeats, design.answer_kinds)


def _without(stage: Stage, users: np.ndarray, items: csr_array) -> Stage:
    """Keep each user's row of `items` from the sources. If they never saw those, the fit stays."""
    assert stage.visible is not None
    n_items = stage.dataset.n_items
    pairs = Events(user=users[row_numbers(items)], item=items.indices).pair_codes(n_items)
    lost = stage.visible & np.isin(stage.dataset.events.pair_codes(n_items), pairs)
    if not lost.any():
        return stage
    return replace(stage, name=f"{stage.name}-again", visible=stage.visible & ~lost)


def _drift(stages: Stages, retrieval: Retrieval) -> Correction:
    """Hide the last visible item of the targets and of a hold-out's queries, and compare the two.

    The targets' own rows are the only sample of the test's period and tastes.
    """
    holdout, stage = stages.holdouts[0]
    size = _QUICK_QUERIES if stages.setup.quick else _DRIFT_QUERIES
    random, sides = np.random.default_rng([stage.seed, 13]), []
    for histories in (stages.real.queries, holdout.queries):
        splitter = _splitter_of(stages, histories)
        hidden = splitter.last(1, 0)
        hidden = splitter.whole_steps(hidden) if stages.setup.design.whole_steps else hidden
        answers = binary(histories.matrix(1, hidden.answers))
        shown = replace(
            histories, events=histories.events.take(~hidden.rows), now=stage.queries.now
        )
        queries = _sample((shown.lengths > 0) & (row_lengths(answers) > 0), size, random)
        stage = _without(stage, histories.users[queries], answers[queries])
        sides.append((shown, queries, answers))
    lengths, logs, variance = sides[0][0].lengths[sides[0][1]], [], 0.0
    for shown, queries, answers in sides:
        if len(queries) < _FEWEST_QUERIES:
            return Correction()
        lists = _fused(stages, replace(stage, queries=shown, only=None), retrieval, queries)
        outcome = _outcome(lists, answers[queries], stages.setup.metric)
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
        max(trust, _LEAST_TRUST) * variance + (_DRIFT_DOUBT * difference) ** 2,
    )
