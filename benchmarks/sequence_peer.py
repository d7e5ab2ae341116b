"""Train RecTools' SASRec on ordered lists, and print its hit rate after each epoch.

    python sequence_peer.py TRAIN KEY LOSS GOAL SECONDS

It runs in the peer's own environment. Only the training is timed.
"""

import gzip
import json
import re
import sys
import time

import pandas as pd
from pytorch_lightning import Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def trainer(**_):
    quiet = dict.fromkeys(
        ("enable_progress_bar", "enable_model_summary", "enable_checkpointing"), False
    )
    return Trainer(accelerator="cpu", logger=False, **quiet)


def lists(lines):
    return {user: items for user, *items in (re.findall(r"\w+", line) for line in lines)}


def main():
    train, key, loss, goal, most_seconds = sys.argv[1:]
    with gzip.open(train, "rt") as histories, open(key) as answers:  # noqa: PTH123
        seen, wanted = lists(histories), lists(answers)
    rows = [(user, item, step) for user, own in seen.items() for step, item in enumerate(own)]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "datetime"]).assign(weight=1)
    dataset = Dataset.construct(frame)
    # Sizes and a learning rate like ours, which train much faster on a CPU than its defaults.
    sizes = {"n_factors": 64, "n_blocks": 2, "n_heads": 4, "session_max_len": 100, "batch_size": 32}
    model = SASRecModel(
        loss=loss, n_negatives=64, lr=0.003, dropout_rate=0.1, get_trainer_func=trainer, **sizes
    )
    curve, seconds, score = [], 0.0, 0.0
    while score < float(goal) and seconds < float(most_seconds):
        start = time.perf_counter()
        model.fit_partial(dataset, 1, 1)
        seconds += time.perf_counter() - start
        found = model.recommend(list(wanted), dataset, k=10, filter_viewed=True)
        hits = sum(
            item in wanted[user] for user, item in zip(found.user_id, found.item_id, strict=True)
        )
        score = hits / len(wanted)
        curve.append((seconds, score))
    print(json.dumps({"curve": curve}))


if __name__ == "__main__":
    main()
