"""Fetched facts make a difference to `run-all` and `blend`, on made-up contests."""

import numpy as np
import pandas as pd
import pytest

from tests.support.github_contests import write_contest
from tests.support.hub import TOKEN


@pytest.fixture
def fetched(cli, hub, out, tmp_path, monkeypatch):
    """Write a contest whose names and dates tell nothing, and fetch for it."""
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)

    def run(histories, n_targets):
        watches = "".join(f"u{u}:{','.join(map(str, own))}\n" for u, own in enumerate(histories))
        repos = "".join(
            f"{n}:{repo.name},2009-01-15\n" for n, repo in enumerate(hub.repos.values())
        )
        (tmp_path / "test.txt").write_text("".join(f"u{u}\n" for u in range(n_targets)))
        targets = '[targets]\npath = "test.txt"\nformat = "lists"\n'
        config = write_contest(tmp_path, watches, repos, targets)
        cli("fetch", "--config", config, "--out", out, "--api-url", hub.url)
        return config

    return run


def share_found(lists, answers):
    return np.mean([str(answer) in lists.get(f"u{u}", ()) for u, answer in enumerate(answers)])


def best_three(path):
    candidates = pd.read_parquet(path).astype({"user": str, "item": str})
    best = candidates.sort_values("score", ascending=False, kind="stable").groupby("user").head(3)
    return best.groupby("user")["item"].agg(set).to_dict()


def submitted(out):
    lines = (line.split(":") for line in (out / "results.txt").read_text().splitlines())
    return {user: items.split(",") for user, items in lines}


def test_the_collaborator_source_finds_a_followed_persons_other_project(cli, hub, fetched, out):
    random = np.random.default_rng(0)
    projects = random.permutation(400).reshape(100, 4)
    person_of = {repo: person for person, own in enumerate(projects) for repo in own}
    for n in range(400):
        hub.add(f"owner{n}/p{n}", collaborators=[f"dev{person_of[n]}", f"helper{n}"])
    # Followers of one person all lack the same project, so no neighbour can give it away.
    histories = [own[:3] for own in projects for _ in range(2)]
    answers = [own[3] for own in projects for _ in range(2)]
    config = fetched(histories, len(histories))
    result = cli("run-all", "--config", config, "--out", out)
    assert "github.csv" in result.stderr
    folder = out / "candidates"
    assert share_found(best_three(folder / "same_tag.collaborators.parquet"), answers) == 1
    assert share_found(best_three(folder / "item_knn.parquet"), answers) == 0


def test_blend_uses_the_counts(cli, hub, fetched, out, tmp_path):
    """Watches are random, so only a count above the data's shows which repos had one hidden."""
    random = np.random.default_rng(0)
    histories = [random.choice(60, 4, replace=False) for _ in range(400)]
    answers = [next(n for n in range(5) if n not in own) for own in histories[:20]]
    counts = np.bincount(np.concatenate([*histories, answers]))
    for n, stars in enumerate(counts.tolist()):
        hub.add(f"owner{n}/p{n}", stars=stars, collaborators=[])
    config = fetched(histories, len(answers))
    assert "github.csv" in cli("blend", "--config", config, "--out", out).stderr
    cli("blend", "--config", config, "--out", tmp_path / "plain")
    assert share_found(submitted(out), answers) >= 0.8
    assert share_found(submitted(tmp_path / "plain"), answers) <= 0.4
