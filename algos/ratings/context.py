"""What is known around an asked row, from which a blend learns when to trust which model."""

import numpy as np

from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events
from algos.ratings.facts import number_table
from algos.ratings.model import group_means, ratings_of, row_starts, standardised

_USER_SHRINK, _ITEM_SHRINK = 10.0, 5.0
_NEARBY = 4  # Ratings on each side in time.


def context(dataset: Dataset, asked: Events) -> dict[str, np.ndarray]:
    """Return named, finite float32 columns with a value per asked row.

    They come from the dataset's rows alone, and their names from its columns alone.
    """
    known, _ = standardised(dataset)
    events, ratings = known.events, ratings_of(known.events)
    n_users, n_items = known.n_users, known.n_items
    item_bias = np.zeros(n_items)
    for _round in range(3):
        user_bias = group_means(
            events.user, ratings - item_bias[events.item], n_users, _USER_SHRINK
        )
        item_bias = group_means(
            events.item, ratings - user_bias[events.user], n_items, _ITEM_SHRINK
        )
    surprises = ratings - user_bias[events.user] - item_bias[events.item]

    columns: dict[str, np.ndarray] = {}
    for side, owners, wanted, bias, facts in [
        ("user", events.user, asked.user, user_bias, known.users),
        ("item", events.item, asked.item, item_bias, known.items),
    ]:
        size = len(bias)
        described = {
            "count": np.bincount(owners, minlength=size),
            "bias": bias,
            "spread": np.sqrt(group_means(owners, surprises**2, size)),
            "skew": group_means(owners, surprises**3, size, _ITEM_SHRINK),
            "top_share": group_means(owners, ratings == ratings.max(), size),
        }
        described |= {f"fact{n}": each for n, each in enumerate(number_table(facts, size).T)}
        columns |= {f"{side}_{name}": values[wanted] for name, values in described.items()}
    if events.time is not None and asked.time is not None:
        columns |= _nearby(known, asked, surprises)
    return {name: values.astype(np.float32) for name, values in columns.items()}


def _nearby(known: Dataset, asked: Events, surprises: np.ndarray) -> dict[str, np.ndarray]:
    """Describe the user's ratings just before and just after each asked row."""
    events, ratings = known.events, ratings_of(known.events)
    assert events.time is not None and asked.time is not None
    # Complex numbers sort by their real part first, as events do by user and then by time.
    place = np.searchsorted(events.user + 1j * events.time, asked.user + 1j * asked.time)
    starts = row_starts(events.user, known.n_users)
    first, end = starts[asked.user], starts[asked.user + 1]
    columns = {"earlier_ratings": place - first}
    weights, rated, surprised = np.zeros((3, len(asked)))
    for step in range(-_NEARBY, _NEARBY):
        exists = (place + step >= first) & (place + step < end)
        row = np.where(exists, place + step, 0)
        gap = np.where(exists, np.abs(events.time[row] - asked.time), 1e5 * SECONDS_PER_DAY)
        if step in (-1, 0):
            side = "previous" if step else "next"
            columns |= {f"{side}_gap": gap, f"{side}_rating": exists * ratings[row]}
        weight = exists / np.sqrt(1 + gap / 10)
        weights += weight
        rated += weight * ratings[row]
        surprised += weight * surprises[row]
    return columns | {
        "nearby_weight": weights,
        "nearby_rating": rated / (weights + 1e-3),
        "nearby_surprise": surprised / (weights + 1),
    }
