"""Gram matrices' inverses and leading eigenvectors, the same at any thread count."""

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse import csr_array

from algos.data.matrices import inverse_power, transposed
from algos.errors import AlgorithmError
from algos.kernels.dense import multiply
from algos.kernels.product import gram, tall_product
from algos.parallel import blocks, ordered_map


def positive_definite_inverse(matrix: np.ndarray) -> np.ndarray:
    """Invert by Cholesky's factors, which is quicker than a general inverse."""
    if not matrix.size:
        return matrix
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = factorise(matrix.T)
    if failed:
        raise AlgorithmError("a Gram matrix cannot be inverted. Raise `regularization`.")
    lower = invert(factor, overwrite_c=True)[0].T
    return lower + np.tril(lower, -1).T


def leading_eigenvectors(
    graph: csr_array, rank: int, iterations: int, seed: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the leading eigenpairs of graph.T @ graph by subspace iteration."""
    back, rank = transposed(graph), min(rank, *graph.shape)

    def smooth(basis: np.ndarray, times: int) -> np.ndarray:
        def smooth_columns(block: slice) -> np.ndarray:
            part = basis[:, block]
            for _ in range(times):
                part = multiply(back, multiply(graph, part))
            return part

        return np.hstack(list(ordered_map(smooth_columns, blocks(rank, 64), threads)))

    basis = np.random.default_rng(seed).standard_normal((graph.shape[1], rank), np.float32)
    for _ in range(iterations):
        basis = smooth(basis, 2)
        energies, axes = np.linalg.eigh(gram(basis, basis, threads).astype(np.float64))
        alive = energies > 1e-6 * energies.max(initial=0)
        basis = tall_product(basis, axes * inverse_power(energies * alive, 0.5), threads)
    values, axes = np.linalg.eigh(gram(basis, smooth(basis, 1), threads))
    return np.maximum(values, 0), tall_product(basis, axes, threads)
