"""The Python API, for notebooks and scripts. Import its names from `contest`."""

from contest.api.frames import Table
from contest.api.workbench import Workbench
from contest.errors import ContestError
from contest.progress import Progress
from contest.run_options import RunOptions

__all__ = ["ContestError", "Progress", "RunOptions", "Table", "Workbench"]
