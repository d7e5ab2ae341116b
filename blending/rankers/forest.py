"""Boosted trees as plain arrays, scored many rows at a time with vector instructions.

LightGBM walks one row down one tree at a time, and mispredicts a branch at most steps. Here
every split is instead replayed, in the order it was made, over a tile of rows at once: split s
moves the rows of one leaf that lie above its threshold to the new leaf s + 1.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from algos.data.candidates import starts_of
from algos.kernels import kernel

_TILE = 256


@dataclass(frozen=True)
class Forest:
    """Tree t owns splits starts[t]:starts[t + 1], and one more leaf than that."""

    starts: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    split_leaves: np.ndarray
    leaf_values: np.ndarray

    @classmethod
    def from_lightgbm(cls, model_text: str) -> Forest:
        """Read a model whose splits are numerical and were trained without missing values."""
        trees = [
            dict(line.split("=", 1) for line in block.split("\n\n")[0].splitlines()[1:])
            for block in model_text.split("\nTree=")[1:]
        ]

        def column(key: str, dtype: type) -> np.ndarray:
            return np.array(" ".join(tree[key] for tree in trees).split(), dtype)

        starts = starts_of(column("num_leaves", np.int64) - 1)
        # A split leaf keeps its number as the left child, so it is the split's leftmost leaf.
        left = column("left_child", np.int64)
        first_split, leftmost = np.repeat(starts[:-1], np.diff(starts)), left.copy()
        while (inner := leftmost >= 0).any():
            leftmost[inner] = left[first_split[inner] + leftmost[inner]]
        exact = np.clip(column("threshold", np.float64), -3e38, 3e38)
        nearest = exact.astype(np.float32)
        thresholds = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
        features, values = column("split_feature", np.int32), column("leaf_value", np.float32)
        return cls(starts, features, thresholds, (~leftmost).astype(np.int32), values)

    def __add__(self, other: Forest) -> Forest:
        """Return a forest that scores the sum of the two."""
        return Forest(
            np.concatenate((self.starts, other.starts[1:] + self.starts[-1])),
            np.concatenate((self.features, other.features)),
            np.concatenate((self.thresholds, other.thresholds)),
            np.concatenate((self.split_leaves, other.split_leaves)),
            np.concatenate((self.leaf_values, other.leaf_values)),
        )

    def rewired(self, features: np.ndarray, factor: float = 1) -> Forest:
        """Return trees that read features[f] in place of f, with their scores multiplied."""
        own, values = features[self.features].astype(np.int32), self.leaf_values * factor
        return replace(self, features=own, leaf_values=values.astype(np.float32))

    def predict(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Score each column of `table`, in which the model's feature f is row rows[f]."""
        table, used = np.ascontiguousarray(table), np.unique(self.features)
        splits = (self.features, self.thresholds, self.split_leaves)
        return _predict(table, rows, used, self.starts, *splits, self.leaf_values)


@kernel
def _predict(
    table: np.ndarray,
    rows: np.ndarray,
    used: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    split_leaves: np.ndarray,
    leaf_values: np.ndarray,
) -> np.ndarray:
    scores = np.zeros(table.shape[1], np.float32)
    tile, leaves = np.zeros((len(rows), _TILE), np.float32), np.empty(_TILE, np.int32)
    for first in range(0, len(scores), _TILE):
        out = scores[first : first + _TILE]
        for feature in used:
            source = table[rows[feature], first:]
            for entry in range(len(out)):
                tile[feature, entry] = source[entry]
        for tree in range(len(starts) - 1):
            for entry in range(_TILE):
                leaves[entry] = 0
            for split in range(starts[tree], starts[tree + 1]):
                column, threshold = np.uint32(features[split]), thresholds[split]
                old, new = split_leaves[split], np.int32(split - starts[tree] + 1)
                for entry in range(_TILE):
                    leaf = leaves[entry]
                    moves = (leaf == old) & (tile[column, entry] > threshold)
                    leaves[entry] = max(leaf, np.int32(new * moves))
            values = leaf_values[starts[tree] + tree :]
            for entry in range(len(out)):
                out[entry] += values[np.uint32(leaves[entry])]
    return scores
