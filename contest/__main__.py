"""Lets `python -m contest` stand in for the command."""

from contest.cli import main

main(prog_name="contest")
