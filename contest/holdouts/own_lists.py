"""Per-user candidate lists for a hold-out, where the organiser gives such lists to the targets."""

import numpy as np
from scipy.sparse import csr_array

from algos.dataset import Dataset
from algos.matrices import binary, row_lengths


def own_lists(
    dataset: Dataset, users: np.ndarray, answers: csr_array, random: np.random.Generator
) -> csr_array | None:
    """Return each query's answers among some user's real candidates; None without such lists.

    An organiser's list holds the answer, so these must too. The other items come from a list
    drawn at random: the user's own would set their real answer against the hidden one.
    """
    lists = dataset.rules.only
    if lists is None:
        return None
    donors = np.flatnonzero(row_lengths(lists))
    if not len(donors):
        return answers
    return binary(lists[random.choice(donors, len(users))] + answers)
