"""Warn when what was made elsewhere looks as if it saw the rows that a hold-out hides."""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from algos.candidates import Candidates
from algos.matrices import column_lengths
from algos.ratings import MODELS
from algos.ratings.model import ratings_of
from algos.sources import SOURCES
from blending.table import Block, Recipe
from contest.config import Config
from contest.holdouts import Holdout
from contest.ranking.audition import audition
from contest.ranking.stage import Stage
from contest.ranking.stages import Stages
from contest.ratings.predictions import Predictions

_QUERIES = 4000
_STANDARD_ERRORS = 3
# In the odds of having an answer in the top k, against the best built-in source.
_TOO_GOOD = 2.5
# Against the answers that the same lists would hold if they were dealt out at random.
_TOO_BAD, _ENOUGH_BY_CHANCE = 0.2, 8
_TOO_SMALL_AN_ERROR = 0.9  # against the best built-in model's RMSE
_REMEDY = (
    "If so, the blend learns to misjudge that source and the estimate is wrong. Train a new "
    "model for each folder of the split, on its train.parquet alone."
)


def _imported(config: Config, names: Iterable[str]) -> list[str]:
    return [name for name in names if "lists" in config.sources.get(name, {})]


def warn_of_leaky_lists(stages: Stages) -> None:
    """Give a note for each imported source that is far too good, or never lists an answer."""
    names = _imported(stages.contest.config, stages.setup.sources)
    if not names or not stages.holdouts:
        return

    def build() -> dict[str, np.ndarray]:
        return {"json": np.array(json.dumps(list(_list_warnings(stages, names))))}

    slot = f"leaks/{stages.holdouts[0][1].name}"
    for warning in json.loads(str(stages.cache.fetch(slot, stages.key, build)["json"])):
        stages.progress.note(warning)


def _found(holdout: Holdout, stage: Stage, recipe: Recipe) -> tuple[dict[str, float], int]:
    """Return the share of a sample of answers in each list's top k, and the sample's size."""
    queries = np.sort(np.random.default_rng(stage.seed).permutation(len(stage.queries))[:_QUERIES])

    def work(block: Block, own: np.ndarray) -> dict[str, int]:
        answers, rules = holdout.answers[own], block.eligibility
        return {
            name: int(rules.top(signal.scorer, block.recipe.k).among(answers).sum())
            for name, signal in block.listed_signals.items()
        }

    parts = list(stage.map(work, recipe, [queries], f"Checking for leaks: {stage.name}"))
    size = int(np.minimum(np.diff(holdout.answers.indptr)[queries], recipe.k).sum())
    return {name: sum(part[name] for part in parts) / size for name in parts[0]}, size


def _too_good(own: float, best: float, size: int) -> bool:
    limit = _TOO_GOOD * best / (1 + (_TOO_GOOD - 1) * best)
    noise = np.sqrt((own * (1 - own) + best * (1 - best)) / size)
    return own > max(limit, best + _STANDARD_ERRORS * noise)


def _avoids_answers(holdout: Holdout, lists: Candidates) -> tuple[int, float] | None:
    """A model that knows the hidden rows, and leaves out what a user has, leaves them out too."""
    held = int(lists.among(holdout.answers).sum())
    by_chance = float(column_lengths(holdout.answers)[lists.items].sum() / len(lists))
    is_odd = by_chance >= _ENOUGH_BY_CHANCE and held <= _TOO_BAD * by_chance
    return (held, by_chance) if is_odd else None


def _list_warnings(stages: Stages, names: list[str]) -> Iterator[str]:
    setup, ours = stages.setup, [name for name in audition(stages).sources if name in SOURCES]
    rivals = _found(*stages.holdouts[0], setup.recipe(ours))[0] if ours else {}
    for name in names:
        recipe = setup.recipe([name])
        for holdout, stage in stages.holdouts:
            start = f"The lists of `{name}` for {stage.name} look as if they saw the hidden rows:"
            fitted = dict(stage.fit_each(recipe.plan))[name]
            lists = Candidates.from_sparse(fitted["lists"][stage.queries.users])
            if odd := _avoids_answers(holdout, lists):
                yield (
                    f"{start} they hold {odd[0]:,} answers where chance gives {odd[1]:,.0f}, as "
                    f"when a model trained on everything leaves out what users have. {_REMEDY}"
                )
                break
            found, size = _found(holdout, stage, recipe)
            best = max(rivals, key=rivals.__getitem__, default=None)
            if best and _too_good(found[name], rivals[best], size):
                yield (
                    f"{start} their top {recipe.k} hold {found[name]:.1%} of the answers, and the "
                    f"best built-in source's ({best}) {rivals[best]:.1%}. {_REMEDY}"
                )
                break


def warn_of_leaky_predictions(config: Config, predictions: Predictions) -> None:
    """Give a note for each imported rating model that is far better than every built-in one."""
    models = predictions.setup.models
    names, ours = _imported(config, models), [name for name in models if name in MODELS]
    if not names or not ours:
        return
    made = predictions.of([*names, *ours], predictions.holdouts)
    for name in names:
        for at, stage in enumerate(predictions.holdouts):
            squares = {n: (made[n][at]["values"] - ratings_of(stage.asked)) ** 2 for n in made}
            best = min(ours, key=lambda each: squares[each].mean())
            own, rival = (squares[each].mean() ** 0.5 for each in (name, best))
            saved = squares[best] - squares[name]
            noise = saved.std() / len(saved) ** 0.5
            if own < _TOO_SMALL_AN_ERROR * rival and saved.mean() > _STANDARD_ERRORS * noise:
                predictions.progress.note(
                    f"The predictions of `{name}` for {stage.name} look as if they saw the hidden "
                    f"rows: their RMSE is {own:.4f}, and the best built-in model's ({best}) "
                    f"{rival:.4f}. {_REMEDY}"
                )
                break
