"""From a config to arrays, through a cache that is keyed by the content of the input files."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contest.loading.cached import load_contest
    from contest.loading.contest import Contest, Targets

__all__ = ["Contest", "Targets", "load_contest"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `score` can use the readers in this package without loading SciPy.
    if name not in __all__:
        raise AttributeError(name)
    module = "cached" if name == "load_contest" else "contest"
    return getattr(import_module(f"{__name__}.{module}"), name)
