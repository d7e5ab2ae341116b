"""Read what became of a trial's users, and compare the arms."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from contest.errors import ContestError
from contest.progress import Progress
from extra_data.cells import unguard
from submissions.evaluation.significance import difference_interval
from submissions.formats.roles import find_role
from submissions.formats.sniff import TITLE_LINES
from submissions.tables.delimited import read_delimited
from submissions.tables.header import Header, plain_name, possible_headers
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Table
from submissions.tables.text import counted, first_lines, shown

ARMS = ("old", "new")


@dataclass(frozen=True, kw_only=True)
class ArmComparison:
    """The arms' mean outcomes. `verdict` is `higher`, `lower` or `too small to tell`."""

    measured: dict[str, int]  # users with an outcome, by arm
    means: dict[str, float | None]
    difference: float | None  # new minus old
    interval: tuple[float, float] | None  # 95%
    verdict: str


def read_outcomes(
    path: Path, column: str | None, is_new: dict[str, bool]
) -> list[tuple[str, float]]:
    """Return (user, number) for each row that has a number. Any arms stated must be these."""
    header = _header(path, column)
    arm = next((name for name in header.names if plain_name(name) == "arm"), None)
    user = find_role(header.names, "user") or header.names[0]
    others = [column] if column else [name for name in header.names if name not in (user, arm, "")]
    if len(others) != 1 or others == [user]:
        raise ContestError(
            f"{path}, line {header.line}: cannot tell which of "
            f"{', '.join(map(shown, header.names))} is the outcome. Name it with --outcome."
        )
    wanted = [user, *others, *filter(None, [arm])]
    table = Table.collect(wanted, read_delimited(path, header, wanted))
    values, users = parse_numbers(table, others[0]), table.filled(user).cells().to_pylist()
    if arm:  # a copy of the list of arms, which spells its ids as that list does
        users = list(map(unguard, users))
        stated = (cell.lower() for cell in table[arm].cells().to_pylist())
        swapped = [
            one in is_new and said == ARMS[not is_new[one]]
            for one, said in zip(users, stated, strict=True)
        ]
        problem = "is not this user's arm. Give the --share and --salt that started the trial."
        table.refuse(arm, np.array(swapped, bool), problem)
    return [pair for pair in zip(users, values.tolist(), strict=True) if not np.isnan(pair[1])]


def _header(path: Path, column: str | None) -> Header:
    readings = [each for each in possible_headers(first_lines(path)) if any(each.names[1:])]
    if not readings:
        raise ContestError(f"{path}, line 1: needs a user and a number, as in `user,churned`.")
    # In `7;3,5` the comma is a decimal mark.
    readings.sort(key=lambda each: (each.line, each.separator in ", "))
    named = (
        each
        for each in readings
        if each.separator != " " and each.line <= TITLE_LINES and find_role(each.names, "user")
    )
    header = next(named, readings[0])
    if not any(header.names[2:]) and not column and not any(map(str.isalpha, header.names[1])):
        return Header(("user", "outcome", *header.names[2:]), header.separator, header.line - 1)
    return header


def compare_arms(
    outcomes: list[tuple[str, float]], is_new: dict[str, bool], progress: Progress
) -> ArmComparison:
    """Compare the arms' means. A user with several outcomes counts once."""
    by_user = defaultdict(list)
    for user, value in outcomes:
        by_user[user].append(value)
    strangers = by_user.keys() - is_new.keys()
    if len(strangers) == len(by_user):
        raise ContestError("--outcomes has no number for any user of the trial. Check its ids.")
    if strangers:
        progress.note(
            f"Outcomes of {counted(len(strangers), 'user')} outside the trial are left out, such "
            f"as {shown(min(strangers))}."
        )
    if len(by_user) < len(outcomes):
        progress.note("A user with several outcomes counts once, with their mean.")
    old, new = (
        np.array([sum(own) / len(own) for user, own in by_user.items() if is_new.get(user) is arm])
        for arm in (False, True)
    )
    interval, verdict = difference_interval(new, old), "too small to tell"
    if interval and (interval[0] > 0 or interval[1] < 0):
        verdict = "higher" if interval[0] > 0 else "lower"
    arms = dict(zip(ARMS, (old, new), strict=True))
    return ArmComparison(
        measured={arm: len(values) for arm, values in arms.items()},
        means={arm: float(values.mean()) if len(values) else None for arm, values in arms.items()},
        difference=float(new.mean() - old.mean()) if len(new) and len(old) else None,
        interval=interval,
        verdict=verdict,
    )
