"""What the training set says about each item: features, priors and fallback scores."""

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY
from algos.data.matrices import binary, column_lengths, row_sums, transposed
from algos.data.tags import is_narrow, tag_columns, tag_vectors
from algos.data.training_set import TrainingSet
from algos.diversity import main_tags
from algos.filters import exhausted
from algos.kernels.sparse import row_dots

# Its key among the fitted arrays, beside the sources' names.
CATALOGUE = "catalogue"
# The half-life of recent demand, as a share of the data's span.
_LATELY = 1 / 25


def _per_item(train: TrainingSet, values: np.ndarray) -> np.ndarray:
    """Add one value per event up by item."""
    return np.bincount(train.events.item, values, train.dataset.n_items)


def _item_mean(train: TrainingSet, values: np.ndarray, prior_rows: float = 0) -> np.ndarray:
    """Average the known event values by item, shrunk towards the mean of all."""
    known = np.isfinite(values)
    overall = values[known].mean(dtype=np.float64) if known.any() else 0
    total = _per_item(train, np.where(known, values, 0)) + prior_rows * overall
    with np.errstate(invalid="ignore"):
        return total / (_per_item(train, known) + prior_rows)


def _signed_log(values: np.ndarray) -> np.ndarray:
    """Prices and quantities differ by ratios, so compare them on this scale."""
    return np.sign(values) * np.log1p(np.abs(values))


def _traits(train: TrainingSet) -> dict[str, np.ndarray]:
    """Values on which a candidate is also compared with the items of the history."""
    facts, events = train.dataset.items, train.events
    traits = {
        "popularity": np.log1p(train.item_counts),
        "audience_size": _item_mean(train, np.log(train.user_counts[events.user]), 1),
    }
    traits |= {f"number.{name}": _signed_log(values) for name, values in facts.numbers.items()}
    traits |= {f"public.{name}": values for name, values in facts.public_ratings.items()}
    for name, values in events.numbers.items():
        traits[f"event.{name}"] = _item_mean(train, _signed_log(values))
    for name, values in train.dataset.users.numbers.items():
        traits[f"audience.{name}"] = _item_mean(train, values[events.user], 2)
    if facts.created is not None:
        traits["created"] = (facts.created - (train.now or 0)) / SECONDS_PER_DAY
    if events.time is not None:
        traits["mean_age"] = _item_mean(train, train.ages)
    if events.rating is not None:
        traits["mean_rating"] = _item_mean(train, events.rating, 3)
    return traits


def _behaviour(train: TrainingSet) -> dict[str, np.ndarray]:
    """How each item is used: where in a history, how often again, how lately, by which event."""
    dataset, histories, counts = train.dataset, train.histories, train.item_counts
    rows = _per_item(train, np.ones(len(train.events)))
    features = {"rows_per_user": (rows + 1) / (counts + 1)}
    if dataset.ordered:
        again = np.append(np.diff(train.events.item) == 0, False)[: len(train.events)]
        features["repeats_at_once"] = _item_mean(
            train, 1.0 * (again & (histories.steps_back > 0)), 5
        )
        features["ends_history"] = _item_mean(train, 1.0 * (histories.steps_back == 0), 3)
        place = np.arange(len(train.events)) - histories.starts[train.events.user]
        features["starts_history"] = _item_mean(train, 1.0 * (place == 0), 3)
        features["lateness"] = _item_mean(
            train, (place + 0.5) / (place + histories.steps_back + 1), 3
        )
    if train.events.time is not None:
        for name, extreme in (("days_idle", np.fmin), ("days_known", np.fmax)):
            features[name] = np.full(dataset.n_items, np.nan)
            extreme.at(features[name], train.events.item, train.ages)
        features |= _recent_demand(train)
    if len(dataset.kinds) > 1:
        for kind, name in enumerate(dataset.kinds):
            features[f"share_of_{name}"] = _item_mean(train, 1.0 * histories.of_kind(kind), 3)
    if dataset.items.true_count is not None:
        features["unseen_count"] = dataset.items.true_count - counts
        features["unseen_share"] = features["unseen_count"] / (counts + 1)
    return features


def _recent_demand(train: TrainingSet) -> dict[str, np.ndarray]:
    """Who has taken each item of late, in what baskets, and at how unusual a price or quantity."""
    events, steps = train.events, train.histories.steps
    fresh = train.freshness(_LATELY)
    demand = _per_item(train, fresh) + 1
    returning = steps > steps[train.histories.starts[events.user]]
    # A step counts once however many items it holds, so that bulk buyers do not set the chart.
    of_steps = _per_item(train, fresh / np.bincount(steps)[steps])
    features = {
        "returning_share": (_per_item(train, fresh * returning) + 0.5) / demand,
        "share_of_steps": of_steps / max(of_steps.sum(), 1e-9),
        "share_of_own_steps": (of_steps + 0.02) / demand,
    }
    for name, values in events.numbers.items():
        logs = _signed_log(values)
        shifts = np.nan_to_num(logs - _item_mean(train, logs)[events.item])
        features[f"shift_in_{name}"] = _per_item(train, fresh * shifts) / demand
    return features


def _insiders(train: TrainingSet, name: str, tags: csr_array) -> dict[str, np.ndarray]:
    """Compare the keenest user of an item's tags with the keenest of the item's own users.

    An owner follows all of their own projects, so one whose keenest follower lacks it stands out.
    """
    held = train.seen @ tags
    by_tag, own = Candidates.from_sparse(transposed(held)), Candidates.from_sparse(tags)
    keenest = own.reduce(np.fmax, by_tag.reduce(np.fmax, by_tag.scores)[own.items], np.nan)
    seen = Candidates.from_sparse(train.seen)
    holdings = row_dots(held, tags, seen).largest
    assert holdings is not None
    insider = np.zeros(len(keenest), np.float32)
    np.maximum.at(insider, seen.items, holdings)
    return {f"{name}.keenest": keenest, f"{name}.insider_share": (insider + 0.5) / (keenest + 0.5)}


def _tag_standing(train: TrainingSet) -> dict[str, np.ndarray]:
    """How large and how popular an item's narrow tags are, and its own part in that."""
    features = {}
    for name, tags in train.dataset.items.tags.items():
        if is_narrow(tags):
            own = Candidates.from_sparse(tags)
            events = binary(tags).T @ train.item_counts
            followers = column_lengths(train.seen @ tags)
            for label, values in {
                "items": column_lengths(tags),
                "users": followers,
                "loyalty": events / np.maximum(followers, 1),
            }.items():
                features[f"{name}.{label}"] = own.reduce(np.fmin, 1.0 * values[own.items], np.nan)
            features |= _insiders(train, name, tags)
            features[f"{name}.reach"] = train.item_counts / (features[f"{name}.users"] + 1)
    return features


def _freshness(train: TrainingSet) -> np.ndarray:
    """Return about 1 for an item that sells as it always did, and less for a fading one."""
    recent, rows = _per_item(train, train.freshness(_LATELY)), len(train.events)
    expected = _per_item(train, np.full(rows, recent.sum() / max(rows, 1)))
    return np.sqrt(np.minimum((recent + 0.5) / (expected + 0.5), 2))


def describe(train: TrainingSet, allowed: np.ndarray, drifts: bool) -> Arrays:
    """Return the catalogue's arrays. `drifts` says that answers come after the training set."""
    dataset, counts = train.dataset, train.item_counts
    prior = np.ones(dataset.n_items)
    if dataset.items.true_count is not None:
        prior[exhausted.exhausted_items(dataset, counts)] = exhausted.FILTER.strength
    if drifts and train.events.time is not None:
        prior *= _freshness(train)
    in_catalogue = np.arange(dataset.n_items) < dataset.n_catalogue
    columns = {
        "counts": counts,
        "prior": prior * allowed,
        "chart": (counts + 0.5) * prior * in_catalogue,
        **{f"trait.{name}": values for name, values in _traits(train).items()},
        **{f"item.{name}": values for name, values in _behaviour(train).items()},
        **{f"item.{name}": values for name, values in _tag_standing(train).items()},
    }
    catalogue: Arrays = {name: values.astype(np.float32) for name, values in columns.items()}
    catalogue["allowed"] = allowed
    catalogue |= {f"main_tag.{name}": tags for name, tags in main_tags(dataset.items).items()}
    for name, tags in tag_columns(dataset.items).items():
        catalogue[f"tags.{name}"] = tag_vectors(tags)
        catalogue[f"tag_sizes.{name}"] = row_sums(tags.T)
    return catalogue
