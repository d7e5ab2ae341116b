"""Tell whether the submission in place holds what the stored blend answers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from algos.data.candidates import spans
from contest.evaluation.files import hints_of, read_own_rows, read_own_submission
from contest.loading.layout import layout_of
from contest.pipeline.job import Job
from submissions.errors import FileError
from submissions.formats.predictions import read_ratings
from submissions.tables.arrow import positions, take
from submissions.tables.text import counted

_ROUNDING = 1e-5


def lists_in_place(job: Job, lists: Mapping[int, Sequence[str]]) -> set[int]:
    """Return the users each of whose rows in the submission holds their list of written ids."""
    targets, k = job.contest.targets, job.contest.config.measure.k

    def differing(path: Path, rows: np.ndarray) -> np.ndarray:
        found = read_own_submission(path, job.contest.config, lambda: targets.row_ids)[1]
        places = positions(take(targets.row_ids, rows), found.users)
        edges = np.searchsorted(found.user, [places, places + 1]).T
        held = ([found.items[entry] for entry in range(*span)[:k]] for span in edges)
        users = targets.users[rows].tolist()
        return np.array(
            [list(filter(None, own)) != lists[user] for user, own in zip(users, held, strict=True)]
        )

    return _agreeing(job, list(lists), differing)


def ratings_in_place(job: Job, users: Sequence[int], predicted: np.ndarray) -> set[int]:
    """Return the users whose rows in the submission hold `predicted`, which has one per target."""
    config = job.contest.config

    def differing(path: Path, rows: np.ndarray) -> np.ndarray:
        values = read_ratings(path, hints_of(config), layout_of(config)).values
        if len(values) != len(predicted):
            return np.ones(len(rows), bool)
        return np.abs(values[rows] - predicted[rows]) > _ROUNDING

    return _agreeing(job, users, differing)


def requests_in_place(job: Job, places: np.ndarray, values: np.ndarray) -> set[int]:
    """Return the targets, by place, whose rows the submission puts in the order of `values`."""
    shown, config = job.contest.shown, job.contest.config
    sizes = np.diff(shown.starts)[places]
    owners = np.repeat(np.arange(len(places)), sizes)

    def differing(path: Path, _: np.ndarray) -> np.ndarray:
        found = read_own_rows(path, config)
        rows = shown.rows_in(found)[spans(shown.starts[places], sizes)]
        order = np.lexsort((-values, -found.scores[rows], owners))
        rises = (np.diff(values[order], prepend=0) > _ROUNDING) & (np.diff(owners, prepend=-1) == 0)
        return np.bincount(owners, rises | (rows < 0)) > 0

    return _agreeing(job, places.tolist(), differing, np.arange(len(shown.requests)))


def _agreeing(
    job: Job,
    users: Sequence[int],
    differing: Callable[[Path, np.ndarray], np.ndarray],
    owners: np.ndarray | None = None,
) -> set[int]:
    owners = job.contest.targets.users if owners is None else owners
    path = job.workspace.out / job.contest.config.submission.file
    rows = np.flatnonzero(np.isin(owners, users))
    if not len(rows):
        return set()
    remedy = "What is shown is the stored blend's answer, which `contest blend` writes."
    try:
        others = set(owners[rows[differing(path, rows)]].tolist())
    except FileError:
        job.progress.note(f"{path.name} is missing or cannot be read. {remedy}")
        return set()
    entry = job.history.current(job.contest.config.submission.file)
    if others or (job.history.entries() and not (entry and entry.origin == "blend")):
        some = counted(len(others or users), "user") + " shown"
        how = "it differs" if others else "yet it agrees"
        job.progress.note(
            f"{path.name} did not come from the stored blend; {how} for "
            f"{'this user' if len(users) == 1 else some}. {remedy}"
        )
    return set(owners[rows].tolist()) - others
