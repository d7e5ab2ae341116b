"""Sort the blend's features into topics: the kinds of reason that a person tells apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algos.data.dataset import Dataset
from algos.data.tags import tag_columns
from algos.sources import SOURCES
from blending.features.table import Feature

_MOST_TAG_TOPICS = 20  # each topic costs several passes of the model
_TITLES = {
    "together": "items that go together",
    "users": "similar users",
    "taste": "overall taste",
    "links": "links",
    "copies": "look-alikes",
    "next": "what comes next",
    "again": "the user's own past",
    "liking": "predicted rating",
    "content": "similar content",
    "profile": "the user's own columns",
    "market": "the targets' own market",
    "popular": "popularity",
    "segment": "popularity by {}",
    "tags": "all tag columns together",
    "tag": "shared {}",
    "fact": "the item's {}",
    "true_count": "true count",
    "usage": "how others use the item",
    "agreement": "sources' agreement",
    "user": "the user",
    "own": "{} (your own)",
}
_KINDS_OF_SOURCES = {
    **dict.fromkeys(("item_knn", "item_knn_all", "rp3beta", "slim", "ease"), "together"),
    **dict.fromkeys(("user_knn", "user_knn_all", "hybrid_knn", "tag_knn"), "users"),
    **dict.fromkeys(("als", "graph_filter"), "taste"),
    **dict.fromkeys(("predicted_rating", "seed_associate_fit"), "liking"),
    **dict.fromkeys(("again", "repeat"), "again"),
    **dict.fromkeys(("vector_knn", "content_map"), "content"),
    **dict.fromkeys(("own_text", "classifier", "segment_tags"), "profile"),
    "basket_knn": "users",
    "own_market": "market",
    "linked": "links",
    "look_alike": "copies",
    **dict.fromkeys(("next_item", "transformer"), "next"),
    "popular": "popular",
    "same_tag": "tags",
    "fusion": "agreement",
    "user": "user",
}


class Topic(NamedTuple):
    """A kind of reason, and the column or the user's own source that it is about."""

    kind: str
    subject: str = ""

    def __str__(self) -> str:
        return _TITLES[self.kind].format(self.subject)


CREATED = Topic("fact", "creation date")
_ITEM_FEATURES = {
    **dict.fromkeys(("popularity", "popularity_ceiling"), Topic("popular")),
    **dict.fromkeys(("created", "date_window"), CREATED),
    **dict.fromkeys(("unseen_count", "unseen_share", "exhausted"), Topic("true_count")),
}


def topic_of(feature: Feature, columns: Sequence[str]) -> Topic:
    """Return a feature's topic, given the items' tag and text columns."""
    source, variant = feature.source, feature.subject.partition(".")[2]
    if source and source not in SOURCES:
        return Topic("own", source)
    if feature.kind == "item" and feature.subject in ("number", "public", "event"):
        return Topic("fact", feature.column)
    if feature.column in columns and feature.subject != "audience":
        return Topic("tag", feature.column)
    if source in ("vector_knn", "content_map") and feature.kind == "item":
        return Topic("content")
    if feature.kind in ("item", "filter"):
        return _ITEM_FEATURES.get(feature.subject, Topic("usage"))
    if source == "same_tag" and (variant in columns or len(columns) == 1):
        return Topic("tag", variant if variant in columns else columns[0])
    if source == "popular" and variant.startswith("by_"):
        return Topic("segment", variant.removeprefix("by_"))
    if (source, variant) == ("basket_knn", "own"):
        return Topic("again")
    if source == "basket_knn" and variant.endswith("_chart"):
        return Topic("popular")
    if (source, variant) == ("content_map", "of_user"):
        return Topic("profile")
    return Topic(_KINDS_OF_SOURCES[source or feature.kind])


def topics_of(features: Sequence[Feature], dataset: Dataset) -> dict[Topic, np.ndarray]:
    """Return the positions of each topic's features."""
    columns, rows = list(tag_columns(dataset.items)), dict[Topic, list[int]]()
    for row, feature in enumerate(features):
        topic = topic_of(feature, columns)
        if topic.kind == "tag" and len(columns) > _MOST_TAG_TOPICS:
            topic = Topic("tags")
        rows.setdefault(topic, []).append(row)
    return {topic: np.array(own) for topic, own in rows.items()}
