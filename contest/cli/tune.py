"""`contest tune`."""

__lazy_modules__ = [
    "contest.cli.jobs",
    "contest.commands.tune.budget",
    "contest.commands.tune.result",
    "contest.config",
    "contest.pipeline.flow",
    "contest.run_options",
    "contest.storage",
    "contest.storage.workspace",
]

import json
from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import Any

import click

from contest.cli import options
from contest.cli.jobs import figure
from contest.cli.stopping import resumable
from contest.cli.terminal import TerminalProgress, echo, print_json, print_table
from contest.commands.tune.budget import Budget
from contest.commands.tune.result import TuneResult
from contest.config import load_config
from contest.extras import require_optuna
from contest.pipeline.flow import open_job
from contest.run_options import RunOptions
from contest.storage import tuned as store
from contest.storage.workspace import Workspace


@click.command("tune")
@click.argument("sources", nargs=-1)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 1e6, min_open=True),
    help="The time for the whole command.  [default: 10, or no limit with --trials]",
)
@click.option("--trials", type=click.IntRange(min=1), help="Stop after this many more trials.")
@click.option("--show", is_flag=True, help="Only print the tuned settings, as TOML.")
@click.option("--forget", is_flag=True, help="Only drop the tuned settings and the trials.")
@options.for_jobs
def command(
    sources: tuple[str, ...],
    minutes: float | None,
    trials: int | None,
    show: bool,
    forget: bool,
    config_path: Path,
    out: Path,
    as_json: bool,
    **job_options: Any,
) -> None:
    """Search for better settings of SOURCES, or of all.

    Those that also win on users they were not tuned on are stored, and later commands use them.
    Stop it at any time: the next run goes on from there.
    """
    budget = Budget(minutes, trials)

    if minutes and isnan(minutes):
        raise click.UsageError("--minutes must be a number.")
    if show + forget + bool(minutes or trials) > 1:
        raise click.UsageError("--show and --forget do not search. Give either one on its own.")
    config, workspace, progress = load_config(config_path), Workspace(out), TerminalProgress()
    result: dict[str, Any] = {}
    if forget:
        result["forgotten"] = store.forget(config, workspace, sources)
        if not as_json:
            echo(f"Dropped the tuned settings of: {', '.join(result['forgotten']) or 'none'}.")
    elif not show:
        require_optuna()
        from contest.commands.tune.tuner import tune  # which imports it

        run_options = RunOptions(**job_options)
        with (
            resumable("The trials so far are kept"),
            open_job(config_path, out, run_options, progress) as job,
        ):
            found = tune(job, config, budget, run_options.seed, sources)
        result = asdict(found)
        if not as_json:
            _print_search(found)
    tuned = store.tuned_settings(config, workspace, progress)
    if show and sources:
        tuned = {name: values for name, values in tuned.items() if name in sources}
    if as_json:
        print_json(result | {"settings": tuned, "notes": progress.notes})
    else:
        _print_settings(tuned)


def _print_search(result: TuneResult) -> None:
    if not result.sources:
        return
    print_table(
        ("source", "trials", "loss saved", "95% interval", "kept", "best settings"),
        (
            (
                each.name,
                str(each.trials),
                "-" if each.gain is None else f"{each.gain:.2%}",
                " to ".join(f"{end:.2%}" for end in each.interval or ()) or "-",
                "yes" if each.kept else "no",
                ", ".join(f"{name} {value}" for name, value in each.settings.items()) or "-",
            )
            for each in result.sources
        ),
    )
    before, after = (figure(each, result.metric) for each in (result.before, result.after))
    echo(
        f"On {result.judged:,} users that it was not tuned on, a linear blend has {result.metric} "
        f"{before} before and {after} after.\n"
    )


def _print_settings(tuned: dict[str, dict[str, Any]]) -> None:
    echo("# Tuned settings, which `blend` uses" if tuned else "# No tuned settings are in use")
    for name, values in tuned.items():
        echo(f"[sources.{name}]")
        for key, value in values.items():
            echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
