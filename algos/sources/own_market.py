"""Some sources again, fitted without the auxiliary rows, so that the blend can weigh the two."""

from dataclasses import replace

from algos.data.arrays import Arrays, section
from algos.data.dataset import Dataset
from algos.data.training_set import TrainingSet
from algos.sources import item_knn, popular, rp3beta, user_knn
from algos.sources.base import Question, Settings, Signal, Source

_PARTS = tuple(module.SOURCE for module in (popular, item_knn, user_knn, rp3beta))


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Without such rows it would only repeat the others."""
    return "`auxiliary` rows" if dataset.events.auxiliary is None else None


def fit(train: TrainingSet, settings: Settings) -> Arrays:
    """Also measure how much of each item's demand is the targets' own market's."""
    assert train.events.auxiliary is not None
    own, fitted = train.only(~train.events.auxiliary), Arrays()
    for part in _PARTS:
        arrays = part.fit(own, part.settings())
        fitted |= {f"{part.name}.{name}": values for name, values in arrays.items()}
    fitted["item.share_of_users"] = (own.item_counts + 0.5) / (train.item_counts + 1)
    return fitted


def ask(fitted: Arrays, question: Question, settings: Settings) -> dict[str, Signal]:
    """Give every part's signals. The last part's own is this source's."""
    signals = {}
    for part in _PARTS:
        for view, signal in part.ask(section(fitted, part.name), question, part.settings()).items():
            signals[f"{part.name} {view}".strip()] = replace(signal, listed=False)
    return {"": signals.pop(_PARTS[-1].name)} | signals


SOURCE = Source(name="own_market", fit=fit, ask=ask, missing=missing)
