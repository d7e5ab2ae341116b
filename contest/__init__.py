"""From a contest's files to a submission, an estimate of its score, and the reasons."""

# Lazy, so that the command line starts without pandas.
lazy from contest.api import ContestError, Progress, RunOptions, Table, Workbench

__all__ = ["ContestError", "Progress", "RunOptions", "Table", "Workbench"]
