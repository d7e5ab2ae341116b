"""Read a submission back as item numbers or ratings, one row for each target."""

from pathlib import Path

import numpy as np

from algos.data.candidates import NO_ITEM
from contest.evaluation.files import hints_of, read_own_submission
from contest.loading import Contest
from contest.loading.layout import layout_of
from submissions.formats.predictions import match_rows, pair_ids, read_ratings
from submissions.tables.arrow import positions, take


def read_answers(contest: Contest, path: Path) -> np.ndarray:
    """Return what `write_submission` was given, for a file that passes."""
    config, targets = contest.config, contest.targets
    if targets.items is not None:
        ratings, wanted = read_ratings(path, hints_of(config), layout_of(config)), targets.row_ids
        if ratings.items is not None:
            users = take(contest.user_ids, targets.users)
            wanted = pair_ids(users, take(contest.item_ids, targets.items))
        return ratings.values[match_rows(wanted, ratings.ids())]
    found = read_own_submission(path, config, lambda: targets.row_ids)[1]
    ids = contest.written_ids
    lists = np.full((len(targets), config.measure.k), NO_ITEM, np.int32)
    filled, rows = ~found.items.empty(), positions(found.users, targets.row_ids)[found.user]
    lists[rows[filled], found.places[filled]] = found.items.find(ids)[filled]
    return lists
