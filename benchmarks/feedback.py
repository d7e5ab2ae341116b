"""Does leaderboard feedback overfit? Simulate contests with a public and a private part.

    python -m benchmarks.feedback [--contests 100]

A submission is a set of weights over eight sources. An entrant starts from the weights that suit
the hold-out, submits 40 random changes, and keeps each that raises the public score. `shrunk` is
what `blend --use-feedback` makes of the same 41 scores. The hold-out is either drawn like the test,
or misleads: there, two sources that are useless in the test are the best.
"""

import argparse

import numpy as np

from tests.support.leaderboard import (
    Lists,
    Ratings,
    simulate,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--contests", type=int, default=100)
    seeds = range(parser.parse_args().contests)
    print("| Contest | Hold-out | Hill-climb, public | private | Shrunk, public | private |")
    print("|---|---|---|---|---|---|")
    for kind in (Lists, Ratings):
        for misleading in (False, True):
            gains = np.array([simulate(kind, misleading, seed) for seed in seeds])
            errors = gains.std(axis=0, ddof=1) / len(gains) ** 0.5
            cells = (f"{g:+.2%} ± {e:.2%}" for g, e in zip(gains.mean(axis=0), errors, strict=True))
            row = (kind.__name__, "Misleading" if misleading else "Sound", *cells)
            print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
