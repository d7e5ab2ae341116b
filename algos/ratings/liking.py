"""Which items a user will both meet and like: the half of a list that a predicted rating misses.

A rating model says what a user would think of any item, however obscure. These two scores also
ask whether the user will come across it.
"""

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.histories import Histories
from algos.data.matrices import inverse_power, pruned, scaled, summed, transposed, unit_rows
from algos.data.tags import joined
from algos.data.training_set import TrainingSet
from algos.kernels.dense import multiply, positions_among
from algos.kernels.sparse import SparseProduct
from algos.kernels.spectrum import positive_definite_inverse
from algos.ratings.model import Scale, ratings_of

_PEER_PENALTY = 6.0
_ITEMS_PER_PEER = 1000
_PEERS_PER_QUERY = 400
_REACH = 10  # Rows on each side.
_SITTING_SECONDS = 3600
_NEIGHBOURS = 200


def liked(histories: Histories, scale: Scale) -> csr_array:
    """Return queries x items: almost 0 up to the middle of the scale, rising to 1 near its top."""
    height = (ratings_of(histories.events) - scale.low) / ((scale.high - scale.low) or 1)
    return histories.matrix(np.clip((height - 0.45) / 0.45, 0.1, 1) ** 2)


def _profiles(histories: Histories, scale: Scale) -> csr_array:
    return joined([unit_rows(histories.seen), unit_rows(liked(histories, scale))])


def fit_peers(train: TrainingSet, scale: Scale, most: int) -> Arrays:
    """Prepare a kernel ridge regression over the `most` users with the longest histories."""
    users = np.sort(np.argsort(-train.user_counts, kind="stable")[:most])
    users = users[train.user_counts[users] > 0]
    profiles = _profiles(train.histories.take(users), scale)
    gram = (profiles @ transposed(profiles)).toarray() + _PEER_PENALTY * np.eye(len(users))
    return {
        "peers": users,
        "peer_profiles": transposed(profiles),
        "peer_inverse": positive_definite_inverse(gram).astype(np.float32),
        "peer_likes": train.capped(liked(train.histories, scale), _ITEMS_PER_PEER)[users],
    }


def peers_likes(fitted: Arrays, histories: Histories, scale: Scale) -> SparseProduct:
    """Write each history as a signed mixture of the peers', and mix their likes the same way."""
    inverse = fitted["peer_inverse"]
    weights = multiply(_profiles(histories, scale) @ fitted["peer_profiles"], inverse)
    # A query that is itself a peer would explain itself; this is the solution without that peer.
    own = positions_among(fitted["peers"], histories.users)
    queries, own = np.flatnonzero(own >= 0), own[own >= 0]
    weights[queries] -= inverse[own] * (weights[queries, own] / inverse[own, own])[:, None]
    weights[queries, own] = 0
    if (dropped := len(inverse) - _PEERS_PER_QUERY) > 0:
        sizes = np.abs(weights)
        weights[sizes < np.partition(sizes, dropped, axis=1)[:, dropped, None]] = 0
    return SparseProduct(csr_array(weights), fitted["peer_likes"])


def fit_alongside(train: TrainingSet) -> csr_array:
    """Return items x items: how often the second was rated close to the first, in one sitting."""
    events, size = train.events, train.dataset.n_items
    close = csr_array((size, size), dtype=np.float32)
    for distance in range(1, _REACH + 1):
        together = events.user[distance:] == events.user[:-distance]
        if events.time is not None:
            together &= events.time[distance:] - events.time[:-distance] < _SITTING_SECONDS
        first, second = events.item[:-distance][together], events.item[distance:][together]
        close += summed(first, second, distance**-0.5, (size, size))
    shares = scaled(close + transposed(close), rows=inverse_power(train.item_counts + 10, 1))
    return pruned(shares, _NEIGHBOURS, train.threads)
