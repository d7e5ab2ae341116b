"""`contest score`: a submission's score on a key."""

import math
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from contest.cli import options
from contest.cli.terminal import TerminalProgress, print_json
from contest.workspace import Workspace

FILE = click.Path(dir_okay=False, path_type=Path)
lists_option = click.option(
    "--lists", is_flag=True, help="Read a file with no header as lists, even if it looks otherwise."
)


def _finite(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("must be a finite number")
    return value


@click.command("score")
@click.argument("file", type=FILE)
@click.option("--key", required=True, type=FILE, help="The right answers.")
@click.option("--metric", help="Such as map@12, hits@10, rmse or mae.  [default: the config's]")
@click.option("--denominator", help="For map and recall: capped (at k) or all.")
@click.option("--average", help="users (the mean of their scores) or pooled.")
@click.option("--empty-users", help="For users with no answer: skip or zero.")
@click.option(
    "--threshold",
    type=float,
    callback=_finite,
    help="Ratings above it are recommended.  [default: 3.5 of five stars]",
)
@click.option(
    "--cost",
    type=click.FloatRange(0, 1e100),
    callback=_finite,
    default=1.0,
    help="The cost of a false positive.  [default: 1]",
)
@lists_option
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
    from contest.judging.score import score_predictions, score_ranking
    from submissions.metrics import RATING_METRICS, Metric

    config = None
    source = click.get_current_context().get_parameter_source("config_path")
    if config_path.exists() or source != ParameterSource.DEFAULT:
        from contest.config import load_config

        config = load_config(config_path)
    name = (metric or (config.metric if config else "")).strip().lower()
    if not name:
        raise click.UsageError("Give --metric (such as map@12), or --config with a contest.toml.")
    progress = TerminalProgress()
    if name in RATING_METRICS:
        result = score_predictions(file, key, name, config, threshold, cost)
    else:
        chosen = dict(config.scoring) if config else {}
        chosen |= {setting: value for setting, value in conventions.items() if value}
        try:
            measure = Metric.parse(name, **chosen)
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None
        ranking = None if config and config.is_rating else config
        result = score_ranking(file, key, measure, ranking, Workspace(out), progress, lists=lists)
    if as_json:
        print_json(result | {"notes": progress.notes})
    else:
        click.echo("\n".join(_lines(result)))


def _figure(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.6f}"


def _lines(result: dict[str, Any]) -> list[str]:
    over = f"{result['rows']:,} ratings" if "rows" in result else f"{result['users']:,} users"
    lines = [f"{result['metric']} = {_figure(result['score'])} over {over}"]
    lines += [f"  {part}: {_figure(score)}" for part, score in result["usage"].items()]
    lines.append(result["convention"])
    if result.get("missing_users"):
        lines.append(f"Key users with no row, who score 0: {result['missing_users']:,}")
    if result.get("other_users"):
        lines.append(f"Submitted users not in the key, and not scored: {result['other_users']:,}")
    if "rows" in result:
        precision = "none" if result["precision"] is None else _figure(result["precision"])
        lines += [
            f"RMSE {_figure(result['rmse'])}, MAE {_figure(result['mae'])}",
            f"Predicted above {result['threshold']:g}: {result['recommended']:,}, "
            f"precision {precision}",
            f"False positives: {result['false_positives']:,}, costing {result['cost']:,.10g}",
        ]
    return lines
