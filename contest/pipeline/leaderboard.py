"""Mix a blend's answers with past submissions, as far as their leaderboard scores warrant."""

from dataclasses import dataclass, replace

import numpy as np

from blending.ensemble.leaderboard import Feedback, fuse_lists, list_weights, rating_weights
from contest.errors import ContestError
from contest.evaluation.check import check_submission
from contest.loading import Contest
from contest.pipeline.past_answers import read_answers
from contest.pipeline.previous_run import Outcomes
from contest.progress import Progress
from contest.results import BlendResult, Share
from contest.storage.history import Entry, History, unpacked
from submissions.errors import FileError

# How alike two submissions are is measured on about this many of their items or ratings.
_SAMPLED_ANSWERS = 200_000


@dataclass(frozen=True)
class Leaderboard:
    """The scores recorded in a history, taken on `public_share` of the targets."""

    contest: Contest
    history: History
    progress: Progress
    public_share: float

    def applied(
        self, answers: np.ndarray, result: BlendResult, outcomes: Outcomes | None
    ) -> tuple[np.ndarray, BlendResult]:
        """Return the mix and its result; with too little feedback, the arguments themselves."""
        if outcomes is None or not outcomes.variance:
            self.progress.note(
                "The hold-out says too little for feedback to be weighed against it."
            )
            return answers, result
        step = 1 + answers.size // _SAMPLED_ANSWERS
        past = self._scored(step)
        if len(past) < 2 or not any(entry.leaderboard for entry, _ in past):
            self.progress.note(
                "Feedback needs the leaderboard scores of two different submissions, not both 0, "
                "so nothing changes. Record them with `contest feedback ID SCORE`."
            )
            return answers, result
        own = Share(entry=None, estimate=result.estimate or 0.0)
        others = []
        for entry, sample in past:
            if np.allclose(sample, answers[::step], rtol=0, atol=1e-6) and own.leaderboard is None:
                own = replace(own, leaderboard=entry.leaderboard)
            else:
                others.append((entry, sample))
        entries = [entry for entry, _ in others]
        shares = [own, *(Share(e.id, e.estimate or 0.0, e.leaderboard) for e in entries)]
        evidence = Feedback(
            estimates=np.array([each.estimate for each in shares]),
            judged=np.array([result.judged, *(max(each.judged, 1) for each in entries)]),
            holdouts=np.array([outcomes.holdout, *(each.holdout for each in entries)]),
            leaderboard=np.array([each.leaderboard for each in shares], float),
            public=max(self.public_share * outcomes.scored, 1),
            variance=outcomes.variance,
        )
        samples, config = [answers[::step], *(sample for _, sample in others)], self.contest.config
        if config.is_rating:
            weights = rating_weights(evidence, samples)
        else:
            weights = list_weights(evidence, samples, config.measure)
        shares = [replace(s, weight=float(w)) for s, w in zip(shares, weights, strict=True)]
        result = replace(result, feedback=shares)
        if weights[0] == 1:
            self.progress.note("The leaderboard gives no reason to change this blend.")
            return answers, result
        return self._mixed(answers, entries, weights), _estimated(result, entries, weights)

    def _scored(self, step: int) -> list[tuple[Entry, np.ndarray]]:
        """Return the usable entries that have a score, each file once, with every step-th row."""
        entries = [each for each in self.history.entries() if each.leaderboard is not None]
        usable = {}
        for entry in self.progress.track(entries, "Reading past submissions", len(entries)):
            try:
                usable[entry.content] = entry, self._checked(entry)[::step].copy()
            except (ContestError, FileError) as error:
                self.progress.note(f"Feedback leaves submission {entry.id} out: {error}")
        return list(usable.values())

    def _checked(self, entry: Entry) -> np.ndarray:
        if entry.metric != self.contest.config.metric:
            raise ContestError(f"it was made for {entry.metric}.")
        if entry.estimate is None:
            raise ContestError("it has no estimate to weigh its score against.")
        with unpacked(self.history, entry) as path:
            if faults := check_submission(self.contest, path):
                raise ContestError(f"it fails `contest check` now ({faults[0].rule}).")
            return read_answers(self.contest, path)

    def _mixed(self, answers: np.ndarray, entries: list[Entry], weights: np.ndarray) -> np.ndarray:
        used, parts = np.flatnonzero(weights), []
        for at in used:
            if at:
                with unpacked(self.history, entries[at - 1]) as path:
                    parts.append(read_answers(self.contest, path))
            else:
                parts.append(answers)
        if self.contest.config.is_rating:
            return weights[used] @ np.array(parts)
        return fuse_lists(parts, weights[used].tolist())


def _estimated(result: BlendResult, entries: list[Entry], weights: np.ndarray) -> BlendResult:
    """No hold-out judged the mix, so it gets the mean of its parts' figures and no credit more."""
    parts: list[BlendResult | Entry] = [result, *entries]
    figures = np.array([(e.estimate, *(e.interval or [e.estimate] * 2)) for e in parts], float)
    estimate, low, high = (weights @ figures).tolist()
    return replace(result, estimate=estimate, interval=(low, high))
