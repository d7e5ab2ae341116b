"""Gather what item or user tables state, and merge it into one row per item or user."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from algos.data.dataset import Facts
from contest.config.tables import FactTable
from contest.errors import ContestError
from contest.loading.files import Place, Reader, natural_key, paths_of
from contest.loading.ids import fixed_hash, numbered
from contest.loading.vectors import read_vector_files, read_vectors
from contest.progress import Progress
from submissions.tables.arrow import concat, flatten, folded, glue, positions, take, texts
from submissions.tables.header import plain_name
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import LIST_SEPARATOR, Column, Table, distinct, first_rows
from submissions.tables.text import counted
from submissions.tables.times import parse_times

_AGREEMENT = 0.9


@dataclass(frozen=True)
class Tags:
    """Table row `rows[n]` has tag `names[n]`, with weight `weights[n]` or else 1."""

    rows: np.ndarray
    names: Column
    weights: np.ndarray | None = None


@dataclass
class Statements:
    """What one table says, row by row, with ids still as text."""

    label: str
    ids: Column
    tags: dict[str, Tags] = field(default_factory=dict)
    text: dict[str, Tags] = field(default_factory=dict)
    values: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)  # by role and name
    links: dict[str, Column] = field(default_factory=dict)
    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    prose: dict[str, Column] = field(default_factory=dict)  # the text columns, as they are written
    names: Column | None = None  # to show to people
    gaps_only: tuple[str, ...] = ()  # tags that it adds only to ids that have none yet
    diversity: dict[str, float] = field(default_factory=dict)  # see `Facts`


def split_tags(column: Column, separator: str | None, weights: np.ndarray | None = None) -> Tags:
    """Return the tags in a column's cells."""
    values = column.values
    if not separator and not column.holds_lists():
        return Tags(np.arange(len(column)), column, weights)
    if separator:
        values = pc.replace_substring(values, separator, LIST_SEPARATOR)
    rows, names = flatten(take(pc.split_pattern(values, LIST_SEPARATOR), column.codes))
    tags = Column.of(pc.utf8_trim_whitespace(names))
    return Tags(rows, tags, None if weights is None else weights[rows])


def split_words(column: Column) -> Tags:
    """Return the lower-case runs of letters and digits in a column's cells."""
    plain = folded(column.values)
    # These scripts put no spaces between words, so each character has to serve as one.
    plain = pc.replace_substring_regex(plain, r"([\p{Han}\p{Hiragana}\p{Katakana}])", r" \1 ")
    spaced = pc.replace_substring_regex(plain, r"[^\pL\pN\pM]+", " ")
    return split_tags(Column(column.codes, spaced), " ")


def read_facts(reader: Reader, source: FactTable, place: Place) -> Statements:
    """Read a table whose columns the config names."""
    source = reader.resolved(source, place)
    columns = [source.id, *(name for group in source.tags for name in group), source.tag_weight]
    columns += [*source.text, *source.numbers, source.created, *source.links, source.true_count]
    in_table = [name for name in source.vectors if name not in source.vector_files]
    vector_columns = {
        name: sorted(reader.matching(source, place, [name]), key=natural_key) for name in in_table
    }
    columns += [*source.public_ratings, *chain.from_iterable(vector_columns.values())]
    table = reader.read(source, place, columns)
    reader.check_ids(table, **{str(place[0]).removesuffix("s"): source.id})
    for name in source.links:
        reader.check_ids(table, item=name)
    said = Statements(", ".join(source.path), table.filled(source.id or ""))
    weights = None
    if source.tag_weight:
        weights = parse_numbers(table, source.tag_weight, source.decimal)
        table.refuse(source.tag_weight, weights < 0, "is negative. A weight must be 0 or more.")
    for group in source.tags:
        cells = _joined(table, group)
        said.tags["+".join(group)] = split_tags(cells, source.tag_separator, weights)
        if weights is not None and source.tag_weight:
            unweighted = np.isnan(weights) & ~cells.empty()
            table.refuse(source.tag_weight, unweighted, "is not a number. Fill it in.")
    said.text = {name: split_words(table[name]) for name in source.text}
    said.prose = {name: table[name] for name in source.text}
    for name, own in vector_columns.items():
        said.vectors[name] = read_vectors(table, own, source.decimal)
    for name in source.vector_files:
        paths = paths_of(reader.config, [name], *place, "vectors")
        said.vectors[name] = read_vector_files(paths, len(table), said.label)
    said.names = table[source.text[0]] if source.text else None
    said.links = {name: table[name] for name in source.links}
    for role in ("numbers", "public_ratings"):
        for name in getattr(source, role):
            said.values[role, name] = parse_numbers(table, name, source.decimal)
    if source.true_count:
        said.values["true_count", ""] = parse_numbers(table, source.true_count, source.decimal)
    if source.created:
        said.values["created", ""] = parse_times(table, source.created, source.time_format)
    return said


def _joined(table: Table, names: tuple[str, ...]) -> Column:
    if len(names) == 1:
        return table[names[0]]
    blank = np.logical_and.reduce([table[name].empty() for name in names])
    joined = Column.of(glue([table[name].cells() for name in names], "\x1d"))
    codes = np.where(blank, len(joined.values), joined.codes)
    return Column(codes, concat([joined.values, texts([""])]))


class Merger:
    """Merges tables for one numbering of items or users. Rows about other ids are ignored."""

    def __init__(self, tables: list[Statements], ids: pa.Array, progress: Progress) -> None:
        self.tables = [(table, table.ids.find(ids)) for table in tables]
        self.size = len(ids)
        self.progress = progress
        for later in range(len(tables)):
            for earlier in self.tables[:later]:
                self._keep_apart(earlier, self.tables[later])

    def _keep_apart(self, *pair: tuple[Statements, np.ndarray]) -> None:
        """Columns of one name are one column only if their tables agree where they overlap."""
        first, second = (table for table, _ in pair)
        suffix = f" ({PurePath(second.label).name.partition('.')[0]})"

        def differ(*sides: tuple[np.ndarray, np.ndarray]) -> bool:
            common = np.setdiff1d(np.intersect1d(sides[0][0], sides[1][0]), -1)
            stated = [np.unique((who + 1j * own)[np.isin(who, common)]) for who, own in sides]
            return len(np.intersect1d(stated[0], stated[1])) < _AGREEMENT * min(map(len, stated))

        for key in [key for key in second.values if key[1] and key in first.values]:
            known = [(who, table.values[key], ~np.isnan(table.values[key])) for table, who in pair]
            if not second.gaps_only and differ(*((w[k], v[k]) for w, v, k in known)):
                second.values[key[0], key[1] + suffix] = second.values.pop(key)
        for name in [name for name in second.tags if name in first.tags and not second.gaps_only]:
            tags = [(who, table.tags[name]) for table, who in pair]
            labels = concat(folded(own.names.values) for _, own in tags)
            sides = [
                (
                    np.where(own.names.empty(), -1, who[own.rows]),
                    positions(folded(own.names.values), labels)[own.names.codes],
                )
                for who, own in tags
            ]
            if differ(*sides):
                second.tags[name + suffix] = second.tags.pop(name)

    def facts(self, items: pa.Array) -> Facts:
        """Return the facts; links point into `items`."""
        if not self.tables:
            return Facts()
        listed = np.zeros(self.size, bool)
        values: dict[tuple[str, str], np.ndarray] = {}
        links: dict[str, np.ndarray] = {}
        for table, who in self.tables:
            listed[who[who >= 0]] = True
            for key, stated in table.values.items():
                merged = values.setdefault(key, np.full(self.size, np.nan))
                self._fill(merged, np.isnan(merged), who, stated, ~np.isnan(stated))
            for name, column in table.links.items():
                merged = links.setdefault(name, np.full(self.size, -1, np.int32))
                linked = column.find(items)
                self._fill(merged, merged < 0, who, linked, linked >= 0)
                if n_unknown := np.count_nonzero((linked < 0) & ~column.empty()):
                    self.progress.note(
                        f"{table.label}: `{name}` names an item that is in no file on "
                        f"{counted(n_unknown, 'row')}; those links are not used."
                    )
            known = who[who >= 0]
            if (table.values or table.links) and (n := len(known) - len(distinct(known))):
                self.progress.note(
                    f"{table.label}: an earlier row's id comes again on {counted(n, 'row')}. "
                    "Tags add up; for other facts the first value wins."
                )

        def by_name(role: str) -> dict[str, np.ndarray]:
            return {key[1]: v.astype(np.float32) for key, v in values.items() if key[0] == role}

        tags, text = self._matrices("tags"), self._matrices("text")
        return Facts(
            listed=listed,
            tags={name: matrix for name, (matrix, _) in tags.items()},
            totals={name: f"{name}_total" for name in tags},
            diversity={n: each for table, _ in self.tables for n, each in table.diversity.items()},
            text={name: matrix for name, (matrix, _) in text.items()},
            words={name: fixed_hash(words) for name, (_, words) in text.items()},
            vectors=self._vectors(),
            numbers=by_name("numbers"),
            public_ratings=by_name("public_ratings"),
            links=links,
            created=values.get(("created", "")),
            true_count=by_name("true_count").get(""),
        )

    def _vectors(self) -> dict[str, np.ndarray]:
        merged: dict[str, np.ndarray] = {}
        for table, who in self.tables:
            for name, stated in table.vectors.items():
                if not (known := ~np.isnan(stated).all(axis=1)).any():
                    raise ContestError(f"{table.label}: `{name}` holds no vector. Check its name.")
                if name not in merged:
                    merged[name] = np.full((self.size, stated.shape[1]), np.nan, np.float32)
                if (own := merged[name]).shape[1] != stated.shape[1]:
                    raise ContestError(
                        f"{table.label}: `{name}` has vectors of {stated.shape[1]} numbers, and an "
                        f"earlier table of {own.shape[1]}. Give all one length, or rename one."
                    )
                self._fill(own, np.isnan(own).all(axis=1), who, stated, known)
        return merged

    def names(self) -> pa.Array | None:
        """Return each id's first display name, empty where it has none."""
        named = [(table.names, who) for table, who in self.tables if table.names is not None]
        return self._first_cells(named) if named else None

    def prose(self) -> pa.Array | None:
        """Return each id's text columns, one a line."""
        columns: dict[str, list[tuple[Column, np.ndarray]]] = {}
        for table, who in self.tables:
            for name, column in table.prose.items():
                columns.setdefault(plain_name(name), []).append((column, who))
        cells = [self._first_cells(stated) for stated in columns.values()]
        return pc.utf8_trim_whitespace(glue(cells, "\n")) if cells else None

    def _first_cells(self, named: list[tuple[Column, np.ndarray]]) -> pa.Array:
        column = Column.stack([Column.blank(1), *(names for names, _ in named)])
        who = np.concatenate([[-1], *(who for _, who in named)])
        codes = np.zeros(self.size, np.int32)
        self._fill(codes, codes == 0, who, column.codes, ~column.empty())
        return take(column.values, codes)

    @staticmethod
    def _fill(
        merged: np.ndarray, gaps: np.ndarray, who: np.ndarray, stated: np.ndarray, known: np.ndarray
    ) -> None:
        rows = np.flatnonzero(known & (who >= 0) & gaps[who])
        rows = rows[first_rows(who[rows])]
        merged[who[rows]] = stated[rows]

    def _matrices(self, role: str) -> dict[str, tuple[csr_array, pa.Array]]:
        """Return each column's matrix, and the tags or words that its numbers stand for."""
        spellings: dict[str, str] = {}
        parts: dict[str, list[tuple[Tags, np.ndarray, bool]]] = {}
        for table, who in self.tables:
            for name, tags in getattr(table, role).items():
                gaps_only = role == "text" or name in table.gaps_only
                name = spellings.setdefault(plain_name(name), name)
                parts.setdefault(name, []).append((tags, who, gaps_only))
        matrices = {name: self._matrix(stated, role == "text") for name, stated in parts.items()}
        return {name: own for name, own in matrices.items() if own[0].nnz}

    def _matrix(
        self, parts: list[tuple[Tags, np.ndarray, bool]], is_text: bool
    ) -> tuple[csr_array, pa.Array]:
        labels = [folded(tags.names.values) for tags, _, _ in parts]
        vocabulary = numbered(labels)
        merged = csr_array((self.size, len(vocabulary)), dtype=np.float32)
        for (tags, who, gaps_only), names in zip(parts, labels, strict=True):
            owner, tag = who[tags.rows], positions(names, vocabulary)[tags.names.codes]
            weights = np.ones(len(tag)) if tags.weights is None else tags.weights
            kept = (owner >= 0) & (tag >= 0) & (weights > 0)
            if gaps_only:
                kept &= (np.diff(merged.indptr) == 0)[owner]
            if is_text:  # text is not a tag: the first row that has any wins
                first = np.zeros(self.size, np.int64)
                self._fill(first, first == 0, owner, tags.rows, kept)
                kept &= first[owner] == tags.rows
            stated = csr_array((weights[kept], (owner[kept], tag[kept])), shape=merged.shape)
            if tags.weights is None:  # saying the same thing again does not make it weigh more
                stated.data[:] = 1
            merged = merged.maximum(stated.astype(np.float32))
        merged.sort_indices()
        return merged, vocabulary
