"""`contest init`: a first contest.toml from a folder of files."""

from pathlib import Path

import click

from contest.cli import options
from contest.cli.terminal import print_json


@click.command("init")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.out
@options.as_json
def command(folder: Path, out: Path, as_json: bool) -> None:
    """Look at a folder of contest files and write a commented contest.toml."""
    from contest.init import write_config

    path, draft = write_config(folder, out)
    if as_json:
        found = {"guesses": draft.guesses(), "unknown": draft.unknown, "unused": draft.unused}
        print_json({"config": str(path), **found})
        return
    click.echo(draft.render())
    click.echo(f"Wrote {path}. Check its guesses, then run `contest blend` with it as --config.")
