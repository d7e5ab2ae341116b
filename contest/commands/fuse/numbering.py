"""Give the users and items of several files, and of a key, one set of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.candidates import Candidates, spans, starts_of
from blending.ensemble.votes import Member
from contest.errors import ContestError
from contest.loading import Contest
from contest.loading.ids import numbered
from contest.progress import Progress
from submissions.evaluation.scoring import require_shared, usage_parts
from submissions.formats.order import scores_of, sorted_by_id
from submissions.formats.reading import Key, Lists
from submissions.formats.shape import Shape
from submissions.tables.arrow import concat, positions, take
from submissions.tables.table import first_rows, pair_codes
from submissions.tables.text import counted, shown


@dataclass(frozen=True, kw_only=True)
class Numbering:
    """Rows and items in the order of a fixed hash, under the ids that the output gives them.

    A contest's items keep their numbers, and any others follow. Files may also use the data's own
    ids for either, as the candidates files do.
    """

    rows: pa.Array
    written: np.ndarray  # the rows in the order to write them
    users: np.ndarray  # each row's
    items: pa.Array
    contest: Contest | None

    @classmethod
    def of(cls, files: Sequence[Lists], key: Key | None, contest: Contest | None) -> Numbering:
        """Number the contest's targets, or else everyone in the files."""
        ids = [each.items.values for each in (*files, *([key.lists] if key else []))]
        if contest is None:
            in_order, items = concat(each.users for each in files).unique(), numbered(ids)
        else:
            in_order, mapped = contest.targets.row_ids, contest.written_item_ids
            known = contest.item_ids if mapped is None else mapped
            items = concat([known, numbered(ids, known)])
        rows = numbered([concat([in_order])])
        users = np.arange(len(rows))
        if contest is not None:
            users = contest.targets.users[positions(rows, in_order)]
        written = positions(in_order, rows)
        return cls(rows=rows, written=written, users=users, items=items, contest=contest)

    def _lists_of_rows(self, lists: Lists) -> np.ndarray:
        """Return each row's position among the file's users, or -1."""
        found = positions(self.rows, lists.users)
        if self.contest is None:
            return found
        by_user = positions(take(self.contest.user_ids, self.users), lists.users)
        return by_user if (by_user >= 0).sum() > (found >= 0).sum() else found

    def _item_numbers(self, ids: pa.Array) -> np.ndarray:
        found = positions(ids, self.items)
        if self.contest is None:
            return found
        own, n_known = positions(ids, self.contest.item_ids), len(self.contest.item_ids)
        is_own = (own >= 0).sum() > (found < n_known).sum()
        return np.where(own >= 0, own, found) if is_own else found

    def _gather(self, path: Path, lists: Lists) -> tuple[Candidates, np.ndarray, np.ndarray]:
        """Return each row's distinct items, their positions in `lists`, and its user there."""
        source = self._lists_of_rows(lists)
        if (source < 0).all():
            other = "the entries" if self.contest is None else "the contest's targets"
            require_shared("user", lists.users, self.rows, (str(path), other))
        item = self._item_numbers(lists.items.values)[lists.items.codes]
        kept = np.flatnonzero(~lists.items.empty() & first_rows(pair_codes(lists.user, item)))
        lengths = np.bincount(lists.user[kept], minlength=len(lists.users) + 1)
        kept = kept[spans(starts_of(lengths)[:-1][source], lengths[source])]
        scores = np.ones(len(kept), np.float32)
        return Candidates(starts_of(lengths[source]), item[kept], scores), kept, source

    def entry(self, shape: Shape, lists: Lists, progress: Progress) -> Member:
        """Return a file's votes, and say what is odd about it."""
        path = shape.path
        for note in lists.notes:
            progress.note(note)
        own, kept, source = self._gather(path, lists)
        if not len(kept):
            raise ContestError(f"{path}: lists no item for any of the users. Check the file.")
        if self.contest is not None and own.items.min() >= len(self.contest.item_ids):
            raise ContestError(
                f"{path}: shares no item with the contest: it has {shown(lists.items[kept[0]])}, "
                f"and the contest {shown(self.items[0])}. Check that both spell ids alike."
            )
        if n_missing := np.count_nonzero(source < 0):
            progress.note(f"{path}: has no list for {counted(n_missing, 'user')}.")
        if n_others := len(lists.users) - len(np.unique(source[source >= 0])):
            progress.note(f"{path}: left out for not being targets: {counted(n_others, 'user')}.")
        scores, ties = scores_of(shape, lists), np.zeros(len(kept), bool)
        if (stated := scores if lists.ranks is None else lists.ranks) is not None:
            ties[1:] = np.diff(stated[kept]) == 0
        if scores is None and sorted_by_id(
            own.queries, lists.items.codes[kept], lists.items.values
        ):
            progress.note(f"{path}: its lists are sorted by id, so every place counts alike.")
            ties[:] = True
        places = lists.places[kept].astype(np.int32)
        return Member.of(own, places, ties, None if scores is None else scores[kept])

    def answers(self, path: Path, key: Key, progress: Progress) -> tuple[csr_array, np.ndarray]:
        """Return rows x items of grades, and which rows the key speaks of."""
        own, kept, source = self._gather(path, key.lists)
        grades = key.lists.best_grades(key.lists.items.find(key.lists.items.values))
        own = own.rescored(grades[kept])
        counts = usage_parts(key.usage, np.ones(len(key.lists.users), bool))[0]
        keyed = (source >= 0) & counts[source]
        if n_others := len(key.lists.users) - len(np.unique(source[source >= 0])):
            progress.note(f"{path}: left out for having no list: {counted(n_others, 'user')}.")
        return own.take(own.spread(keyed)).as_sparse(len(self.items)), keyed
