"""`contest fuse`: several finished submissions into one."""

__lazy_modules__ = [
    "contest.commands.fuse.fuse",
    "contest.commands.fuse.result",
    "contest.evaluation.inputs",
    "submissions.tables.text",
]

from dataclasses import asdict
from pathlib import Path

import click

from contest.cli import judging, options
from contest.cli.judging import figure, span
from contest.cli.terminal import TerminalProgress, echo, print_json, print_table
from contest.commands.fuse.fuse import fuse
from contest.commands.fuse.result import FuseResult
from contest.evaluation.inputs import choose_metric
from contest.run_options import RunOptions
from contest.storage.workspace import Workspace
from submissions.tables.text import counted


def _numbers(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


@click.command("fuse")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=judging.ENTRY)
@click.option("--output", required=True, type=judging.FILE, help="The file to write.")
@click.option("--key", type=judging.FILE, help="Some users' right answers, to learn from.")
@click.option("--weights", type=_numbers, metavar="W,W", help="Each file's weight, such as 2,1,1.")
@judging.metric
@judging.lists
@options.config
@options.out
@options.seed
@options.threads
@options.as_json
def command(
    files: tuple[Path, ...],
    output: Path,
    key: Path | None,
    weights: list[float] | None,
    metric: str | None,
    lists: bool,
    config_path: Path,
    out: Path,
    seed: int,
    threads: int,
    as_json: bool,
    **conventions: str | None,
) -> None:
    """Blend finished submissions, scored lists or predicted ratings into one submission.

    No config is needed. If there is one, its format, rules and features are used. A FILE may
    be an id of the history or a teammate's --out folder; those need no key to be weighed.
    """
    config, progress = judging.optional_config(config_path), TerminalProgress()
    measure = None
    if metric or config or any(conventions.values()):
        measure = choose_metric(metric, config, key, **conventions)
    how = RunOptions(seed=seed, threads=threads)
    result = fuse(
        files,
        output,
        key,
        measure,
        config,
        Workspace(out),
        how,
        progress,
        lists=lists,
        weights=weights,
    )
    if as_json:
        figures = asdict(result)
        judged = figures.pop("validation") or {"estimate": None, "interval": None}
        print_json(figures | judged | {"notes": progress.notes})
    else:
        _show(result)


def _show(result: FuseResult) -> None:
    found = result.validation
    print_table(
        ["entry", "weight without a key", *[result.metric] * bool(found), "near-copy of"],
        [
            [
                str(entry.file),
                f"{entry.weight:.3f}",
                *([] if entry.score is None else [figure(entry.score)]),
                ", ".join(path.name for path in entry.near_copies),
            ]
            for entry in result.entries
        ],
    )
    if found:
        how = f"plain {result.method}" if result.method in ("vote", "mean") else "cross-validated"
        whose = "hold-outs'" if result.method == "hold-outs" else "key's"
        best = found.best_entry_score
        share = f", or {found.gain / best:+.1%}" if best else ""
        echo(
            f"{result.metric} on the {whose} {found.judged:,} users, with 95% intervals:\n"
            f"  fused, {how}: {figure(found.estimate)} ({span(found.interval)})\n"
            f"  best entry, {found.best_entry.name}: {figure(best)} "
            f"({span(found.best_entry_interval)})\n"
            f"  difference: {figure(found.gain, '+')} ({span(found.gain_interval, '+')}){share}"
        )
    echo(f"Wrote {counted(result.rows, 'row')} to {result.output}.")
