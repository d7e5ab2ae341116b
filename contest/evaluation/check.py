"""Turn a loaded contest into the rules that a submission is tested against."""

__lazy_modules__ = ["submissions.evaluation.row_rules"]

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from algos.data.dataset import SECONDS_PER_DAY
from algos.data.repeats import blocking_events
from contest.evaluation.files import hints_of, read_own_rows, read_own_submission
from contest.loading.contest import Contest
from contest.loading.layout import layout_of
from submissions.evaluation.row_rules import row_faults
from submissions.evaluation.rules import Fault, ListRules, layout_faults, list_faults, rating_faults
from submissions.formats.predictions import pair_ids, read_ratings
from submissions.formats.sniff import find_shape
from submissions.tables.arrow import take
from submissions.tables.table import distinct, pair_codes


def check_submission(contest: Contest, path: Path, *, lists: bool = False) -> list[Fault]:
    """Return the rules that the file breaks; none if it is fit to upload."""
    config, targets = contest.config, contest.targets
    layout = layout_of(config)
    if config.gives_rows:
        values = read_own_rows(path, config)
        broken = row_faults(path, values, contest.shown, layout, config.metric == "logloss")
        # Candidates are a set, and have no order to keep.
        return [each for each in broken if contest.requests or each.rule != "wrong order"]
    if targets.items is None:
        shape, found = read_own_submission(path, config, lambda: targets.row_ids, lists=lists)
        return [*layout_faults(shape, layout), *list_faults(found, _list_rules(contest), layout)]
    hints = hints_of(config)
    ratings = read_ratings(path, hints, layout)
    wanted = targets.row_ids
    if ratings.items is not None:
        users, items = take(contest.user_ids, targets.users), take(contest.item_ids, targets.items)
        wanted = pair_ids(users, items)
    faults = layout_faults(find_shape(path, hints, layout), layout)
    return [*faults, *rating_faults(ratings, wanted)]


def _list_rules(contest: Contest) -> ListRules:
    config, dataset = contest.config, contest.dataset
    events, rules = dataset.events, dataset.rules

    def codes(users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return distinct(pair_codes(users, items))

    def pairs(matrix: csr_array | None) -> np.ndarray:
        return np.zeros(0, np.int64) if matrix is None else codes(*matrix.nonzero())

    allowed = np.ones(dataset.n_items, bool) if rules.allowed is None else rules.allowed
    if config.candidates and config.candidates.active_days and events.time is not None:
        learned = np.ones(len(events), bool) if events.fit is None else events.fit
        since = events.time[learned].max() - config.candidates.active_days * SECONDS_PER_DAY
        active = events.item[learned & (events.time >= since)]
        allowed = allowed & (np.bincount(active, minlength=dataset.n_items) > 0)
    blocking = blocking_events(dataset, events, contest.repeats)
    return ListRules(
        k=config.measure.k,
        row_ids=contest.targets.row_ids,
        row_users=contest.targets.users,
        items=contest.written_ids,
        allowed=allowed,
        n_catalogue=dataset.n_catalogue,
        seen=codes(events.user[blocking], events.item[blocking]),
        forbidden=pairs(rules.forbidden),
        only=None if rules.only is None else pairs(rules.only),
    )
