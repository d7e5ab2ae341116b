"""How to run a job, as opposed to what the contest is."""

from dataclasses import dataclass, field

from contest.errors import ContestError
from contest.machine import usable_cores


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Only `seed`, `quick` and `best` can change a result."""

    seed: int = 0
    quick: bool = False
    best: bool = False
    threads: int = field(default_factory=usable_cores)
    memory: float | None = None  # in GB
    scheduler: str | None = None  # a Dask scheduler's address
    tasks: int | None = None  # set where memory allows fewer at once than there are threads

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**31):
            raise ContestError(f"seed must be a whole number below 2**31, got {self.seed!r}.")
        if not (isinstance(self.threads, int) and self.threads > 0):
            raise ContestError(f"threads must be a whole number above 0, got {self.threads!r}.")
        if self.quick and self.best:
            raise ContestError("--quick saves time and --best spends it. Give one of them.")
        if self.memory is not None and not self.memory > 0:
            raise ContestError(f"memory must be a number of GB above 0, got {self.memory}.")

    @property
    def effort(self) -> str:
        """The option that sets it, or nothing for the default."""
        return "quick" if self.quick else "best" if self.best else ""

    @property
    def at_once(self) -> int:
        """How many fits or blocks run side by side."""
        return self.tasks or self.threads
