"""`contest check`: a submission against the contest's rules."""

__lazy_modules__ = [
    "contest.config",
    "contest.evaluation.check",
    "contest.loading",
    "submissions.evaluation.rules",
]

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from contest.cli import judging, options
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.config import load_config
from contest.evaluation.check import check_submission
from contest.loading import load_contest
from contest.storage.workspace import Workspace
from submissions.evaluation.rules import Fault

_EXAMPLES = 5
_RUNS_OF_LINES = 100


@click.command("check")
@click.argument("file", type=judging.FILE)
@click.option("--all", "show_all", is_flag=True, help="Describe every fault, not five of a kind.")
@judging.lists
@options.config
@options.out
@options.threads
@options.as_json
def command(
    file: Path,
    show_all: bool,
    lists: bool,
    config_path: Path,
    out: Path,
    threads: int,
    as_json: bool,
) -> None:
    """Test a submission against the contest's rules. The status is 1 if it breaks any."""
    contest = load_contest(load_config(config_path), Workspace(out), TerminalProgress(), threads)
    faults = [
        _report(fault, len(fault.lines) if show_all else _EXAMPLES)
        for fault in check_submission(contest, file, lists=lists)
    ]
    if as_json:
        print_json({"ok": not faults, "targets": len(contest.targets), "faults": faults})
    elif faults:
        echo("\n".join(line for fault in faults for line in _lines(file, fault)))
    else:
        echo(f"{file}: no fault; all {len(contest.targets):,} targets are answered.")
    if faults:
        click.get_current_context().exit(1)


def _report(fault: Fault, n_examples: int) -> dict[str, Any]:
    lines = fault.lines.tolist()
    return {
        "rule": fault.rule,
        "count": len(lines),
        "remedy": fault.remedy,
        "lines": list(dict.fromkeys(filter(None, lines))),
        "examples": [
            {"line": line or None, "message": fault.describe(n)}
            for n, line in enumerate(lines[:n_examples])
        ],
    }


def _lines(file: Path, fault: dict[str, Any]) -> Iterator[str]:
    yield f"{fault['rule'].capitalize()} ({fault['count']:,}). {fault['remedy']}"
    for example in fault["examples"]:
        place = f", line {example['line']}" if example["line"] else ""
        yield f"  {file}{place}: {example['message']}"
    if n_more := fault["count"] - len(fault["examples"]):
        runs: list[list[int]] = []
        for line in fault["lines"]:
            if runs and line == runs[-1][1] + 1:
                runs[-1][1] = line
            else:
                runs.append([line, line])
        spelt = [str(a) if a == b else f"{a}-{b}" for a, b in runs[:_RUNS_OF_LINES]]
        spelt += ["..."] * (len(runs) > _RUNS_OF_LINES)
        where = f" Lines: {', '.join(spelt)}" if runs else ""
        yield f"  and {n_more:,} more (--all describes each).{where}"
