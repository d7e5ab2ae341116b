"""Open a job for a command, and print what it returns."""

__lazy_modules__ = [
    "contest.commands.export.folder",
    "contest.pipeline.flow",
    "contest.pipeline.job",
    "submissions.evaluation.metrics",
    "submissions.tables.text",
]

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any

from blending.validation.result import Estimate
from contest.cli.terminal import TerminalProgress, echo, print_json, print_table
from contest.commands.export.folder import Exported
from contest.pipeline.flow import open_job
from contest.pipeline.job import Job
from contest.results import BlendResult, Change, SourcesResult
from contest.run_options import RunOptions
from submissions.evaluation.metrics import Metric
from submissions.tables.text import counted

type Result = SourcesResult | BlendResult | Exported


def run_job(action: Callable[[Job], Result], **options: Any) -> None:
    """Do `action` on the open contest and print its result."""

    def command(*where: Any) -> Result:
        with open_job(*where) as job:
            return action(job)

    run_and_print(command, **options)


def run_and_print(
    command: Callable[..., Result], config_path: Path, out: Path, as_json: bool, **options: Any
) -> None:
    """Call `command` with the arguments of `open_job`, and print its result."""
    progress = TerminalProgress()
    result = command(config_path, out, RunOptions(**options), progress)
    if as_json:
        print_json(asdict(result) | {"notes": progress.notes})
    else:
        print_result(result)


def print_result(result: Result) -> None:
    """Print a result for people."""
    if isinstance(result, SourcesResult):
        _print_sources(result)
    elif isinstance(result, BlendResult):
        _print_blend(result)
    else:
        print_table(("file", "rows"), ((name, f"{n:,}") for name, n in result.rows.items()))
        echo(f"Wrote them to {result.folder}")


def figure(value: float | None, metric: str) -> str:
    """Format a score: a count of hits as a whole number, anything else to four places."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if Metric.parse(metric).is_count else f"{value:.4f}"


def span(interval: tuple[float, float] | None, metric: str) -> str:
    """Format an interval of scores."""
    return " to ".join(figure(end, metric) for end in interval or (None,))


def as_given(score: float | None) -> str:
    """Format a leaderboard score with all of its digits."""
    return "-" if score is None else f"{score:.10g}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _print_figures(metric: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A rating contest has no candidates, so the columns about them are left out."""
    absent = ("recall", "added recall", "ceiling") if Metric.parse(metric).is_rating else ()
    shown = [title not in absent for title in header]
    print_table(list(compress(header, shown)), (list(compress(row, shown)) for row in rows))


def _print_sources(result: SourcesResult) -> None:
    _print_figures(
        result.metric,
        ("source", result.metric, "recall", "added recall", "seconds"),
        (
            (
                each.name,
                figure(each.score, result.metric),
                _percent(each.recall),
                _percent(each.added_recall),
                f"{each.seconds:.1f}",
            )
            for each in result.sources
        ),
    )
    for name, reason in result.skipped.items():
        echo(f"Skipped {name}: {reason}.")
    for folder in {each.file.parent for each in result.sources if each.file}:
        echo(f"Wrote each source's output to {folder}")


def _print_blend(result: BlendResult) -> None:
    def row(name: str, each: Estimate) -> tuple[str, ...]:
        best = f"{each.best_source or ''} {figure(each.best_source_score, result.metric)}"
        return (
            name,
            f"{each.targets:,}",
            f"{each.judged:,}",
            figure(each.estimate, result.metric),
            span(each.interval, result.metric),
            best,
            figure(each.ceiling, result.metric),
        )

    header = ("group", "targets", "judged", result.metric, "95% interval", "best source", "ceiling")
    _print_figures(
        result.metric,
        header,
        [*(row(name, each) for name, each in result.groups.items()), row("all", result)],
    )
    if result.objectives:
        echo()
        header = ("objective", *header[1:])
        _print_figures(result.metric, header, (row(*each) for each in result.objectives.items()))
    if len(result.holdouts) > 1:
        spread = ", ".join(figure(each, result.metric) for each in result.holdouts)
        echo(f"By hold-out: {spread}")
    if shifted := result.shifted:
        echo(
            f"Shifted by the leaderboard: {figure(shifted.estimate, result.metric)}, from its "
            f"gap of {shifted.gap:+.4g} to the estimates of "
            f"{counted(shifted.scores, 'past submission')}."
        )
    weighted = {name: each.weights for name, each in result.groups.items() if each.weights}
    if weighted:
        signals = dict.fromkeys(name for own in weighted.values() for name in own if own[name])
        echo()
        print_table(
            ("weight of", *weighted),
            ((name, *(f"{own.get(name, 0):.3f}" for own in weighted.values())) for name in signals),
        )
    for name, each in result.groups.items():
        pressing = [f"{step} {value:g}" for step, value in each.strengths.items() if value != 1]
        strengths = f"; strengths: {', '.join(pressing) or 'all off'}" if each.strengths else ""
        echo(f"{name}: {each.method}{strengths}")
    if any(each.weight for each in result.feedback[1:]):
        _print_mix(result)
    if result.over_default:
        echo(_against("the default blend", result.over_default, result.metric))
        if not result.best:
            echo("--best did not help on the hold-outs, so the default blend stands.")
    if previous := result.previous:
        echo(_against(f"the previous {'quick ' * previous.quick}run", previous, result.metric))
    if result.quick:
        echo("This was a quick run. Leave --quick out for the strongest submission.")
    if result.submission:
        echo(f"Wrote {result.submission} (submission {result.entry} in the history)")
    else:
        echo("Estimate only: no submission was written.")


def _print_mix(result: BlendResult) -> None:
    echo()
    print_table(
        ("mix of", "estimate", "leaderboard", "weight"),
        (
            (
                f"submission {each.entry}" if each.entry else "this blend",
                figure(each.estimate, result.metric),
                as_given(each.leaderboard),
                f"{each.weight:.3f}",
            )
            for each in result.feedback
        ),
    )
    echo("The estimate for all is the mix's, from hold-outs alone. The rest is about the blend.")


def _against(previous: str, change: Change, metric: str) -> str:
    if change.verdict == "other metric":
        return f"Cannot compare with {previous}: it was scored by another metric."
    if change.verdict == "same":
        return f"The same as {previous} on every hold-out query."
    previous += f" ({figure(change.estimate, metric)})"
    if change.interval is None:
        return (
            f"Cannot tell whether this differs from {previous}: the hold-outs differ. They change "
            "with the data, [holdout], their size, --seed and --quick."
        )
    form = "+,.1f" if Metric.parse(metric).is_count else "+.5f"
    low, high = change.interval
    verdict = {"better": "Better than", "worse": "Worse than", "noise": "Within noise of"}
    return (
        f"{verdict[change.verdict]} {previous}: {change.difference:{form}} on the same hold-out "
        f"(95% interval {low:{form}} to {high:{form}}, p = {change.p_value:.3f})."
    )
