"""A group's learned ranker, and the one way from a feature table to ranked lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from algos.data.arrays import array_digest, digest
from algos.data.candidates import Candidates
from algos.diversity import rerank
from algos.filters.base import lowered
from blending.features.table import Feature, FeatureTable
from blending.rankers.model import Model
from blending.retrieval.block import Block

DIVERSITY_PREFIX = "diversity."


@dataclass(frozen=True, kw_only=True)
class GroupRanker:
    """The method is "lightgbm" (a model), "anneal" (weights) or "fusion" (nothing learned)."""

    method: str
    model: Model | None = None
    features: tuple[Feature, ...] = ()  # the model's, in its order
    weights: Mapping[str, float] = field(default_factory=dict)  # by signal
    # By filter, and by "diversity." plus a tag column. One that is absent, or 1, is off.
    strengths: Mapping[str, float] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """A hash of all that can change a list."""
        model = None if self.model is None else array_digest(self.model.arrays())
        return digest(self.method, model, dict(self.weights), dict(self.strengths))

    def fault(self, features: Sequence[Feature]) -> str | None:
        """Say what keeps a ranker that was edited by hand from scoring these features."""
        if (self.model is not None) != (self.method == "lightgbm"):
            return "only `lightgbm`, and always `lightgbm`, has a model"
        if self.weights and self.method != "anneal":
            return "only `anneal` has weights"
        known = editable(features)
        for name in sorted(set(self.weights) - known["weights"]):
            return f"there is no signal `{name}`"
        for name in sorted(set(self.strengths) - known["strengths"]):
            return f"there is no strength `{name}`"
        return None

    def predict(self, table: FeatureTable) -> np.ndarray:
        """Return each entry's raw score. A model's is a log-odds, up to a constant per query."""
        if self.model is not None:
            return self.model.predict(table.values, table.rows_of(self.features))
        if self.method != "anneal":
            return table.candidates.scores
        total, rows = np.zeros(table.values.shape[1], np.float32), table.rows_by_subject("share")
        for signal, weight in self.weights.items():
            total += np.float32(weight) * table.values[rows[signal]]
        return total

    def scored(self, table: FeatureTable) -> FeatureTable:
        """Return the candidates with the filters' marks, under scores that are not negative."""
        marks = table.where(lambda feature: feature.kind == "filter")
        lists, scores = table.candidates, self.predict(table)
        if self.model is not None:
            scores = np.exp(scores - lists.spread(lists.reduce(np.maximum, scores)))
        return replace(marks, candidates=lists.rescored(scores))

    def shortlist(self, table: FeatureTable, k: int) -> FeatureTable:
        """Keep the `scored` entries that could reach the top k."""
        scored = self.scored(table)
        return scored.take(_filtered(scored, self.strengths).order(min(3 * k, k + 50)))

    def ranked(self, block: Block, table: FeatureTable) -> Candidates:
        """Return each query's k best candidates in order, after the filters and diversity."""
        k = block.retrieval.k
        return reranked(self.shortlist(table, k), self.strengths, block.main_tags, k)


def editable(features: Sequence[Feature]) -> dict[str, set[str]]:
    """Return the names that a ranker's `weights` and `strengths` may hold, given its features."""
    filters = {each.subject for each in features if each.kind == "filter"}
    diversity = {DIVERSITY_PREFIX + each.column for each in features if each.kind == "tags"}
    signals = {each.subject for each in features if each.kind == "share"}
    return {"weights": signals, "strengths": filters | diversity}


def _filtered(table: FeatureTable, strengths: Mapping[str, float]) -> Candidates:
    lists = table.candidates
    for feature, marks in zip(table.features, table.values, strict=True):
        if (strength := strengths.get(feature.subject, 1)) != 1:
            lists = lowered(lists, marks > 0, strength)
    return lists


def reranked(
    short: FeatureTable, strengths: Mapping[str, float], tags: Mapping[str, np.ndarray], k: int
) -> Candidates:
    """Apply the filters and diversity to a shortlist, and return its k best in order."""
    diversity = {name: strengths.get(DIVERSITY_PREFIX + name, 1) for name in tags}
    return rerank(_filtered(short, strengths), tags, diversity).best(k)
