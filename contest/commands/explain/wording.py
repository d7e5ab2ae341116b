"""Put each topic into words for each listed item, but only where the data bears the words out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algos.data.candidates import NO_ITEM, Candidates
from algos.data.matrices import row_lengths
from algos.data.tags import tag_columns
from algos.kernels.sparse import values_at
from blending.attribution import typical
from blending.features.pairs import POPULARITY
from blending.features.table import UNKNOWN, FeatureTable
from blending.retrieval.block import Block
from contest.commands.explain.evidence import Evidence
from contest.commands.explain.naming import labels
from contest.commands.explain.topics import CREATED, Topic
from contest.loading import Contest
from submissions.tables.text import counted

_ALWAYS = {
    "true_count": "its true count, against its count in the data, speaks for it",
    "own": "the blend favours its value of {}",
    "usage": "the way that others use it speaks for it",
}
# True only of an item that one of the topic's signals scores above the typical candidate.
_IF_SCORED = {
    "together": "reached through items that go with the history",
    "users": "favoured by users with a similar history",
    "taste": "fits the overall taste of the history",
    "copies": "goes with look-alikes of the history's items",
    "next": "others took it around such a history",
    "liking": "this user is predicted to like it",
    "content": "its content suits this user",
    "profile": "suits what is known about this user",
    "market": "favoured in the targets' own market",
    "segment": "popular among users with the same {}",
    "own": "scored highly by {}",
}
# The sources that can name an item of the history, in the order to ask them.
_THROUGH_AN_ITEM = {
    "together": ("goes with {} in other histories", ("item_knn", "rp3beta", "slim", "ease")),
    "copies": ("looks like {} in its mix of tags", ("look_alike",)),
    "content": ("its content is like that of {}", ("vector_knn",)),
    "next": ("others took it with or after {}", ("next_item",)),
}
_RELATIONS = {
    "parent": "{column} of {item}, which the user has",
    "grandparent": "{column} of the {column} of {item}, which the user has",
    "child": "its {column} is {item}, which the user has",
    "sibling": "same {column} as {item}",
}


class Words(NamedTuple):
    """A reason, and the id of the history's item that it names."""

    text: str
    because_of: str | None = None


Said = list[Words | None]  # for each entry


@dataclass(frozen=True)
class Wording:
    """Words for some entries of a block's table."""

    contest: Contest
    block: Block
    table: FeatureTable
    entries: np.ndarray
    topics: dict[Topic, np.ndarray]
    _said: dict[Topic, Said] = field(default_factory=dict)

    def of(self, topic: Topic, place: int) -> Words | None:
        """Word a topic for entries[place]; None if the item shows no sign of it."""
        if topic not in self._said:
            self._said[topic] = self._say(topic)
        return self._said[topic][place]

    @cached_property
    def _listed(self) -> Candidates:
        return self.table.candidates.take(self.entries)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.block, self._listed)

    @cached_property
    def _typical(self) -> np.ndarray:
        return typical(self.table, self.entries)

    @cached_property
    def _above_typical(self) -> np.ndarray:
        return self.table.values[:, self.entries] > self._typical

    def _where(self, holds: np.ndarray, text: str) -> Said:
        return [Words(text) if each else None for each in holds]

    def _naming(self, held: np.ndarray, text: Callable[[int, str], str]) -> Said:
        """Word each entry that has a history item, from the entry's place and that item's label."""
        said: Said = [None] * len(held)
        places = np.flatnonzero(held != NO_ITEM)
        for place, item in zip(places, labels(self.contest, held[places]), strict=True):
            words = Words(text(int(place), item.label), item.item)
            # Nothing is more like an item than itself.
            said[place] = self._again[place] if held[place] == self._listed.items[place] else words
        return said

    def _say(self, topic: Topic) -> Said:
        """Each entry gets the first wording that is true of it."""
        kind, choices = topic.kind, []
        if kind in _THROUGH_AN_ITEM:
            text, sources = _THROUGH_AN_ITEM[kind]
            choices = [
                self._naming(self._evidence.by_source(name), lambda _, item: text.format(item))
                for name in sources
                if name in self.block.retrieval.sources
            ]
        elif kind == "links":
            choices = [self._linked(*tie) for tie in self._evidence.by_links()]
        elif kind in ("tag", "tags"):
            choices = [self._tagged(topic.subject)]
        elif kind == "again":
            choices = [self._again]
        elif kind == "popular":
            choices = [self._popular()]
        elif kind == "fact":
            choices = list(self._compared(topic))
        if kind in _IF_SCORED:
            choices.append(self._where(self._scored(topic), _IF_SCORED[kind].format(topic.subject)))
        if kind in _ALWAYS:
            choices.append([Words(_ALWAYS[kind].format(topic.subject))] * len(self.entries))
        return [
            next((said[place] for said in choices if said[place]), None)
            for place in range(len(self.entries))
        ]

    def _compared(self, topic: Topic) -> Iterator[Said]:
        """Say how the item's own value lies, which is true whatever is known of the user."""
        row = next(row for row in self.topics[topic] if self.table.features[row].kind == "item")
        own = self.table.values[row, self.entries]
        yield self._where(own == UNKNOWN, f"its {topic.subject} is not known")
        words = ("later", "earlier") if topic == CREATED else ("higher", "lower")
        for holds, word in zip(
            (own > self._typical[row], own < self._typical[row]), words, strict=True
        ):
            text = f"its {topic.subject} is {word} than the typical candidate's"
            yield self._where(holds & (self._typical[row] > UNKNOWN), text)

    def _scored(self, topic: Topic) -> np.ndarray:
        rows = [row for row in self.topics[topic] if self.table.features[row].kind == "share"]
        return self._above_typical[rows].sum(axis=0) > 0

    def _linked(self, column: str, relation: str, held: np.ndarray) -> Said:
        template = _RELATIONS[relation]
        return self._naming(held, lambda _, item: template.format(column=column, item=item))

    def _tagged(self, subject: str) -> Said:
        """With no subject, speak of each entry's most telling column."""
        facts, places = self.contest.dataset.items, np.arange(len(self.entries))
        columns = {name: tags for name, tags in tag_columns(facts).items() if subject in ("", name)}
        by_column, ties = zip(*map(self._evidence.by_tags, columns), strict=True)
        best, names = np.argmax(ties, axis=0), list(columns)
        held = np.array(by_column)[best, places]
        sizes = [row_lengths(tags) for tags in columns.values()]

        def text(place: int, item: str) -> str:
            column, size = names[best[place]], sizes[best[place]]
            if column in facts.text:
                return f"shares words in its {column} with {item}"
            if size[held[place]] == size[self._listed.items[place]] == 1:
                return f"same {column} as {item}"
            return f"shares {column} with {item}"

        return self._naming(held, text)

    @cached_property
    def _again(self) -> Said:
        rows = values_at(self.block.histories.matrix(1), self._listed).astype(int)
        return [
            Words(f"already in the history, {counted(n, 'time')}", item.item) if n else None
            for n, item in zip(rows, labels(self.contest, self._listed.items), strict=True)
        ]

    def _popular(self) -> Said:
        """A blend can favour a rare item too, so the words follow the item and not the topic."""
        counts = self.block.catalogue["counts"][self._listed.items].astype(int)
        overall = self._above_typical[self.table.features.index(POPULARITY)]
        lately = self._scored(Topic("popular"))
        levels = np.select([overall, lately], ["popular:", "popular of late:"], "has")
        return [
            Words(f"{level} {counted(count, 'user')} in all")
            for level, count in zip(levels, counts, strict=True)
        ]
