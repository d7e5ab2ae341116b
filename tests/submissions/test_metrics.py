import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from submissions.evaluation.metrics import Metric

COLUMNS = [
    *[("map", "capped"), ("map", "all"), ("precision", "all"), ("recall", "all")],
    *[("recall", "capped"), ("mrr", "all"), ("ndcg", "all"), ("hitrate", "all"), ("hits", "all")],
]
RANX = """
import json, sys
from ranx import Qrels, Run, evaluate
qrels, run = Qrels.from_file(sys.argv[1], "trec"), Run.from_file(sys.argv[2], "trec")
print(json.dumps(evaluate(qrels, run, sys.argv[3:], make_comparable=True)))
"""


@pytest.mark.parametrize(
    ("answers", "guesses", "k", "expected"),
    [
        ("a,b,c", "x,a,y,b,z", 5, [1 / 3, 1 / 3, 0.4, 2 / 3, 2 / 3, 0.5, 0.498189, 1, 2]),
        ("a,b,c,d,e", "a,x,b,c", 3, [5 / 9, 1 / 3, 2 / 3, 0.4, 2 / 3, 1, 0.703918, 1, 2]),
        ("a,b", "a,a,x,b", 4, [0.75, 0.75, 0.5, 1, 1, 1, 0.877215, 1, 2]),
    ],
)
def test_worked_examples(folder, answers, guesses, k, expected):
    scores = [
        folder.score(f"u:{guesses}", f"u:{answers}", "--metric", f"{name}@{k}", "--denominator", by)
        for name, by in COLUMNS
    ]
    assert [found["score"] for found in scores] == pytest.approx(expected, abs=1e-6)


def test_who_is_averaged(folder):
    files = ("u:x,a\nw:a\n", "u:a\nv:b\nw:\n", "--metric", "map@3")
    found = folder.score(*files)
    assert (found["score"], found["users"], found["missing_users"]) == (0.25, 2, 1)
    assert folder.score(*files, "--empty-users", "zero")["score"] == pytest.approx(1 / 6)


def test_pooled_capped_recall_as_in_otto():
    metric = Metric.parse("recall@20", "capped", "pooled")

    def recall(hits, answers):
        matrix = np.arange(20) < np.array(hits)[:, None]
        return metric.total(*metric.per_user(matrix, np.array(answers)))

    parts = [recall([1, 0], [1, 1]), recall([1, 1], [2, 1]), recall([20, 0], [25, 1])]
    assert np.dot([0.1, 0.3, 0.6], parts) == pytest.approx(0.821429, abs=1e-6)


def test_no_users_score_nothing():
    metric = Metric.parse("ndcg@5")
    assert metric.total(*metric.per_user(np.zeros((0, 5), bool), np.zeros(0, int))) == 0


@pytest.mark.skipif(not find_spec("ranx"), reason="ranx is not installed")
def test_agrees_with_ranx_on_random_cases(folder):
    random = np.random.default_rng(0)
    qrels = run = ""
    for user in range(150):
        for item in random.permutation(30)[: random.integers(1, 15)]:
            qrels += f"q{user} 0 d{item} 1\n"
        for place, item in enumerate(random.permutation(30)[: random.integers(15)]):
            run += f"q{user} Q0 d{item} {place} {random.random()} tag\n"
    names = ["hits", "recall", "precision", "map", "ndcg", "mrr", "hitrate"]
    ours = {
        f"{name.replace('hitrate', 'hit_rate')}@{k}": folder.score(
            run, qrels, "--metric", f"{name}@{k}", "--denominator", "all"
        )["score"]
        / (150 if name == "hits" else 1)
        for name in names
        for k in (3, 10)
    }
    # Compiling ranx takes a minute, and it keeps a folder of its own in the home folder.
    settings = {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(folder.path)}
    command = [
        sys.executable,
        "-c",
        RANX,
        folder.path / "key.txt",
        folder.path / "entry.txt",
        *ours,
    ]
    theirs = subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)
    assert ours == pytest.approx(json.loads(theirs.stdout))
