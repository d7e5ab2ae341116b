"""Read the 2009 contest's repos.txt and lang.txt, and the github.csv of `contest fetch`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from contest.config.tables import FactTable
from contest.loading.facts import Statements, Tags, split_tags, split_words
from contest.loading.files import Place, Reader
from extra_data.cells import LIST_SEPARATOR, SIZE_SEPARATOR, unguard
from submissions.errors import FileError
from submissions.tables.arrow import as_numpy, matches, take, texts
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Batch, Column, Table
from submissions.tables.text import read_blocks, shown
from submissions.tables.times import parse_times

REPO_LINE = (
    r"^(?P<id>[^:]+):(?P<owner>[^/,]+)/(?P<name>[^,]+),(?P<created>[^,]*),?(?P<parent>[^,]*),*$"
)
LANGUAGE_LINE = r"^(?P<id>[^:]+):(?P<languages>(?:[^;,]+; *\d{1,18} *(?:,+|$))*)$"


def read_repos(reader: Reader, source: FactTable, place: Place) -> Statements:
    """Read lines such as `2:ann/widget,2009-01-15,1`, where the parent's id is optional."""
    batches = _matched(reader, source, place, REPO_LINE, "id:owner/name,date[,parent]", ";\t")
    table = Table.collect(["id", "owner", "name", "created", "parent"], batches)
    name = table["name"]
    words = name.values
    for boundary in (r"(\p{Ll})(\p{Lu})", r"(\p{Lu})(\p{Lu}\p{Ll})", r"(\pL)(\pN)", r"(\pN)(\pL)"):
        words = pc.replace_substring_regex(words, boundary, r"\1 \2")
    full_names = pc.binary_join_element_wise(table["owner"].cells(), name.cells(), texts("/")[0])
    return Statements(
        ", ".join(source.path),
        table["id"],
        tags={
            "owner": split_tags(table["owner"], None),
            "name": split_tags(name, None),
        },
        text={"name_words": split_words(replace(name, values=words))},
        values={("created", ""): parse_times(table, "created", source.time_format)},
        links={"parent": table["parent"]},
        diversity={"owner": 0.7},  # as in the 2009 entry
        names=Column(np.arange(len(table), dtype=np.int32), full_names),
    )


def read_languages(reader: Reader, source: FactTable, place: Place) -> Statements:
    """Read lines such as `2:Ruby;120,C;45`."""
    batches = _matched(
        reader, source, place, LANGUAGE_LINE, "id:language;amount,language;amount", "\t"
    )
    table = Table.collect(["id", "languages"], batches)
    shares, totals = _language_shares(table["id"], table["languages"], ",", ";")
    return Statements(
        ", ".join(source.path),
        table["id"],
        tags={"language": shares},
        values={("numbers", "language_total"): totals},
    )


def read_fetched(reader: Reader, path: Path) -> Statements:
    """Read github.csv. Coming last, its parents, dates and languages only fill gaps."""
    names = ["repo", "watchers", "collaborators", "parent", "created", "languages", "topics"]
    table = Table.collect(names, reader.batches(FactTable.model_construct(), path, names))
    for name, column in table.columns.items():
        if matches(column.values, "^'").any():
            plain = texts(map(unguard, column.values.to_pylist()))
            table.columns[name] = replace(column, values=plain)
    sized = rf"^([^|]+{SIZE_SEPARATOR}\d{{1,18}}(\||$))*$"
    languages = table["languages"]
    problem = "is not such as Ruby:120|C:45. Run `contest fetch` again."
    table.refuse("languages", ~matches(languages.values, sized)[languages.codes], problem)
    tags = {name: split_tags(table[name], LIST_SEPARATOR) for name in ("collaborators", "topics")}
    tags["language"], totals = _language_shares(
        table["repo"], languages, LIST_SEPARATOR, SIZE_SEPARATOR
    )
    return Statements(
        path.name,
        table.filled("repo"),
        tags=tags,
        values={
            ("true_count", ""): parse_numbers(table, "watchers"),
            ("created", ""): parse_times(table, "created"),
            ("numbers", "language_total"): totals,
        },
        links={} if table["parent"].empty().all() else {"parent": table["parent"]},
        gaps_only=("language",),
    )


def _matched(
    reader: Reader, source: FactTable, place: Place, pattern: str, shape: str, commas: str
) -> Iterator[Batch]:
    for path in reader.paths(source, place):
        for block in read_blocks(path, source.encoding):
            numbers, lines = block.filled_lines()
            # A spreadsheet adds quotes and empty rows, and may write its own separator for commas.
            filled = matches(lines, r'[^\s,;"]')
            numbers, lines = numbers[filled], take(lines, filled)
            plain = pc.replace_substring(lines, '"', "")
            for mark in commas:
                plain = pc.replace_substring(plain, mark, ",")
            found = pc.extract_regex(plain, pattern)
            if found.null_count:
                bad = as_numpy(found.is_null()).argmax()
                raise FileError(
                    f"{path}, line {numbers[bad]}: {shown(lines[bad])} is not `{shape}`. "
                    "Mend or remove the line."
                )
            yield Batch(f"{path}, line", numbers, found.flatten())


def _language_shares(
    ids: Column, cells: Column, between: str, before_size: str
) -> tuple[Tags, np.ndarray]:
    """Return each language's share of its repo, and for each row its repo's amount of code."""
    entries = split_tags(cells, between)
    filled = ~entries.names.empty()
    rows, entry = entries.rows[filled], entries.names.select(filled)
    halves = pc.split_pattern(entry.values, before_size, max_splits=1, reverse=True).flatten()
    halves = pc.utf8_trim_whitespace(halves)
    names, sizes = (take(halves, np.arange(start, len(halves), 2)) for start in (0, 1))
    amounts = as_numpy(sizes.cast("float64"))[entry.codes]
    repo_of_row = ids.find(ids.values)
    repo = repo_of_row[rows]
    totals = np.bincount(repo, amounts, repo_of_row.max(initial=0) + 1)
    # A repo whose amounts are all 0 still has those languages, in equal shares.
    amounts = np.where(totals[repo] > 0, amounts, 1)
    shares = Tags(rows, Column(entry.codes, names), amounts / np.bincount(repo, amounts)[repo])
    return shares, np.where(totals > 0, totals, np.nan)[repo_of_row]
