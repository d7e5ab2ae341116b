"""From a contest's files to a submission, an estimate of its score, and the reasons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contest.api import ContestError, Progress, RunOptions, Table, Workbench

__all__ = ["ContestError", "Progress", "RunOptions", "Table", "Workbench"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command line starts without it."""
    if name not in __all__:
        raise AttributeError(f"module 'contest' has no attribute {name!r}")
    return getattr(import_module("contest.api"), name)
