"""A small synthetic contest in the 2009 layout, with tastes, owners and forks planted in it."""

from pathlib import Path

import numpy as np

from contest.errors import ContestError
from contest.storage.workspace import replacing

_LANGUAGES = ("Ruby", "Python", "Perl", "C", "JavaScript", "Erlang")
_TOPICS = 24
_REPOS_PER_OWNER = 5

_CONFIG = """\
# A synthetic contest, written by `contest demo`. No user, repo or owner in it is real.
metric = "hits@10"

[interactions]
path = "data.txt"
format = "lists"

[targets]
path = "test.txt"
format = "lists"

[[items]]
path = "repos.txt"
format = "github-repos"

[[items]]
path = "lang.txt"
format = "github-languages"

[holdout]
kind = "random"              # one random watch of each target is hidden, in key.txt
items = 1

[submission]
file = "results.txt"
format = "lists"
"""


def demo_files(n_users: int = 3000, n_repos: int = 1500, seed: int = 0) -> dict[str, str]:
    """Return the text of each file, by name."""
    random = np.random.default_rng(seed)
    repos = np.arange(n_repos)
    topics, appeal = random.integers(_TOPICS, size=n_repos), random.pareto(2, n_repos) + 0.3
    owners = random.integers(n_repos // _REPOS_PER_OWNER, size=n_repos)
    # The last fifth are forks, whose watchers tend to watch the parent too.
    n_originals = n_repos * 4 // 5
    parents = np.where(repos < n_originals, -1, random.integers(n_originals, size=n_repos))

    def watches(topic: int) -> list[int]:
        taste = appeal * np.where(topics == topic, 40, 1)
        chosen = [int(random.choice(n_repos, p=taste / taste.sum()))]
        for _ in range(random.geometric(0.14)):
            reason, earlier = random.random(), chosen[random.integers(len(chosen))]
            if reason < 0.5 and parents[earlier] >= 0:
                chosen.append(int(parents[earlier]))
            elif reason > 0.75:
                chosen.append(int(random.choice(repos[owners == owners[earlier]])))
            else:
                chosen.append(int(random.choice(n_repos, p=taste / taste.sum())))
        return random.permutation(sorted(set(chosen))).tolist()

    data, key = [], {}
    for user in range(n_users):
        own = watches(int(random.integers(_TOPICS)))
        if user % 3 == 0:
            key[f"u{user}"] = f"r{own.pop()}"
        data += [f"u{user}:r{repo}" for repo in own]
    dates = np.datetime64("2008-01-01") + (repos * 500 // n_repos)
    lines = {
        "data.txt": data,
        "test.txt": list(key),
        "key.txt": [f"{user}:{repo}" for user, repo in key.items()],
        "repos.txt": [
            f"r{repo}:owner{owners[repo]}/project{repo if parent < 0 else parent},{dates[repo]}"
            + (f",r{parent}" if parent >= 0 else "")
            for repo, parent in enumerate(parents)
        ],
        "lang.txt": [f"r{repo}:{_LANGUAGES[topics[repo] % len(_LANGUAGES)]};100" for repo in repos],
    }
    return {"contest.toml": _CONFIG} | {name: "\n".join(own) + "\n" for name, own in lines.items()}


def write_demo(folder: Path) -> Path:
    """Write the contest and return its config. A file with other content is never replaced."""
    files = {folder / name: text.encode() for name, text in demo_files().items()}
    taken = [path for path, text in files.items() if path.exists() and path.read_bytes() != text]
    if not (folder / "contest.toml").exists():
        taken += folder.glob("results.txt")
    if taken:
        raise ContestError(f"{taken[0]}: exists and is not the demo's. Give an empty folder.")
    for path, text in files.items():
        with replacing(path, durable=False) as temporary:
            temporary.write_bytes(text)
    return folder / "contest.toml"
