"""Split a table of interactions as an organiser would. It shares no code with the hold-outs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DAY = 86_400


class Split(NamedTuple):
    """Rows have `user` and `item`, and each user's are oldest first."""

    train: pd.DataFrame
    key: pd.DataFrame
    targets: np.ndarray
    holdout: str  # the body of the config's [holdout] table
    asked: pd.DataFrame | None = None  # the histories of targets who are other users
    given: pd.DataFrame | None = None


def at_random(rows: pd.DataFrame, random: np.random.Generator, share: float) -> Split:
    rows = rows.drop_duplicates(["user", "item"])
    hidden = random.random(len(rows)) < share
    return Split(rows[~hidden], rows[hidden], rows.user[~hidden].unique(), f"share = {share}")


def one_each(rows: pd.DataFrame, random: np.random.Generator, targets: float) -> Split:
    rows = rows.drop_duplicates(["user", "item"])
    key = _with_history(rows).sample(frac=1, random_state=random).drop_duplicates("user")
    key = key.sample(frac=targets, random_state=random)
    return Split(rows.drop(key.index), key, key.user.unique(), "items = 1")


def given(rows: pd.DataFrame, random: np.random.Generator) -> Split:
    test = one_each(rows, random, 1)
    validation = one_each(test.train, random, 1)
    holdout = 'kind = "given"\npath = "given.csv"\nuser = "user"\nitem = "item"'
    return test._replace(holdout=holdout, given=validation.key)


def last(rows: pd.DataFrame, random: np.random.Generator, items: int) -> Split:
    key = _with_history(rows, items).groupby("user").tail(items)
    return Split(rows.drop(key.index), key, key.user.unique(), f'kind = "last"\nitems = {items}')


def last_basket(rows: pd.DataFrame, random: np.random.Generator) -> Split:
    baskets = rows.groupby("user").basket
    key = rows[(rows.basket == baskets.transform("last")) & (baskets.transform("nunique") > 1)]
    return Split(rows.drop(key.index), key, key.user.unique(), 'kind = "last"\nbaskets = 1')


def window(rows: pd.DataFrame, random: np.random.Generator, days: int, back: int) -> Split:
    start = rows.time.max() - (days + back) * DAY
    train = rows[rows.time <= start]
    future = rows[(rows.time > start) & (rows.time <= start + days * DAY)]
    key = future[future.user.isin(train.user)]
    return Split(train, key, train.user.unique(), f'kind = "window"\ndays = {days}')


def cut(rows: pd.DataFrame, random: np.random.Generator, targets: float) -> Split:
    users = _with_history(rows).user.unique()
    return cut_users(rows, random, random.choice(users, int(targets * len(users)), replace=False))


def cut_users(rows: pd.DataFrame, random: np.random.Generator, users: np.ndarray) -> Split:
    test = rows[rows.user.isin(users)]
    shown = test.user.map(test.groupby("user").size().map(lambda size: random.integers(1, size)))
    place = test.groupby("user").cumcount()
    holdout = 'kind = "cut"\nusers = "others"'
    return Split(rows.drop(test.index), test[place == shown], users, holdout, test[place < shown])


def _with_history(rows: pd.DataFrame, hidden: int = 1) -> pd.DataFrame:
    return rows[rows.groupby("user").item.transform("size") > hidden]


def write_contest(split: Split, folder: Path, metric: str, settings: str, ordered: bool) -> Path:
    """Write the files, the key as `key.csv`, and the config, whose path is returned."""
    roles = "".join(f'{role} = "{role}"\n' for role in split.train) + "ordered = true\n" * ordered
    is_rating = metric == "rmse"
    targets = split.key[["user", "item"]] if is_rating else pd.DataFrame({"user": split.targets})
    if "time" in split.key and is_rating:
        targets = targets.assign(time=split.key.time)
    key = split.key[[role for role in ("user", "item", "rating") if role in split.key]]
    tables = {"train": split.train, "asked": split.asked, "given": split.given}
    for name, table in (tables | {"targets": targets, "key": key}).items():
        if table is not None:
            table.to_csv(folder / f"{name}.csv", index=False)
    config = f'metric = "{metric}"\n{settings}\n[[interactions]]\npath = "train.csv"\n{roles}'
    if split.asked is not None:
        config += f'[[interactions]]\npath = "asked.csv"\nfit = false\n{roles}'
    config += '[targets]\npath = "targets.csv"\n'
    config += "".join(f'{role} = "{role}"\n' for role in targets)
    (folder / "contest.toml").write_text(f"{config}[holdout]\n{split.holdout}\n", encoding="utf-8")
    return folder / "contest.toml"


def drifting(rows: pd.DataFrame, random: np.random.Generator, moved: float) -> Split:
    """Sessions that walk among items. In the test period some items lead elsewhere."""
    n_items, n_train, n_test = 2000, 20_000, 4000
    before = random.integers(n_items, size=(n_items, 4))
    changed = random.random((n_items, 1)) < moved
    after = np.where(changed, random.integers(n_items, size=before.shape), before)
    walks = []
    for user in range(n_train + n_test):
        item, follows = random.integers(n_items), before if user < n_train else after
        for _ in range(1 + random.geometric(0.3)):
            walks.append((user, item))
            usual = random.random() < 0.7
            item = follows[item, random.integers(4)] if usual else random.integers(n_items)
    rows = pd.DataFrame(walks, columns=["user", "item"])
    return cut_users(rows, random, n_train + np.arange(n_test))
