"""Small made-up contests, and the examples of docs/ideas.md."""

import json
import re
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from algos.sources import SOURCES
from contest.pipeline.flow import open_job
from contest.progress import Progress
from contest.run_options import RunOptions
from tests import ROOT

PAGE = ROOT / "docs" / "ideas.md"
CONFIG = """\
metric = "hitrate@5"

[interactions]
path = "log.csv"
user = "customer"
item = "product"

[targets]
path = "test.csv"
user = "customer"

[blend]
queries = 1000
candidates = 30
epochs = 3
trees = 5
"""


def only(*names):
    return "".join(f"[sources.{name}]\nenabled = false\n" for name in SOURCES if name not in names)


def example(name):
    """The block of the page whose first line is the comment `# name`."""
    blocks = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    [block] = [block for block in blocks if block.startswith(f"# {name}\n")]
    return block


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


@dataclass
class Shop:
    """Customers buy mostly from one brand, and in their own size. Ids have leading zeros."""

    folder: Path
    cli: object
    key: dict

    @classmethod
    def make(cls, folder, cli, n_users=600, n_items=240):
        random = np.random.default_rng(0)
        items = np.array([f"{item:04}" for item in range(n_items)])
        brands, sizes = np.arange(n_items) % 6, random.integers(30, 50, n_items)
        rows, key, people = [], {}, []
        for number in range(n_users):
            user, size = f"{number:05}", random.integers(30, 50)
            taste = np.where(brands == number % 6, 30, 1) * np.where(sizes == size, 40, 1)
            own = list(random.choice(items, random.integers(3, 8), False, taste / taste.sum()))
            random.shuffle(own)
            if number % 3 == 0:
                key[user] = own.pop()
            rows += [(user, item) for item in own]
            people.append((user, size))
        tables = {
            "log.csv": pd.DataFrame(rows, columns=["customer", "product"]),
            "test.csv": pd.DataFrame({"customer": list(key)}),
            "customers.csv": pd.DataFrame(people, columns=["customer", "size"]),
            "products.csv": pd.DataFrame(
                {"product": items, "brand": [f"Brand {n}" for n in brands], "size": sizes}
            ),
        }
        for name, table in tables.items():
            table.to_csv(folder / name, index=False)
        return cls(folder, cli, key).configure()

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self

    def configure(self, extra="", base=CONFIG, sources=("popular", "item_knn")):
        return self.write("contest.toml", f"{base}\n{extra}\n{only(*sources)}")

    def invoke(self, *arguments, status=0):
        places = ("--config", self.folder / "contest.toml", "--out", self.folder)
        return self.cli(*arguments, *places, "--json", status=status)

    def run(self, *arguments):
        return json.loads(self.invoke(*arguments).stdout)

    def refusal(self, *arguments):
        return self.invoke(*arguments, status=2).stderr

    def run_code(self, code):
        with chdir(self.folder):
            exec(code, {})
        return self

    def run_example(self, name):
        return self.run_code(example(name))

    def open(self, progress=None, **options):
        config = self.folder / "contest.toml"
        return open_job(config, self.folder, RunOptions(**options), progress or Progress())

    def real_score(self):
        lines = (self.folder / "results.txt").read_text(encoding="utf-8").splitlines()
        lists = {user: items.split(",") for user, items in (line.split(":") for line in lines)}
        return np.mean([answer in lists[user] for user, answer in self.key.items()])
