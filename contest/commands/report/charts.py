"""The report's charts, as SVG to put inside a page. Their labels are text, never formulas."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from contest.escapes import printable
from contest.results import Estimate
from contest.storage.history import Entry
from submissions.evaluation.metrics import Metric
from submissions.tables.text import counted

Data = ParamSpec("Data")

_BLUE, _ORANGE, _GREEN, _GREY, _INK = "#2563eb", "#d97706", "#0f9d76", "#8792a2", "#1c2433"
FATE_COLOURS = ("#2460e6", "#be185d", "#f5b544", "#5cc8a8", "#b9a6e8", "#d5dae2")
_GRID = "#e9ecf1"
# These follow the page's light or dark theme.
_THEMED = {_INK: "var(--ink)", _GRID: "var(--line)", _BLUE: "rgb(var(--blue))"}
_LONGEST_LABEL = 26
_FEWEST_JUDGED = 20
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "DejaVu Sans",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5ccd6",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": _GRID,
    "legend.frameon": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}


def _chart[**Data](draw: Callable[Concatenate[Axes, Data], None]) -> Callable[Data, Markup]:
    """Give `draw` its axes, and return the picture. It is narrow, to stay legible on a phone."""

    @wraps(draw)
    def drawn(*data: Data.args, **more: Data.kwargs) -> Markup:
        settings: Any = ["default", _STYLE | {"svg.hashsalt": draw.__name__}]
        with style.context(settings), warnings.catch_warnings():
            # The browser draws the text, with fonts that matplotlib may lack.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure, file = Figure((4.8, 2.9), layout="constrained"), io.StringIO()
            draw(figure.add_subplot(), *data, **more)
            figure.savefig(file, format="svg", transparent=True)
        found = re.search(r'(viewBox="[^"]*").*?</metadata>(.*)', file.getvalue(), re.DOTALL)
        assert found
        # Group ids repeat from chart to chart, and nothing refers to them.
        body = re.sub(r'<g id="[^"]*"', "<g", found[2])
        for colour, name in _THEMED.items():
            body = re.sub(f"(fill|stroke): {colour}", rf"\1: {name}", body)
        return Markup(f'<svg role="img" {found[1]}>{body}')

    return drawn


def _label(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str], columns: int) -> None:
    names = [_label(each) for each in labels]
    axes.figure.legend(handles, names, loc="outside upper center", ncols=columns)


def _rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [_label(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.spines["left"].set_visible(False)


@_chart
def estimates(axes: Axes, groups: Mapping[str, Estimate], metric: str) -> None:
    """Each group's estimate and interval, beside its best source and its ceiling."""
    counts, marks = Metric.parse(metric).is_count, {}
    # A handful of users has an interval so wide that it would squeeze the others.
    groups = {n: each for n, each in groups.items() if each.judged >= _FEWEST_JUDGED or n == "all"}
    for row, each in enumerate(groups.values()):
        unit = max(each.targets, 1) if counts else 1
        if each.interval:
            axes.plot(np.divide(each.interval, unit), [row, row], color=_BLUE, lw=5, alpha=0.25)
        for name, value, marker, colour in (
            (
                "best " + ("model" if Metric.parse(metric).is_rating else "source"),
                each.best_source_score,
                "D",
                _ORANGE,
            ),
            ("estimate", each.estimate, "o", _BLUE),
            ("ceiling", each.ceiling, "s", _GREY),
        ):
            if value is not None:
                (marks[name],) = axes.plot(value / unit, row, marker, color=colour, ms=6)
    _rows(axes, list(groups))
    axes.set_xlabel(f"{metric} for each target" if counts else metric)
    axes.grid(axis="x")
    _legend(axes, list(marks.values()), list(marks), 3)


@_chart
def recall_by_depth(axes: Axes, curves: Mapping[str, Sequence[float]], k: int) -> None:
    """The share of the answers within each depth, with the list's length marked."""
    lines = [
        axes.plot(np.arange(len(own)) + 1, own, color=colour, lw=2.4 if colour == _BLUE else 1.4)[0]
        for own, colour in zip(curves.values(), (_BLUE, _GREY, _ORANGE, _GREEN), strict=False)
    ]
    deepest = max(2, *map(len, curves.values()))
    usual = (step * 10**power for power in range(5) for step in (1, 3))
    ticks = [k, *(each for each in usual if each <= deepest and not 0.6 < each / k < 1.6)]
    axes.set(xscale="log", xlim=(1, deepest), ylim=(0, None), xlabel="list depth", ylabel="recall")
    axes.set_xticks(ticks, [f"k = {k}", *map(str, ticks[1:])])
    axes.axvline(k, color=_INK, lw=0.8, ls=":")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    _legend(axes, lines, list(curves), 2)


@_chart
def fates(axes: Axes, groups: Mapping[str, Mapping[str, float]], lists: Mapping[str, int]) -> None:
    """One bar for each group, split by what became of its answers."""
    shares = np.array([list(own.values()) for own in groups.values()])
    starts = shares.cumsum(axis=1) - shares
    for own, start, colour in zip(shares.T, starts.T, FATE_COLOURS, strict=True):
        bars = axes.barh(range(len(groups)), own, 0.7, start, color=colour)
        texts = [f"{share:.0%}" if share >= 0.08 else "" for share in own]
        ink = "white" if colour in FATE_COLOURS[:2] else "#111111"
        axes.bar_label(bars, texts, label_type="center", color=ink)
    _rows(axes, [f"{name}, {counted(lists[name], 'list')}" for name in groups])
    axes.set(xlim=(0, 1), xlabel="share of the hidden answers")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


@_chart
def errors(axes: Axes, models: Mapping[str, Mapping[str, float]], blend: str) -> None:
    """Each model's RMSE over all groups."""
    values = [own["all"] for own in models.values()]
    axes.scatter(values, range(len(models)), c=[_BLUE if n == blend else _GREY for n in models])
    _rows(axes, list(models))
    axes.set_xlabel("rmse (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid()


@_chart
def history(axes: Axes, entries: Sequence[Entry], metric: str) -> None:
    """Each submission's estimate and interval, and its score on the leaderboard."""
    numbers, marks = [each.id for each in entries], {}
    for each in entries:
        if each.interval:
            axes.plot([each.id] * 2, each.interval, color=_BLUE, lw=5, alpha=0.25)
    for name, marker, colour in (("estimate", "o-", _BLUE), ("leaderboard", "D--", _ORANGE)):
        known = {each.id: value for each in entries if (value := getattr(each, name)) is not None}
        if known:
            (marks[name],) = axes.plot(
                list(known), list(known.values()), marker, color=colour, lw=1
            )
    axes.set(xlim=(min(numbers) - 0.5, max(numbers) + 0.5), xlabel="submission", ylabel=metric)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    _legend(axes, list(marks.values()), list(marks), 2)
