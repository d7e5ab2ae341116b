"""`contest score`: a submission's score on a key."""

__lazy_modules__ = ["contest.evaluation.inputs", "contest.evaluation.score"]

from pathlib import Path
from typing import Any

import click

from contest.cli import judging, options
from contest.cli.judging import figure
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.evaluation.inputs import ListInputs, choose_metric
from contest.evaluation.score import score_file
from contest.storage.workspace import Workspace


@click.command("score")
@click.argument("file", type=judging.FILE)
@judging.key
@judging.metric
@judging.false_positives
@judging.lists
@options.config
@options.out
@options.as_json
def command(
    file: Path,
    key: Path,
    metric: str | None,
    threshold: float | None,
    cost: float,
    lists: bool,
    config_path: Path,
    out: Path,
    as_json: bool,
    **conventions: str | None,
) -> None:
    """Score a submission in any format against a key.

    With --metric no config is needed. If there is one, its conventions and layout are used.
    """
    config, progress = judging.optional_config(config_path), TerminalProgress()
    measure = choose_metric(metric, config, key, **conventions)
    inputs = ListInputs(config, Workspace(out), lists)
    result = score_file(file, key, measure, inputs, progress, threshold, cost)
    if as_json:
        print_json(result | {"notes": progress.notes})
    else:
        echo("\n".join(_lines(result)))


def _lines(result: dict[str, Any]) -> list[str]:
    unit = next(name for name in ("rows", "requests", "users") if name in result)
    over = f"{result[unit]:,} {unit.replace('rows', 'ratings')}"
    lines = [f"{result['metric']} = {figure(result['score'])} over {over}"]
    parts = result.get("objectives", {}) | result["usage"]
    lines += [f"  {part}: {figure(score)}" for part, score in parts.items()]
    lines.append(result["convention"])
    if result.get("missing_users"):
        lines.append(f"Key users with no row, who score 0: {result['missing_users']:,}")
    if result.get("other_users"):
        lines.append(f"Submitted users not in the key, and not scored: {result['other_users']:,}")
    if "rows" in result:
        precision = "none" if result["precision"] is None else figure(result["precision"])
        lines += [
            f"RMSE {figure(result['rmse'])}, MAE {figure(result['mae'])}",
            f"Predicted above {result['threshold']:g}: {result['recommended']:,}, "
            f"precision {precision}",
            f"False positives: {result['false_positives']:,}, costing {result['cost']:,.10g}",
        ]
    return lines
