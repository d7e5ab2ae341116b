"""Made-up ratings with a known structure, as arrays and as a contest's files."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events, Facts
from algos.splits.rating_folds import draw_folds
from algos.splits.splitters import HoldoutDesign

CONFIG = """metric = "rmse"
[interactions]
path = "train.csv"
user = "user"
item = "item"
rating = "rating"
time = "time"
[targets]
path = "pairs.csv"
user = "user"
item = "item"
time = "time"
[[items]]
path = "items.csv"
id = "item"
tags = ["genre"]
public_ratings = ["critics"]
[sources.bayesian_fm]
rank = 3
sweeps = 20
"""


def dataset_of(users, items, ratings, times=None, *, n_users=None, n_items=None, facts=None):
    events = Events(
        user=np.array(users, np.int32),
        item=np.array(items, np.int32),
        rating=np.array(ratings, np.float32),
        time=None if times is None else np.array(times, np.float64),
    )
    order = np.lexsort((events.item if times is None else events.time, events.user))
    n_items = n_items or int(events.item.max()) + 1
    return Dataset(
        events=events.take(order),
        n_users=n_users or int(events.user.max()) + 1,
        n_items=n_items,
        n_catalogue=n_items,
        ordered=times is not None,
        items=facts or Facts(),
    )


def made_up(n_users=80, n_items=60, density=0.4, seed=0):
    """Biases, two factors and a mood for each user's day. The last user and item have no rating."""
    random = np.random.default_rng(seed)
    users, items = np.nonzero(random.random((n_users, n_items)) < density)
    quality, genre = random.normal(0, 0.5, n_items + 1), random.integers(4, size=n_items + 1)
    tastes, traits = random.normal(0, 0.6, (n_users, 2)), random.normal(0, 0.6, (n_items, 2))
    day = random.integers(3, size=len(users))
    ratings = 3 + random.normal(0, 0.4, n_users)[users] + quality[items]
    ratings += (tastes[users] * traits[items]).sum(axis=1) + random.normal(0, 0.2, len(users))
    ratings += random.normal(0, 0.4, (n_users, 3))[users, day]
    times = (15_000 + 40 * day + users + random.random(len(users))) * SECONDS_PER_DAY
    facts = Facts(
        tags={"genre": csr_array(np.eye(4, dtype=np.float32)[genre])},
        public_ratings={"critics": (quality + random.normal(0, 0.2, n_items + 1)).astype("f4")},
    )
    stars = np.clip(np.round(2 * ratings) / 2, 1, 5)
    return dataset_of(
        users, items, stars, times // 1, n_users=n_users + 1, n_items=n_items + 1, facts=facts
    )


def split(dataset, share=0.2):
    hidden = np.random.default_rng(1).random(len(dataset.events)) < share
    return replace(dataset, events=dataset.events.take(~hidden)), dataset.events.take(hidden)


def write_contest(folder, dataset=None, config=CONFIG):
    """Write the files and `key.csv`, and return the config's path."""
    train, test = split(dataset or made_up())

    def write(name, header, *columns):
        rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
        (folder / name).write_text("\n".join([header, *rows]) + "\n")

    def ids(rows):
        return [f"u{user}" for user in rows.user], [f"i{item}" for item in rows.item]

    events, facts = train.events, train.items
    write(
        "train.csv", "user,item,rating,time", *ids(events), events.rating, events.time.astype(int)
    )
    write("pairs.csv", "user,item,time", *ids(test), test.time.astype(int))
    write("key.csv", "user,item,rating", *ids(test), test.rating)
    items = [f"i{item}" for item in range(train.n_items)]
    genres, critics = facts.tags["genre"].indices, facts.public_ratings["critics"]
    write("items.csv", "item,genre,critics", items, genres, critics)
    (folder / "contest.toml").write_text(config)
    return folder / "contest.toml"


@pytest.fixture(scope="session")
def ratings():
    """A dataset to learn from, and rows hidden from it."""
    return split(made_up())


def folds_of_contest(contest, most_rows=10**6):
    sizes = contest.config.holdout.model_dump(include={"kind", "items", "share", "days"})
    targets = Events(user=contest.targets.users, item=contest.targets.items)
    design = HoldoutDesign(**sizes, given=contest.given)
    return draw_folds(contest.dataset, targets, design, most_rows)
