"""Take the scores that a user's own ranker gave the exported rows of requests."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker
from blending.requests.blend import RequestBlend
from contest.errors import ContestError
from contest.pipeline.ranking.outside_scores import Rival, leak_in_scores
from submissions.formats.sniff import find_shape
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import first_rows

if TYPE_CHECKING:
    from contest.pipeline.requests.job import RequestJob

_REMEDY = "Score each row of judged.parquet and targets.parquet, from `contest features`."


def outside_scores(job: RequestJob, path: Path) -> tuple[RequestBlend, np.ndarray]:
    """The file has `row` and `score`. The targets' scores are written as they are."""
    own, learner = job.experiment, job.learner(None)
    table, scores = (
        find_shape(path).read(["row", "score"]),
        np.full(own.requests.starts[-1], np.nan),
    )
    rows, values = (parse_numbers(table, name, required=True) for name in ("row", "score"))
    table.refuse(
        "row", (rows < 0) | (rows >= len(scores)) | (rows % 1 > 0), f"is unknown. {_REMEDY}"
    )
    table.refuse("row", ~first_rows(rows.astype(np.int64)), "comes twice. Remove one.")
    if own.metric.name == "logloss":
        table.refuse("score", (values < 0) | (values > 1), "is no chance, which logloss needs.")
    scores[rows.astype(np.int64)] = values
    retrieval = learner.fit_sources()
    judged = own.labelled(retrieval, validation=True)
    wanted = own.requests.rows_of(np.append(judged.ids, own.requests.targets))
    if (missing := np.isnan(scores[wanted])).any():
        raise ContestError(f"{path}: has no score for row {wanted[missing.argmax()]}. {_REMEDY}")
    held_out, answers = np.split(scores[wanted], [len(judged.labels)])
    validation, sign = learner.validation(judged, held_out), own.metric.sign
    if stored := job.load():
        rival = Rival.blend(sign * stored.validation.numerators)
    else:
        rival = Rival.source(sign * validation.of_best_feature, "feature")
    ceiling = sign * judged.outcomes(own.metric, judged.labels)[0].sum()
    leak = leak_in_scores(sign * validation.numerators, rival, ceiling)
    if leak and "scores" not in job.contest.config.allow_leaks:
        raise ContestError(f'{path}: {leak} If they were not, set allow_leaks = ["scores"].')
    blend = RequestBlend(
        method="scores",
        retrieval=retrieval,
        features=(),
        rankers=dict.fromkeys(GROUPS, GroupRanker(method="scores")),
        stand_ins={},
        calibrations={},
        validation=validation,
    )
    return blend, answers
