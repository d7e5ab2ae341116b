"""Stop when what was made elsewhere looks as if it saw the rows that a hold-out hides."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from algos.data.candidates import Candidates
from algos.data.matrices import column_lengths
from algos.ratings import MODELS
from algos.ratings.model import ratings_of
from algos.sources import SOURCES, ConfiguredSource
from algos.splits.holdouts import Holdout
from blending.features.pairs import source_of
from blending.rankers.ablation import LinearAblation
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block, Retrieval
from contest.config import Config
from contest.errors import ContestError
from contest.pipeline.ranking.selection import select_sources
from contest.pipeline.ranking.stage import Stage
from contest.pipeline.ranking.stages import Stages
from contest.pipeline.ratings.predictions import Predictions
from contest.storage.cache import digest

_QUERIES = 4000
_RIVALS = ("popular", "item_knn")
_STANDARD_ERRORS = 3
# In the odds of having an answer in the top k, against the best built-in source.
_TOO_GOOD = 2.5
# Against the answers that the same lists would hold if they were dealt out at random.
_TOO_BAD, _ENOUGH_BY_CHANCE = 0.2, 8
_TOO_SMALL_AN_ERROR = 0.9  # against the best built-in model's RMSE
# In nats an answer, beyond all the built-in sources together.
_TOO_MUCH_GAIN = 0.1
_CHANCE_GAIN = 10  # in nats over all queries: what a few more features gain on noise
_FEWEST_QUERIES = 50
_TOO_RARE = 0.25  # how often the targets get a sure score, against the hold-out's queries
_FOR_LISTS = "Train a new model for each folder of the split, on its train.parquet alone."
_FOR_PLUG_INS = "Compute what comes from the interactions in the plug-in's `fit`, from `data`."


def _suspects(config: Config, names: Iterable[str], *keys: str) -> list[str]:
    """Return the ideas that have one of these keys, unless the config vouches for them."""
    own = (name for name in names if name not in config.allow_leaks)
    return [name for name in own if any(config.sources.get(name, {}).get(key) for key in keys)]


def _reads_outside_data(config: Config, name: str) -> bool:
    kept = any(table.keep for table in (*config.items, *config.users))
    return bool(config.sources[name].get("reads")) or kept


def _stop(config: Config, name: str, finding: str) -> ContestError:
    remedy = _FOR_LISTS if "lists" in config.sources[name] else _FOR_PLUG_INS
    return config.error(
        f"{finding}. If so, the blend learns to misjudge that source and the estimate is wrong. "
        f'{remedy} If it has seen no hidden row, set allow_leaks = ["{name}"].',
        "sources",
        name,
    )


def refuse_leaky_sources(stages: Stages) -> None:
    """Stop for a source of the user's that is far too good, or that never lists an answer."""
    config = stages.contest.config
    names = _suspects(config, stages.setup.sources, "lists", "plugin")
    if not names or not stages.holdouts:
        return

    def build() -> dict[str, np.ndarray]:
        return {"json": np.array(json.dumps(next(_findings(stages, names), None)))}

    slot, key = f"leaks/{stages.holdouts[0][1].name}", digest(stages.key, names)
    if found := json.loads(str(stages.cache.fetch(slot, key, build)["json"])):
        raise _stop(config, *found)


def _findings(stages: Stages, names: list[str]) -> Iterator[tuple[str, str]]:
    config, ours = (
        stages.contest.config,
        [n for n in select_sources(stages).sources if n in SOURCES],
    )
    rivals = cache(lambda: _found(*stages.holdouts[0], _beside_rivals(stages, ours))[0])
    for name in names:
        if "lists" in config.sources[name]:
            finding = _in_lists(stages, name, rivals())
        else:
            finding = _in_plug_in(stages, name, ours)
        if finding:
            yield name, finding


def _beside_rivals(stages: Stages, names: list[str]) -> Retrieval:
    """Any honest model beats a few weak sources, so these take part even if switched off."""
    retrieval = stages.setup.retrieval(names)
    rivals = {name: ConfiguredSource(SOURCES[name], SOURCES[name].settings()) for name in _RIVALS}
    return replace(retrieval, plan={**rivals, **retrieval.plan})


def _found(holdout: Holdout, stage: Stage, retrieval: Retrieval) -> tuple[dict[str, float], int]:
    """Return the share of a sample of answers in each list's top k, and the sample's size."""
    queries = stage.sample(_QUERIES)

    def work(block: Block, own: np.ndarray) -> dict[str, int]:
        answers, rules = holdout.answers[own], block.eligibility
        return {
            name: int(rules.top(signal.scorer, block.retrieval.k).among(answers).sum())
            for name, signal in block.listed_signals.items()
        }

    parts = list(stage.map(work, retrieval, [queries], f"Checking for leaks: {stage.name}"))
    size = int(np.minimum(np.diff(holdout.answers.indptr)[queries], retrieval.k).sum())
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


def _in_lists(stages: Stages, name: str, rivals: dict[str, float]) -> str | None:
    retrieval, best = stages.setup.retrieval([name]), max(rivals, key=rivals.__getitem__)
    for holdout, stage in stages.holdouts:
        start = f"The lists of `{name}` for {stage.name} look as if they saw the hidden rows:"
        fitted = dict(stage.fit_each(retrieval.plan))[name]
        lists = Candidates.from_sparse(fitted["lists"][stage.queries.users])
        if odd := _avoids_answers(holdout, lists):
            return (
                f"{start} they hold {odd[0]:,} answers where chance gives {odd[1]:,.0f}, as "
                "when a model trained on everything leaves out what users have"
            )
        found, size = _found(holdout, stage, retrieval)
        if _too_good(found[name], rivals[best], size):
            return (
                f"{start} their top {retrieval.k} hold {found[name]:.1%} of the answers, and the "
                f"best built-in source's ({best}) {rivals[best]:.1%}"
            )
    return None


def _in_plug_in(stages: Stages, name: str, ours: list[str]) -> str | None:
    """A plug-in that reads only `data` may be as good as it likes, if it is so for the targets."""
    (holdout, stage), retrieval = stages.holdouts[0], _beside_rivals(stages, [*ours, name])

    def sample(block: Block, own: np.ndarray) -> TrainingRows:
        random = np.random.default_rng(own[0])
        return TrainingRows.of_block(block, block.candidates(), holdout.answers[own], random)

    is_suspect = _reads_outside_data(stages.contest.config, name)
    if not (is_suspect or _is_sure_only_in_hold_outs(stages, name)):
        return None
    samples = list(
        stage.map(sample, retrieval, [stage.sample(_QUERIES)], f"Checking for leaks: {name}")
    )
    if (size := sum(each.n_queries for each in samples)) < _FEWEST_QUERIES:
        return None
    others = tuple(each for each in samples[0].table.names if source_of(each) != name)
    without = [replace(each, table=each.table.columns(others)) for each in samples]
    gain = (
        LinearAblation(without, stages.threads).loss - LinearAblation(samples, stages.threads).loss
    )
    if gain < _TOO_MUCH_GAIN + _CHANCE_GAIN / size:
        return None
    return (
        f"The plug-in `{name}` looks as if it saw the hidden rows: beside the built-in sources, "
        f"it makes a hold-out's answers {np.exp(gain):.2f} times as likely"
    )


def _is_sure_only_in_hold_outs(stages: Stages, name: str) -> bool:
    """What a source knows by heart is in the targets' histories, and of no use to them."""
    (holdout, stage), retrieval = stages.holdouts[0], stages.setup.retrieval([name])
    if not retrieval.plan[name].source.has_list:
        return False

    def best(block: Block, _: np.ndarray) -> Candidates:
        return block.eligibility.top(block.signals[name].scorer, 1)

    hidden, real = (
        Candidates.stack(
            list(each.map(best, retrieval, [each.sample(_QUERIES)], f"Checking for leaks: {name}"))
        )
        for each in (stage, stages.real)
    )
    right = hidden.scores[hidden.among(holdout.answers[stage.sample(_QUERIES)])]
    if len(right) < _FEWEST_QUERIES:
        return False
    sure = [
        np.count_nonzero(each.scores >= np.median(right)) / len(each) for each in (real, hidden)
    ]
    return bool(sure[0] < _TOO_RARE * sure[1])


def refuse_leaky_predictions(config: Config, predictions: Predictions) -> None:
    """Stop for a rating model from outside that is far better than every built-in one."""
    models = predictions.setup.models
    names, ours = _suspects(config, models, "lists", "plugin"), [n for n in models if n in MODELS]
    names = [n for n in names if "lists" in config.sources[n] or _reads_outside_data(config, n)]
    if not names or not ours:
        return
    made = predictions.of([*names, *ours], predictions.holdouts)
    for name, (at, stage) in product(names, enumerate(predictions.holdouts)):
        errors = {each: made[each][at]["values"] - ratings_of(stage.asked) for each in made}
        best = min(ours, key=lambda each: np.mean(errors[each] ** 2))
        # A feature, such as an item's mean, may be a poor prediction and still give much away.
        inputs = np.column_stack([errors[name] - errors[best], np.ones(len(errors[best]))])
        joint = errors[best] - inputs @ np.linalg.lstsq(inputs, errors[best])[0]
        own, rival = (np.mean(each**2) ** 0.5 for each in (joint, errors[best]))
        saved = errors[best] ** 2 - joint**2
        noise = saved.std() / len(saved) ** 0.5
        if own < _TOO_SMALL_AN_ERROR * rival and saved.mean() > _STANDARD_ERRORS * noise:
            raise _stop(
                config,
                name,
                f"The predictions of `{name}` for {stage.name} look as if they saw the hidden "
                f"rows: they take the best built-in model's RMSE ({best}) from {rival:.4f} to "
                f"{own:.4f}",
            )
