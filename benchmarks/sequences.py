"""Race the transformer against RecTools' SASRec to a hit rate on MovieLens 1M, in turns.

    python -m benchmarks.sequences DATA [--goal 0.30] [--epochs 3 5 8] [--losses softmax ...]

Our time is the whole of `contest run transformer`, for the first of `--epochs` that gets there.
The peer's is its training alone, and it is stopped at `--patience` times ours.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import contest, peer_python, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--goal", type=float, default=0.3)
    parser.add_argument("--epochs", type=int, nargs="+", default=[3, 5, 8, 12])
    parser.add_argument("--losses", nargs="+", default=["softmax", "sampled_softmax", "gBCE"])
    parser.add_argument("--patience", type=float, default=4)
    parser.add_argument("--peer-environment", type=Path, default=Path(".venv-rectools"))
    options = parser.parse_args()
    train, key = (options.data.resolve() / "ml-1m" / name for name in ("train.txt.gz", "key.txt"))
    text = (
        train.with_name("contest.toml")
        .read_text()
        .replace(f'"{train.name}"', json.dumps(str(train)))
    )
    for epochs in options.epochs:
        with TemporaryDirectory() as scratch:
            config = Path(scratch, "contest.toml")
            config.write_text(f"{text}\n[sources.transformer]\nenabled = true\nepochs = {epochs}\n")
            ours = contest("run", "transformer", "--config", config, "--out", scratch)
            lists = ours.result["sources"][0]["file"]
            score = contest("score", lists, "--key", key, "--metric", "hitrate@10").result["score"]
        print(f"Ours, {epochs} epochs: {score:.4f} in {ours.seconds:.0f} s", flush=True)
        if score >= options.goal:
            break
    python = peer_python(options.peer_environment, "rectools[torch]")
    for loss in options.losses:
        limits = (options.goal, options.patience * ours.seconds)
        peer = run(python, Path(__file__).with_name("sequence_peer.py"), train, key, loss, *limits)
        seconds, best = max((curve := peer.result["curve"]), key=lambda point: point[1])
        print(
            f"RecTools, {loss}: {best:.4f} in {seconds:.0f} s; stopped after {curve[-1][0]:.0f} s, "
            f"{curve[-1][0] / ours.seconds:.1f} times ours"
        )


if __name__ == "__main__":
    main()
