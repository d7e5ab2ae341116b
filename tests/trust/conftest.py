"""Small contests in a folder that is also `--out`."""

import numpy as np
import pandas as pd
import pytest

from tests.files.conftest import folder
from tests.workbench.conftest import bench, blended, first, kind

__all__ = ["bench", "blended", "first", "folder", "kind"]


@pytest.fixture
def log():
    """4,000 rows over 60 days, with skewed items and ratings from 1 to 5."""
    random = np.random.default_rng(0)
    item = random.geometric(0.01, 4000) % 300
    return pd.DataFrame(
        {
            "user": random.integers(400, size=4000),
            "item": item,
            "time": 1_700_000_000 + random.integers(60 * 86_400, size=4000),
            "r": np.clip(np.round(3 + np.sin(item) + random.normal(0, 1, 4000)), 1, 5),
        }
    )
