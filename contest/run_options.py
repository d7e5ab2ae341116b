"""How to run a job, as opposed to what the contest is."""

import os
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Only `seed` and `quick` can change a result."""

    seed: int = 0
    quick: bool = False
    threads: int = os.cpu_count() or 1
