"""Time every command and every source, through the command line and through the Python API.

    python -m benchmarks.commands [CONFIG ...] [--sources] [--oddities]

With no CONFIG it takes the demo contest. Each step runs on the command line and then in this
process, in two output folders, so their ratio is what starting a process costs. Scores come from
the key.txt beside the config. --oddities instead times `run-all` and `blend` on
synthetic contests with one odd feature each, in turns with the plain one.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.processes import contest, run
from contest import Workbench
from contest.progress import Progress
from tests.support.synthetic import ODDITIES, write_contest

Step = tuple[str, tuple[Any, ...], Callable[[], object] | None]
ODD_SCALE, ODD_ARTICLES = 0.015, 60_000


def steps(bench: Workbench, out: Path, key: Path, sources: bool) -> Iterator[Step]:
    """Yield a label, the command's arguments and the same call, each once the last is done."""
    yield "blend --quick", ("blend", "--quick"), lambda: bench.blend(quick=True)
    submission = out / bench.history().file.iloc[-1]
    first = submission.with_name(f"first-{submission.name}")
    first.write_bytes(submission.read_bytes())
    yield "run-all", ("run-all",), bench.run_all
    yield "blend", ("blend",), bench.blend
    yield "blend again", ("blend",), bench.blend
    yield "score", ("score", submission, "--key", key), lambda: bench.score(key)
    yield "check", ("check", submission), None
    both = first, submission
    yield "compare", ("compare", *both, "--key", key), lambda: bench.compare(*both, key)
    fused = out / f"fused-{submission.name}"
    yield (
        "fuse",
        ("fuse", *both, "--output", fused),
        lambda: bench.fuse(both, bench.out / fused.name),
    )
    user = bench.submission().user.iloc[0]
    yield "explain", ("explain", user), lambda: bench.explain(user)
    yield "report", ("report",), bench.report
    yield "history", ("history",), bench.history
    yield "feedback", ("feedback", 1, 0.5), lambda: bench.feedback(1, 0.5)
    yield "split", ("split",), bench.split
    yield "features", ("features", "--negatives", 0.1), lambda: bench.features(negatives=0.1)
    yield "blend --group heavy", ("blend", "--group", "heavy"), lambda: bench.blend(group="heavy")
    yield "tune, 4 trials", ("tune", "item_knn", "--trials", 4), None
    if sources:
        listed = bench.run_all()
        dropped = [name for name, reason in listed.skipped.items() if "its cost" in reason]
        for name in [each.name for each in listed.sources if "." not in each.name] + dropped:
            yield f"run {name}", ("run", name), lambda name=name: bench.run(name)


def measure(config: Path, scratch: Path, sources: bool) -> None:
    out, key = scratch / "cli", config.with_name("key.txt")
    bench = Workbench.from_config(config, scratch / "api", progress=Progress())
    print(f"{config}\n  {'':24}{'command':>9}{'API':>9}{'ratio':>7}  score")
    for label, arguments, call in steps(bench, out, key, sources):
        places = ("--out", out) if label == "feedback" else ("--config", config, "--out", out)
        done, start = contest(*arguments, *places), time.perf_counter()
        row, result = f"  {label:24}{done.seconds:8.2f}s", done.result
        if call:
            call()
            seconds = time.perf_counter() - start
            row += f"{seconds:8.2f}s{done.seconds / seconds:6.1f}x"
        if arguments[0] == "blend":
            row += f"  {bench.score(key)['score']:.5g}"
        elif arguments[0] == "run":
            row += f"  {result['sources'][0]['score']:.5g} on a hold-out"
        elif label == "report":
            row += f"  {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
        print(row, flush=True)
    submission = out / bench.history().file.iloc[-1]
    for label, arguments in {
        "--help": ("--help",),
        "init": ("init", config.parent, "--out", scratch / "init"),
        "trial": ("trial", submission, submission, "--output", scratch / submission.name),
    }.items():
        print(f"  {label:24}{run(sys.executable, '-m', 'contest', *arguments).seconds:8.2f}s")


def measure_oddities(scratch: Path) -> None:
    plain: dict[str, float] = {}
    for oddity in (None, *ODDITIES):
        folder = scratch / str(oddity)
        config = write_contest(folder, ODD_SCALE, oddity=oddity, n_articles=ODD_ARTICLES)
        places = ("--config", config, "--out", folder / "out")
        sources, blend = contest("run-all", *places), contest("blend", *places)
        key = folder / "key.txt"
        score = contest("score", blend.result["submission"], "--key", key, *places).result["score"]
        seconds = {each["name"]: each["seconds"] for each in sources.result["sources"]}
        seconds["all"] = sources.seconds + blend.seconds
        plain = plain or seconds
        gaps = {name: own - plain.get(name, own) for name, own in seconds.items() if name != "all"}
        worst = max(gaps, key=gaps.__getitem__)
        print(
            f"{ODDITIES.get(oddity, 'plain')}: {seconds['all']:.1f} s, "
            f"{seconds['all'] / plain['all']:.2f}x the plain one, {blend.peak_gb:.2f} GB, "
            f"score {score:.5f}; {worst} takes {gaps[worst]:.1f} s longer",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("configs", type=Path, nargs="*")
    parser.add_argument("--sources", action="store_true", help="also time `run` for each source")
    parser.add_argument("--oddities", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as demo:
        contest("demo", demo)  # compiles
        for config in options.configs or [Path(demo) / "contest.toml"]:
            with TemporaryDirectory() as scratch:
                if options.oddities:
                    return measure_oddities(Path(scratch))
                measure(config, Path(scratch), options.sources)


if __name__ == "__main__":
    main()
