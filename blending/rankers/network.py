"""A small neural ranker. Smooth where trees are stepped, it errs differently from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import block_diag, coo_array

from algos.data.candidates import starts_of
from algos.kernels import kernel, vector_kernel
from algos.kernels.instructions import prefetch
from algos.kernels.product import set_product
from algos.parallel import ordered_map
from blending.features.table import UNKNOWN
from blending.rankers.sampling import TrainingRows

_WIDTHS = (64, 32)
_TILE = 64
# Training inputs are held as int8, in steps of this many standard deviations.
STEP = np.float32(1 / 20)
_MANTISSA = np.float32(2.0**-23)


@dataclass(frozen=True)
class Network:
    """Two ReLU layers without biases, over standardised inputs and a constant 1.

    Feature f enters as (sign(x) log2(1 + |x| / unit) - centre) * gain, or as 0 if it is unknown.
    `scaling` holds those three numbers for each. Layers are outputs x inputs.
    """

    scaling: np.ndarray
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    @classmethod
    def untrained(cls, samples: Sequence[TrainingRows], random: np.random.Generator) -> Network:
        """Fit the scaling to some of the samples' rows, and draw the weights."""
        stride = 1 + sum(len(sample.labels) for sample in samples) // 20_000
        some = np.hstack([sample.table.values[:, ::stride] for sample in samples])
        scaling = np.zeros((len(some), 3), np.float32)
        for row, values in zip(scaling, some, strict=True):
            known = values[values > UNKNOWN].astype(np.float64)
            unit = max(np.quantile(np.abs(known[known != 0]), 0.25), 1e-12) if known.any() else 1
            logs = np.sign(known) * np.log2(1 + np.abs(known) / unit) if len(known) else np.zeros(1)
            row[:] = unit, logs.mean(), 1 / (logs.std() + 0.15)
        return cls._drawn(scaling, random)

    def redrawn(self, random: np.random.Generator) -> Network:
        """Return an untrained network with the same scaling."""
        return self._drawn(self.scaling, random)

    @classmethod
    def _drawn(cls, scaling: np.ndarray, random: np.random.Generator) -> Network:
        sizes = (len(scaling) + 1, *_WIDTHS, 1)
        layers = [
            (random.standard_normal((outputs, inputs)) / np.sqrt(inputs)).astype(np.float32)
            for inputs, outputs in pairwise(sizes)
        ]
        return cls(scaling, *layers)

    @classmethod
    def merged(cls, members: Sequence[Network]) -> Network:
        """Return one wider network that scores the mean of some with the same scaling."""
        return cls(
            members[0].scaling,
            np.vstack([each.first for each in members]),
            block_diag([coo_array(each.second) for each in members]).toarray(),
            np.hstack([each.last for each in members]) / np.float32(len(members)),
        )

    def predict(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Score each column of `table`, in which the model's feature f is row rows[f]."""
        layers = tuple(map(np.ascontiguousarray, (self.first, self.second, self.last)))
        units = np.arange(len(self.first), dtype=np.int32)
        return _predict(np.ascontiguousarray(table), rows, self.scaling, layers, units)

    def strongest_features(self, count: int) -> np.ndarray:
        """Return, ascending, the features to which the first layer gives most weight."""
        weights = np.linalg.norm(self.first[:, : len(self.scaling)], axis=0)
        return np.sort(np.argsort(-weights, kind="stable")[:count])


def quantised(network: Network, samples: Sequence[TrainingRows], threads: int = 1) -> np.ndarray:
    """Return the samples' rows as the network's inputs, in units of `STEP`."""
    starts = starts_of(np.array([len(sample.labels) for sample in samples]))
    inputs = np.empty((starts[-1], network.first.shape[1]), np.int8)

    def fill(number: int) -> None:
        table, own = samples[number].table.values, inputs[starts[number] : starts[number + 1]]
        _quantise(table, np.arange(len(table)), network.scaling, own)

    list(ordered_map(fill, range(len(samples)), threads))
    return inputs


def standardised(network: Network, samples: Sequence[TrainingRows]) -> np.ndarray:
    """Return the samples' rows as the network's inputs; feature f is column f."""
    return quantised(network, samples) * STEP


@vector_kernel
def _standardise(
    table: np.ndarray, rows: np.ndarray, scaling: np.ndarray, first: int, tile: np.ndarray
) -> None:
    """Fill a tile from column `first` on. A float's bits are its log2, in straight pieces."""
    width = min(_TILE, table.shape[1] - first)
    for feature in range(len(rows)):
        unit, centre, gain = scaling[feature, 0], scaling[feature, 1], scaling[feature, 2]
        row, per_unit = np.uint64(rows[feature]), np.float32(1) / unit
        for ahead in range(first + _TILE, first + 2 * _TILE, 16):
            prefetch(table, rows[feature] * table.shape[1] + ahead)
        for entry in range(np.uint64(width)):
            raw = table[row, np.uint64(first) + entry]
            bits = np.float32(np.float32(1) + abs(raw) * per_unit).view(np.int32)
            size = np.float32(np.int32(bits - 0x3F800000)) * _MANTISSA
            value = ((size if raw >= 0 else -size) - centre) * gain
            value = min(max(value, np.float32(-6.3)), np.float32(6.3))
            tile[feature, entry] = value if raw > UNKNOWN else np.float32(0)
    for entry in range(_TILE):
        tile[len(rows), entry] = 1


@vector_kernel
def _quantise(table: np.ndarray, rows: np.ndarray, scaling: np.ndarray, out: np.ndarray) -> None:
    tile = np.zeros((out.shape[1], _TILE), np.float32)
    values, steps, flat = tile.reshape(-1), np.empty(tile.size, np.int8), out.reshape(-1)
    width = np.uint64(len(tile))
    for first in range(0, len(out), _TILE):
        _standardise(table, rows, scaling, first, tile)
        # Rounded before it is transposed, since only a straight pass becomes vector instructions.
        for at in range(len(values)):
            steps[at] = np.int8(np.int32(np.rint(values[at] / STEP)))
        for entry in range(np.uint64(min(_TILE, len(out) - first))):
            start = (np.uint64(first) + entry) * width
            for feature in range(width):
                flat[start + feature] = steps[feature * np.uint64(_TILE) + entry]


@kernel
def rectify(values: np.ndarray, n_rows: int) -> None:
    """Raise the negative values in the first rows to 0."""
    flat = values.reshape(-1)
    for position in range(n_rows * values.shape[1]):
        flat[position] = flat[position] if flat[position] > 0 else np.float32(0)


@kernel
def _predict(
    table: np.ndarray,
    rows: np.ndarray,
    scaling: np.ndarray,
    layers: tuple[np.ndarray, np.ndarray, np.ndarray],
    units: np.ndarray,
) -> np.ndarray:
    first, second, last = layers
    scores = np.empty(table.shape[1], np.float32)
    tile, out = np.zeros((first.shape[1], _TILE), np.float32), np.empty((1, _TILE), np.float32)
    wide = np.empty((len(first), _TILE), np.float32)
    narrow = np.empty((len(second), _TILE), np.float32)
    for start in range(0, len(scores), _TILE):
        _standardise(table, rows, scaling, start, tile)
        set_product(first, units[: len(first)], tile, wide)
        rectify(wide, len(wide))
        set_product(second, units[: len(second)], wide, narrow)
        rectify(narrow, len(narrow))
        set_product(last, units[:1], narrow, out)
        for entry in range(min(_TILE, len(scores) - start)):
            scores[start + entry] = out[0, entry]
    return scores
