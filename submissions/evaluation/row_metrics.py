"""Any metric of requests whose shown rows each have a score and a label."""

import numpy as np

from submissions.evaluation.metrics import Grades, Metric
from submissions.tables.ranks import ranks_in_lists

_SMALLEST_CHANCE = 1e-15


def per_request(
    metric: Metric, starts: np.ndarray, scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each request's numerator and denominator; 0 and 0 if it does not count.

    Request r has the rows starts[r]:starts[r + 1]. A row is chosen if its label is above 0.
    """
    sizes, chosen = np.diff(starts), labels > 0
    owner, scored = np.repeat(np.arange(len(sizes)), sizes), sizes >= metric.shortest_list
    n_chosen = np.bincount(owner[chosen], minlength=len(sizes))
    above: np.ndarray
    below: np.ndarray
    wins: np.ndarray
    if metric.name == "logloss":
        chances = np.clip(np.where(chosen, scores, 1 - scores.astype(float)), _SMALLEST_CHANCE, 1)
        above, below = np.bincount(owner, -np.log(chances), len(sizes)), 1.0 * sizes
    elif metric.name == "auc" and metric.average == "pooled":
        others = ~chosen & scored[owner]
        wins = _rows_below(np.zeros_like(owner), scores, others) / max(others.sum(), 1)
        above, below = np.bincount(owner, wins * chosen, len(sizes)), 1.0 * n_chosen
    elif metric.name == "auc":
        wins = np.bincount(owner, _rows_below(owner, scores, ~chosen) * chosen, len(sizes))
        above, below = metric.fraction(wins, n_chosen * (sizes - n_chosen), n_chosen)
        scored &= n_chosen < sizes
    else:
        places = ranks_in_lists(starts, scores)
        hits = np.flatnonzero(chosen & (places < (metric.k or np.inf)))
        hits = hits[np.lexsort((places[hits], owner[hits]))]
        if metric.uses("gain"):
            grades = Grades(n_chosen, labels[chosen])
            above, below = metric.per_user_graded(owner[hits], places[hits], labels[hits], grades)
        else:
            above, below = metric.per_user_of_hits(owner[hits], places[hits], n_chosen)
    return above * scored, below * scored


def _rows_below(owner: np.ndarray, scores: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each row, how many counted rows of its list score lower; a tie is a half."""
    order = np.lexsort((scores, owner))
    running = np.append(0, np.cumsum(counted[order]))
    is_new = (np.diff(scores[order], prepend=np.nan) != 0) | (np.diff(owner, prepend=-1) != 0)
    edges, tie = np.append(np.flatnonzero(is_new), len(order)), np.cumsum(is_new) - 1
    below = np.empty(len(order))
    start = running[np.searchsorted(owner, owner)]
    below[order] = (running[edges[tie]] + running[edges[tie + 1]]) / 2 - start
    return below
