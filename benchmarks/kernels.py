"""Time `item_knn` and `als` against other libraries: a fit, and the top 20 for every user.

    python -m benchmarks.kernels DATA [--contest gowalla] [--rounds 3]

The contest's key must be in the `lists` format. Runs alternate, on all cores, with the data in
memory. `item_knn` has its cap off, and every library computes the same similarity. implicit's ALS
has our settings, and the fewest iterations with which it comes within 1% of our recall.
"""

import argparse
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_array, save_npz
from threadpoolctl import threadpool_limits

from algos.data.matrices import row_lengths, summed
from algos.data.training_set import TrainingSet
from algos.parallel import blocks, ordered_map
from algos.sources import SOURCES, ConfiguredSource, ask_sources
from benchmarks.processes import peer_python, run
from contest.config import load_config
from contest.loading import Contest, load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace

PEER_PACKAGES = ("implicit", "similaripy", "sparse_dot_topn")
THREADS, K = os.cpu_count() or 1, 20


def answers_of(contest: Contest, key: Path) -> csr_array:
    users, items = (
        {name: number for number, name in enumerate(ids.to_pylist())}
        for ids in (contest.user_ids, contest.item_ids)
    )
    lines = key.read_text(encoding="utf-8").replace(":", " ").replace(",", " ").splitlines()
    pairs = [
        (users[user], items[item])
        for user, *own in map(str.split, lines)
        for item in own
        if user in users and item in items
    ]
    return summed(*np.array(pairs).T, 1, (len(users), len(items)))


@dataclass
class Race:
    contest: Contest
    answers: csr_array
    python: Path
    scratch: Path

    def recall(self, lists: np.ndarray) -> float:
        rows, places = np.nonzero(lists >= 0)
        hits = np.bincount(rows, self.answers[rows, lists[rows, places]], len(lists))
        sizes = row_lengths(self.answers)
        return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))

    def ours(self, name: str, **settings: float) -> tuple[float, float]:
        start = time.perf_counter()
        train = TrainingSet.of(self.contest.dataset, threads=THREADS)
        plan = {name: ConfiguredSource(SOURCES[name], SOURCES[name].settings(**settings))}
        fitted = {name: plan[name].fit(train)}

        def top(block: slice) -> np.ndarray:
            histories = train.histories.take(block)
            scorer = ask_sources(plan, fitted, histories)[name].scorer
            best = scorer.top(K, histories.seen).best()
            return best.padded(best.items, K, -1)

        lists = np.vstack(list(ordered_map(top, blocks(len(train.histories), 2000), THREADS)))
        return time.perf_counter() - start, self.recall(lists)

    def theirs(self, library: str, **settings: float) -> tuple[float, float]:
        script, lists = Path(__file__).with_name("kernel_peers.py"), self.scratch / "lists.npy"
        seen = self.scratch / "seen.npz"
        done = run(self.python, script, library, seen, lists, json.dumps(settings))
        return float(done.printed), self.recall(np.load(lists))

    def report(self, name: str, settings: dict, peers: dict[str, dict], rounds: int) -> None:
        self.ours(name, **settings)  # compiles
        turns = [
            [
                self.ours(name, **settings),
                *(self.theirs(peer, **own) for peer, own in peers.items()),
            ]
            for _ in range(rounds)
        ]
        for place, label in enumerate([name, *(f"  {peer} {own}" for peer, own in peers.items())]):
            seconds, recall = median(turn[place][0] for turn in turns), turns[0][place][1]
            ratios = [turn[place][0] / turn[0][0] for turn in turns]
            ratio = f": we are {median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})"
            print(f"{label}: {seconds:.2f} s, recall@20 {recall:.4f}{ratio * (place > 0)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--contest", default="gowalla")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer-environment", type=Path, default=Path(".venv-kernels"))
    options = parser.parse_args()
    folder, python = (
        options.data / options.contest,
        peer_python(options.peer_environment, *PEER_PACKAGES),
    )
    with TemporaryDirectory() as name, threadpool_limits(1, "blas"):
        config, scratch = load_config(folder / "contest.toml"), Path(name)
        contest = load_contest(config, Workspace(scratch), Progress())
        save_npz(scratch / "seen.npz", TrainingSet.of(contest.dataset).seen)
        race = Race(contest, answers_of(contest, folder / "key.txt"), python, scratch)

        near = {"neighbours": SOURCES["item_knn"].settings().neighbours}
        peers = dict.fromkeys(PEER_PACKAGES, near)
        race.report("item_knn", near | {"items_per_user": 10**9}, peers, options.rounds)

        own = SOURCES["als"].settings().model_dump(exclude={"enabled", "days"})
        goal = 0.99 * race.ours("als")[1]
        for iterations in (2, 3, 4, 5, 6, 8, 10, 15, 20):
            equal = own | {"iterations": iterations}
            if race.theirs("implicit-als", **equal)[1] >= goal:
                break
        race.report("als", {}, {"implicit-als": equal}, options.rounds)


if __name__ == "__main__":
    main()
