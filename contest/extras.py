"""What everything in the extra `neural` shares."""

from importlib.util import find_spec

from contest.errors import ContestError


def require_extra(needed_by: str, *modules: str) -> None:
    """Stop, without importing anything slow, if the extra is not installed."""
    if not all(map(find_spec, modules)):
        raise ContestError(
            f"{needed_by} needs the extra `neural`. In the project's folder, run "
            'pip install ".[neural]". With no GPU, first install the much smaller CPU build of '
            "PyTorch, with the `pip install torch --index-url` line on pytorch.org."
        )
