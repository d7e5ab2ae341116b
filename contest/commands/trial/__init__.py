"""Give a stable share of users a new submission's answers, and compare the two arms' outcomes."""

import csv
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from contest.commands.trial.answers import Answers, mixed_text, require_alike
from contest.commands.trial.outcomes import ARMS, ArmComparison, compare_arms, read_outcomes
from contest.errors import ContestError
from contest.progress import Progress
from contest.storage.foreign_files import keeping_foreign
from contest.storage.workspace import Workspace, is_among, replacing
from extra_data.cells import guard
from submissions.tables.text import suffix


def in_new_arm(users: Iterable[str], share: float, salt: str) -> np.ndarray:
    """Choose by a hash of the salt and the id alone, so raising `share` only ever adds users."""
    start = f"{salt}\0".encode(errors="surrogateescape")  # the same bytes under any locale
    hashes = (hashlib.sha256(start + user.encode()).digest()[:8] for user in users)
    return np.array([int.from_bytes(each) < share * 2**64 for each in hashes], bool)


@dataclass(frozen=True, kw_only=True)
class LiveTrial:
    """The outcome of `trial`."""

    users: dict[str, int]  # by arm
    output: Path | None
    arms: Path | None
    outcomes: ArmComparison | None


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
) -> LiveTrial:
    """Write the mixed file and the list of arms beside it, compare outcomes, or both."""
    if not 0 <= share <= 1:
        raise ContestError("--share must be between 0 and 1, such as 0.1 for a tenth.")
    if not output and not outcomes:
        raise ContestError("Give --output to start a trial, or --outcomes to judge one.")
    old, new = Answers.read(old_path), Answers.read(new_path)
    require_alike(old, new)
    users = list(dict.fromkeys(old.users))
    is_new = dict(zip(users, in_new_arm(users, share, salt).tolist(), strict=True))
    sizes = {arm: sum(chosen == at for chosen in is_new.values()) for at, arm in enumerate(ARMS)}
    for arm in (arm for arm, size in sizes.items() if not size and 0 < share < 1):
        progress.note(f"No user fell in the {arm} arm. Change --share, or --salt.")
    comparison = None
    if outcomes:
        comparison = compare_arms(read_outcomes(outcomes, outcome_column, is_new), is_new, progress)
    arms = output and output.with_name(f"{output.stem}.arms.csv")
    if output and arms:
        _require_writable([output, arms], [old_path, new_path, *filter(None, [outcomes])])
        if output.exists() and not arms.exists():
            raise ContestError(f"{output}: exists, and no trial wrote it. Give another --output.")
        with (
            keeping_foreign(Workspace(output.parent), progress, output, arms),
            replacing(output) as mixed,
            replacing(arms) as listed,
        ):
            mixed.write_text(mixed_text(old, new, is_new), encoding="utf-8", newline="")
            with listed.open("w", encoding="utf-8", newline="") as file:
                rows = ((guard(user), ARMS[chosen]) for user, chosen in is_new.items())
                csv.writer(file, lineterminator="\n").writerows([("user", "arm"), *rows])
    return LiveTrial(users=sizes, output=output, arms=arms, outcomes=comparison)


def _require_writable(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for path in outputs:
        if is_among(path, inputs):
            raise ContestError(f"{path}: is one of the inputs. Give another --output.")
        if path.suffix.lower() != suffix(path) or suffix(path) in (".parquet", ".jsonl", ".xlsx"):
            raise ContestError(f"{path}: a trial writes plain text. Give another --output.")
