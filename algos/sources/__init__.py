"""The registry of sources, and the two steps that serve hold-outs and targets alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from algos.data.arrays import Arrays
from algos.data.histories import Histories
from algos.data.training_set import Journal, TrainingSet
from algos.sources import (
    again,
    als,
    basket_knn,
    classifier,
    content_map,
    ease,
    graph_filter,
    hybrid_knn,
    item_knn,
    item_knn_all,
    linked,
    look_alike,
    next_item,
    own_market,
    own_text,
    popular,
    predicted_rating,
    rp3beta,
    same_tag,
    seed_associate_fit,
    segment_tags,
    slim,
    tag_knn,
    transformer,
    user_knn,
    user_knn_all,
    vector_knn,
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
        own_market,
        classifier,
        segment_tags,
        vector_knn,
        own_text,
        next_item,
        again,
        basket_knn,
        als,
        graph_filter,
        content_map,
        slim,
        ease,
        transformer,
        predicted_rating,
        seed_associate_fit,
    )
}


@dataclass(frozen=True)
class ConfiguredSource:
    """A source with its settings."""

    source: Source
    settings: Settings

    @property
    def reads(self) -> list[object]:
        """All that a fit depends on, besides the training set and the sources that it builds on."""
        return [self.settings.model_dump(exclude={"enabled"}), self.source.fingerprint]

    def fit(self, train: TrainingSet) -> Arrays:
        """Fit it. The sources that it builds on must be in `train.fitted`."""
        if self.source.pretrain and self.source.name not in train.pretrained:
            train = replace(train, pretrained={self.source.name: self.pretrain(train, Journal())})
        return self.source.fit(self._recent(train), self.settings)

    def pretrain(self, train: TrainingSet, journal: Journal) -> Arrays:
        """Make its first fit, if it has one."""
        pretrain = self.source.pretrain
        return pretrain(self._recent(train), self.settings, journal) if pretrain else {}

    def _recent(self, train: TrainingSet) -> TrainingSet:
        return train.last_days(self.settings.days) if self.settings.days else train

    def ask(self, question: Question) -> dict[str, Signal]:
        """Return its signals by their full names."""
        name = self.source.name
        signals = self.source.ask(question.fitted[name], question, self.settings)
        own = replace(signals.pop(""), listed=self.source.has_list)
        return {name: own} | {f"{name}.{suffix}": signal for suffix, signal in signals.items()}


# The sources to run, by name. Each comes after those that it builds on.
Sources = Mapping[str, ConfiguredSource]


def with_dependencies(sources: Sources, names: Iterable[str]) -> Sources:
    """Return the named sources, and all that they build on."""
    needed = set(names)
    for name in reversed(list(sources)):
        if name in needed:
            needed.update(sources[name].source.depends_on)
    return {name: configured for name, configured in sources.items() if name in needed}


def ask_sources(
    sources: Sources, fitted: Mapping[str, Arrays], histories: Histories
) -> dict[str, Signal]:
    """Return every source's signals for one block of histories."""
    signals: dict[str, Signal] = {}
    for configured in sources.values():
        signals |= configured.ask(Question(histories, fitted, signals))
    return signals


def source_of(signal: str) -> str:
    """Return the source that gives a signal."""
    return signal.partition(".")[0]
