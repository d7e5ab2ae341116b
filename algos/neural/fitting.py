"""Fit the transformer on a training set: from nothing with early stopping, or further."""

from dataclasses import replace

import numpy as np
import torch

from algos.data.arrays import Arrays, section
from algos.data.training_set import Journal, TrainingSet
from algos.neural.inputs import N_MARKS, content_of, sequences_of
from algos.neural.sequences import Sequences
from algos.neural.settings import TrainingSettings
from algos.neural.training import (
    Trainer,
    alone,
    device,
    item_vectors,
    states_after,
    weights_of,
    with_weights,
)
from algos.neural.transformer import Transformer

_STOPPING_USERS, _STOPPING_SHARE = 3000, 0.1
_PATIENCE = 5
_SCORES_AT_ONCE = 20_000_000
_FURTHER_RATE = 0.5
_SIZES = ("window", "dropout", "negatives", "cosine_scale")  # as the first fit chose them


def model_of(content: np.ndarray, settings: TrainingSettings) -> Transformer:
    """Return an untrained model. Its draws must be made inside `alone`."""
    assert settings.window
    sizes = (settings.width, settings.layers, settings.window, settings.dropout or 0)
    return Transformer(content, N_MARKS, *sizes, settings.cosine_scale or 0).to(device())


def _as_fitted(settings: TrainingSettings, fitted: Arrays) -> TrainingSettings:
    return settings.model_copy(update={name: fitted[name].item() for name in _SIZES})


def _trainer(model: Transformer, data: Sequences, settings: TrainingSettings) -> Trainer:
    assert settings.negatives
    return Trainer(
        model=model,
        data=data,
        optimizer=Trainer.optimizer_of(model, settings.learning_rate, settings.weight_decay),
        negatives=settings.negatives,
        repeats=data.has_repeats,
    )


def _reciprocal_rank(model: Transformer, data: Sequences, answers: np.ndarray) -> float:
    """Return the mean for the events at these positions, among all the items."""
    states, vectors, ranks = states_after(model, data, answers - 1), item_vectors(model), []
    for own in np.array_split(
        np.arange(len(answers)), 1 + answers.size * data.n_items // _SCORES_AT_ONCE
    ):
        scores = states[own] @ vectors.T
        better = scores > scores[np.arange(len(own)), data.items[answers[own]], None]
        if not data.has_repeats:
            better &= ~data.seen_before(answers[own] - 1, np.arange(data.n_items))
        ranks.append(better.sum(axis=1) + 1)
    return float(np.mean(1 / np.concatenate(ranks))) if len(answers) else 0.0


def pretrained(train: TrainingSet, settings: TrainingSettings, journal: Journal) -> Arrays:
    """Train from nothing, and keep the last epoch that names some users' last items well.

    Those items are visible rows, so they are no hold-out's answers.
    """
    random, content = np.random.default_rng(train.seed), content_of(train)
    data = sequences_of(train.histories).shuffled(random)
    n_users, n_items = (len(np.unique(each)) for each in (data.users, data.items))
    settings = settings.sized(len(data.users), n_users, n_items)
    assert settings.epochs
    lasts = random.permutation(np.flatnonzero(~data.has_next & np.roll(data.has_next, 1)))
    answers = np.sort(lasts[: min(_STOPPING_USERS, int(_STOPPING_SHARE * len(lasts)))])
    with alone(train.threads):
        torch.manual_seed(train.seed)
        model = model_of(content, settings)
        trainer = _trainer(
            model, data.take(np.delete(np.arange(len(data.users)), answers)), settings
        )
        scores, best = list[float](), weights_of(model)
        if saved := journal.load():
            with_weights(model, section(saved, "now"))
            trainer.resume(section(saved, "moments"))
            scores, best = saved["scores"].tolist(), section(saved, "best")
        epochs = range(len(scores), settings.epochs)
        for epoch in journal.track(epochs, "Training the transformer", len(epochs)):
            has_started = 2 * epoch > settings.epochs  # a flat start is no reason to stop
            if has_started and epoch - last_good_epoch(scores, len(answers)) > _PATIENCE:
                break
            trainer.epoch(epoch, settings.epochs, train.seed)
            scores.append(_reciprocal_rank(model, data, answers))
            now = weights_of(model)
            best = now if last_good_epoch(scores, len(answers)) == epoch else best
            parts = {"now": now, "best": best, "moments": trainer.moments()}
            journal.save(_joined(parts) | {"scores": np.array(scores)})
    sizes = {name: np.array(getattr(settings, name)) for name in _SIZES}
    counts = {"rows": len(data.users), "epochs": last_good_epoch(scores, len(answers)) + 1}
    return _joined({"weights": best}) | sizes | counts | {"content": content}


def last_good_epoch(scores: list[float], n_users: int) -> int:
    """Return the last epoch within noise of the best, so that luck does not cut training short."""
    enough = max(scores, default=0) * (1 - max(n_users, 1) ** -0.5)
    return max((epoch for epoch, score in enumerate(scores) if score >= enough), default=0)


def _joined(parts: dict[str, Arrays]) -> Arrays:
    return {f"{part}.{name}": each for part, own in parts.items() for name, each in own.items()}


def finished(train: TrainingSet, settings: TrainingSettings, start: Arrays) -> Arrays:
    """Go on from `start` for as long as the further rows warrant; return the arrays to ask."""
    data, settings = sequences_of(train.histories), _as_fitted(settings, start)
    epochs = settings.further_epochs(
        int(start["epochs"]), 1 - int(start["rows"]) / max(len(data.users), 1)
    )
    settings = settings.model_copy(update={"learning_rate": _FURTHER_RATE * settings.learning_rate})
    with alone(train.threads):
        model = with_weights(model_of(start["content"], settings), section(start, "weights"))
        trainer = _trainer(model, data, settings)
        for epoch in range(epochs):
            trainer.epoch(epoch, epochs, train.seed + 1)
        weights = weights_of(model) | {"own": item_vectors(model)}
    weights["of_content"] = weights["of_content"][:0]
    return _joined({"weights": weights}) | {name: start[name] for name in _SIZES}


def states_of(
    fitted: Arrays, settings: TrainingSettings, data: Sequences, n_queries: int
) -> np.ndarray:
    """Return each query's state after its history; zeros for an empty one."""
    weights, ends = section(fitted, "weights"), np.flatnonzero(~data.has_next)
    states = np.zeros((n_queries, settings.width), np.float32)
    # Only the histories' own items are needed, however large the catalogue.
    items, numbers = np.unique(data.items, return_inverse=True)
    with alone(1):
        model = model_of(np.zeros((len(items), 0), np.float32), _as_fitted(settings, fitted))
        with_weights(model, weights | {"own": weights["own"][items]})
        states[data.users[ends]] = states_after(model, replace(data, items=numbers), ends)
    return states
