"""Stop early, with the remedy, where an optional package is missing."""

from importlib.util import find_spec

from contest.errors import ContestError


def require_optuna() -> None:
    """Stop if the extra `tune` is not installed."""
    if not find_spec("optuna"):
        raise ContestError("tuning needs Optuna, the extra `tune`. Run: pip install optuna")


def require_extra(needed_by: str, *modules: str) -> None:
    """Stop, without importing anything slow, if the extra `neural` is not installed."""
    if not all(map(find_spec, modules)):
        raise ContestError(
            f"{needed_by} needs the extra `neural`. In the project's folder, run "
            'pip install ".[neural]". With no GPU, first install the much smaller CPU build of '
            "PyTorch, with the `pip install torch --index-url` line on pytorch.org."
        )
