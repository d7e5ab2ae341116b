"""What the commands that take finished submissions share: options, and how figures are spelt."""

__lazy_modules__ = ["contest.config"]

import math
from collections.abc import Callable
from pathlib import Path

import click
from click.core import ParameterSource

from contest.config import Config, load_config

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
ENTRY = click.Path(path_type=Path)  # a file, an id of the history, or an --out folder
key = click.option("--key", required=True, type=FILE, help="The right answers.")
lists = click.option(
    "--lists", is_flag=True, help="Read a file with no header as lists, even if it looks otherwise."
)


def metric(command: Command) -> Command:
    """Add --metric and its conventions."""
    helps = {
        "--gain": "For ndcg on a graded key: linear or exponential.",
        "--empty-users": "For users with no answer: skip, zero or (for requests) one.",
        "--average": "users (the mean of their scores) or pooled.",
        "--denominator": "For map and recall: capped (at k) or all.",
        "--metric": "Such as map@12, hits@10, auc, logloss or rmse.  [default: the config's]",
    }
    for name, text in helps.items():
        command = click.option(name, help=text)(command)
    return command


def _finite(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("must be a finite number")
    return value


def false_positives(command: Command) -> Command:
    """Add --threshold and --cost."""
    threshold = click.option(
        "--threshold",
        type=float,
        callback=_finite,
        help="Ratings above it are recommended.  [default: 3.5 of five stars]",
    )
    cost = click.option(
        "--cost",
        type=click.FloatRange(0, 1e100),
        callback=_finite,
        default=1.0,
        help="The cost of a false positive.  [default: 1]",
    )
    return threshold(cost(command))


def optional_config(path: Path) -> Config | None:
    """Return the config, or None if --config was not given and there is no contest.toml here."""
    source = click.get_current_context().get_parameter_source("config_path")
    if source == ParameterSource.DEFAULT and not path.exists():
        return None
    return load_config(path)


def figure(value: float, sign: str = "") -> str:
    """Spell a count or a mean; a `sign` of + marks a difference."""
    return f"{value:{sign},}" if isinstance(value, int) else f"{value:{sign}.6f}"


def span(interval: tuple[float, float], sign: str = "") -> str:
    """Spell an interval."""
    return " to ".join(figure(end, sign) for end in interval)
