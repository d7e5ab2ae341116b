"""One timed fit and top 20 by another library. `benchmarks.kernels` runs it in their environment.

python kernel_peers.py LIBRARY SEEN.npz LISTS.npy SETTINGS_JSON
"""

import json
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as implicit asks

import numpy as np
import similaripy
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import ItemItemRecommender
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

THREADS, K = os.cpu_count(), 20


def weighted(seen):
    """Return W, for which W.T @ W is our item_knn's similarity."""
    users = np.log(3 + np.diff(seen.indptr)) ** -0.5
    items = np.maximum(np.bincount(seen.indices, minlength=seen.shape[1]), 1) ** -0.5
    return (sparse.diags(users) @ seen @ sparse.diags(items)).astype(np.float32).tocsr()


def as_lists(scores):
    scores, lists = scores.tocsr(), np.full((scores.shape[0], K), -1)
    rows = np.repeat(np.arange(len(lists)), np.diff(scores.indptr))
    lists[rows, np.arange(scores.nnz) - scores.indptr[rows]] = scores.indices
    return lists


# Each finds one neighbour more, because an item is its own nearest.
def implicit_knn(seen, neighbours):
    model = ItemItemRecommender(K=neighbours + 1, num_threads=THREADS)
    model.fit(weighted(seen).astype(np.float64), show_progress=False)
    return model.recommend(np.arange(seen.shape[0]), seen.astype(np.float64), N=K)[0]


def similaripy_knn(seen, neighbours):
    options = {"verbose": False, "num_threads": THREADS, "format_output": "csr"}
    similar = similaripy.dot_product(weighted(seen).T, k=neighbours + 1, **options)
    return as_lists(similaripy.dot_product(seen, similar, k=K, filter_cols=seen, **options))


def sparse_dot_topn_knn(seen, neighbours):
    unit = weighted(seen)
    similar = sp_matmul_topn(unit.T.tocsr(), unit, neighbours + 1, n_threads=THREADS)
    # It has no filter, so a seen item is pushed below the threshold.
    similar = (similar - 1e6 * sparse.identity(seen.shape[1], np.float32)).tocsr()
    return as_lists(sp_matmul_topn(seen, similar, K, threshold=0, n_threads=THREADS))


def implicit_als(seen, factors, iterations, confidence, regularization):
    model = AlternatingLeastSquares(
        factors,
        regularization,
        1 + confidence,
        iterations=iterations,
        num_threads=THREADS,
        random_state=0,
    )
    model.fit(seen, show_progress=False)
    return model.recommend(np.arange(seen.shape[0]), seen, N=K)[0]


LIBRARIES = {
    "implicit": implicit_knn,
    "similaripy": similaripy_knn,
    "sparse_dot_topn": sparse_dot_topn_knn,
    "implicit-als": implicit_als,
}

if __name__ == "__main__":
    library, seen_path, lists_path, settings = sys.argv[1:]
    seen = sparse.csr_matrix(sparse.load_npz(seen_path))
    LIBRARIES[library](seen[:200], **json.loads(settings))
    start = time.perf_counter()
    lists = LIBRARIES[library](seen, **json.loads(settings))
    print(time.perf_counter() - start)
    np.save(lists_path, lists)
