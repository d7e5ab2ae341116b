"""A small contest of each kind, blended once and copied for each test."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from algos.ratings import MODELS
from algos.sources import SOURCES
from contest.commands.demo import demo_files
from tests.support.ratings import CONFIG, made_up, write_contest


def only(known, *names):
    return "".join(f"[sources.{name}]\nenabled = false\n" for name in known if name not in names)


LIST_SETTINGS = '[blend]\nmethod = "anneal"\nqueries = 1500\nanneal_steps = 60\n' + only(
    SOURCES, "popular", "item_knn", "same_tag"
)
RATING_SETTINGS = '[blend]\nmethod = "anneal"\nanneal_steps = 20\n' + only(
    MODELS, "mean_of_means", "bayesian_fm"
)


@dataclass(frozen=True)
class Bench:
    """A contest's folder, which is also `--out`."""

    folder: Path
    cli: Any
    file: str

    def shown(self, *arguments, status=0):
        places = ("--config", self.folder / "contest.toml", "--out", self.folder)
        result = self.cli(arguments[0], *places, *arguments[1:], status=status)
        return result.stderr if status else result.stdout

    def run(self, command, *arguments):
        return json.loads(self.shown(command, "--json", *arguments))

    def refusal(self, *arguments):
        return self.shown(*arguments, status=2)

    def copy(self, folder):
        return Bench(shutil.copytree(self.folder, folder), self.cli, self.file)

    def edit(self, old, new, name="contest.toml"):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def switch_off(self, *sources):
        for name in sources:
            table = f"[sources.{name}]\n"
            if table not in (self.folder / "contest.toml").read_text():
                self.edit("[blend]", f"{table}[blend]")
            self.edit(table, f"{table}enabled = false\n")

    def weaken(self):
        """Leave only the weakest source."""
        self.switch_off(*(["item_knn", "same_tag"] if "txt" in self.file else ["bayesian_fm"]))

    @property
    def submission(self):
        return self.folder / self.file

    @property
    def entries(self):
        return self.run("history")["entries"]

    def score(self):
        key = self.folder / ("key.txt" if "txt" in self.file else "key.csv")
        return self.run("score", self.submission, "--key", key)["score"]


@pytest.fixture(scope="session")
def blended(cli, tmp_path_factory):
    lists, ratings = (tmp_path_factory.mktemp(kind) for kind in ("lists", "ratings"))
    for name, text in demo_files(n_users=1200, n_repos=400).items():
        (lists / name).write_text(text + LIST_SETTINGS * (name == "contest.toml"))
    write_contest(ratings, made_up(), CONFIG + RATING_SETTINGS)
    benches = {
        "lists": Bench(lists, cli, "results.txt"),
        "ratings": Bench(ratings, cli, "predictions.csv"),
    }
    return {kind: (bench, bench.run("blend")) for kind, bench in benches.items()}


@pytest.fixture(params=["lists", "ratings"])
def kind(request):
    return request.param


@pytest.fixture
def bench(blended, kind, tmp_path):
    return blended[kind][0].copy(tmp_path / "copy")


@pytest.fixture
def first(blended, kind):
    """What the first `blend` printed."""
    return blended[kind][1]
