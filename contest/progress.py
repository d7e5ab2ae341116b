"""How long steps tell a front end what they are doing, without printing anything themselves."""

from collections.abc import Iterable, Iterator


class Progress:
    """Reports nothing. The command line overrides both methods."""

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        """Yield `steps`, showing how many of `total` are done."""
        yield from steps

    def note(self, message: str) -> None:
        """Tell the user something that they should know about this run."""
