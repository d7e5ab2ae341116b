"""`contest init`: a first contest.toml from a folder of files."""

__lazy_modules__ = ["contest.commands.init"]

import shlex
from pathlib import Path

import click

from contest.cli import options
from contest.cli.terminal import echo, print_json
from contest.commands.init import write_config


def _known(context: click.Context, option: click.Parameter, encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise click.BadParameter("is not an encoding. Try utf-8, cp1252 or utf-16.") from None
    return encoding


@click.command("init")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--encoding", default="utf-8", callback=_known, help="Of the files, such as cp1252.")
@click.option("--user", help="The column of users, where its name does not say so.")
@click.option("--item", help="The column of items, likewise.")
@options.out
@options.as_json
def command(folder: Path, encoding: str, out: Path, as_json: bool, **named: str | None) -> None:
    """Look at a folder of contest files and write a commented contest.toml."""
    path, draft = write_config(folder, out, encoding, again=False, **named)
    if as_json:
        found = {"guesses": draft.guesses(), "unknown": draft.unknown, "unused": draft.unused}
        print_json({"config": str(path), **found})
        return
    echo(draft.render())
    echo(f"Wrote {click.format_filename(path)}. Check its guesses, then run:")
    blend = shlex.join(["contest", "blend", "--config", path.as_posix(), "--out", out.as_posix()])
    echo(f"  {click.format_filename(blend)}")
