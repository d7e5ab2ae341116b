"""A group's learned blend, and how it turns a feature table into final lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from algos.data.candidates import Candidates
from algos.diversity import rerank
from algos.filters.base import lowered
from blending.features.pairs import FILTER_PREFIX, SHARE_SUFFIX
from blending.rankers.model import Model
from blending.retrieval.block import FeatureTable

DIVERSITY_PREFIX = "diversity."


@dataclass(frozen=True, kw_only=True)
class GroupRanker:
    """The method is "lightgbm" (a model), "anneal" (weights) or "fusion" (nothing learned)."""

    method: str
    model: Model | None = None
    features: tuple[str, ...] = ()  # the model's, in its order
    weights: Mapping[str, float] = field(default_factory=dict)  # by signal
    # By filter, and by "diversity." plus a tag column. One that is absent, or 1, is off.
    strengths: Mapping[str, float] = field(default_factory=dict)

    def fault(self, features: Sequence[str]) -> str | None:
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

    def scores(self, table: FeatureTable) -> np.ndarray:
        """Return a score for each entry that is not negative, since filters multiply it."""
        if self.model is not None:
            lists = table.candidates
            logits = self.model.predict(table.features, table.rows_of(self.features))
            return np.exp(logits - lists.spread(lists.reduce(np.maximum, logits)))
        if self.method == "fusion":
            return table.candidates.scores
        total = np.zeros(table.features.shape[1], np.float32)
        rows = table.rows_of([name + SHARE_SUFFIX for name in self.weights])
        for row, weight in zip(rows, self.weights.values(), strict=True):
            total += np.float32(weight) * table.features[row]
        return total


def editable(features: Sequence[str]) -> dict[str, set[str]]:
    """Return the names that a ranker's `weights` and `strengths` may hold, given its features."""

    def between(prefix: str, suffix: str) -> set[str]:
        own = (name for name in features if name.startswith(prefix) and name.endswith(suffix))
        return {name.removeprefix(prefix).removesuffix(suffix) for name in own}

    diversity = {DIVERSITY_PREFIX + column for column in between("tags:", ":cosine")}
    return {
        "weights": between("", SHARE_SUFFIX),
        "strengths": between(FILTER_PREFIX, "") | diversity,
    }


def _filtered(table: FeatureTable, strengths: Mapping[str, float]) -> Candidates:
    lists = table.candidates
    for name, marks in zip(table.names, table.features, strict=True):
        strength = strengths.get(name.removeprefix(FILTER_PREFIX), 1)
        if strength != 1:
            lists = lowered(lists, marks > 0, strength)
    return lists


def shortlist(table: FeatureTable, ranker: GroupRanker, k: int) -> FeatureTable:
    """Keep the entries that could reach the top k, with the ranker's scores and filter marks."""
    marks = table.columns([name for name in table.names if name.startswith(FILTER_PREFIX)])
    scored = FeatureTable(
        table.candidates.rescored(ranker.scores(table)), marks.names, marks.features
    )
    return scored.take(_filtered(scored, ranker.strengths).order(min(3 * k, k + 50)))


def finish(
    short: FeatureTable, strengths: Mapping[str, float], tags: Mapping[str, np.ndarray], k: int
) -> Candidates:
    """Apply the filters and diversity to a shortlist, and return its k best in order."""
    diversity = {name: strengths.get(DIVERSITY_PREFIX + name, 1) for name in tags}
    return rerank(_filtered(short, strengths), tags, diversity).best(k)
