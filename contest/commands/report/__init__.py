"""One offline page about the stored blend."""

from contest.commands.report.content import Report, build_report
from contest.commands.report.page import write_report

__all__ = ["Report", "build_report", "write_report"]
