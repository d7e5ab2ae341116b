"""Write one source's scored lists as Parquet, block by block, with the original ids."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from algos.data.arrays import digest
from algos.data.candidates import Candidates
from contest.errors import ContestError
from contest.loading import Contest
from contest.progress import Progress
from contest.storage.foreign_files import keeping_foreign
from contest.storage.workspace import Workspace, is_among, replacing
from submissions.tables.arrow import as_arrow, take

# A user's id is encoded once, not for each of their rows. Readers see plain text.
_USERS = pa.dictionary(pa.int32(), pa.string())
_SCHEMA = pa.schema([("user", _USERS), ("item", pa.string()), ("score", pa.float32())])


@dataclass(frozen=True)
class CandidateFile:
    """Each user's rows stand together, best first."""

    contest: Contest
    path: Path
    writer: pq.ParquetWriter

    @classmethod
    @contextmanager
    def open(
        cls, contest: Contest, workspace: Workspace, name: str, progress: Progress
    ) -> Iterator[CandidateFile]:
        """Yield the file for a signal, whose name may hold any column's name."""
        safe = re.sub(r"[^\w.-]", "_", name)[:60]
        stem = name if safe == name else f"{safe}-{digest(name)[:6]}"
        path = workspace.out / "candidates" / f"{stem}.parquet"
        if is_among(path, contest.input_paths):
            raise ContestError(f"{path}: is one of the contest's inputs. Give another --out.")
        with (
            keeping_foreign(workspace, progress, path),
            replacing(path, durable=False) as temporary,
            temporary.open("wb") as file,
            pq.ParquetWriter(
                file, _SCHEMA, use_dictionary=["user"], write_statistics=False, store_schema=False
            ) as writer,
        ):
            yield cls(contest, path, writer)

    def add(self, users: np.ndarray, lists: Candidates) -> None:
        """Append a block."""
        distinct, numbers = np.unique(users, return_inverse=True)
        rows = lists.spread(numbers.astype(np.int32))
        columns = [
            pa.DictionaryArray.from_arrays(as_arrow(rows), take(self.contest.user_ids, distinct)),
            take(self.contest.item_ids, lists.items),
            as_arrow(lists.scores),
        ]
        self.writer.write_table(pa.Table.from_arrays(columns, schema=_SCHEMA))
