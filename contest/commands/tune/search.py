"""Share a budget among the sources' searches, and put each one's best settings on trial."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from algos.errors import AlgorithmError
from contest.commands.tune.budget import Budget
from contest.commands.tune.objective import Objective
from contest.commands.tune.space import Space
from contest.errors import ContestError
from contest.progress import Progress
from contest.storage.tuned import Trial, Values

# A smaller share of the loss may be rounding, and is not worth learning the blend again.
SMALLEST_GAIN = 1e-4
_FIRST_TRIALS = 2  # for every source, before results decide
_VALIDATION_COST = 2.0  # A validation asks about twice as many users as a trial.


@dataclass(frozen=True)
class Study:
    """One source's search. Its trials include the current settings."""

    name: str
    space: Space
    trials: list[Trial]
    importance: float = 1.0  # of its source to the blend

    @property
    def current(self) -> Trial:
        """The trial that the others must beat."""
        return next(trial for trial in self.trials if trial.values == self.space.start)

    @property
    def finalist(self) -> Trial | None:
        """The best trial, if it beats the current settings and has not been validated."""
        best = max(self.trials, key=lambda trial: trial.merit)
        return best if self.lead(best) > SMALLEST_GAIN and not best.judged else None

    def lead(self, trial: Trial) -> float:
        """Return a trial's gain over the current settings."""
        return trial.merit - self.current.merit

    @property
    def promise(self) -> float:
        """How much its settings seem to matter, and to have left to give."""
        current = self.current.merit
        leads = [trial.gain - current for trial in self.trials if trial.gain is not None]
        return 4 * max(leads) + float(np.median(np.abs(leads)))


@dataclass(frozen=True)
class Search:
    """Without a time limit no clock decides anything, so the result can be repeated."""

    objective: Objective
    studies: Mapping[str, Study]
    budget: Budget
    seed: int
    progress: Progress

    def trials(self) -> Iterator[Trial]:
        """Run and record trials while the budget also has room to validate."""
        open_studies, done = list(self.studies.values()), 0
        while open_studies and done != self.budget.trials:
            study = max(open_studies, key=self._priority)
            random = np.random.default_rng(
                [self.seed, crc32(study.name.encode()), len(study.trials)]
            )
            values = study.space.propose(study.trials, random)
            if values is None or not self._has_time(study, values):
                open_studies.remove(study)
                continue
            study.trials.append(self._try(study, values))
            done += 1
            yield study.trials[-1]

    def _priority(self, study: Study) -> tuple[bool, float]:
        """Promise times importance, for the effort spent. Both have a floor, so none starves."""
        spent: float = len(study.trials)
        if self.budget.minutes is not None:  # by time alone, cheap sources would get most trials
            spent = (spent * sum(trial.seconds for trial in study.trials)) ** 0.5 + 1e-3
        if len(study.trials) <= _FIRST_TRIALS:
            return True, -spent
        hope = max(each.promise for each in self.studies.values()) / 10 + SMALLEST_GAIN
        floor = max(each.importance for each in self.studies.values()) / 20 + SMALLEST_GAIN
        return False, (study.promise + hope) * (max(study.importance, 0) + floor) / spent

    def _has_time(self, study: Study, values: Values) -> bool:
        seconds = [trial.seconds for trial in study.trials]
        if len(seconds) == 1:
            # The first guess may be the time to load a cached fit.
            seconds += [t.seconds for each in self.studies.values() for t in each.trials[1:]]
        expected = max(seconds) * study.space.growth(values)
        others = [each.finalist for each in self.studies.values() if each is not study]
        validated = expected + sum(trial.seconds for trial in others if trial)
        return expected + _VALIDATION_COST * validated < self.budget.left

    def _try(self, study: Study, values: Values) -> Trial:
        started, gain = self.budget.spent, None
        try:
            gain = study.current.merit + self.objective.gain(
                study.name, study.space.settings(values)
            )
        except (AlgorithmError, ContestError):
            self.progress.note(f"{study.name} fails with some settings, which are passed over.")
        return Trial(values=values, gain=gain, seconds=self.budget.spent - started)
