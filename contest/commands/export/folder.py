"""A folder of exported Parquet files, which appear together or not at all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from contest.errors import ContestError
from contest.pipeline.job import Job
from contest.plugins.manifest import export_manifest
from contest.storage.foreign_files import keeping_foreign
from contest.storage.workspace import is_among, replacing


@dataclass(frozen=True, kw_only=True)
class Exported:
    """The outcome of `features` or `split`."""

    folder: Path
    rows: dict[str, int]  # by each file's path in the folder


@dataclass
class Export:
    """Tables are added to `names`; `manifest` is written beside them."""

    folder: Path
    temporaries: dict[str, Path]
    stack: ExitStack
    manifest: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    writers: dict[str, pq.ParquetWriter] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def open(
        cls, job: Job, folder: Path, names: Iterable[str], manifest_name: str
    ) -> Iterator[Export]:
        """Yield the export; each name must get a table. Only an earlier export is replaced."""
        paths = {name: folder / name for name in (manifest_name, *names)}
        for path in filter(Path.exists, paths.values()):
            if is_among(path, job.contest.input_paths):
                raise ContestError(
                    f"{path}: is one of the contest's inputs. Give another --output."
                )
            if not paths[manifest_name].exists():
                raise ContestError(
                    f"{path}: exists and is not from an earlier export. Give another --output."
                )
        with ExitStack() as stack:
            stack.enter_context(keeping_foreign(job.workspace, job.progress, *paths.values()))
            # The manifest is entered first, so it is replaced last.
            temporaries = {name: stack.enter_context(replacing(at)) for name, at in paths.items()}
            export = cls(folder, temporaries, stack)
            yield export
            export_manifest(temporaries[manifest_name]).write(export.manifest)

    def add(self, name: str, columns: Mapping[str, Any]) -> None:
        """Append rows to a file."""
        table = pa.table(columns)
        if name not in self.writers:
            file = self.stack.enter_context(self.temporaries[name].open("wb"))
            writer = pq.ParquetWriter(file, table.schema, use_dictionary=["user", "item"])
            self.writers[name] = self.stack.enter_context(writer)
        self.writers[name].write_table(table)
        self.rows[name] = self.rows.get(name, 0) + len(table)

    @property
    def result(self) -> Exported:
        """What has been written."""
        return Exported(folder=self.folder, rows=self.rows)
