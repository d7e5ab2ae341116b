"""A three-step random walk, damped by the target's popularity (Paudel et al., 2016)."""

from pydantic import NonNegativeFloat, PositiveInt

from algos.data.arrays import Arrays
from algos.data.matrices import inverse_power, row_shares, scaled, transposed
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, pruned_product
from algos.sources.base import Question, Settings, Signal, Source


class Rp3betaSettings(Settings):
    neighbours: PositiveInt = 200
    beta: NonNegativeFloat = 0.2
    items_per_user: PositiveInt = 500


def fit(train: TrainingSet, settings: Rp3betaSettings) -> Arrays:
    """Keep the likeliest ends of the walk item -> user -> item, each divided by n(j) ** beta."""
    seen = train.capped(train.seen, settings.items_per_user)
    to_items = scaled(row_shares(seen), columns=inverse_power(train.item_counts, settings.beta))
    walk = pruned_product(
        row_shares(transposed(seen)), to_items, settings.neighbours, train.threads, diagonal=False
    )
    return {
        "walk": walk,
        "item.exposure": train.exposure(walk),
        "damping": inverse_power(train.item_counts, 0.5),
    }


def ask(fitted: Arrays, question: Question, settings: Rp3betaSettings) -> dict[str, Signal]:
    """Walk from the history, and then once more from where that walk is likeliest to end."""
    histories, walk = question.histories, fitted["walk"]
    first = SparseProduct(histories.weighted, walk)
    ends = row_shares(first.top(30, histories.seen).as_sparse(walk.shape[1]))
    # Undoing the division by n(i) and dividing by n(j) instead reverses the walk's direction.
    reverse = scaled(histories.weighted, columns=inverse_power(fitted["damping"], 1.4))
    signals = {
        "": Signal(first, detailed=True),
        "reverse": Signal(SparseProduct(reverse, walk, fitted["damping"] ** 1.4), detailed=True),
        "further": Signal(SparseProduct(ends, walk)),
    }
    if histories.dataset.ordered:
        signals["recent"] = Signal(SparseProduct(histories.recent, walk))
    return signals


SOURCE = Source(name="rp3beta", settings=Rp3betaSettings, fit=fit, ask=ask)
