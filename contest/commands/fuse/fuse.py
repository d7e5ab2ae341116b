"""`fuse` as a library function."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import threadpool_limits

from contest.commands.entries import all_entries, as_files
from contest.commands.fuse.holdouts import learned_weights
from contest.commands.fuse.lists import fuse_lists
from contest.commands.fuse.ratings import fuse_ratings
from contest.commands.fuse.request import Request
from contest.commands.fuse.result import FuseResult
from contest.commands.fuse.rows import fuse_rows
from contest.config import Config
from contest.errors import ContestError
from contest.evaluation.inputs import ListInputs
from contest.evaluation.rows import RowInputs
from contest.loading.embeddings import load_with_embeddings
from contest.loading.files import input_paths
from contest.pipeline.ranking.job import RankingJob
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.tuned import with_tuned_settings
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import RMSE, Metric
from submissions.formats.rows import holds_ranks
from submissions.formats.sniff import holds_ratings


def fuse(
    paths: Sequence[Path],
    output: Path,
    key: Path | None,
    metric: Metric | None,
    config: Config | None,
    workspace: Workspace,
    options: RunOptions,
    progress: Progress,
    *,
    lists: bool = False,
    weights: Sequence[float] | None = None,
) -> FuseResult:
    """Blend finished submissions into `output`, learning on the key's users if there is a key.

    A path may also be an id of the history or an `--out` folder. If all are, and there is no key,
    the weights are learned on their hold-outs.
    """
    if key and weights is not None:
        raise ContestError("--key learns the weights, so leave --weights out.")
    entries, validation = (
        None if key or weights is not None else all_entries(paths, workspace),
        None,
    )
    if entries and any(each.record.lists is None for each in entries):
        progress.note(
            "Hold-outs give weights only to lists with one objective. --weights sets them."
        )
    elif entries:
        metric = metric or (config.measure if config else Metric.parse(entries[0].entry.metric))
        learned, validation, scores = learned_weights(entries, metric, options.seed)
        weights = learned.tolist()
    with as_files(paths, workspace) as files:
        request = Request(
            paths=tuple(files),
            key=key,
            output=output,
            workspace=workspace,
            options=options,
            progress=progress,
            lists=lists,
            weights=None if weights is None else tuple(weights),
        )
        result = _fuse_files(request, metric, config).relabelled(
            dict(zip(files, paths, strict=True))
        )
    if validation is None:
        return result
    scored = [replace(each, score=own) for each, own in zip(result.entries, scores, strict=True)]
    return replace(result, method="hold-outs", entries=scored, validation=validation)


def _fuse_files(request: Request, metric: Metric | None, config: Config | None) -> FuseResult:
    """With no metric and no config, the first file shows whether these are lists or ratings."""
    paths, workspace, lists = request.paths, request.workspace, request.lists
    options, progress = request.options, request.progress
    request.check([config.path, *input_paths(config), *config.own_source_paths] if config else [])
    with threadpool_limits(1, "blas"):
        inputs, measure = (
            ListInputs(config, workspace, lists),
            metric or (config and config.measure),
        )
        if measure is None and holds_ranks(paths[0]):
            measure = Metric("auc")
        if measure and (inputs.scores_rows(measure) or (config and config.gives_rows)):
            return fuse_rows(request, RowInputs(inputs, paths[0], measure))
        if config is None:
            if metric is None and not lists and holds_ratings(paths[0]):
                metric = RMSE
            if metric and metric.is_rating:
                return fuse_ratings(request, metric, None)
            return fuse_lists(request, metric, None)
        metric = metric or config.measure
        if metric.is_rating != config.is_rating:
            raise ContestError(
                f"{config.path}: its metric is {config.metric}, and {metric} is for another kind "
                "of contest. Leave --metric out, or give that contest's --config."
            )
        with workspace.locked():
            workspace = workspace.for_config(config.path, config.metric)
            config = with_tuned_settings(config, workspace, progress)
            contest = load_with_embeddings(config, workspace, progress, options.threads)
            if metric.is_rating:
                return fuse_ratings(request, metric, contest)
            return fuse_lists(request, metric, RankingJob(contest, workspace, progress, options))
