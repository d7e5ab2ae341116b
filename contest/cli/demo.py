"""`contest demo`."""

__lazy_modules__ = [
    "contest.cli.jobs",
    "contest.cli.terminal",
    "contest.commands.demo",
    "contest.evaluation.inputs",
    "contest.evaluation.score",
    "contest.pipeline",
    "contest.pipeline.blend_request",
    "contest.run_options",
    "contest.storage.workspace",
]

from dataclasses import asdict
from pathlib import Path

import click

from contest.cli import options
from contest.cli.jobs import figure, print_result
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.commands.demo import write_demo
from contest.evaluation.inputs import ListInputs
from contest.evaluation.score import score_file
from contest.pipeline import flow
from contest.pipeline.blend_request import BlendRequest
from contest.run_options import RunOptions
from contest.storage.workspace import Workspace


@click.command("demo")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="demo")
@options.seed
@options.threads
@options.as_json
def command(folder: Path, seed: int, threads: int, as_json: bool) -> None:
    """Run the whole job on a small synthetic contest, written to FOLDER."""
    progress, config_path = TerminalProgress(), write_demo(folder)
    progress.note(f"The contest in {folder} is synthetic. The first run also compiles the kernels.")
    run = (config_path, folder, RunOptions(seed=seed, threads=threads), progress)
    with flow.open_job(*run) as job:
        sources, config = job.run_all(), job.contest.config
    blend, key = flow.blend(*run, BlendRequest()), folder / "key.txt"
    assert blend.submission is not None
    inputs = ListInputs(config, Workspace(folder))
    score = score_file(blend.submission, key, config.measure, inputs, progress)["score"]
    if as_json:
        print_json(asdict(blend) | {"score": score, "notes": progress.notes})
        return
    print_result(sources)
    echo()
    print_result(blend)
    echo(f"On {key}, which the run never read, it scores {figure(score, blend.metric)}.")
