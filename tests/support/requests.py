"""Made-up logs of requests, with effects that can be planted."""

import numpy as np
import pandas as pd

CONFIG = """metric = "{metric}"
{top}
[requests]
path = "train.csv"
id = "request"
item = "item"
label = "clicked"
{columns}
[targets]
path = "test.csv"
{more}
"""
COLUMNS = 'user = "user"\ntime = "time"\nnumbers = ["price"]\ntags = ["genre"]'
QUICK = "[blend]\ntrees = 60\n"


def made_up_log(n=1500, *, position=0.0, price=0.0, liking=0.0, n_users=40, seed=0):
    """Return rows of which each request chooses one, by the sum of the effects and noise."""
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 9, n)
    request = np.repeat(np.arange(n), sizes)
    log = pd.DataFrame(
        {
            "request": request + 1000,
            "user": random.integers(n_users, size=n)[request],
            "time": 1_700_000_000 + 300 * request,
            "item": np.concatenate([random.choice(400, size, replace=False) for size in sizes]),
        }
    )
    log["genre"] = np.array(list("abcd"))[log.item % 4]
    dearness = random.normal(size=len(log))
    # Lists differ far more than the rows within one, so only a price against its list's tells.
    log["price"] = (random.uniform(100, 10_000, n)[request] + 5 * dearness).round(2)
    place, liked = log.groupby("request").cumcount(), log.item % 4 == log.user % 4
    utility = -position * place - price * dearness + liking * liked + random.gumbel(size=len(log))
    log["clicked"] = (utility == utility.groupby(log.request).transform("max")).astype(int)
    return log


def split(log, share=0.7):
    """Return the earlier requests, and the later ones."""
    early = log.request < log.request.quantile(share, interpolation="lower")
    return log[early], log[~early]


def write_requests(path, log, metric="auc", columns=COLUMNS, top="", more=""):
    """Write a contest and its key, and return the options that name it."""
    train, test = split(log)
    path.mkdir(exist_ok=True)
    train.to_csv(path / "train.csv", index=False)
    test.drop(columns="clicked").to_csv(path / "test.csv", index=False)
    test[["request", "item", "clicked"]].to_csv(path / "key.csv", index=False)
    settings = {"metric": metric, "columns": columns, "top": top, "more": more}
    (path / "contest.toml").write_text(CONFIG.format(**settings))
    return "--config", path / "contest.toml", "--out", path / "out"


def scored(run, path, options):
    return run("score", path / "out" / "submission.csv", "--key", path / "key.csv", *options)[
        "score"
    ]
