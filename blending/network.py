"""A small neural ranker. Smooth where trees are stepped, it errs differently from them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from algos.candidates import starts_of
from algos.kernels import vector_kernel
from algos.parallel import ordered_map
from blending.loss import Softmax
from blending.sampling import Sample
from blending.table import UNKNOWN

_WIDTHS = (64, 32)
_WEIGHT_DECAY = 0.3
_TILE = 128
_UNROLL = 8
# Training inputs are held as int8, in steps of this many standard deviations.
_STEP = np.float32(1 / 20)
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
    def untrained(cls, samples: Sequence[Sample], random: np.random.Generator) -> "Network":
        """Fit the scaling to some of the samples' rows, and draw the weights."""
        stride = 1 + sum(len(sample.labels) for sample in samples) // 20_000
        some = np.hstack([sample.table.features[:, ::stride] for sample in samples])
        scaling = np.zeros((len(some), 3), np.float32)
        for row, values in zip(scaling, some, strict=True):
            known = values[values > UNKNOWN].astype(np.float64)
            unit = max(np.quantile(np.abs(known[known != 0]), 0.25), 1e-12) if known.any() else 1
            logs = np.sign(known) * np.log2(1 + np.abs(known) / unit) if len(known) else np.zeros(1)
            row[:] = unit, logs.mean(), 1 / (logs.std() + 0.15)
        sizes = (_padded(len(some)), *_WIDTHS, 1)
        layers = [
            (random.standard_normal((outputs, inputs)) / np.sqrt(inputs)).astype(np.float32)
            for inputs, outputs in pairwise(sizes)
        ]
        return cls(scaling, *layers)

    @classmethod
    def merged(cls, members: Sequence["Network"]) -> "Network":
        """Return one wider network that scores the mean of some with the same scaling."""
        return cls(
            members[0].scaling,
            np.vstack([each.first for each in members]),
            block_diag(*(each.second for each in members)),
            np.hstack([each.last for each in members]) / np.float32(len(members)),
        )

    def predict(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Score each column of `table`, in which the model's feature f is row rows[f].

        BLAS is not used, because its last digit depends on a column's neighbours.
        """
        layers = (self.first, self.second, self.last)
        return _predict(np.ascontiguousarray(table), rows, self.scaling, *layers)

    def strongest_features(self, count: int) -> np.ndarray:
        """Return, ascending, the features to which the first layer gives most weight."""
        weights = np.linalg.norm(self.first[:, : len(self.scaling)], axis=0)
        return np.sort(np.argsort(-weights, kind="stable")[:count])


def _padded(n_features: int) -> int:
    """Leave room for the constant input."""
    return (n_features // _UNROLL + 1) * _UNROLL


def _quantised(network: Network, samples: Sequence[Sample], threads: int = 1) -> np.ndarray:
    starts = starts_of(np.array([len(sample.labels) for sample in samples]))
    inputs = np.empty((starts[-1], network.first.shape[1]), np.int8)

    def fill(number: int) -> None:
        table, own = samples[number].table.features, inputs[starts[number] : starts[number + 1]]
        _quantise(table, np.arange(len(table)), network.scaling, own)

    list(ordered_map(fill, range(len(samples)), threads))
    return inputs


def standardised(network: Network, samples: Sequence[Sample]) -> np.ndarray:
    """Return the samples' rows as the network's inputs; feature f is column f."""
    return _quantised(network, samples) * _STEP


class Trainer:
    """AdamW over batches of queries, each split in two fixed halves for two threads."""

    def __init__(
        self, network: Network, samples: Sequence[Sample], beside: np.ndarray | float, threads: int
    ) -> None:
        self.loss, self._threads = Softmax.of(samples, beside), threads
        self.inputs = _quantised(network, samples, threads)

    def _gradients(self, layers: list[np.ndarray], queries: np.ndarray) -> list[np.ndarray]:
        rows, loss = self.loss.batch(queries)
        inputs = [np.multiply(self.inputs.take(rows, axis=0), _STEP, dtype=np.float32)]
        for layer in layers[:-1]:
            hidden = inputs[-1] @ layer.T
            inputs.append(np.maximum(hidden, np.float32(0), out=hidden))
        back = loss.derivatives(inputs[-1] @ layers[-1][0])[0][:, None]
        gradients = []
        for depth in (2, 1, 0):
            gradients.append(back.T @ inputs[depth])
            if depth:
                back = back * layers[depth] if depth == 2 else back @ layers[depth]
                _through_relu(back.reshape(-1), inputs[depth].reshape(-1))
        return gradients[::-1]

    def train(
        self, network: Network, epochs: int, rate: float, random: np.random.Generator
    ) -> Iterator[Network]:
        """Yield the network after each epoch. It must have the trainer's scaling."""
        layers = [each.copy() for each in (network.first, network.second, network.last)]
        means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
        n_batches = -(-len(self.loss) // int(np.clip(len(self.loss) // 100, 8, 128)))
        step, n_steps = 0, epochs * n_batches
        with ThreadPoolExecutor(1) as helper:
            for _ in range(epochs):
                for batch in np.array_split(random.permutation(len(self.loss)), n_batches):
                    other = helper.submit(self._gradients, layers, batch[1::2])
                    if self._threads == 1:
                        other.result()
                    halves = zip(self._gradients(layers, batch[::2]), other.result(), strict=True)
                    step += 1
                    pace = rate * min(step / (0.1 * n_steps), (1.01 - step / n_steps) / 0.9)
                    for layer, mean, square, (own, others) in zip(
                        layers, means, squares, halves, strict=True
                    ):
                        gradient = own + others
                        mean += 0.1 * (gradient - mean)
                        square += 0.01 * (gradient**2 - square)
                        size = np.sqrt(square / (1 - 0.99**step)) + 1e-6
                        layer -= pace * (mean / size + _WEIGHT_DECAY * layer)
                yield Network(network.scaling, *(layer.copy() for layer in layers))


@vector_kernel
def _through_relu(back: np.ndarray, outputs: np.ndarray) -> None:
    for position in range(len(back)):
        back[position] = back[position] if outputs[position] > 0 else np.float32(0)


@vector_kernel
def _standardise(
    table: np.ndarray, rows: np.ndarray, scaling: np.ndarray, first: int, tile: np.ndarray
) -> None:
    """Fill a tile from column `first` on. A float's bits are its log2, in straight pieces."""
    width = min(_TILE, table.shape[1] - first)
    raw, grown = np.zeros(_TILE, np.float32), np.empty(_TILE, np.float32)
    bits = grown.view(np.int32)
    for feature in range(len(rows)):
        unit, centre, gain = scaling[feature, 0], scaling[feature, 1], scaling[feature, 2]
        source = table[rows[feature], first:]
        for entry in range(width):
            raw[entry] = source[entry]
        for entry in range(_TILE):
            grown[entry] = np.float32(1) + abs(raw[entry]) / unit
        for entry in range(_TILE):
            size = np.float32(np.int32(bits[entry] - 0x3F800000)) * _MANTISSA
            value = ((size if raw[entry] >= 0 else -size) - centre) * gain
            value = min(max(value, np.float32(-6.3)), np.float32(6.3))
            tile[feature, entry] = value if raw[entry] > UNKNOWN else np.float32(0)
    for entry in range(_TILE):
        tile[len(rows), entry] = 1


@vector_kernel
def _quantise(table: np.ndarray, rows: np.ndarray, scaling: np.ndarray, out: np.ndarray) -> None:
    tile = np.zeros((out.shape[1], _TILE), np.float32)
    for first in range(0, len(out), _TILE):
        _standardise(table, rows, scaling, first, tile)
        for entry in range(min(_TILE, len(out) - first)):
            for feature in range(len(tile)):
                out[first + entry, feature] = np.int8(np.rint(tile[feature, entry] / _STEP))


@vector_kernel
def _layer(weights: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, floor: np.float32) -> None:
    """Eight inputs go into each pass over an output, which is what keeps the multipliers busy."""
    for unit in range(len(weights)):
        out = outputs[unit]
        for entry in range(_TILE):
            out[entry] = 0
        for first in range(0, weights.shape[1], _UNROLL):
            w, x = weights[unit, first:], inputs[first:].reshape(-1)
            w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
            for entry in range(_TILE):
                low = w0 * x[entry] + w1 * x[entry + _TILE] + w2 * x[entry + 2 * _TILE]
                middle = w3 * x[entry + 3 * _TILE] + w4 * x[entry + 4 * _TILE]
                high = w5 * x[entry + 5 * _TILE] + w6 * x[entry + 6 * _TILE]
                out[entry] += low + middle + high + w7 * x[entry + 7 * _TILE]
        for entry in range(_TILE):
            out[entry] = max(out[entry], floor)


@vector_kernel
def _predict(
    table: np.ndarray,
    rows: np.ndarray,
    scaling: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    last: np.ndarray,
) -> np.ndarray:
    scores = np.empty(table.shape[1], np.float32)
    tile, out = np.zeros((first.shape[1], _TILE), np.float32), np.empty((1, _TILE), np.float32)
    wide = np.empty((len(first), _TILE), np.float32)
    narrow = np.empty((len(second), _TILE), np.float32)
    for start in range(0, len(scores), _TILE):
        _standardise(table, rows, scaling, start, tile)
        _layer(first, tile, wide, np.float32(0))
        _layer(second, wide, narrow, np.float32(0))
        _layer(last, narrow, out, np.float32(-np.inf))
        for entry in range(min(_TILE, len(scores) - start)):
            scores[start + entry] = out[0, entry]
    return scores
