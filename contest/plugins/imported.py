"""Read back what a model elsewhere made of each fold of a split."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import digest
from algos.data.candidates import Candidates, starts_of
from algos.data.dataset import Events
from contest.errors import ContestError
from contest.loading import Contest
from contest.plugins.columns import ids_digest
from contest.plugins.deferred import Deferred
from contest.plugins.manifest import MANIFEST, PAIRS, USERS, Manifest, RowHasher
from contest.plugins.scored_rows import ScoredRows, read_scored_rows, score_column, shape_of
from contest.storage.cache import file_digest
from submissions.formats.reading import read_submission
from submissions.formats.shape import Shape
from submissions.tables.table import Column, Table, among, first_rows, pair_codes
from submissions.tables.text import counted, shown

# Of the asked users with a history, the share that a file must list: always, and if it also
# lists other users.
_LEAST_LISTED, _LEAST_AMONG_OTHERS = 0.5, 0.98


@dataclass(frozen=True)
class FoldFile:
    """A fold's scored pairs, for the users that it asks about."""

    path: Path
    n_items: int
    asked: np.ndarray  # a mask over all users
    users: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    stranger: str | None  # a user in the file who is not asked about

    def lists(self, has_history: np.ndarray) -> csr_array:
        """Return users x items. A list with a score that is not positive is shifted until all are.

        Of an item that comes twice, the better score counts.
        """
        order = np.lexsort((-self.scores, self.users))
        order = order[first_rows(pair_codes(self.users, self.items)[order])]
        lengths = np.bincount(self.users[order], minlength=len(self.asked))
        self._require_users(lengths > 0, self.asked & has_history)
        lists = Candidates(starts_of(lengths), self.items[order], self.scores[order])
        low, high = (lists.reduce(each, lists.scores) for each in (np.minimum, np.maximum))
        step = np.where(high > low, (high - low) / np.maximum(lengths, 1), 1)
        shifts = lists.spread(np.where(low > 0, 0, step - low))
        return lists.rescored(lists.scores + shifts).as_sparse(self.n_items).sorted_indices()

    def _require_users(self, listed: np.ndarray, wanted: np.ndarray) -> None:
        least = _LEAST_AMONG_OTHERS if self.stranger else _LEAST_LISTED
        if not listed.any() or (listed & wanted).sum() < least * wanted.sum():
            others = f", and has lists for others, such as {self.stranger}" if self.stranger else ""
            raise ContestError(
                f"{self.path}: is for other users: it has no list for "
                f"{(self.asked & ~listed).sum():,} of the {counted(self.asked.sum(), 'user')} in "
                f"{USERS}{others}. List that folder's users, keeping their ids as text."
            )

    def predictions(self, asked: Events) -> np.ndarray:
        """Return each asked pair's rating: the mean, if the file has it more than once."""
        codes, places = np.unique(pair_codes(self.users, self.items), return_inverse=True)
        wanted = pair_codes(asked.user, asked.item)
        if n_missing := np.count_nonzero(~among(wanted, codes)):
            raise ContestError(
                f"{self.path}: has no prediction for {n_missing:,} of the "
                f"{counted(len(wanted), 'pair')} that are asked about. Rate each row of {PAIRS}, "
                "from a `contest split` with the same inputs, keeping ids as text."
            )
        means = np.bincount(places, self.scores) / np.bincount(places)
        return means[np.searchsorted(codes, wanted)]


@dataclass(frozen=True)
class Imported:
    """One source's files. Faults wait for the first fit, so that `split` can still mend them."""

    name: str
    folder: Path
    manifests: Deferred[dict[str, Manifest]]  # by fold
    files: dict[str, Deferred[FoldFile]]  # by fold, where there is one
    hasher: Deferred[RowHasher]
    fingerprint: str

    @classmethod
    def of(cls, contest: Contest, name: str, folder_name: str) -> Imported:
        """Find the files of a source in the folder of a split."""
        folder = contest.config.folder / folder_name
        folds = sorted(path.parent for path in folder.glob(f"*/{MANIFEST}"))
        found = {fold: sorted(filter(Path.is_file, fold.glob(f"{name}.*"))) for fold in folds}
        read = [path for fold in folds for path in (fold / MANIFEST, *found[fold])]
        return cls(
            name,
            folder,
            Deferred(lambda: {fold.name: Manifest.read(fold) for fold in folds}),
            {
                fold.name: Deferred(partial(_read, contest, paths))
                for fold, paths in found.items()
                if paths
            },
            Deferred(partial(RowHasher.of, contest)),
            digest([(path.parent.name, file_digest(path)) for path in read], ids_digest(contest)),
        )

    def outdated(self, how: str) -> ContestError:
        """Return the error for a split that does not suit this run."""
        return ContestError(
            f"{self.folder}: the split behind [sources.{self.name}] was made {how}. Go back to "
            "that, or run `contest split` and your model again."
        )

    def named(self, fold: str, visible: Events, seed: int) -> FoldFile:
        """Return a fold's file, which must have been made from these rows."""
        manifest = self.manifests.get().get(fold)
        if manifest is None:
            quick = " --quick" * fold.startswith("quick")
            raise ContestError(
                f"{self.folder}: holds no split for {fold}, which [sources.{self.name}] needs. "
                f"Run `contest split{quick}` with that folder as --output, and your model on it."
            )
        if manifest.rows != self.hasher.get()(visible):
            if manifest.seed != seed and fold != "targets":
                raise self.outdated(f"with --seed {manifest.seed}")
            raise self.outdated("from other data, or other [holdout] or [blend] settings")
        for each in [fold] if fold == "targets" else manifest.stages:
            if each not in self.files:
                raise ContestError(
                    f"{self.folder / each}: holds no {self.name}.parquet or {self.name}.csv. Run "
                    "your model in each folder of the split."
                )
        return self.files[fold].get()

    def matching(self, visible: Events, seed: int) -> FoldFile:
        """Like `named`, for a rating model, which is not told its fold."""
        rows, manifests = self.hasher.get()(visible), self.manifests.get()
        folds = (fold for fold, manifest in manifests.items() if manifest.rows == rows)
        return self.named(next(folds, "fold-1"), visible, seed)


def _read(contest: Contest, paths: list[Path]) -> FoldFile:
    path, *others = paths
    if others:
        raise ContestError(f"{path}: stands beside {others[0].name}. Keep one of them.")
    shape, is_rating = shape_of(contest, path), contest.config.is_rating
    if is_rating or score_column(shape):
        rows = read_scored_rows(contest, shape)
    else:
        rows = _scored_by_place(contest, shape)
    asked_path = path.with_name(PAIRS if is_rating else USERS)
    users = shape_of(contest, asked_path).read(["user"])["user"].find(contest.user_ids)
    asked = np.isin(np.arange(contest.dataset.n_users), users)
    own = (rows.users >= 0) & asked[rows.users]
    problem = "is no item of the contest. Keep ids as text, as the split has them."
    rows.table.refuse("item", own & (rows.items < 0), problem)
    stranger = None if own.all() else shown(rows.table["user"][own.argmin()])
    users, items, scores = rows.users[own], rows.items[own], rows.scores[own]
    return FoldFile(path, contest.dataset.n_items, asked, users, items, scores, stranger)


def _scored_by_place(contest: Contest, shape: Shape) -> ScoredRows:
    """Read lists with no scores, such as a submission, and score each entry 1 / its place."""
    lists = read_submission(shape)
    filled = ~lists.items.empty()
    users, items = Column(lists.user[filled], lists.users), lists.items.select(filled)
    table = Table({"user": users, "item": items}, lists.lines[filled], [(0, f"{shape.path}, line")])
    scores = 1 / (lists.places[filled] + 1)
    return ScoredRows(table, users.find(contest.user_ids), items.find(contest.item_ids), scores)
