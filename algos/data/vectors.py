"""Dense vectors as directions, whose dot products are cosines."""

import numpy as np

from algos.data.matrices import inverse_power


def lengths_of(vectors: np.ndarray) -> np.ndarray:
    """Return each row's Euclidean length."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to a length of 1. A row of zeros stays."""
    return vectors * inverse_power(lengths_of(vectors), 1)[:, None]


def centred_directions(vectors: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return unit rows, after taking out the mean direction of `reference`; zeros where unknown.

    Embeddings share a large common part, which would make everything look alike.
    """
    own, others = (unit_vectors(np.nan_to_num(each)) for each in (vectors, reference))
    centre = others.sum(axis=0) / max(int(others.any(axis=1).sum()), 1)
    return unit_vectors((own - centre) * own.any(axis=1)[:, None])
