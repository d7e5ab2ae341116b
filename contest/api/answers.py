"""A submission, and its faults, as data frames."""

from pathlib import Path

import numpy as np
import pandas as pd

from contest.errors import ContestError
from contest.evaluation.check import check_submission
from contest.evaluation.files import read_own_rows
from contest.loading import Contest
from contest.pipeline.past_answers import read_answers
from submissions.tables.arrow import take


def faults_frame(contest: Contest, path: Path) -> pd.DataFrame:
    """Return a row for each breach of a rule. What is missing has no line."""
    rows = [
        (fault.rule, line or None, fault.describe(n), fault.remedy)
        for fault in check_submission(contest, path)
        for n, line in enumerate(fault.lines.tolist())
    ]
    frame = pd.DataFrame(rows, columns=["rule", "line", "message", "remedy"])
    return frame.astype({"line": "Int64"})


def submission_frame(contest: Contest, path: Path) -> pd.DataFrame:
    """Return a row for each listed item, rating or shown row, with ids as text."""
    if faults := check_submission(contest, path):
        raise ContestError(
            f"{path.name}: does not fit this contest ({faults[0].rule}). check() names each fault."
        )
    if contest.config.gives_rows:
        return _rows_frame(contest, path)
    answers, targets = read_answers(contest, path), contest.targets
    if targets.items is None:
        rows, places = np.nonzero(answers >= 0)
        items, last = answers[rows, places], {"rank": places + 1}
    else:
        rows, items, last = np.arange(len(targets)), targets.items, {"rating": answers}
    ids = {"id": take(targets.row_ids, rows)} if contest.config.has_row_ids else {}
    ids["user"] = take(contest.user_ids, targets.users[rows])
    ids["item"] = take(contest.item_ids, items)
    return pd.DataFrame({name: values.to_pandas() for name, values in ids.items()} | last)


def _rows_frame(contest: Contest, path: Path) -> pd.DataFrame:
    shown = contest.shown
    found, order = read_own_rows(path, contest.config), np.argsort(shown.file_rows)
    values = found.values[shown.rows_in(found)[order]]
    ids = {
        "id" if contest.requests else "user": take(shown.requests, shown.owners[order]),
        "item": shown.items.select(order).cells(),
    }
    last = {"rank": values.astype(int)} if found.are_ranks else {"score": values}
    return pd.DataFrame({name: own.to_pandas() for name, own in ids.items()} | last)
