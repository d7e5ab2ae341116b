"""What one `blend` is asked to do, checked before any data is read."""

from dataclasses import dataclass
from pathlib import Path

from blending.groups import GROUPS
from contest.errors import ContestError

# Taking the leaderboard for smaller than it is only makes feedback count for less.
USUAL_PUBLIC_SHARE = 0.1


@dataclass(frozen=True)
class BlendRequest:
    """The options of `contest blend`, under the same names."""

    group: str | None = None
    method: str | None = None
    estimate_only: bool = False
    scores: Path | None = None
    use_feedback: bool = False
    public_share: float | None = None

    def __post_init__(self) -> None:
        for name, known in (("group", GROUPS), ("method", ("lightgbm", "anneal"))):
            if (value := getattr(self, name)) not in (None, *known):
                raise ContestError(f"there is no {name} `{value}`. Use one of: {', '.join(known)}.")
        if self.scores and (self.group or self.method):
            raise ContestError("--scores learns nothing, so leave --group and --method out.")
        if self.use_feedback and self.estimate_only:
            raise ContestError(
                "--use-feedback changes only the submission, which --estimate-only skips. Give one."
            )
        if self.public_share is not None:
            if not self.use_feedback:
                raise ContestError("--public-share needs --use-feedback. Add that, or remove it.")
            if not 0 < self.public_share <= 1:
                raise ContestError(
                    f"--public-share must be above 0 and at most 1, got {self.public_share:g}."
                )
