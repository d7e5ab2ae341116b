"""Export the feature table, for a ranker of the user's own."""

__lazy_modules__ = ["contest.pipeline.requests.job"]

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from algos.splits.folds import Fold, Holdout
from blending.features.table import UNKNOWN, Feature, FeatureTable
from blending.retrieval.block import Block, Retrieval
from contest.commands.export.folder import Export, Exported
from contest.errors import ContestError
from contest.pipeline.job import Job
from contest.pipeline.ranking.exported_rows import TARGETS_FOLD, Origin, current_retrieval
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.requests.job import RequestJob
from submissions.tables.arrow import concat, take

TRAIN, JUDGED, TARGETS = "train.parquet", "judged.parquet", "targets.parquet"
# Readers of Parquet folders pass over names that start with an underscore.
_MANIFEST = "_features.json"


def export_features(job: Job, folder: Path, *, negatives: float = 1.0) -> Exported:
    """Write the training, judged and target rows, a block at a time.

    Training rows keep the share `negatives` of the candidates that are no answer.
    """
    if not isinstance(job, RankingJob | RequestJob):
        raise ContestError(
            "A rating contest has no candidates to rank. For a model of your own, use "
            "`contest split` or a plug-in."
        )
    if not 0 < negatives <= 1:
        raise ContestError(f"`negatives` must be above 0 and at most 1, got {negatives}.")
    if isinstance(job, RequestJob):
        return _export_requests(job, folder, negatives)
    experiment, origin = job.experiment, Origin.of(job)
    if not experiment.holdouts:
        raise ContestError("No user has a row to hide, so there are no labels. Add more data.")
    with Export.open(job, folder, (TRAIN, JUDGED, TARGETS), _MANIFEST) as export:
        writer = _Writer(job, current_retrieval(job)[0], export, negatives)
        for holdout in experiment.holdouts:
            validating = experiment.by_group(holdout, holdout.is_validation).values()
            batches = [np.flatnonzero(~holdout.is_validation), *validating]
            writer.write(holdout.number + 1, holdout, batches)
        writer.write(TARGETS_FOLD, experiment.targets, [experiment.targets.queries.ids])
        export.manifest |= asdict(origin)
    origin.remember(job)
    return export.result


def _export_requests(job: RequestJob, folder: Path, negatives: float) -> Exported:
    own, contest, random = job.experiment, job.contest, np.random.default_rng(job.options.seed)
    assert contest.logged_ids is not None
    requests, names = own.requests, concat([contest.logged_ids, contest.targets.row_ids])
    retrieval = own.retrieval(own.sources)
    with Export.open(job, folder, (TRAIN, JUDGED, TARGETS), _MANIFEST) as export:

        def add(name: str, ids: np.ndarray, table: FeatureTable) -> None:
            rows = requests.rows_of(ids)
            if name == TRAIN:
                kept = np.flatnonzero(
                    (requests.labels[rows] > 0) | (random.random(len(rows)) < negatives)
                )
                rows, table = rows[kept], table.take(kept)
            export.manifest["features"] = column_names(table.features)
            columns = {
                "row": rows,
                "judged": np.full(len(rows), name == JUDGED),
                "request": take(names, requests.owners[rows]),
                "item": contest.items_of(rows).cells(),
                "label": pa.array(requests.labels[rows], mask=np.full(len(rows), name == TARGETS)),
            }
            export.add(name, columns | _feature_columns(table))

        for name in (TRAIN, JUDGED):
            for logged in own.labelled_parts(retrieval, validation=name == JUDGED):
                add(name, logged.ids, logged.table)
        for ids, table in own.tables(own.split.targets, retrieval):
            add(TARGETS, ids, table)
    return export.result


def _feature_columns(table: FeatureTable) -> dict[str, np.ndarray]:
    values = np.where(table.values == UNKNOWN, np.float32(np.nan), table.values)
    return dict(zip(column_names(table.features), values, strict=True))


def column_names(features: Iterable[Feature]) -> list[str]:
    """Respell names as LightGBM and XGBoost accept them. Each holds a double underscore."""
    columns: list[str] = []
    for feature in features:
        column = re.sub(r"[^\w.]", "_", feature.name.replace(":", "__"))
        column += "__value" * ("__" not in column)
        while column in columns:
            column += "_"
        columns.append(column)
    return columns


@dataclass(frozen=True)
class _Writer:
    job: RankingJob
    retrieval: Retrieval
    export: Export
    negatives: float

    def write(self, number: int, fold: Fold, batches: Sequence[np.ndarray]) -> None:
        def work(block: Block) -> tuple[str, np.ndarray, FeatureTable, Any]:
            candidates, users, first = block.candidates(), block.queries.users, block.queries.ids[0]
            if not isinstance(fold, Holdout):
                return TARGETS, users, block.table(candidates), None
            if fold.is_validation[first]:
                return JUDGED, users, block.table(candidates), candidates.among(block.answers)
            # Thinned only afterwards, because ranks and shares depend on a query's whole list.
            table = block.table_of_positives(candidates)
            labels = table.candidates.among(block.answers)
            lot = np.random.default_rng([fold.seed, 12, number, first]).random(len(labels))
            kept = np.flatnonzero(labels | (lot < self.negatives))
            return TRAIN, users, table.take(kept), labels[kept]

        label = f"Exporting hold-out {number}" if number else "Exporting the targets"
        blocks = self.job.executor.map(work, fold, self.retrieval, batches, label)
        for name, users, table, labels in blocks:
            columns = self._columns(number, name == JUDGED, users, table, labels)
            if not self.export.rows:  # A file that gets no rows still has its columns.
                self.export.manifest["features"] = column_names(table.features)
                for each in (TRAIN, JUDGED, TARGETS):
                    self.export.add(each, {key: values[:0] for key, values in columns.items()})
            self.export.add(name, columns)

    def _columns(
        self,
        fold: int,
        judged: bool,
        users: np.ndarray,
        table: FeatureTable,
        labels: np.ndarray | None,
    ) -> dict[str, Any]:
        contest, lists = self.job.contest, table.candidates
        size = len(lists.items)
        return {
            "fold": np.full(size, fold, np.int16),
            "judged": np.full(size, judged),
            "user": take(contest.user_ids, lists.spread(users)),
            "item": take(contest.item_ids, lists.items),
            "label": pa.nulls(size, pa.int8()) if labels is None else labels.astype(np.int8),
            **_feature_columns(table),
        }
