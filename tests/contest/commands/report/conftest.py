"""Small blended contests, in which ids, names and columns look like markup."""

import csv
import json
import shutil

import numpy as np
import pytest

from contest.commands.demo import demo_files
from contest.pipeline.flow import open_job
from contest.progress import Progress
from contest.run_options import RunOptions
from tests.support.ratings import write_contest

OWNER, WORDS = "$x$", "<script>"  # columns
USER = "</script><script>document.title='user'</script>"
NAMES = (
    "<script>",
    "</script><img src=x onerror=document.title='item'>",
    "\x1b[2J\u202e$y$ 猫",
    "Matrix,  The (1999)",
    "WHITE T-LIGHT",
)

CONFIG = f"""metric = "hits@5"
[interactions]
path = "rows.csv"
user = "user"
item = "item"
[targets]
path = "targets.csv"
user = "user"
[[items]]
path = "items.csv"
id = "item"
tags = ["{OWNER}"]
text = ["{WORDS}"]
links = ["parent"]
[submission]
file = "lists.csv"
format = "long"
[blend]
queries = 1500
candidates = 30
epochs = 5
trees = 3
""" + "".join(
    f"[sources.{name}]\nenabled = false\n" for name in ("als", "graph_filter", "slim", "ease")
)


def write_table(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def grouped(path):
    lists = {}
    for user, item, *_ in read_table(path):
        lists.setdefault(user, []).append(item)
    return lists


def at(folder):
    return "--config", folder / "contest.toml", "--out", folder


def opened(folder, progress=None, **options):
    return open_job(folder / "contest.toml", folder, RunOptions(**options), progress or Progress())


def edit_records(folder, file="blend.json", **changes):
    path = folder / ".contest" / file
    document = json.loads(path.read_text(encoding="utf-8"))
    for record in document["groups"].values():
        record.update(changes)
    path.write_text(json.dumps(document), encoding="utf-8")


@pytest.fixture(scope="session")
def forks(tmp_path_factory, cli):
    """The demo's contest as tables, blended by a model."""
    folder, files = tmp_path_factory.mktemp("forks"), demo_files(n_users=900, n_repos=400)
    rows = [line.split(":") for line in files["data.txt"].split()]
    names = dict(zip(("r1", "r2", "r3", "r4", "r5"), NAMES, strict=True))
    rows += [(USER, item) for item in names]
    items = []
    for line in files["repos.txt"].split():
        item, facts = line.split(":")
        name, _, parent = (*facts.split(","), "")[:3]
        items.append((item, name.partition("/")[0], names.get(item, f"repo{item}"), parent))
    write_table(folder / "rows.csv", "user,item", rows)
    write_table(folder / "items.csv", f"item,{OWNER},{WORDS},parent", items)
    targets = [*files["test.txt"].split()[1:], USER, "newcomer"]
    write_table(folder / "targets.csv", "user", [[user] for user in targets])
    (folder / "contest.toml").write_text(CONFIG, encoding="utf-8")
    cli("blend", *at(folder))
    return folder


@pytest.fixture
def forks_copy(forks, tmp_path):
    return shutil.copytree(forks, tmp_path / "copy")


@pytest.fixture(scope="session")
def weighted(forks, tmp_path_factory, cli):
    """The same contest under weights, a filter and diversity that were set by hand."""
    folder = shutil.copytree(forks, tmp_path_factory.mktemp("weighted") / "copy")
    weights = {"linked": 1.0, f"same_tag.{OWNER}": 0.5, "popular": 0.25}
    strengths = {"popularity_ceiling": 0.5, f"diversity.{OWNER}": 0.8}
    edit_records(folder, method="anneal", model=None, weights=weights, strengths=strengths)
    cli("blend", *at(folder))
    return folder


@pytest.fixture(scope="session")
def shop(tmp_path_factory, cli):
    """Too few dated purchases to learn from, with repeats, and a seed that is not the default."""
    folder, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    rows = [
        (f"c{user}", f"p{(user + day // 4) % 12}", f"2020-01-{day:02}")
        for user in range(14)
        for day in sorted(random.choice(np.arange(1, 21), 5, replace=False))
    ]
    write_table(folder / "rows.csv", "user,item,day", rows)
    write_table(folder / "map.csv", "id,to", [(f"p{item}", f"sku{item}") for item in range(12)])
    (folder / "contest.toml").write_text(
        'metric = "map@4"\nrepeats = true\n'
        '[interactions]\npath = "rows.csv"\nuser = "user"\nitem = "item"\ntime = "day"\n'
        '[holdout]\nkind = "last"\n'
        '[submission]\nfile = "lists.csv"\nformat = "long"\nitem_map = { path = "map.csv" }\n',
        encoding="utf-8",
    )
    cli("blend", *at(folder), "--seed", 7, "--quick")
    return folder


@pytest.fixture(scope="session")
def stars(tmp_path_factory, cli):
    """A blended rating contest."""
    folder = tmp_path_factory.mktemp("stars")
    write_contest(folder)
    cli("blend", *at(folder))
    return folder
