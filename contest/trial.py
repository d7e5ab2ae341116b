"""Give a stable share of users a new submission's answers, and compare the two arms' outcomes."""

import csv
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from contest.errors import ContestError
from contest.progress import Progress
from contest.workspace import replacing
from extra_data.cells import guard, unguard
from submissions.delimited import read_delimited
from submissions.header import Header, possible_headers
from submissions.numbers import parse_numbers
from submissions.roles import find_role
from submissions.shape import Shape, find_shape
from submissions.significance import difference_interval
from submissions.table import Table
from submissions.text import counted, first_lines, open_text, shown, suffix

ARMS = ("old", "new")


def in_new_arm(users: Iterable[str], share: float, salt: str) -> np.ndarray:
    """Choose by a hash of the salt and the id alone, so raising `share` only ever adds users."""
    hashes = (hashlib.sha256(f"{salt}\0{user}".encode()).digest()[:8] for user in users)
    return np.array([int.from_bytes(each) < share * 2**64 for each in hashes], bool)


@dataclass(frozen=True)
class Answers:
    """A submission cut into rows, each as the file spells it."""

    shape: Shape
    heading: str
    users: list[str]
    rows: list[str]

    @classmethod
    def read(cls, path: Path) -> "Answers":
        """Read a text submission in any format that starts its rows with a user."""
        shape = find_shape(path)
        if shape.format in ("parquet", "jsonl"):
            raise ContestError(f"{path}: a trial mixes text submissions. Save this one as CSV.")
        column = shape.columns.get("user")
        # In `id,rating` each row would be drawn by itself, and one user would get both models.
        if column is None or ("rating" in shape.columns and len(shape.names) < 3):
            raise shape.unclear("the users", "`user`, `item` and, for ratings, `rating`")
        table = shape.read([column])
        numbers, first = np.unique(table.lines, return_index=True)
        if not len(numbers):
            raise ContestError(f"{path}: has no rows. Check that this is the right file.")
        with open_text(path, newline="") as (file, _):
            lines = list(file)
        if not lines[-1].endswith(("\n", "\r")):
            lines[-1] += "\r\n" if lines[0].endswith("\r\n") else "\n"
        mark = "\ufeff" * lines[0].startswith("\ufeff")
        lines[0] = lines[0].removeprefix(mark)
        edges = [0, *(numbers - 1).tolist(), len(lines)]
        heading, *rows = ("".join(lines[start:end]) for start, end in pairwise(edges))
        users = table.filled(column).select(first).cells().to_pylist()
        return cls(shape, mark + heading, users, rows)

    @property
    def layout(self) -> tuple[object, ...]:
        """What two files must agree on for their rows to stand in one."""
        header = self.shape.header
        return self.shape.format, self.shape.names, header and header.separator


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The arms' mean outcomes. `verdict` is `higher`, `lower` or `too small to tell`."""

    measured: dict[str, int]  # users with an outcome, by arm
    means: dict[str, float | None]
    difference: float | None  # new minus old
    interval: tuple[float, float] | None  # 95%
    verdict: str


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The outcome of `trial`."""

    users: dict[str, int]  # by arm
    output: Path | None
    arms: Path | None
    outcomes: Comparison | None


def run_trial(
    old_path: Path,
    new_path: Path,
    *,
    share: float,
    salt: str,
    progress: Progress,
    output: Path | None = None,
    outcomes: Path | None = None,
    outcome_column: str | None = None,
) -> Trial:
    """Write the mixed file and the list of arms beside it, compare outcomes, or both."""
    old, new = Answers.read(old_path), Answers.read(new_path)
    _require_alike(old, new)
    users = list(dict.fromkeys(old.users))
    is_new = dict(zip(users, in_new_arm(users, share, salt).tolist(), strict=True))
    sizes = {arm: sum(chosen == at for chosen in is_new.values()) for at, arm in enumerate(ARMS)}
    for arm in (arm for arm, size in sizes.items() if not size and 0 < share < 1):
        progress.note(f"No user fell in the {arm} arm. Change --share, or --salt.")
    comparison = None
    if outcomes:
        comparison = _compare(_read_outcomes(outcomes, outcome_column), is_new, progress)
    arms = output and output.with_name(f"{output.stem}.arms.csv")
    if output and arms:
        _require_writable([output, arms], [old_path, new_path, *filter(None, [outcomes])])
        with replacing(output) as mixed, replacing(arms) as listed:
            mixed.write_text(_mixed(old, new, is_new), encoding="utf-8", newline="")
            with listed.open("w", encoding="utf-8", newline="") as file:
                rows = ((guard(user), ARMS[chosen]) for user, chosen in is_new.items())
                csv.writer(file, lineterminator="\n").writerows([("user", "arm"), *rows])
    return Trial(users=sizes, output=output, arms=arms, outcomes=comparison)


def _require_alike(old: Answers, new: Answers) -> None:
    if old.layout != new.layout:
        raise ContestError(
            f"{new.shape.path}, line 1: is not laid out like {old.shape.path}. Give both files "
            "the same format, columns and separator."
        )
    for has, lacks in ((old, new), (new, old)):
        if missing := set(has.users) - set(lacks.users):
            raise ContestError(
                f"{lacks.shape.path}: has no row for {counted(len(missing), 'user')} of "
                f"{has.shape.path}, such as {shown(min(missing))}. Answer for the same users "
                "in both."
            )


def _require_writable(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for path in outputs:
        if path.exists() and any(map(path.samefile, inputs)):
            raise ContestError(f"{path}: is one of the inputs. Give another --output.")
        if path.suffix.lower() != suffix(path) or suffix(path) in (".parquet", ".jsonl", ".xlsx"):
            raise ContestError(f"{path}: a trial writes plain text. Give another --output.")


def _mixed(old: Answers, new: Answers, is_new: dict[str, bool]) -> str:
    """Put a user's new rows where their old ones stood; any further ones follow the last."""
    placed, places = list(old.rows), defaultdict(list)
    for place, user in reversed(list(enumerate(old.users))):
        if is_new[user]:
            placed[place] = ""
            places[user].append(place)
    for user, row in zip(new.users, new.rows, strict=True):
        if free := places.get(user):
            placed[free.pop() if len(free) > 1 else free[0]] += row
    return old.heading + "".join(placed)


def _read_outcomes(path: Path, column: str | None) -> list[tuple[str, float]]:
    """Return (user, number) for each row that has a number."""
    readings = [each for each in possible_headers(first_lines(path)) if each.names[1:]]
    if not readings:
        raise ContestError(f"{path}, line 1: needs a user and a number, as in `user,churned`.")
    # In `7;3,5` the comma is a decimal mark.
    header = min(readings, key=lambda each: (each.line, each.separator in ", "))
    if len(header.names) == 2 and not column and not any(map(str.isalpha, header.names[1])):
        header = Header(("user", "outcome"), header.separator, header.line - 1)
    user = find_role(header.names, "user") or header.names[0]
    others = [column] if column else [name for name in header.names if name not in (user, "arm")]
    if len(others) != 1 or others == [user]:
        raise ContestError(
            f"{path}, line {header.line}: cannot tell which of "
            f"{', '.join(map(shown, header.names))} is the outcome. Name it with --outcome."
        )
    wanted = [user, *others]
    table = Table.collect(wanted, read_delimited(path, header, wanted))
    values, users = parse_numbers(table, others[0]), table.filled(user).cells().to_pylist()
    # A copy of the list of arms spells its ids as that list does.
    users = list(map(unguard, users)) if "arm" in header.names else users
    return [pair for pair in zip(users, values.tolist(), strict=True) if not np.isnan(pair[1])]


def _compare(
    outcomes: list[tuple[str, float]], is_new: dict[str, bool], progress: Progress
) -> Comparison:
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
    return Comparison(
        measured={arm: len(values) for arm, values in arms.items()},
        means={arm: float(values.mean()) if len(values) else None for arm, values in arms.items()},
        difference=float(new.mean() - old.mean()) if len(new) and len(old) else None,
        interval=interval,
        verdict=verdict,
    )
