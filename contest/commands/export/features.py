"""Export the feature table, for a ranker of the user's own."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from algos.splits.holdouts import Holdout
from blending.retrieval.block import UNKNOWN, Block, FeatureTable, Retrieval
from contest.commands.export.folder import Export, Exported
from contest.errors import ContestError
from contest.pipeline.job import Job
from contest.pipeline.ranking.exported_rows import (
    TARGETS_FOLD,
    Origin,
    current_retrieval,
    judged_batches,
)
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ranking.stage import Stage
from contest.pipeline.ranking.stages import Stages
from submissions.tables.arrow import take

TRAIN, JUDGED, TARGETS = "train.parquet", "judged.parquet", "targets.parquet"
# Readers of Parquet folders pass over names that start with an underscore.
_MANIFEST = "_features.json"


def export_features(job: Job, folder: Path, *, negatives: float = 1.0) -> Exported:
    """Write the training, judged and target rows, a block at a time.

    Training rows keep the share `negatives` of the candidates that are no answer.
    """
    if not isinstance(job, RankingJob):
        raise ContestError(
            "A rating contest has no candidates to rank. For a model of your own, use "
            "`contest split` or a plug-in."
        )
    if not 0 < negatives <= 1:
        raise ContestError(f"`negatives` must be above 0 and at most 1, got {negatives}.")
    stages = job.stages
    if not stages.holdouts:
        raise ContestError("No user has a row to hide, so there are no labels. Add more data.")
    with Export.open(job, folder, (TRAIN, JUDGED, TARGETS), _MANIFEST) as export:
        writer = _Writer(stages, current_retrieval(stages, job.store)[0], export, negatives)
        for fold, (holdout, stage) in enumerate(stages.holdouts, 1):
            batches = [np.flatnonzero(~holdout.judged), *judged_batches(stages, holdout)]
            writer.write(fold, stage, holdout, batches)
        writer.write(TARGETS_FOLD, stages.real, None, [np.arange(len(stages.real.queries))])
        export.manifest |= asdict(Origin.of(stages))
    Origin.of(stages).remember(stages)
    return export.result


def column_names(features: Iterable[str]) -> list[str]:
    """Respell names as LightGBM and XGBoost accept them. Each holds a double underscore."""
    columns: list[str] = []
    for name in features:
        column = re.sub(r"[^\w.]", "_", name.replace(":", "__"))
        while column in columns:
            column += "_"
        columns.append(column)
    return columns


@dataclass(frozen=True)
class _Writer:
    stages: Stages
    retrieval: Retrieval
    export: Export
    negatives: float

    def write(
        self, fold: int, stage: Stage, holdout: Holdout | None, batches: Sequence[np.ndarray]
    ) -> None:
        answers, judged = (holdout.answers, holdout.judged) if holdout else (None, None)
        seed, negatives = stage.seed, self.negatives

        def work(block: Block, queries: np.ndarray) -> tuple[str, np.ndarray, FeatureTable, Any]:
            candidates, users = block.candidates(), block.histories.users
            if answers is None or judged is None:
                return TARGETS, users, block.table(candidates), None
            own = answers[queries]
            if judged[queries[0]]:
                return JUDGED, users, block.table(candidates), candidates.among(own)
            # Thinned only afterwards, because ranks and shares depend on a query's whole list.
            table = block.table_for(own, candidates)
            labels = table.candidates.among(own)
            lot = np.random.default_rng([seed, 12, fold, queries[0]]).random(len(labels))
            kept = np.flatnonzero(labels | (lot < negatives))
            return TRAIN, users, table.take(kept), labels[kept]

        label = f"Exporting hold-out {fold}" if holdout else "Exporting the targets"
        for name, users, table, labels in stage.map(work, self.retrieval, batches, label):
            columns = self._columns(fold, name == JUDGED, users, table, labels)
            if not self.export.rows:  # A file that gets no rows still has its columns.
                self.export.manifest["features"] = column_names(table.names)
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
        contest, lists = self.stages.contest, table.candidates
        size = len(lists.items)
        features = np.where(table.features == UNKNOWN, np.float32(np.nan), table.features)
        return {
            "fold": np.full(size, fold, np.int16),
            "judged": np.full(size, judged),
            "user": take(contest.user_ids, lists.spread(users)),
            "item": take(contest.item_ids, lists.items),
            "label": pa.nulls(size, pa.int8()) if labels is None else labels.astype(np.int8),
            **dict(zip(column_names(table.names), features, strict=True)),
        }
