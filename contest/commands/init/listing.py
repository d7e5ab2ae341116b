"""List a folder's data files, and survey those that may be opened."""

import os
import re
from dataclasses import replace
from pathlib import Path

from contest.commands.init.survey import Survey, is_called, survey
from contest.errors import ContestError
from submissions.errors import FileError
from submissions.tables.structured import format_of, partitions
from submissions.tables.text import ARCHIVES, WORKBOOKS, as_text, suffix

MAX_FILES = 5_000
PROSE = "readme|rules|description|overview|evaluation[.]|licen[cs]e|notes?[.]"
SAMPLE = (
    "(sample|example).*(sub|pred|result|upload)|(sub|upload).*(sample|example|format|template)"
    "|sample[.]"
)
_DATA = {".csv", ".tsv", ".txt", ".dat", ".data", ".base", ".inter", ".item", ".user"}
_DATA |= {
    ".parquet",
    ".pq",
    ".jsonl",
    ".ndjson",
    ".json",
    ".svm",
    ".svmlight",
    ".libsvm",
    *WORKBOOKS,
}
_ANSWERS = r"(key|label|result|prediction)s?(?![a-z])|solution|answer|truth|qrels|submission"
_DATA_FOLDER = r"(train|test|data|input|raw)[a-z]*([._-].*)?"
_PART = r"part|train|chunk|slice|shard|(19|20)\d\d|q[1-4]|quarter|month|week|day"


def list_files(folder: Path) -> list[Path]:
    """Return the folder's files, with those of sub-folders such as `train` and `data`.

    If none of them is data, all sub-folders count.
    """
    found = [
        path
        for pattern in ("*", "*/*", "*/*/*", "*/*=*/*=*/**/*", "*/*/*=*/**/*")
        for path in sorted(folder.glob(pattern))
        if path.is_file()
        and not any(p.startswith((".", "_")) for p in path.relative_to(folder).parts)
    ]
    paths = [
        path
        for path in found
        if table_of(path).parent == folder
        or re.fullmatch(_DATA_FOLDER, path.relative_to(folder).parts[0].lower())
    ]
    paths = paths if any(_is_data(p) and not is_called(p.name, _ANSWERS) for p in paths) else found
    if len(paths) > MAX_FILES:
        raise ContestError(
            f"{folder}: holds {len(paths):,} files; the limit is {MAX_FILES:,}. Give a folder "
            "with only the contest's tables."
        )
    return paths


def survey_files(folder: Path, paths: list[Path], encoding: str) -> tuple[list[Survey], list[str]]:
    """Return a survey for each file or series of parts, and why other files cannot be used."""
    series: dict[str, Survey] = {}
    unused = []
    pieces: dict[Path, list[Path]] = {}
    for path in filter(_is_data, paths):
        pieces.setdefault(table_of(path), []).append(path)
    for path, own in pieces.items():
        if path.suffix.lower() in ARCHIVES and path.with_suffix("").is_file():
            continue  # it has been unpacked
        relative = as_text(path.relative_to(folder).as_posix())
        stem = re.sub(r"\d+", "#", re.sub(r"part-\d[^/]*$", "part", relative))
        # `train/part-0.parquet` owes its meaning to its folder.
        is_piece = re.match(r"(part|chunk|slice|shard)?[-_]?\d", path.name)
        name = relative if is_piece else as_text(path.name)
        if is_called(relative, _ANSWERS) and not is_called(name, SAMPLE):
            unused.append(f"{relative} may hold answers, so it was not opened.")
        elif stem in series and is_called(name, _PART):
            series[stem].parts.append(path)
            series[stem].whole = False
        else:
            try:
                found = replace(
                    survey(own[0], name, encoding, own[1:]),
                    path=path,
                    size=sum(each.stat().st_size for each in own),
                )
            except FileError as error:
                unused.append(within(folder, error))
            else:
                series[relative if stem in series else stem] = found
    return list(series.values()), unused


def table_of(path: Path) -> Path:
    """Return the folder that a partition, or a part of `x.parquet/`, belongs to; else the file."""
    depth = len(partitions(path))
    return path.parents[depth] if depth or format_of(path.parent) == "parquet" else path


def within(folder: Path, error: FileError) -> str:
    """Return an error's message, with paths that start at the folder."""
    return as_text(str(error).encode(errors="surrogateescape")).replace(
        f"{as_text(folder)}{os.sep}", ""
    )


def _is_data(path: Path) -> bool:
    is_archive = path.suffix.lower() in ARCHIVES and not suffix(path)
    return (suffix(path) in _DATA or is_archive) and not is_called(path.name, PROSE)
