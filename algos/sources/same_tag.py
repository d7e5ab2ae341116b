"""Items that share an owner, a name, a word or any other tag with those in a history."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.matrices import pruned, scaled, transposed
from algos.data.tags import joined, lacks_tags, rarity, tag_columns, tag_vectors
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source


class SameTagSettings(Settings):
    items_per_tag: PositiveInt = 200
    popularity: NonNegativeFloat = 0.5


def fit(train: TrainingSet, settings: SameTagSettings) -> Arrays:
    """List each tag's items, popular ones first. Items with no interactions are listed too."""
    popularity = (1 + train.item_counts) ** settings.popularity
    fitted: Arrays = {"popularity": popularity}
    for name, tags in tag_columns(train.dataset.items).items():
        vectors = tag_vectors(tags)
        lists = pruned(
            transposed(scaled(vectors, rows=popularity)), settings.items_per_tag, train.threads
        )
        fitted[f"vectors.{name}"] = vectors
        fitted[f"rarity.{name}"] = rarity(tags)
        fitted[f"lists.{name}"] = scaled(lists, columns=1 / popularity)
    names = list(tag_columns(train.dataset.items))
    fitted["vectors"] = joined([fitted[f"vectors.{name}"] for name in names])
    fitted["lists"] = transposed(joined([fitted[f"lists.{name}"].T for name in names]))
    return fitted


def ask(fitted: Arrays, question: Question, settings: SameTagSettings) -> dict[str, Signal]:
    """Score by all columns together, then by each alone."""
    histories = question.histories
    names = list(tag_columns(histories.dataset.items))

    def profile(history: csr_array, name: str) -> csr_array:
        # Squared, so that one shared owner outweighs several shared languages.
        return scaled(history @ fitted[f"vectors.{name}"], columns=fitted[f"rarity.{name}"] ** 2)

    def product(left: csr_array, suffix: str, scale: np.ndarray | None) -> SparseProduct:
        return SparseProduct(left, fitted[f"lists{suffix}"], scale, fitted[f"vectors{suffix}"])

    popularity = fitted["popularity"]
    profiles = {name: profile(histories.weighted, name) for name in names}
    signals = {"": Signal(product(joined(list(profiles.values())), "", popularity))}
    if len(names) > 1:
        for name, left in profiles.items():
            signals[name] = Signal(product(left, f".{name}", popularity), listed=True)
    if histories.dataset.ordered:
        newest = joined([profile(histories.recent, name) for name in names])
        signals["recent"] = Signal(product(newest, "", popularity))
    return signals


SOURCE = Source(name="same_tag", settings=SameTagSettings, fit=fit, ask=ask, missing=lacks_tags)
