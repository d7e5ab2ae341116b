"""The sparse kernel: the top k of each row of `left @ right`, or given entries of it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array

from algos.data.candidates import Candidates, PairScores
from algos.kernels import Rows, kernel, rows_of, unsigned
from algos.kernels.instructions import prefetch
from algos.kernels.selection import piles_for, select, unpack
from algos.parallel import blocks, ordered_map

_BLOCK_ROWS = 1024
_AHEAD = 2
# With contributions to a share of 1 / this of the items, sweeping them all beats keeping a list.
_SWEEP = 2


@dataclass(frozen=True)
class SparseProduct:
    """Scores `left @ right`, each column times `scale`, without building the product.

    `left` is queries x K and `right` is K x items. Where `right` was pruned, `whole` may hold
    its unpruned transpose: `right` then only finds items, and `whole` scores them.
    """

    left: csr_array
    right: csr_array
    scale: np.ndarray | None = None
    whole: csr_array | None = None

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        """Return each query's k best positive scores, unordered; the lower item wins a tie.

        Entries of `skip` are left out, and scores are multiplied by `prior`, one per item.
        """
        n_queries, n_items = self.left.shape[0], self.right.shape[1]
        scale = np.ones(n_items, np.float32)
        for factor in (self.scale, prior):
            if factor is not None:
                scale *= factor
        skipped = csr_array((n_queries, n_items)) if skip is None else skip
        k = max(min(k, n_items), 1)
        indptr, keys = _top(rows_of(self.left), rows_of(self.right), rows_of(skipped), scale, k)
        found = Candidates(indptr, *unpack(keys))
        if self.whole is None:
            return found
        exact = self.pairs(found).total
        return found.rescored(exact if prior is None else exact * prior[found.items])

    def pairs(self, wanted: Candidates) -> PairScores:
        """Score the given items of each query. No item may repeat within a query."""
        out = np.zeros((3, len(wanted.items)), np.float32)
        indptr, items, left = unsigned(wanted.indptr), unsigned(wanted.items), rows_of(self.left)
        if self.whole is None:
            _push(left, rows_of(self.right), indptr, items, self.right.shape[1], out)
        else:
            _pull(left, rows_of(self.whole), indptr, items, self.left.shape[1], out)
        if self.scale is not None:
            out[:2] *= self.scale[wanted.items]
        return PairScores(*out)


def row_dots(left: csr_array, rows: csr_array, wanted: Candidates) -> PairScores:
    """Return left[query] . rows[item] for each wanted pair."""
    unused = csr_array((left.shape[1], rows.shape[0]), dtype=np.float32)
    return SparseProduct(left, unused, whole=rows).pairs(wanted)


def values_at(matrix: csr_array, wanted: Candidates) -> np.ndarray:
    """Return matrix[query, item] for each wanted pair."""
    each_row = eye_array(matrix.shape[0], dtype=np.float32, format="csr")
    return SparseProduct(each_row, matrix).pairs(wanted).total


def pruned_product(
    left: csr_array, right: csr_array, k: int, threads: int, *, diagonal: bool = True
) -> csr_array:
    """Return `left @ right` with only the k largest positive entries of each row."""
    n_rows, n_columns = left.shape[0], right.shape[1]

    def prune(block: slice) -> Candidates:
        size = block.stop - block.start
        own = (np.ones(size, np.float32), np.arange(block.start, block.stop), np.arange(size + 1))
        skip = None if diagonal else csr_array(own, shape=(size, n_columns))
        return SparseProduct(left[block], right).top(k, skip)

    # Blocks go straight into place, so that the result is never held twice.
    room = int(_work(rows_of(left), rows_of(right)).clip(max=min(k, n_columns)).sum())
    indptr = np.zeros(n_rows + 1, np.int64)
    items, scores = np.empty(room, np.int32), np.empty(room, np.float32)
    rows = blocks(n_rows, _BLOCK_ROWS)
    for block, part in zip(rows, ordered_map(prune, rows, threads), strict=True):
        indptr[block.start : block.stop + 1] = indptr[block.start] + part.indptr
        place = slice(indptr[block.start], indptr[block.stop])
        items[place], scores[place] = part.items, part.scores
    return Candidates(indptr, items[: indptr[-1]], scores[: indptr[-1]]).as_sparse(n_columns)


@kernel
def _work(left: Rows, right: Rows) -> np.ndarray:
    """Count the contributions to each row of the product."""
    (left_starts, left_columns, _), starts = left, right[0]
    work = np.zeros(len(left_starts) - 1, np.int64)
    for query in range(len(work)):
        for entry in range(left_starts[query], left_starts[query + 1]):
            row = left_columns[entry]
            work[query] += np.int64(starts[row + 1]) - np.int64(starts[row])
    return work


@kernel
def _fetch_ahead(left: Rows, right: Rows, entry: int) -> None:
    """Rows of `right` lie far apart, so waiting for memory would be most of the work."""
    starts, columns, values = right
    if entry + 2 * _AHEAD < len(left[1]):
        prefetch(starts, left[1][entry + 2 * _AHEAD])
        row = left[1][entry + _AHEAD]
        start = np.int64(starts[row])
        for position in range(start, min(np.int64(starts[row + 1]), start + 160), 16):
            prefetch(columns, position)
            prefetch(values, position)


@kernel
def _top(
    left: Rows, right: Rows, skip: Rows, scale: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    left_starts, left_columns, left_values = left
    starts, columns, values = right
    skip_starts, skip_columns, _ = skip
    n_queries, n_items = len(left_starts) - 1, len(scale)

    work, room, widest = _work(left, right), 0, 0
    for own in work:
        room += min(own, k)
        widest = max(widest, n_items if _SWEEP * own > n_items else own)

    sums = np.zeros(n_items, np.float32)
    touched, every = np.empty(widest + 1, np.uint32), np.empty(widest, np.uint32)
    for item in range(widest):
        every[item] = item
    scores, piles = np.empty(widest, np.float32), piles_for(k)
    bits, best = scores.view(np.int32), np.empty(widest + 1, np.uint64)
    keys, indptr = np.empty(room, np.uint64), np.zeros(n_queries + 1, np.int64)
    for query in range(n_queries):
        sweeps, n_touched = _SWEEP * work[query] > n_items, np.uint64(0)
        for entry in range(left_starts[query], left_starts[query + 1]):
            _fetch_ahead(left, right, entry)
            row, weight = left_columns[entry], left_values[entry]
            if sweeps:
                for position in range(starts[row], starts[row + 1]):
                    sums[columns[position]] += weight * values[position]
                continue
            for position in range(starts[row], starts[row + 1]):
                item = columns[position]
                before = sums[item]
                touched[n_touched] = item
                n_touched += np.uint64(before == 0)
                sums[item] = before + weight * values[position]
        for position in range(skip_starts[query], skip_starts[query + 1]):
            sums[skip_columns[position]] = 0
        if sweeps:
            for item in range(n_items):
                scores[item], sums[item] = sums[item] * scale[item], 0
            found = select(every, bits, np.uint64(n_items), k, piles, best)
        else:
            for position in range(n_touched):
                item = touched[position]
                scores[position], sums[item] = sums[item] * scale[item], 0
            found = select(touched, bits, n_touched, k, piles, best)
        first = np.uint64(indptr[query])
        for place in range(np.uint64(found)):
            keys[first + place] = best[place]
        indptr[query + 1] = indptr[query] + found
    return indptr, keys[: indptr[n_queries]]


@kernel
def _push(
    left: Rows, right: Rows, indptr: np.ndarray, items: np.ndarray, n_items: int, out: np.ndarray
) -> None:
    """Walk every contribution and keep those that land on a wanted item."""
    left_starts, left_columns, left_values = left
    starts, columns, values = right
    total, largest, count = out[0], out[1], out[2]
    slots = np.zeros(n_items, np.uint32)  # a wanted item's position, plus one
    landed = np.empty(n_items + 1, np.uint32)
    for query in range(len(indptr) - 1):
        if indptr[query] == indptr[query + 1]:
            continue
        for slot in range(indptr[query], indptr[query + 1]):
            slots[items[slot]] = slot + 1
        for entry in range(left_starts[query], left_starts[query + 1]):
            _fetch_ahead(left, right, entry)
            row, weight = left_columns[entry], left_values[entry]
            n_landed = np.uint64(0)
            for position in range(starts[row], starts[row + 1]):
                landed[n_landed] = position
                n_landed += np.uint64(slots[columns[position]] != 0)
            for hit in range(n_landed):
                position = landed[hit]
                place = slots[columns[position]] - np.uint32(1)
                value = weight * values[position]
                total[place] += value
                largest[place] = max(largest[place], value)
                count[place] += 1
        for slot in range(indptr[query], indptr[query + 1]):
            slots[items[slot]] = 0


@kernel
def _pull(
    left: Rows, by_item: Rows, indptr: np.ndarray, items: np.ndarray, width: int, out: np.ndarray
) -> None:
    """Spread the query's row out, then walk each wanted item's own row."""
    left_starts, left_columns, left_values = left
    starts, columns, values = by_item
    spread, last = np.zeros(width, np.float32), len(items) - 1
    for query in range(len(indptr) - 1):
        if indptr[query] == indptr[query + 1]:
            continue
        for entry in range(left_starts[query], left_starts[query + 1]):
            spread[left_columns[entry]] = left_values[entry]
        for slot in range(indptr[query], indptr[query + 1]):
            prefetch(starts, items[min(slot + 12, last)])
            prefetch(columns, starts[items[min(slot + 6, last)]])
            prefetch(values, starts[items[min(slot + 6, last)]])
            item = items[slot]
            total, largest, count = np.float32(0), np.float32(0), 0
            for position in range(starts[item], starts[item + 1]):
                value = spread[columns[position]] * values[position]
                total += value
                largest = max(largest, value)
                count += value != 0
            out[0, slot], out[1, slot], out[2, slot] = total, largest, count
        for entry in range(left_starts[query], left_starts[query + 1]):
            spread[left_columns[entry]] = 0
