"""Progress bars and the report, as a notebook or a script shows them."""

import logging
import sys
from collections.abc import Iterable, Iterator
from html import escape
from os import PathLike
from pathlib import Path
from time import monotonic

from contest.cli.terminal import TerminalProgress
from contest.escapes import printable
from contest.progress import Progress

_SECONDS_BETWEEN_DRAWS = 0.25


class UsualProgress(Progress):
    """Draws bars in a notebook or on a terminal, and logs notes as warnings."""

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        if hasattr(shell, "kernel"):
            return _in_notebook(steps, label, total)
        return TerminalProgress().track(steps, label, total) if sys.stderr.isatty() else iter(steps)

    def note(self, message: str) -> None:
        logging.getLogger("contest").warning(printable(message))


def _in_notebook[Step](steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
    """Plain HTML needs no widgets, which hosted notebooks have in versions of their own."""
    from IPython.display import display

    started = drawn = monotonic()

    def bar(done: int) -> dict[str, str]:
        text = f"{label}: {done}/{total}, {monotonic() - started:.0f} s"
        html = f'<progress value="{done}" max="{total}"></progress> {escape(text)}'
        return {"text/plain": printable(text), "text/html": html}

    shown, done = display(bar(0), raw=True, display_id=True), 0
    try:
        for step in steps:
            yield step
            done += 1
            if monotonic() - drawn > _SECONDS_BETWEEN_DRAWS:
                shown.update(bar(done), raw=True)
                drawn = monotonic()
    finally:
        shown.update(bar(done), raw=True)


class ReportPath(Path):
    """The path of a report, which a notebook shows in a frame that cannot reach the notebook."""

    def with_segments(self, *segments: str | PathLike[str]) -> Path:  # type: ignore[override]
        return Path(*segments)

    def _repr_html_(self) -> str:
        # Without the base, a link to a section would load the notebook's own address.
        page = self.read_text("utf-8").replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="contest report" sandbox="allow-scripts" width="100%" height="800" '
            f'style="border: 0" srcdoc="{escape(page)}"></iframe>'
        )
