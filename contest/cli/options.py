"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path

import click

from contest.machine import usable_cores


def _gigabytes(size: str) -> float:
    found = re.fullmatch(r"(\d+(?:[.,]\d{1,2})?) *(?:([MGT])(i?)B?)?", size.strip(), re.IGNORECASE)
    if not found:
        raise click.BadParameter(f"{size!r} is not a size. Write it like 8GB, 1.5GB or 500MB.")
    unit = (1024 if found[3] else 1000) ** "BKMGT".index((found[2] or "G").upper())
    return float(found[1].replace(",", ".")) * unit / 1e9


config = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="contest.toml",
    show_default=True,
    help="The contest's description. Its input paths are relative to it.",
)
out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The only folder that is written to.  [default: the current folder]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Seeds every random draw."
)
threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=usable_cores,
    help="Threads to use; the result is the same for any number.  [default: all usable cores]",
)
memory = click.option(
    "--memory",
    type=_gigabytes,
    metavar="SIZE",
    help="Such as 8GB. Stays under it, with the same result, or stops before any work.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run the blocks on the Dask cluster at this address, such as tcp://HOST:8786.",
)
quick = click.option(
    "--quick", is_flag=True, help="Fewer hold-outs, candidates and trees, for trying an idea."
)
all_users = click.option(
    "--all-users", is_flag=True, help="Write candidates for every target, even past 200,000."
)


def for_jobs(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a command that runs a contest's sources."""
    for option in (as_json, threads, seed, out, config):
        command = option(command)
    return command


def for_whole_jobs(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a command that asks every source about every target."""
    return for_jobs(memory(scheduler(command)))
