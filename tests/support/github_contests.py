"""Contests to fetch for: small made-up ones, and the 2009 files."""

import csv

CONFIG = """metric = "hits@3"
[interactions]
path = "data.txt"
format = "lists"
"""
REPOS_TABLE = '[[items]]\npath = "repos.txt"\nformat = "github-repos"\n'


def write_contest(folder, watches, repos, more=""):
    (folder / "data.txt").write_text(watches)
    if repos:
        (folder / "repos.txt").write_text(repos)
    config = folder / "contest.toml"
    config.write_text(CONFIG + (REPOS_TABLE if repos else "") + more)
    return config


def host_2009(hub, folder):
    """Host the named repos with their 2009 counts; return each id's count, empty for none."""
    with (folder / "watch_counts.csv").open(newline="") as file:
        counts = {row["repo"]: row["watchers"] for row in reversed(list(csv.DictReader(file)))}
    expected = {}
    for line in (folder / "repos.txt").read_text().splitlines():
        repo, _, rest = line.partition(":")
        name, day, *_ = rest.split(",")
        expected[repo] = counts.get(repo, "")
        if expected[repo]:
            hub.add(name, stars=int(expected[repo]), created=f"{day}T20:00:00Z", languages={})
    return expected


def host_many(hub, n_repos, folder):
    """Write a contest with four watches a repo, host its repos, and return each id's count."""
    facts = {"languages": {"Ruby": 9000, "C": 400, "Shell": 20}, "topics": ["web", "tools"]}
    repos = [hub.add(f"owner{n // 3}/project-{n}", stars=n % 977, **facts) for n in range(n_repos)]
    watches = (f"{(n * step) % 56_000}:{n}\n" for n in range(n_repos) for step in (1, 3, 11, 13))
    names = (f"{n}:{repo.name},2009-01-15\n" for n, repo in enumerate(repos))
    write_contest(folder, "".join(watches), "".join(names))
    return {str(n): str(repo.stars) for n, repo in enumerate(repos)}
