"""Tell a person how a fetch is going. Importing this loads no library."""

__lazy_modules__ = ["extra_data.limits", "extra_data.plan", "submissions.tables.text"]

from collections.abc import Iterator

from contest.progress import Progress
from extra_data.limits import Quota
from extra_data.observer import Observer
from extra_data.plan import RequestBudget
from submissions.tables.text import counted


class FetchProgress(Observer):
    """Gives the estimate and each wait as notes, and a bar for each stage."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._steps: Iterator[int] = iter(())

    def say(self, message: str) -> None:
        """Show a line."""
        self._progress.note(message)

    def planned(self, estimate: RequestBudget, has_token: bool) -> None:
        if not estimate.requests:
            self.say("Nothing to ask for: 0 requests.")
            return
        self.say(
            f"{counted(estimate.repos, 'repo')} to ask about: about "
            f"{counted(estimate.requests, 'request')} and {_span(estimate.seconds)} at "
            "GitHub's usual quota."
        )
        if not has_token:
            self.say("Without GITHUB_TOKEN that quota is 60 requests an hour. Set it to go faster.")

    def stage(self, label: str, total: int) -> None:
        self._steps = self._progress.track(range(total), label, total)
        next(self._steps, None)  # a step counts as done once the next is asked for

    def advance(self, quota: Quota | None) -> None:
        next(self._steps, None)

    def waiting(self, seconds: float, reason: str) -> None:
        self.say(f"Waiting {_span(seconds)} because of {reason}.")

    def close(self) -> None:
        """Leave the bar as it stands."""
        self._steps = iter(())


def _span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
