"""`contest tune` as a library: search, validate on other users, and store what wins."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from algos.data.arrays import digest
from contest.commands.tune.budget import Budget, OutOfTime
from contest.commands.tune.objective import Objective
from contest.commands.tune.ranking import RankingObjective
from contest.commands.tune.ratings import RatingObjective
from contest.commands.tune.requests import RequestObjective
from contest.commands.tune.result import SourceTuning, TuneResult
from contest.commands.tune.search import SMALLEST_GAIN, Search, Study
from contest.config import Config
from contest.errors import ContestError
from contest.pipeline.job import Job
from contest.pipeline.planning import unknown_source
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ratings.job import RatingJob
from contest.pipeline.requests.job import RequestJob
from contest.storage.tuned import Trial, Trials, Tuned, Values, task_of


def tune(
    job: Job, written: Config, budget: Budget, seed: int, names: Sequence[str] = ()
) -> TuneResult:
    """Tune the named sources, or all. `written` is the job's config without tuned settings."""
    assert isinstance(job, RankingJob | RatingJob | RequestJob)
    setup = job.setup if isinstance(job, RatingJob) else job.experiment
    running = list(job.setup.models if isinstance(job, RatingJob) else job.experiment.sources)
    if not running:
        raise ContestError(
            "`tune` searches the sources' settings, and sources need `user` and `item` in "
            "[requests]. To set the trees by hand, use [blend.lightgbm]."
        )
    for name in names:
        if name in setup.skipped:
            raise ContestError(f"`{name}` cannot run: {setup.skipped[name]}. Tune another.")
        if name not in running:
            raise ContestError(unknown_source(name, running))
    stored = Trials.load(job.workspace)
    try:
        objective = _objective(job, budget)
    except OutOfTime:
        job.progress.note(
            "The time ran out before the first trial. The fits are cached; give more --minutes."
        )
        return TuneResult(metric=written.metric)
    key = digest(objective.key, written.model_dump(mode="json", exclude={"submission"}))
    if stored.key != key:
        if stored.sources:
            job.progress.note(
                "The inputs, settings or seed have changed, so the search starts afresh."
            )
        stored = Trials(key=key)
    studies = _studies(objective, stored, written, names or running)
    if earlier := sum(len(study.trials) - 1 for study in studies.values()):
        job.progress.note(f"Going on from {earlier:,} earlier trials.")
    if idle := [name for name in names or running if name not in studies]:
        job.progress.note(f"No setting is left to tune for {', '.join(idle)}.")
    n_trials = _search(job, Search(objective, studies, budget, seed, job.progress), stored)
    before, validated = (
        objective.baseline.score,
        _validated(job, objective, studies, budget, stored),
    )
    return TuneResult(
        metric=written.metric,
        trials=n_trials,
        judged=len(set(objective.users.tolist())),
        before=before,
        after=objective.baseline.score,
        sources=validated,
    )


def _objective(job: RankingJob | RatingJob | RequestJob, budget: Budget) -> Objective:
    if isinstance(job, RequestJob):
        return RequestObjective(job)
    if isinstance(job, RatingJob):
        return RatingObjective(job, budget)
    return RankingObjective(job, budget)


def _studies(
    objective: Objective, stored: Trials, written: Config, names: Sequence[str]
) -> dict[str, Study]:
    """Return a study for each source with a free setting. They share their trials with `stored`."""
    studies = {}
    for name in names:
        space = objective.space(name, written.sources.get(name, {}))
        if space.ranges:
            trials = stored.sources.get(name, [])
            has_start = any(t.values == space.start and t.gain is not None for t in trials)
            if not has_start or any(t.values.keys() != space.start.keys() for t in trials):
                trials = [Trial(values=space.start, gain=0, seconds=objective.seconds[name])]
            stored.sources[name] = trials
            studies[name] = Study(name, space, trials, objective.importance(name))
    return studies


def _search(job: Job, search: Search, stored: Trials) -> int:
    """Run the trials, storing each as it ends, and return their number."""
    budget, trials, done = search.budget, search.trials(), 0
    total = budget.trials or max(ceil(budget.left), 1)

    def ticks() -> Iterator[int]:
        nonlocal done
        shown = 0
        for done, _ in enumerate(trials, 1):
            stored.save(job.workspace)
            reached = done if budget.trials else min(int(total - budget.left), total)
            yield from range(shown, reached)
            shown = reached

    label = "Trials" if budget.trials else "Seconds of search"
    deque(job.progress.track(ticks(), label, total), maxlen=0)
    return done


def _validated(
    job: Job, objective: Objective, studies: dict[str, Study], budget: Budget, stored: Trials
) -> list[SourceTuning]:
    """Validate the most promising finalist first, and each later one on top of those kept."""
    results = {
        name: SourceTuning(name=name, trials=len(each.trials) - 1) for name, each in studies.items()
    }
    finalists = [(study, trial) for study in studies.values() if (trial := study.finalist)]
    finalists.sort(key=lambda pair: -pair[0].lead(pair[1]))
    for study, trial in job.progress.track(finalists, "Validating", len(finalists)):
        if trial.seconds > budget.left:
            job.progress.note(f"No time was left to validate {study.name}. The next run will.")
            continue
        rival, gain, margin = objective.validate(study.name, study.space.settings(trial.values))
        kept = gain > max(margin, SMALLEST_GAIN)
        if kept:
            objective.baseline = rival
            tuned = Tuned.load(job.workspace)
            own = tuned.tasks.setdefault(task_of(job.contest.config), {})
            own[study.name] = _changes(trial.values, study.space.defaults)
            tuned.save(job.workspace)
        trial.judged = True
        stored.save(job.workspace)
        results[study.name] = replace(
            results[study.name],
            settings=_changes(trial.values, study.space.start),
            gain=gain,
            interval=(gain - margin, gain + margin),
            kept=kept,
        )
    return list(results.values())


def _changes(values: Values, others: Values) -> Values:
    return {name: value for name, value in values.items() if value != others[name]}
