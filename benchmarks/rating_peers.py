"""Fit one peer on MovieLens and print its RMSE and seconds; `ratings.py` runs this.

It needs scikit-surprise, myfm and pandas, and nothing of this project. Reading files and
building the peer's inputs are not timed.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def surprise_svdpp(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Surprise's SVD++ at its defaults, with its own cache of each user's items switched on."""
    from surprise import Dataset, Reader, SVDpp

    reader = Reader(rating_scale=(train.rating.min(), train.rating.max()))
    rows = Dataset.load_from_df(train[["userId", "movieId", "rating"]], reader)
    rows, pairs = rows.build_full_trainset(), test[["userId", "movieId"]].to_numpy().tolist()
    start = time.perf_counter()
    model = SVDpp(random_state=0, cache_ratings=True).fit(rows)
    predicted = [model.predict(user, item).est for user, item in pairs]
    return np.array(predicted), time.perf_counter() - start


def myfm_flipped(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, float]:
    """myFM's Bayesian timeSVD++ flipped, in relation blocks: rank 16, 200 sweeps."""
    from myfm import MyFMRegressor, RelationBlock
    from scipy import sparse

    both, known = pd.concat([train, test]), slice(len(train))
    users, items, days = (
        pd.factorize(column)[0] for column in (both.userId, both.movieId, both.timestamp // 86_400)
    )
    shape = (users.max() + 1, items.max() + 1)
    rated = sparse.csr_matrix((np.ones(len(train)), (users[known], items[known])), shape=shape)

    def features(partners: sparse.csr_matrix) -> sparse.csr_matrix:
        weights = sparse.diags(np.maximum(partners.getnnz(axis=1), 1) ** -0.5)
        return sparse.hstack([sparse.identity(partners.shape[0]), weights @ partners]).tocsr()

    def inputs(rows: slice) -> tuple[sparse.csr_matrix, list[RelationBlock]]:
        sides = [(users, rated), (items, rated.T.tocsr())]
        blocks = [RelationBlock(own[rows], features(partners)) for own, partners in sides]
        return sparse.identity(days.max() + 1, format="csr")[days[rows]], blocks

    (table, blocks), asked = inputs(known), inputs(slice(len(train), None))
    groups = [days.max() + 1, *shape, *shape[::-1]]
    start = time.perf_counter()
    model = MyFMRegressor(rank=16).fit(
        table, train.rating.to_numpy(), blocks, n_iter=200, n_kept_samples=195, group_shapes=groups
    )
    predicted = np.clip(model.predict(*asked), train.rating.min(), train.rating.max())
    return predicted, time.perf_counter() - start


def main(peer: str, folder: str) -> None:
    train, test, key = (
        pd.read_csv(Path(folder, f"{name}.csv")) for name in ("train", "pairs", "key")
    )
    predicted, seconds = {"surprise": surprise_svdpp, "myfm": myfm_flipped}[peer](train, test)
    error = np.sqrt(np.mean((predicted - key.rating.to_numpy()) ** 2))
    print(json.dumps({"rmse": float(error), "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
