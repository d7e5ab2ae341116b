"""`contest demo`."""

from dataclasses import asdict
from pathlib import Path

import click

from contest.cli import options
from contest.cli.terminal import echo


@click.command("demo")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="demo")
@options.seed
@options.threads
@options.as_json
def command(folder: Path, seed: int, threads: int, as_json: bool) -> None:
    """Run the whole job on a small synthetic contest, written to FOLDER."""
    from contest.cli.jobs import figure, print_result
    from contest.cli.terminal import TerminalProgress, print_json
    from contest.commands.demo import write_demo
    from contest.config import load_config
    from contest.evaluation.score import score_ranking
    from contest.pipeline.opening import open_job
    from contest.run_options import RunOptions
    from contest.storage.workspace import Workspace

    progress, config_path = TerminalProgress(), write_demo(folder)
    progress.note(f"The contest in {folder} is synthetic. The first run also compiles the kernels.")
    with open_job(config_path, folder, RunOptions(seed=seed, threads=threads), progress) as job:
        sources, blend = job.run_all(), job.blend()
    config, key = load_config(config_path), folder / "key.txt"
    assert blend.submission is not None
    score = score_ranking(
        blend.submission, key, config.measure, config, Workspace(folder), progress, lists=False
    )["score"]
    if as_json:
        print_json(asdict(blend) | {"score": score, "notes": progress.notes})
        return
    print_result(sources)
    echo()
    print_result(blend)
    echo(f"On {key}, which the run never read, it scores {figure(score, blend.metric)}.")
