"""Write a report as one HTML file that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from contest.commands.explain import unseen
from contest.commands.explain.display import headline, sections
from contest.commands.explain.results import ListExplanation, RatingExplanation
from contest.commands.report import charts, meanings
from contest.commands.report.content import BLEND, MOST_TARGETS_SHOWN, Report
from contest.errors import ContestError
from contest.escapes import printable
from contest.pipeline.job import Job
from contest.results import BlendResult
from contest.storage.foreign_files import keeping_foreign
from contest.storage.workspace import is_among, replacing
from submissions.evaluation.metrics import Metric
from submissions.tables.text import counted

_MOST_HISTORY = 30
_LONGEST_TEXT = 300


def _brief(value: Any) -> Any:
    """Cut the texts in nested rows short, since a name can be a whole description."""
    if not isinstance(value, str):
        return [_brief(each) for each in value]
    return printable(value if len(value) <= _LONGEST_TEXT else value[:_LONGEST_TEXT] + "…")


def _explorer(users: Sequence[ListExplanation | RatingExplanation]) -> list[Any]:
    return [
        _brief([user.subject[1], user.group, headline(user), sections(user, _MOST_HISTORY)])
        for user in sorted(users, key=lambda each: (len(each.subject[1]), each.subject))
    ]


def _weights(summary: BlendResult) -> dict[str, dict[str, float]]:
    """Return each weighted signal's or model's weight by group, the heaviest first."""
    groups = {group: each.weights for group, each in summary.groups.items() if each.weights}
    names = dict.fromkeys(name for own in groups.values() for name in own if own[name])
    rows = {name: {group: own.get(name, 0.0) for group, own in groups.items()} for name in names}
    return dict(sorted(rows.items(), key=lambda row: -max(map(abs, row[1].values()))))


def render(report: Report, notes: Sequence[str] = ()) -> str:
    """Return the page."""
    summary, metric = report.summary, Metric.parse(report.summary.metric)

    def figure(value: float | None, sign: str = "") -> str:
        return (
            "-" if value is None else format(value, sign + ("z,.0f" if metric.is_count else "z.4f"))
        )

    pages = Environment(
        loader=PackageLoader("contest.commands.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    pages.filters |= {"figure": figure, "percent": "{:.1%}".format, "counted": counted}
    return pages.get_template("page.html").render(
        report=report,
        summary=summary,
        groups={**summary.groups, "all": summary},
        is_rating=metric.is_rating,
        lower_is_better=metric.sign < 0,
        meanings=meanings,
        entries=[each for each in report.history if each.metric == summary.metric],
        weights=_weights(summary),
        notes=notes,
        charts=charts,
        explorer=_explorer(report.users),
        blend=BLEND,
        most_targets=MOST_TARGETS_SHOWN,
        unseen=unseen,
    )


def write_report(job: Job, report: Report, notes: Sequence[str] = ()) -> Path:
    """Write `report.html` in the job's output folder, with these notes at its top."""
    contest, path = job.contest, job.workspace.out / "report.html"
    taken = (*contest.input_paths, job.workspace.out / contest.config.submission.file)
    if is_among(path, taken):
        raise ContestError(f"{path}: is an input or the submission. Rename that file.")
    with (
        keeping_foreign(job.workspace, job.progress, path),
        replacing(path, durable=False) as temporary,
    ):
        temporary.write_bytes(render(report, notes).encode(errors="replace"))
    return path
