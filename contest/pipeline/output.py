"""Write a contest's submission, whole or not at all."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from contest.errors import ContestError
from contest.loading.contest import Contest
from contest.loading.ids import fixed_hash
from contest.loading.layout import layout_of
from contest.storage.workspace import Workspace, is_among, replacing
from submissions.formats.layout import Layout
from submissions.formats.rows import Shown
from submissions.tables.arrow import take


def check_submission_settings(contest: Contest, workspace: Workspace) -> Path:
    """Return where the submission goes, or raise if it could not or must not be written there."""
    config = contest.config
    layout_of(config)
    name = config.submission.file
    path = workspace.out / name
    problem = None
    if "\0" in name or not path.resolve().is_relative_to(workspace.out.resolve()):
        problem = "is outside --out"
    elif path.resolve().is_relative_to(workspace.state.resolve()):
        problem = "is in the folder that holds the cache"
    elif path.is_dir() or path.resolve() == workspace.out.resolve():
        problem = "is a folder"
    elif path.suffix.lower() == ".toml" or path.name == "github.csv":
        problem = "is a name kept for inputs"
    elif is_among(path, contest.input_paths):
        problem = "is one of the contest's inputs"
    elif path.suffix.lower() in (".parquet", ".json", ".jsonl", ".xlsx"):
        problem = "names a kind of file that is not written (a submission is text)"
    if problem:
        raise config.error(f"{name!r} {problem}. Choose another `file`.", "submission", "file")
    return path


def write_submission(contest: Contest, workspace: Workspace, answers: np.ndarray) -> Path:
    """Write a rating or a score for each target row, or item numbers [targets, k] that -1 pads."""
    targets, layout = contest.targets, layout_of(contest.config)
    if contest.config.gives_rows:
        return write_rows(
            check_submission_settings(contest, workspace), contest.shown, layout, answers
        )
    if len(answers) != len(targets):
        raise ValueError(f"got {len(answers)} answers for {len(targets)} targets")
    rows: Iterable[bytes]
    if targets.items is None:
        rows = layout.render(targets.row_ids, contest.written_ids, answers)
    elif np.isfinite(answers).all():
        users = take(contest.user_ids, targets.users) if "item" in layout.roles else targets.row_ids
        rows = [layout.rating_rows(users, take(contest.item_ids, targets.items), answers)]
    else:
        raise ContestError("a predicted rating is not a finite number, so nothing was written.")
    path = check_submission_settings(contest, workspace)
    return write_blocks(path, chain([layout.heading()], rows))


def write_rows(path: Path, shown: Shown, layout: Layout, values: np.ndarray) -> Path:
    """Write a value for each shown row. Ties go by the item: the rows' order may leak."""
    if not np.isfinite(values).all():
        raise ContestError("a row's score is not a finite number, so nothing was written.")
    ties = fixed_hash(shown.items.values)[shown.items.codes]
    return write_blocks(path, chain([layout.heading()], shown.render(layout, values, ties)))


def write_blocks(path: Path, blocks: Iterable[bytes]) -> Path:
    """Write a file, compressed if its name says so."""
    ending = path.suffix.lower()
    with replacing(path) as temporary, ExitStack() as stack:
        file: Any = stack.enter_context(temporary.open("wb"))
        # No archive records the time or the temporary name: the same lists give the same bytes.
        if ending == ".gz":
            file = stack.enter_context(gzip.GzipFile(path.stem, "wb", 6, file, mtime=0))
        elif ending == ".zip":
            member = zipfile.ZipInfo(path.stem)
            member.compress_type = zipfile.ZIP_DEFLATED
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            file = stack.enter_context(archive.open(member, "w", force_zip64=True))
        elif ending in (".bz2", ".xz"):
            file = stack.enter_context((bz2 if ending == ".bz2" else lzma).open(file, "wb"))
        for block in blocks:
            file.write(block)
    return path
