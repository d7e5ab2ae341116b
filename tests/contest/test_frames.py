"""Frames and arrays of every library give one contest."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from contest import Table, Workbench
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
from tests.support.folder import pairs

ROWS = pd.DataFrame({"user": [0, 0, 2, 2], "item": [1, 3, 3, 4]})
PAIRS = [("0", "1"), ("0", "3"), ("2", "3"), ("2", "4")]


def loaded(tmp_path, interactions=ROWS, **settings):
    bench = Workbench.from_frames(interactions, metric="map@2", out=tmp_path, **settings)
    return load_contest(load_config(bench.config), Workspace(tmp_path), Progress())


@pytest.mark.parametrize(
    "frame",
    [
        pl.from_pandas(ROWS),
        pl.from_pandas(ROWS).lazy(),
        pa.table(ROWS),
        ROWS.groupby("user").item.agg(list).reset_index(),
        csr_array((np.ones(4), (ROWS.user, ROWS.item))),
    ],
    ids=lambda frame: type(frame).__name__,
)
def test_any_frame_holds_interactions(tmp_path, frame):
    assert sorted(pairs(loaded(tmp_path, frame))) == PAIRS


@pytest.mark.parametrize(
    "targets",
    [
        *(ROWS.user.astype(kind)[::-1].unique() for kind in ("str", "category", "Int64")),
        pl.Series([2, 0]),
        pa.array([2, 0]),
        (2, 0),
    ],
)
def test_any_array_holds_targets(tmp_path, targets):
    assert loaded(tmp_path, targets=targets).targets.row_ids.to_pylist() == ["2", "0"]


def test_a_matrix_holds_item_tags_with_their_weights(tmp_path):
    contest = loaded(tmp_path, items=csr_array(([2.0, 5.0], ([1, 3], [0, 0]))))
    [tags] = contest.dataset.items.tags.values()
    weights = dict(zip(contest.item_ids.to_pylist(), tags.toarray()[:, 0], strict=True))
    assert weights == {"1": 2, "3": 5, "4": 0}


@pytest.mark.parametrize("key", [{0: [1, 9], 2: 4}, pd.Series({0: {1, 9}, 2: {4}})])
def test_a_dict_or_a_series_is_a_key(tmp_path, key):
    bench = Workbench.from_frames(
        Table(ROWS, user="user", item="item"), metric="map@2", out=tmp_path
    )
    assert bench.score(key, ROWS)["score"] == 0.5
