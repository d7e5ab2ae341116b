"""Train the network by AdamW, over batches of queries."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from algos.kernels import vector_kernel
from algos.kernels.instructions import prefetch
from algos.kernels.product import add_product, set_product
from blending.rankers.loss import Parts, Softmax, differentiate
from blending.rankers.network import STEP, Network, quantised, rectify
from blending.rankers.sampling import TrainingRows

_WEIGHT_DECAY = 0.3
# Queries pass through the network in groups of about this many rows, which stay in the cache.
_ROWS_AT_ONCE = 96


class Trainer:
    """Holds the rows. Each batch is split in two fixed halves, which two threads can share."""

    def __init__(
        self,
        network: Network,
        samples: Sequence[TrainingRows],
        init_scores: np.ndarray | float,
        threads: int,
    ) -> None:
        self.loss, self.inputs = (
            Softmax.of(samples, init_scores),
            quantised(network, samples, threads),
        )
        self._room = _ROWS_AT_ONCE + int(np.diff(self.loss.indptr).max())

    def gradients(self, weights: np.ndarray, widths: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Return the gradient of the queries' loss, laid out as `flattened` lays weights out."""
        counting = np.arange(max(self._room, *widths), dtype=np.int32)
        return _gradients(self.inputs, self.loss.arrays, queries, weights, widths, counting)

    def train(
        self, network: Network, epochs: int, rate: float, random: np.random.Generator, threads: int
    ) -> Iterator[Network]:
        """Yield the network after each epoch. It must have the trainer's scaling."""
        weights, widths = flattened(network)
        means, squares = np.zeros_like(weights), np.zeros_like(weights)
        n_batches = -(-len(self.loss) // int(np.clip(len(self.loss) // 100, 8, 128)))
        step, n_steps = 0, epochs * n_batches
        with ThreadPoolExecutor(1) as helper:
            for _ in range(epochs):
                for batch in np.array_split(random.permutation(len(self.loss)), n_batches):
                    own, other = ((weights, widths, half) for half in np.array_split(batch, 2))
                    helped = helper.submit(self.gradients, *other) if threads > 1 else None
                    gradient = self.gradients(*own)
                    gradient += helped.result() if helped else self.gradients(*other)
                    step += 1
                    learning_rate = rate * min(
                        step / (0.1 * n_steps), (1.01 - step / n_steps) / 0.9
                    )
                    bias_correction = 1 - 0.99**step
                    _step(
                        weights,
                        gradient,
                        means,
                        squares,
                        np.float32(learning_rate),
                        np.float32(bias_correction),
                    )
                yield Network(
                    network.scaling, *(each.T.copy() for each in _layers(weights, widths))
                )


def flattened(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return the layers, each as inputs x outputs, in one array; and how many inputs each has."""
    layers = (network.first, network.second, network.last)
    widths = np.array([layer.shape[1] for layer in layers])
    return np.concatenate([layer.T.ravel() for layer in layers]), widths


@vector_kernel
def _layers(flat: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_inputs, wide, narrow = widths[0], widths[1], widths[2]
    first, second = flat[: n_inputs * wide], flat[n_inputs * wide : -narrow]
    return first.reshape(-1, wide), second.reshape(-1, narrow), flat[-narrow:].reshape(-1, 1)


@vector_kernel
def _step(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    learning_rate: np.float32,
    bias_correction: np.float32,
) -> None:
    for at in range(len(weights)):
        # The tiny terms keep a dead unit's values from fading into slow subnormal numbers.
        slope = gradient[at] + np.float32(1e-15)
        means[at] += np.float32(0.1) * (slope - means[at])
        squares[at] += np.float32(0.01) * (slope * slope - squares[at])
        size = np.sqrt(squares[at] / bias_correction) + np.float32(1e-6)
        weights[at] -= learning_rate * (means[at] / size + np.float32(_WEIGHT_DECAY) * weights[at])


@vector_kernel
def _gradients(
    inputs: np.ndarray,
    loss: Parts,
    queries: np.ndarray,
    weights: np.ndarray,
    widths: np.ndarray,
    counting: np.ndarray,
) -> np.ndarray:
    indptr, room, gradient = loss[0], len(counting), np.zeros(len(weights), np.float32)
    n_inputs, n_wide, n_narrow = widths[0], widths[1], widths[2]
    (first, second, _), last = _layers(weights, widths), weights[-n_narrow:]
    (of_first, of_second, _), of_last = _layers(gradient, widths), gradient[-n_narrow:]
    backwards = np.empty((n_narrow, n_wide), np.float32)
    for unit in range(n_narrow):
        for source in range(n_wide):
            backwards[unit, source] = second[source, unit]
    rows, narrow = np.empty((room, n_inputs), np.float32), np.empty((room, n_narrow), np.float32)
    wide, back = np.empty((room, n_wide), np.float32), np.empty((room, n_wide), np.float32)
    scores, unused = np.empty(room, np.float32), np.empty(room, np.float32)
    flat_inputs, flat_rows, stop = inputs.reshape(-1), rows.reshape(-1), 0
    while stop < len(queries):
        start, n_rows = stop, 0
        while stop < len(queries) and n_rows < _ROWS_AT_ONCE:
            length = indptr[queries[stop] + 1] - indptr[queries[stop]]
            origin, target = (
                np.uint64(indptr[queries[stop]] * n_inputs),
                np.uint64(n_rows * n_inputs),
            )
            stop, n_rows = stop + 1, n_rows + length
            for ahead in range(0, 1024, 64):
                prefetch(inputs, indptr[queries[min(stop, len(queries) - 1)]] * n_inputs + ahead)
            for at in range(np.uint64(length * n_inputs)):
                flat_rows[target + at] = np.float32(flat_inputs[origin + at]) * STEP

        set_product(rows, counting[:n_rows], first, wide)
        rectify(wide, n_rows)
        set_product(wide, counting[:n_rows], second, narrow)
        rectify(narrow, n_rows)
        for row in range(n_rows):
            score = np.float32(0)
            for unit in range(n_narrow):
                score += narrow[row, unit] * last[unit]
            scores[row] = score
        differentiate(loss, queries[start:stop], scores, unused)

        for row in range(n_rows):
            slope = scores[row]
            for unit in range(n_narrow):
                output = narrow[row, unit]
                of_last[unit] += slope * output
                narrow[row, unit] = slope * last[unit] if output > 0 else np.float32(0)
        add_product(wide.T, counting[:n_wide], narrow[:n_rows], of_second)
        set_product(narrow, counting[:n_rows], backwards, back)
        for row in range(n_rows):
            for unit in range(n_wide):
                back[row, unit] = back[row, unit] if wide[row, unit] > 0 else np.float32(0)
        add_product(rows.T, counting[:n_inputs], back[:n_rows], of_first)
    return gradient
