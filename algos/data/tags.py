"""Tags and words as weighted vectors, and how alike they make two items."""

import numpy as np
from scipy.sparse import csr_array, hstack

from algos.data.dataset import Dataset, Facts
from algos.data.matrices import column_lengths, row_lengths, scaled, unit_rows


def tag_columns(facts: Facts) -> dict[str, csr_array]:
    """Return every tag and text column that has an entry, by name."""
    return {name: tags for name, tags in (facts.tags | facts.text).items() if tags.nnz}


def rarity(tags: csr_array) -> np.ndarray:
    """Return each tag's inverse document frequency among the rows that have any tag."""
    tagged = np.count_nonzero(row_lengths(tags))
    return np.log1p(tagged / np.maximum(column_lengths(tags), 1)).astype(np.float32)


def tag_vectors(tags: csr_array, among: np.ndarray | None = None) -> csr_array:
    """Return unit rows in which tags count more that are rare, in all rows or `among` some."""
    return unit_rows(scaled(tags, columns=rarity(tags if among is None else tags[among])))


def joined(columns: list[csr_array]) -> csr_array:
    """Set matrices side by side, so that a dot product adds up those of the parts."""
    return hstack(columns, format="csr", dtype=np.float32)


def is_narrow(tags: csr_array) -> bool:
    """Whether sharing a tag is telling, as an owner is and a language or a genre is not."""
    sizes = column_lengths(tags).astype(np.float64)
    return bool((sizes**2).sum() < 0.01 * sizes.sum() * np.count_nonzero(row_lengths(tags)))


def lacks_tags(dataset: Dataset, repeats: bool) -> str | None:
    """Name what a source that reads item tags is missing."""
    return None if tag_columns(dataset.items) else "item tags or text"
