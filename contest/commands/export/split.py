"""Export what each fold may see, for a model that is trained elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from algos.data.candidates import Candidates
from algos.data.dataset import Events
from algos.parallel import blocks
from algos.splits.folds import Fold, common_fold
from contest.commands.export.folder import Export, Exported
from contest.errors import ContestError
from contest.loading import Contest
from contest.pipeline.job import Job
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ratings.job import RatingJob
from contest.plugins.columns import event_columns
from contest.plugins.manifest import (
    CANDIDATES,
    COMMON,
    HISTORY,
    MANIFEST,
    PAIRS,
    TRAIN,
    USERS,
    Manifest,
    RowHasher,
)
from submissions.tables.arrow import concat, take, texts

_ROWS_PER_BLOCK = 500_000
_OUR_FILES = (MANIFEST, TRAIN, USERS, PAIRS, HISTORY, CANDIDATES, COMMON)


@dataclass(frozen=True)
class _Part:
    """One fold. Its rows are gathered on demand, since only one fold's should be held."""

    name: str
    visible: Callable[[], Events]
    asked: dict[str, Events]  # by file
    users: np.ndarray | None = None


def export_split(job: Job, folder: Path) -> Exported:
    """Write a folder for each hold-out and for the targets. No answer is written."""
    contest, parts, hasher = job.contest, list(_parts(job)), RowHasher.of(job.contest)
    names = [part.name for part in parts]
    manifests = [
        Manifest(rows=hasher(part.visible()), seed=job.options.seed, stages=names) for part in parts
    ]
    for name, manifest in zip(names, manifests, strict=True):
        _refuse_to_strand_lists(folder / name, manifest)
    user_ids = _user_ids(contest)
    rows: dict[str, int] = {}
    steps = job.progress.track(zip(parts, manifests, strict=True), "Exporting", len(parts))
    for part, manifest in steps:
        tables = {TRAIN: part.visible()} | part.asked
        files = [*tables, *[USERS] * (part.users is not None)]
        with Export.open(job, folder / part.name, files, MANIFEST) as export:
            export.manifest |= manifest.model_dump()
            if part.users is not None:
                export.add(USERS, {"user": take(user_ids, part.users)})
            for file, events in tables.items():
                for some in map(events.take, blocks(len(events), _ROWS_PER_BLOCK)):
                    columns = event_columns(some, contest.dataset.kinds)
                    columns["user"] = take(user_ids, some.user)
                    columns["item"] = take(contest.item_ids, some.item)
                    export.add(file, columns)
        rows |= {f"{part.name}/{file}": size for file, size in export.rows.items()}
    return Exported(folder=folder, rows=rows)


def _parts(job: Job) -> Iterator[_Part]:
    if isinstance(job, RankingJob):
        holdouts, targets = job.experiment.holdouts, _top_n_part(job.experiment.targets)
        yield from map(_top_n_part, holdouts)
        common = common_fold(holdouts or [job.experiment.targets]).training_set().events
        yield replace(targets, asked=targets.asked | {COMMON: common})
        return
    if not isinstance(job, RatingJob):
        raise ContestError(
            "For a model of your own on requests, use `contest features` or a plug-in."
        )
    made = job.predictions
    for fold in (*made.holdouts, made.real):
        pairs = Events(user=fold.asked.user, item=fold.asked.item, time=fold.asked.time)
        yield _Part(fold.name, partial(lambda own: made.known(own).events, fold), {PAIRS: pairs})


def _top_n_part(fold: Fold) -> _Part:
    users, events = fold.queries.users, fold.queries.histories.events
    asked = {HISTORY: replace(events, user=users[events.user])}
    if fold.queries.given is not None:
        own = Candidates.from_sparse(fold.queries.given.sorted_indices())
        asked[CANDIDATES] = Events(user=own.spread(users), item=own.items)
    return _Part(fold.name, lambda: fold.training_set().events, asked, users)


def _user_ids(contest: Contest) -> pa.Array:
    """Give each basket with no user a name, or a model would take them all for one user."""
    ids, nameless = contest.user_ids, contest.dataset.anonymous
    names = texts(f"(anonymous {number})" for number in range(len(nameless)))
    return concat([ids[: nameless.start], names, ids[nameless.stop :]])


def _refuse_to_strand_lists(folder: Path, manifest: Manifest) -> None:
    """Under a new manifest, old lists would pass for new ones."""
    if not (folder / MANIFEST).exists() or Manifest.read(folder).rows == manifest.rows:
        return
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.name not in _OUR_FILES and not path.name.startswith("."):
            raise ContestError(
                f"{path}: was made from an earlier split, and the data, [holdout] or --seed have "
                "changed since. Move such files away, or give another --output."
            )
