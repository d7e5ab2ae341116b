"""The registry of sources, and the two steps that serve hold-outs and targets alike."""

from collections.abc import Mapping
from dataclasses import replace

from algos.arrays import Arrays
from algos.corpus import Corpus
from algos.histories import Histories
from algos.sources import (
    again,
    als,
    ease,
    graph_filter,
    hybrid_knn,
    item_knn,
    item_knn_all,
    linked,
    look_alike,
    next_item,
    popular,
    predicted_rating,
    rp3beta,
    same_tag,
    seed_associate_fit,
    slim,
    tag_knn,
    user_knn,
    user_knn_all,
)
from algos.sources.base import Question, Settings, Signal, Source

# A source comes after those that it builds on.
SOURCES: dict[str, Source] = {
    module.SOURCE.name: module.SOURCE
    for module in (
        popular,
        item_knn,
        user_knn,
        item_knn_all,
        user_knn_all,
        hybrid_knn,
        same_tag,
        tag_knn,
        linked,
        rp3beta,
        look_alike,
        next_item,
        again,
        als,
        graph_filter,
        slim,
        ease,
        predicted_rating,
        seed_associate_fit,
    )
}

# The sources to run, in the registry's order, each with its settings.
Plan = Mapping[str, Settings]


def with_foundations(names: list[str]) -> list[str]:
    """Return the named sources and all that they build on, in the registry's order."""
    needed = set(names)
    for name in reversed(SOURCES):
        if name in needed:
            needed.update(SOURCES[name].builds_on)
    return [name for name in SOURCES if name in needed]


def fit_source(name: str, corpus: Corpus, settings: Settings) -> Arrays:
    """Fit one source. Those that it builds on must be in `corpus.fitted`."""
    return SOURCES[name].fit(corpus.last_days(settings.days) if settings.days else corpus, settings)


def ask_source(name: str, question: Question, settings: Settings) -> dict[str, Signal]:
    """Return one source's signals by their full names."""
    signals = SOURCES[name].ask(question.fitted[name], question, settings)
    own = replace(signals.pop(""), listed=True)
    return {name: own} | {f"{name}.{suffix}": signal for suffix, signal in signals.items()}


def ask_sources(
    plan: Plan, fitted: Mapping[str, Arrays], histories: Histories
) -> dict[str, Signal]:
    """Return every planned source's signals for one block of histories."""
    signals: dict[str, Signal] = {}
    for name, settings in plan.items():
        signals |= ask_source(name, Question(histories, fitted, signals), settings)
    return signals
