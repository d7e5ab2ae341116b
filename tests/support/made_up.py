"""Small datasets for tests that work on arrays."""

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events, Facts
from algos.data.histories import Histories
from algos.data.queries import Queries
from algos.data.training_set import TrainingSet
from algos.sources import SOURCES, ConfiguredSource, ask_sources, with_dependencies
from algos.splits.folds import Fold
from algos.splits.holdouts import draw_holdouts
from algos.splits.splitters import HoldoutDesign
from blending.features.table import Feature


def from_lists(lists, n_items=None, **details):
    """A dataset in which user u has the items lists[u], oldest first."""
    user = np.repeat(np.arange(len(lists)), [len(own) for own in lists]).astype(np.int32)
    item = np.array([each for own in lists for each in own], np.int32)
    n_items = n_items or int(item.max()) + 1
    columns = {name: details.pop(name) for name in ("time", "kind", "basket") if name in details}
    events = Events(user=user, item=item, **columns)
    return Dataset(
        events=events, n_users=len(lists), n_items=n_items, n_catalogue=n_items, **details
    )


def one_tag_each(labels):
    """Items x tags, with no entry where the label is negative."""
    labels = np.asarray(labels)
    return csr_array((labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32))


def with_everything(seed=0, n_users=150, n_items=400):
    """A dataset with every column that any source needs. Its last user has no rows."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(n_users - 1), random.integers(1, 14, n_users - 1)).astype(np.int32)
    size = len(user)
    item = (user % 5 * 60 + random.geometric(0.06, size)) % n_items
    day = np.sort(user * 100 + random.integers(60, size=size)) % 100
    amounts = random.integers(1, 9, (n_items, 3)) * (random.random((n_items, 3)) < 0.5)

    def floats(length, low, high):
        return random.uniform(low, high, length).astype(np.float32)

    events = Events(
        user=user,
        item=item.astype(np.int32),
        time=day * float(SECONDS_PER_DAY),
        weight=floats(size, 0.5, 3),
        rating=random.integers(1, 6, size).astype(np.float32),
        kind=random.integers(2, size=size).astype(np.int16),
        basket=(user * 100 + day).astype(np.int32),
        numbers={"price": floats(size, 1, 9)},
        auxiliary=user % 7 == 6,
    )
    content = np.random.default_rng([seed, 1]).standard_normal((n_items + n_users, 8), np.float32)
    words = {"title": np.arange(30, dtype=np.uint64)}
    items = Facts(
        listed=np.ones(n_items, bool),
        tags={
            "owner": one_tag_each(np.arange(n_items) // 2),
            "language": csr_array(amounts.astype(np.float32)),
        },
        text={"title": csr_array((random.random((n_items, 30)) < 0.1).astype(np.float32))},
        words=words,
        vectors={"image": content[:n_items]},
        numbers={"language_total": floats(n_items, 100, 200)},
        totals={"language": "language_total"},
        public_ratings={"critics": floats(n_items, 1, 10)},
        links={"parent": random.integers(-1, n_items, n_items).astype(np.int32)},
        created=random.uniform(0, 1e7, n_items),
        true_count=floats(n_items, 0, 9).round(),
    )
    users = Facts(
        tags={"country": one_tag_each(np.arange(n_users) % 3)},
        text={"title": one_tag_each(np.arange(n_users) % 30)},
        words=words,
        vectors={"face": content[n_items:]},
        numbers={"age": floats(n_users, 18, 80)},
    )
    return Dataset(
        events=events,
        n_users=n_users,
        n_items=n_items,
        n_catalogue=n_items,
        ordered=True,
        kinds=("buy", "view"),
        items=items,
        users=users,
    )


def fitted_source(name, train, **settings):
    """Fit a source and all that it builds on; return the plan and the arrays."""
    every = {
        each: ConfiguredSource(source, source.settings(**(settings if each == name else {})))
        for each, source in SOURCES.items()
    }
    plan = with_dependencies(every, [name])
    for each, configured in plan.items():
        train.fitted[each] = configured.fit(train)
    return plan, train.fitted


def every_pair(n_queries, n_items):
    return Candidates.from_sparse(csr_array(np.ones((n_queries, n_items), np.float32)))


def all_scores(dataset, signal, **settings):
    """Users x items: what a signal says once its source is fitted on the whole dataset."""
    train = TrainingSet.of(dataset)
    plan, fitted = fitted_source(signal.partition(".")[0], train, **settings)
    users = Histories.of(dataset, dataset.events, np.arange(dataset.n_users), train.now)
    scorer = ask_sources(plan, fitted, users)[signal].scorer
    total = scorer.pairs(every_pair(dataset.n_users, dataset.n_items)).total
    return total.reshape(dataset.n_users, dataset.n_items)


def scored(*lists):
    """Candidates from one {item: score} for each query."""
    return Candidates(
        np.cumsum([0, *map(len, lists)]),
        np.array([item for own in lists for item in own], np.int32),
        np.array([score for own in lists for score in own.values()], np.float32),
    )


def as_lists(candidates):
    """One [(item, score), ...] for each query."""
    pairs = list(zip(candidates.items.tolist(), candidates.scores.tolist(), strict=True))
    return [
        pairs[start:stop]
        for start, stop in zip(candidates.indptr, candidates.indptr[1:], strict=False)
    ]


def declared(*names):
    """Features named as the product names them: `x:share`, `filter:x`, or anything else."""

    def feature(name):
        if name.startswith("filter:"):
            return Feature(name, "filter", name.removeprefix("filter:"))
        return Feature(name, "share", name.removesuffix(":share"))

    return tuple(map(feature, names))


def draw(dataset, targets=None, **design):
    users = np.arange(dataset.n_users) if targets is None else np.asarray(targets)
    real = Fold(queries=Queries.of(Histories.of(dataset, dataset.events, users)))
    return draw_holdouts(real, HoldoutDesign(**design))
