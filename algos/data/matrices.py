"""Small operations on float32 CSR matrices. None changes its argument."""

__lazy_modules__ = ["algos.kernels.sparse"]

import numpy as np
from scipy.sparse import csr_array, eye_array

from algos.kernels.sparse import pruned_product


def summed(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray | float, shape: tuple[int, int]
) -> csr_array:
    """Build a matrix with sorted rows, adding up the values of repeated entries."""
    data = np.broadcast_to(np.asarray(values, np.float32), rows.shape).copy()
    return csr_array((data, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return the same entries with other values."""
    parts = (values.astype(np.float32, copy=False), matrix.indices.copy(), matrix.indptr)
    return csr_array(parts, shape=matrix.shape)


def binary(matrix: csr_array) -> csr_array:
    """Return a 1 for each stored entry."""
    return with_values(matrix, np.ones(matrix.nnz, np.float32))


def row_lengths(matrix: csr_array) -> np.ndarray:
    """Count each row's stored entries."""
    return np.diff(matrix.indptr)


def row_numbers(matrix: csr_array) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_lengths(matrix))


def column_lengths(matrix: csr_array) -> np.ndarray:
    """Count each column's stored entries."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def scaled(
    matrix: csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> csr_array:
    """Multiply each row, each column, or both, by its own factor."""
    values = matrix.data
    if rows is not None:
        values = values * np.repeat(rows.astype(np.float32), row_lengths(matrix))
    if columns is not None:
        values = values * columns.astype(np.float32, copy=False)[matrix.indices]
    return with_values(matrix, values)


def inverse_power(values: np.ndarray, exponent: float) -> np.ndarray:
    """Return values ** -exponent in float32, and 0 where a value is not positive."""
    positive = values > 0
    return (np.where(positive, values, 1).astype(np.float32) ** -np.float32(exponent)) * positive


def row_sums(matrix: csr_array) -> np.ndarray:
    """Add up each row."""
    return matrix @ np.ones(matrix.shape[1], np.float32)


def row_shares(matrix: csr_array) -> csr_array:
    """Scale each row to a sum of 1."""
    return scaled(matrix, rows=inverse_power(row_sums(matrix), 1))


def unit_rows(matrix: csr_array) -> csr_array:
    """Scale each row to a length of 1, so that dot products are cosines."""
    return scaled(matrix, rows=inverse_power(row_sums(with_values(matrix, matrix.data**2)), 0.5))


def transposed(matrix: csr_array) -> csr_array:
    """Return the transpose as CSR."""
    return matrix.T.tocsr()


def identity(size: int) -> csr_array:
    """Return the identity matrix."""
    return eye_array(size, dtype=np.float32, format="csr")


def pruned(matrix: csr_array, k: int, threads: int) -> csr_array:
    """Keep each row's k largest positive entries; the lower column wins a tie."""
    return pruned_product(identity(matrix.shape[0]), matrix, k, threads)


def kept(matrix: csr_array, entries: np.ndarray) -> csr_array:
    """Keep the stored entries that a mask selects."""
    indptr = np.concatenate(([0], np.cumsum(entries)))[matrix.indptr].astype(np.int32)
    return csr_array((matrix.data[entries], matrix.indices[entries], indptr), shape=matrix.shape)
