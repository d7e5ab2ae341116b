"""With few products: boosted trees that name the next one from the user's columns and history."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import spans
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.matrices import binary, identity, row_lengths, summed
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source
from algos.trees import using_lightgbm

MOST_ITEMS = 128
_FEWEST_EXAMPLES = 20
_MOST_CELLS = 3_000_000  # examples times items, which the time goes by
_LONGEST_CONTEXT = 50
_INCOMPLETE_WEIGHT = 0.1
_MOST_INDICATORS = 32  # of a column with several tags a user


class ClassifierSettings(Settings):
    trees: PositiveInt = 80  # for each item
    learning_rate: PositiveFloat = 0.12


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """It grows trees for each item."""
    if dataset.n_catalogue <= MOST_ITEMS and (dataset.users.tags or dataset.users.numbers):
        return None
    return f"users' tags or numbers, and at most {MOST_ITEMS} items"


def _inputs(dataset: Dataset, users: np.ndarray, held: csr_array) -> tuple[np.ndarray, list[int]]:
    """Return a row for each user with a history, and which columns are categories."""
    sole, others = [], []
    for tags in dataset.users.tags.values():
        if row_lengths(tags).max() > 1:
            others.append(tags[users][:, :_MOST_INDICATORS].toarray())
        else:  # 0 for no tag
            sole.append(binary(tags[users]) @ np.arange(1, tags.shape[1] + 1))
    others += [values[users] for values in dataset.users.numbers.values()]
    history = [held[:, : dataset.n_catalogue].toarray(), row_lengths(held)]
    return np.column_stack([*sole, *others, *history]).astype(np.float32), list(range(len(sole)))


def _contexts(histories: Histories, rows: np.ndarray) -> csr_array:
    """Return what each row's user had before it or, with no order, beside it."""
    events, steps = histories.events, histories.steps
    starts, stops = (histories.starts[events.user[rows] + side] for side in (0, 1))
    if ordered := histories.dataset.ordered:
        stops = np.searchsorted(steps, steps[rows])
    sizes = np.minimum(stops - starts, _LONGEST_CONTEXT if ordered else MOST_ITEMS)
    owners, items = np.repeat(np.arange(len(rows)), sizes), events.item[spans(stops - sizes, sizes)]
    kept = ordered | (items != events.item[rows][owners])
    return binary(summed(owners[kept], items[kept], 1, (len(rows), histories.dataset.n_items)))


def fit(train: TrainingSet, settings: ClassifierSettings) -> Arrays:
    """Learn from each row, or from the newest or a sample where there are very many."""
    dataset, events = train.dataset, train.events
    order = np.random.default_rng(train.seed).permutation(len(events))
    if events.time is not None:
        order = order[np.argsort(train.ages[order], kind="stable")]
    rows = np.sort(order[: _MOST_CELLS // dataset.n_catalogue])
    items, labels = np.unique(events.item[rows], return_inverse=True)
    if len(rows) < _FEWEST_EXAMPLES or len(items) < 2:
        return {}
    users = events.user[rows]
    inputs, categories = _inputs(dataset, users, _contexts(train.histories, rows))
    chosen = {
        "objective": "multiclass",
        "num_class": len(items),
        "learning_rate": settings.learning_rate,
        "num_leaves": 15,
        "lambda_l2": 5,
        "max_delta_step": 2,
        "feature_fraction": 0.8,
        "max_cat_to_onehot": 1000,  # splitting off sets of tags overfits
        "seed": train.seed,
        "num_threads": 1,  # several sources are fitted at once
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    # A user is asked once, however many rows they have.
    weights = 1 / train.user_counts[users]
    if train.incomplete is not None:  # the rest of such a history is not all that goes with a row
        weights *= np.where(train.incomplete[users], _INCOMPLETE_WEIGHT, 1)
    with using_lightgbm() as lightgbm:
        data = lightgbm.Dataset(
            inputs, labels, weight=weights / weights.mean(), categorical_feature=categories
        )
        model = lightgbm.train(chosen, data, settings.trees).model_to_string()
    return {"items": items, "model": np.frombuffer(model.encode(), np.uint8)}


def ask(fitted: Arrays, question: Question, settings: ClassifierSettings) -> dict[str, Signal]:
    """Give each item's chance."""
    histories, dataset = question.histories, question.histories.dataset
    chances = np.zeros((len(histories), dataset.n_items), np.float32)
    if fitted and len(histories):
        recent = histories.newest - np.arange(len(histories.events)) < _LONGEST_CONTEXT
        held = binary(histories.matrix(1, recent)) if dataset.ordered else histories.seen
        with using_lightgbm() as lightgbm:
            model = lightgbm.Booster(model_str=fitted["model"].tobytes().decode())
        inputs = _inputs(dataset, histories.users, held)[0]
        chances[:, fitted["items"]] = model.predict(inputs, num_threads=1)
    return {"": Signal(SparseProduct(csr_array(chances), identity(dataset.n_items)), detailed=True)}


SOURCE = Source(name="classifier", settings=ClassifierSettings, fit=fit, ask=ask, missing=missing)
