"""Put a key's rows in user groups from two columns of the interactions, without the Dataset."""

import numpy as np
import pyarrow as pa

from blending.groups import Groups
from contest.config import Config
from contest.loading.files import Reader, pair_names
from contest.loading.targets import read_targets
from contest.progress import Progress
from submissions.tables.arrow import concat, is_empty, positions, take
from submissions.tables.table import Column, distinct, pair_codes


def users_and_groups(config: Config, ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return a number for each id's user, and that user's position in GROUPS.

    An id is a user's, or that of a submission's row. A user with no interaction is cold.
    """
    reader, who, what = Reader(config, Progress()), [], []
    for position, source in enumerate(config.interactions):
        user_name, item_name = pair_names(source)
        table = reader.read(source, ("interactions", position), [user_name, item_name])
        who.append(table[user_name])
        what.append(table[item_name])
    users, items = Column.stack(who), Column.stack(what)
    named = take(users.values, ~is_empty(users.values)).unique()
    if config.has_row_ids:
        targets = read_targets(reader, named, lambda _: True)
        row = positions(ids, targets.row_ids)
        own = np.where(row >= 0, len(ids) + row, np.arange(len(ids)))
        ids = take(concat([ids, targets.users.cells()]), own)
    user = users.find(ids)
    pairs = distinct(pair_codes(user, items.find(items.values))[(user >= 0) & ~items.empty()])
    number = positions(ids, ids)
    lengths = np.bincount(pairs >> 32, minlength=len(ids))[number]
    return number, config.section(Groups, "groups").of(lengths)
