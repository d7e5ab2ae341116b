"""Keep the k best of a stream of positive scores.

A score and its item share one 64-bit key, the score's bits above the item's complement. So one
integer comparison ranks two entries, and the lower item wins a tie.
"""

import numpy as np

from algos.kernels import kernel

_LOW_HALF = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


@kernel
def _move_best_to_front(keys: np.ndarray, length: int, k: int) -> None:
    """Quickselect with a branch-free partition; keys[k - 1] ends as the k-th largest."""
    low, high = 0, length - 1
    while low < high:
        middle = (low + high) >> 1
        pivot = keys[middle]
        keys[middle] = keys[high]
        split = np.uint64(low)
        for position in range(np.uint64(low), np.uint64(high)):
            key = keys[position]
            keys[position] = keys[split]
            keys[split] = key
            split += np.uint64(key > pivot)
        keys[high] = keys[split]
        keys[split] = pivot
        place = int(np.int64(split))
        if place == k - 1:
            return
        low, high = (place + 1, high) if place < k - 1 else (low, place - 1)


@kernel
def select(
    items: np.ndarray, scores: np.ndarray, k: int, buffer: np.ndarray, best: np.ndarray
) -> int:
    """Write the keys of the k best positive scores to `best`, unordered; return their number.

    `buffer` is scratch space for at least 2k keys.
    """
    bits = scores.view(np.int32)  # positive floats order as their bits do
    floor, held = np.int32(1), np.uint64(0)
    for position in range(len(items)):
        if bits[position] >= floor:
            buffer[held] = (np.uint64(bits[position]) << _HALF) | (_LOW_HALF - items[position])
            held += np.uint64(1)
            if held == len(buffer):
                _move_best_to_front(buffer, len(buffer), k)
                floor, held = np.int32(buffer[k - 1] >> _HALF), np.uint64(k)
    found = int(np.int64(held))
    if found > k:
        _move_best_to_front(buffer, found, k)
        found = k
    for position in range(found):
        best[position] = buffer[position]
    return found


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the int32 items and float32 scores that keys hold."""
    items = (~keys).astype(np.uint32).view(np.int32)
    return items, (keys >> _HALF).astype(np.uint32).view(np.float32)
