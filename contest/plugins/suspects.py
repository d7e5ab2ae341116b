"""Which of the user's sources could have seen hidden rows, and how to stop for one that has."""

from collections.abc import Iterable

from contest.config import Config
from contest.errors import ContestError

STANDARD_ERRORS = 3
_FOR_LISTS = "Train a new model for each folder of the split, on its train.parquet alone."
_FOR_PLUG_INS = "Compute what comes from the interactions in the plug-in's `fit`, from `data`."


def suspects(config: Config, names: Iterable[str], *keys: str) -> list[str]:
    """Return the sources that have one of these keys, unless the config vouches for them."""
    own = (name for name in names if name not in config.allow_leaks)
    return [name for name in own if any(config.sources.get(name, {}).get(key) for key in keys)]


def reads_outside_data(config: Config, name: str) -> bool:
    """Return whether a plug-in may read more than its rows, as a function can any variable."""
    kept = any(table.keep for table in (*config.items, *config.users))
    return bool(config.sources[name].get("reads")) or kept or name in config.functions


def leak_error(config: Config, name: str, finding: str) -> ContestError:
    """Return the error that stops a run, with the remedy."""
    remedy = _FOR_LISTS if "lists" in config.sources[name] else _FOR_PLUG_INS
    return config.error(
        f"{finding}. If so, the blend learns to misjudge that source and the estimate is wrong. "
        f'{remedy} If it has seen no hidden row, set allow_leaks = ["{name}"].',
        "sources",
        name,
    )
