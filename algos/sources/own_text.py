"""Items whose words or vectors match the user's own, as a playlist's name or a query would."""

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset, Facts
from algos.data.matrices import binary, pruned, row_numbers, scaled, summed, transposed
from algos.data.tags import rarity, tag_vectors
from algos.data.training_set import TrainingSet
from algos.data.vectors import centred_directions
from algos.kernels.dense import DenseProduct
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source


class OwnTextSettings(Settings):
    items_per_word: PositiveInt = 500


def _comparable(dataset: Dataset) -> list[tuple[str, str]]:
    """Pair the users' and the items' vectors that may lie in one space, being of one length."""
    return [
        (of_users, of_items)
        for of_users, one in dataset.users.vectors.items()
        for of_items, other in dataset.items.vectors.items()
        if one.shape[1] == other.shape[1]
    ]


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """It reads no history, so it serves users who have none."""
    if (dataset.users.words and dataset.items.words) or _comparable(dataset):
        return None
    return "text, or vectors of one length, for both users and items"


def _in_vocabulary(facts: Facts, vocabulary: np.ndarray) -> csr_array:
    """Return rows x the sorted vocabulary, with the words of every text column."""
    parts = []
    for name, words in facts.text.items():
        hashes = facts.words[name][words.indices]
        known = np.isin(hashes, vocabulary)
        columns = np.searchsorted(vocabulary, hashes[known])
        parts.append(
            summed(row_numbers(words)[known], columns, 1, (words.shape[0], len(vocabulary)))
        )
    return binary(sum(parts[1:], parts[0]))


def fit(train: TrainingSet, settings: OwnTextSettings) -> Arrays:
    """Index the items by word, and centre both sides' vectors on the items'."""
    dataset, fitted = train.dataset, Arrays()
    if dataset.users.words and dataset.items.words:
        vocabulary = np.unique(np.concatenate(list(dataset.items.words.values())))
        words = _in_vocabulary(dataset.items, vocabulary)
        fitted["users"] = scaled(_in_vocabulary(dataset.users, vocabulary), columns=rarity(words))
        fitted["items"] = tag_vectors(words)
        fitted["index"] = pruned(
            transposed(fitted["items"]), settings.items_per_word, train.threads
        )
    for of_users, of_items in _comparable(dataset):
        items = dataset.items.vectors[of_items]
        reference = items[: dataset.n_catalogue]
        fitted[f"items.{of_items}"] = centred_directions(items, reference)
        fitted[f"users.{of_users} {of_items}"] = centred_directions(
            dataset.users.vectors[of_users], reference
        )
    return fitted


def ask(fitted: Arrays, question: Question, settings: OwnTextSettings) -> dict[str, Signal]:
    """Score by shared words, rare ones most, and by each cosine. The first is the own list."""
    users, dataset = question.histories.users, question.histories.dataset
    items, signals = np.arange(dataset.n_items, dtype=np.int32), {}
    if "index" in fitted:
        words = SparseProduct(fitted["users"][users], fitted["index"], whole=fitted["items"])
        signals[""] = Signal(words, detailed=True)
    for of_users, of_items in _comparable(dataset):
        name = f"{of_users} {of_items}"
        cosines = DenseProduct(fitted[f"users.{name}"][users], fitted[f"items.{of_items}"], items)
        signals[name if signals else ""] = Signal(cosines, detailed=True)
    return signals


SOURCE = Source(name="own_text", settings=OwnTextSettings, fit=fit, ask=ask, missing=missing)
