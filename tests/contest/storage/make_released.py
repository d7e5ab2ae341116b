"""Write `released.zip`: two output folders as a release left them, on made-up data.

From a checkout of the release (commit 8a543c9), run: python -m pytest PATH/TO/make_released.py
"""

import json
import zipfile
from pathlib import Path

from click.testing import CliRunner

from algos.sources import SOURCES
from contest.cli import main
from contest.demo import demo_files
from extra_data.limits import Clock
from tests.fetch.hub import TOKEN, Hub
from tests.ratings.conftest import CONFIG, made_up, write_contest
from tests.workbench.conftest import RATING_SETTINGS, only

SETTINGS = '[blend]\nmethod = "anneal"\nqueries = 600\nanneal_steps = 60\n'
SETTINGS += only(SOURCES, "popular", "item_knn", "same_tag")


def run(*arguments):
    done = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def edit(group, weight, value):
    path = Path(".contest/blend.json")
    document = json.loads(path.read_text())
    document["groups"][group]["weights"][weight] = value
    path.write_text(json.dumps(document, indent=1))


def test_make(tmp_path, monkeypatch):
    from contest.config import load_config
    from contest.tuning.store import Tuned, task_of
    from contest.workspace import Workspace

    for name in ("lists", "ratings"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "lists")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    for name, text in demo_files(n_users=400, n_repos=120).items():
        Path(name).write_text(text + SETTINGS * (name == "contest.toml"))
    with Hub(Clock()) as hub:
        for number, line in enumerate(Path("repos.txt").read_text().splitlines()):
            hub.add(line.split(":")[1].split(",")[0], stars=number)
        run("fetch", "--api-url", hub.url, "--limit", 20)
    run("tune", "item_knn", "--trials", 2)
    tasks = {task_of(load_config("contest.toml")): {"item_knn": {"neighbours": 37}}}
    Tuned(tasks=tasks).save(Workspace(Path()))  # two trials seldom win
    run("blend")
    run("feedback", 1, 31)
    edit("light", "popular", 0.654321)
    run("blend")
    run("feedback", 2, 29)

    monkeypatch.chdir(tmp_path / "ratings")
    write_contest(Path(), made_up(), CONFIG + RATING_SETTINGS)
    run("blend")
    edit("heavy", "mean_of_means", 0.123456)

    with zipfile.ZipFile(
        Path(__file__).with_name("released.zip"), "w", zipfile.ZIP_DEFLATED
    ) as out:
        for path in sorted(tmp_path.rglob("*")):
            if path.is_file() and "cache" not in path.parts:
                out.write(path, path.relative_to(tmp_path))
