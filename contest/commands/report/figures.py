"""The report's figures about lists, weighted to stand for the targets as the estimate is."""

from dataclasses import dataclass

import numpy as np

from blending.validation.estimate import Estimator
from blending.validation.scoring import found_alone
from contest.commands.report.holdout import FATES, Trace, trace_holdouts, usual_strengths
from contest.pipeline.ranking.job import RankingJob

_CURVES_OF_SOURCES = 2


@dataclass(frozen=True, kw_only=True)
class SourceFigures:
    """One source alone. Recalls are shares of all answers."""

    name: str
    score: float
    recall: float
    found: int  # the number of answers behind it
    added_recall: float  # that no other row's lists hold
    # Of the answers that it finds, the share that each source finds too. Empty for a source's
    # further lists, such as one for each tag column.
    overlap: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A change of the score, and its 95% margin."""

    change: float
    margin: float


@dataclass(frozen=True, kw_only=True)
class StepFigures:
    """A filter or diversity step, against having it off."""

    name: str
    as_stored: Effect
    usual_strength: float
    at_usual: Effect


@dataclass(frozen=True, kw_only=True)
class ListFigures:
    """What a sample of validation users shows, under a ranker that had not seen them."""

    queries: int
    answers: int
    k: int
    proposals: int  # the length of a source's list
    score: float
    sources: list[SourceFigures]  # the best first
    recall_by_depth: dict[str, list[float]]  # at depths 1, 2, ...
    fates: dict[str, dict[str, float]]  # for each group and "all", each fate's share of answers
    group_queries: dict[str, int]  # the lists behind those
    losses: dict[str, float]  # by fate: the score that mending it would add; the largest first
    steps: list[StepFigures]
    weighed: int  # how many listed items `importance` rests on
    importance: dict[str, float]  # each feature's share, the largest first; empty with no model


def shares_of(sizes: dict[str, float]) -> dict[str, float]:
    """Return the positive sizes as shares of their sum, the largest first."""
    total = sum(sizes.values())
    ordered = sorted(sizes.items(), key=lambda pair: -pair[1])
    return {name: size / total for name, size in ordered if size > 0}


def _sources(trace: Trace, estimator: Estimator, weights: np.ndarray) -> list[SourceFigures]:
    scores = {name: estimator.score(gains) or 0.0 for name, gains in trace.source_gains.items()}
    found = {
        name: trace.source_places[name] > 0 for name in sorted(scores, key=lambda n: -scores[n])
    }
    rivals, alone = (
        {name: own for name, own in found.items() if "." not in name},
        found_alone(found),
    )
    return [
        SourceFigures(
            name=name,
            score=scores[name],
            recall=float(weights @ own),
            found=int(own.sum()),
            added_recall=float(weights @ alone[name]),
            overlap={
                other: float(weights @ (own & theirs) / (weights @ own)) if own.any() else 0.0
                for other, theirs in rivals.items()
                if name in rivals
            },
        )
        for name, own in found.items()
    ]


def _effect(differences: np.ndarray, estimator: Estimator) -> Effect:
    weights = estimator.weights
    deviations = weights * (differences - np.average(differences, weights=weights))
    by_user = np.bincount(np.unique(estimator.queries.users, return_inverse=True)[1], deviations)
    error = np.full(len(weights), np.linalg.norm(by_user) / weights.sum())
    change, margin = (estimator.score(each) or 0.0 for each in (differences, 1.96 * error))
    return Effect(change=change, margin=margin)


def list_figures(job: RankingJob) -> ListFigures | None:
    """Return the figures, or None where there is no validation user."""
    usual = usual_strengths(job)
    trace, retrieval = trace_holdouts(job, usual), job.stored().retrieval
    if trace is None:
        return None
    estimator = job.experiment.estimator(trace.queries)
    weights = np.repeat(estimator.weights, trace.n_answers)
    weights /= weights.sum()
    sources = _sources(trace, estimator, weights)

    def recalls(places: np.ndarray, depth: int) -> list[float]:
        return np.bincount(places, weights, depth + 1)[1:].cumsum().tolist()

    def fates(among: np.ndarray) -> dict[str, float]:
        sums = np.bincount(trace.fates[among], weights[among], len(FATES))
        return dict(zip(FATES, (sums / sums.sum()).tolist(), strict=True))

    depth = max(retrieval.k, trace.union_places.max(), trace.blend_places.max())
    members = job.experiment.groups.masks(np.repeat(trace.queries.lengths, trace.n_answers))
    losses = {
        fate: estimator.score(own) or 0.0
        for fate, own in zip(FATES[1:], trace.losses.T, strict=True)
    }
    groups = job.experiment.groups.masks(trace.queries.lengths)
    return ListFigures(
        queries=len(trace.gains),
        answers=len(weights),
        k=retrieval.k,
        proposals=retrieval.proposals,
        score=estimator.score(trace.gains) or 0.0,
        sources=sources,
        recall_by_depth={
            "the blend": recalls(trace.blend_places, depth),
            "plain rank fusion": recalls(trace.union_places, depth),
            **{
                each.name: recalls(trace.source_places[each.name], retrieval.proposals)
                for each in sources[:_CURVES_OF_SOURCES]
            },
        },
        fates={name: fates(among) for name, among in members.items() if among.any()},
        group_queries={name: int(among.sum()) for name, among in groups.items()},
        losses=dict(sorted(losses.items(), key=lambda pair: -pair[1])),
        steps=[
            StepFigures(
                name=step,
                as_stored=_effect(trace.gains - trace.gains_without[step], estimator),
                usual_strength=strength,
                at_usual=_effect(trace.gains_at_usual[step] - trace.gains_without[step], estimator),
            )
            for step, strength in usual.items()
        ],
        weighed=max(map(len, trace.moves.values()), default=0),
        importance=shares_of({name: float(own.sum()) for name, own in trace.moves.items()}),
    )
