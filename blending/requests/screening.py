"""Tell cheaply which keys of a wide log say something about the choices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from algos.data.candidates import Candidates
from algos.data.matrices import summed


@dataclass(frozen=True)
class Screen:
    """Some lists with their labels, and each request's value in some tag columns."""

    lists: Candidates
    labels: np.ndarray
    request_tags: Sequence[np.ndarray]

    @cached_property
    def _members(self) -> list[csr_array]:
        """For each of those columns, values x requests."""
        return [_counted(tags, np.arange(len(tags)), 1, len(tags)) for tags in self.request_tags]

    def _expected(self, weights: np.ndarray) -> np.ndarray:
        """Share each list's labels out among its rows."""
        labels, total = (self.lists.reduce(np.add, each) for each in (self.labels, weights))
        return weights * self.lists.spread(labels / total)

    def evidence(self, tags: np.ndarray) -> list[float]:
        """Return a z-score for a row's tag column, then for what each request's column adds."""
        expected = self._expected(np.ones(len(tags)))
        got, usual = (np.bincount(tags + 1, each) for each in (self.labels, expected))
        alone, beyond = (
            _counted(tags, self.lists.queries, self.labels - each, len(self.lists)).T.tocsr()
            for each in (expected, self._expected(((got + 1) / (usual + 1))[tags + 1]))
        )
        everyone = csr_array(np.ones((1, len(self.lists)), np.float32))
        return agreement(alone, [everyone]) + agreement(beyond, self._members)


def _counted(
    tags: np.ndarray, columns: np.ndarray, values: np.ndarray | float, width: int
) -> csr_array:
    """Add values up into tags x columns, without the unknown tags."""
    known = tags >= 0
    own = np.broadcast_to(values, len(tags))[known]
    return summed(tags[known], columns[known], own, (max(int(tags.max()), 0) + 1, width))


def agreement(residuals: csr_array, groupings: Sequence[csr_array]) -> list[float]:
    """Return for each grouping how far the requests of a group err alike, as a z-score.

    `residuals` is requests x values, and a grouping is groups x requests. The statistic adds up
    the products of all pairs of requests in a group, which have a mean of 0 if nothing is shared.
    """
    if not groupings:
        return []
    members, residuals = vstack(groupings, "csr"), residuals.astype(float)
    products, variances = (
        (members @ each).power(2).sum(axis=1) - members @ each.power(2).sum(axis=1)
        for each in (residuals, residuals.power(2))
    )
    grouping = np.repeat(np.arange(len(groupings)), [each.shape[0] for each in groupings])
    total, variance = (np.bincount(grouping, each) for each in (products, variances))
    return (total / np.sqrt(2 * np.maximum(variance, 1e-6))).tolist()
