"""Keep the k best of many positive scores.

A score and its item share one 64-bit key, the score's bits above the item's complement. So one
integer comparison ranks two entries, and the lower item wins a tie. Positive floats order as
their bits do, so scores arrive here as int32.
"""

import numpy as np

from algos.kernels import kernel

_LOW_HALF = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_HALVINGS = 9


@kernel
def key_of(bits: np.int32, item: np.uint32) -> np.uint64:
    """Join a score's bits and its item."""
    return (np.uint64(bits) << _HALF) | (_LOW_HALF - item)


@kernel
def move_best_to_front(keys: np.ndarray, length: int, k: int) -> np.int32:
    """Quickselect with a branch-free partition. Return the bits of the k-th best score."""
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
            break
        low, high = (place + 1, high) if place < k - 1 else (low, place - 1)
    return np.int32(keys[k - 1] >> _HALF)


@kernel
def _floor(bits: np.ndarray, length: np.uint64, k: int, maxima: np.ndarray) -> np.int32:
    """Return bits that at least k scores reach, and few more, by vector instructions alone.

    The scores are dealt into piles, and a floor that k piles' best reach is found by halving.
    """
    n_piles = np.uint64(len(maxima))
    for pile in range(n_piles):
        maxima[pile] = 0
    for start in range(np.uint64(0), length, n_piles):
        for pile in range(min(n_piles, length - start)):
            maxima[pile] = max(maxima[pile], bits[start + pile])
    low, high = np.int32(0x7FFFFFFF), np.int32(0)
    for pile in range(n_piles):
        low = min(low, maxima[pile] if maxima[pile] else np.int32(0x7FFFFFFF))
        high = max(high, maxima[pile])
    for _ in range(_HALVINGS if low < high else 0):
        middle, reached = np.int32(low + (high - low + 1) // 2), np.int32(0)
        for pile in range(n_piles):
            reached = np.int32(reached + np.int32(maxima[pile] >= middle))
        low, high = (middle, high) if reached >= k else (low, np.int32(middle - 1))
    reached = np.int32(0)
    for pile in range(n_piles):
        reached = np.int32(reached + np.int32(maxima[pile] >= low))
    return low if reached >= k else np.int32(1)


@kernel
def piles_for(k: int) -> np.ndarray:
    """Return the scratch space that `select` needs for this k."""
    return np.empty((4 * k + 63) // 64 * 64, np.int32)


@kernel
def select(
    items: np.ndarray,
    bits: np.ndarray,
    length: np.uint64,
    k: int,
    piles: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Put the keys of the k best of `length` scores first in `keys`; return how many there are.

    `keys` needs room for one more than `length`.
    """
    floor = _floor(bits, length, k, piles) if length > k + k // 2 else np.int32(1)
    held = np.uint64(0)
    for position in range(length):
        # Written always and kept only when high enough, which avoids an unpredictable branch.
        keys[held] = position
        held += np.uint64(bits[position] >= floor)
    for place in range(held):
        keys[place] = key_of(bits[keys[place]], items[keys[place]])
    found = int(np.int64(held))
    if found > k:
        move_best_to_front(keys, found, k)
    return min(found, k)


@kernel
def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the int32 items and float32 scores that keys hold."""
    items, bits = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        items[at], bits[at] = np.int32(~keys[at] & _LOW_HALF), np.int32(keys[at] >> _HALF)
    return items, bits.view(np.float32)
