"""A result that a notebook shows as a table."""

from __future__ import annotations

__lazy_modules__ = ["pandas"]

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pandas as pd


class Tabular(ABC):
    """Gives `frame()` its look."""

    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """Return the result's main table."""

    def _repr_html_(self) -> str:
        # pandas escapes markup. These classes keep a name between dollar signs from being TeX.
        classes = ["tex2jax_ignore", "mathjax_ignore"]
        return self.frame().to_html(classes=classes, border=0, na_rep="", max_rows=200)


def frame_of(records: Iterable[Any], index: str) -> pd.DataFrame:
    """Return a row for each dataclass, by one of its fields."""
    rows = list(map(asdict, records))
    return pd.DataFrame(rows, columns=None if rows else [index]).set_index(index)
