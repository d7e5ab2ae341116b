"""No command changes an input or a contest.toml, even when told to write in its place."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from algos.sources import SOURCES
from contest.commands.demo import demo_files
from tests.support.hub import FakeClock, Hub

QUICK = '[blend]\nqueries = 400\nmethod = "anneal"\nanneal_steps = 5\n' + "".join(
    f"[sources.{name}]\nenabled = false\n" for name in SOURCES if name != "popular"
)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_config(folder, old, new):
    path = folder / "contest.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A contest and two entries, in the current folder, which is also the default --out."""
    for name, text in demo_files(n_users=300, n_repos=100).items():
        (tmp_path / name).write_text(text + QUICK * (name == "contest.toml"))
    users = (tmp_path / "test.txt").read_text().split()
    for name, items in (("a.txt", "r1,r2"), ("b.txt", "r2,r3")):
        (tmp_path / name).write_text("".join(f"{user}:{items}\n" for user in users))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def refused(cli, folder):
    """Run a command that must stop, having changed no file that was there."""

    def run(*arguments):
        before = {p: c for p, c in contents(folder).items() if ".contest" not in p.parts}
        message = cli(*arguments, status=2).stderr
        assert before.items() <= contents(folder).items()
        return message

    return run


def test_every_command_may_write_into_the_data_folder(cli, folder):
    before = contents(folder)
    for command in (
        "run-all",
        "blend",
        "split --output .",
        "features --output .",
        "tune --trials 1",
        "history --restore 1",
        "fuse a.txt b.txt --output results.txt",
    ):
        cli(*command.split())
    assert before.items() <= contents(folder).items()


def test_blend_spares_an_input_with_the_submissions_name(folder, refused):
    (folder / "test.txt").rename(folder / "results.txt")
    edit_config(folder, "test.txt", "results.txt")
    assert "inputs" in refused("blend")


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_blend_spares_an_input_behind_a_link(folder, refused, link):
    getattr(folder / "results.txt", link)(folder / "data.txt")
    assert "inputs" in refused("blend")


@pytest.mark.parametrize("name", ["contest.toml", "repos.txt", "./x/../data.txt"])
def test_the_submission_cannot_be_named_after_an_input(folder, refused, name):
    (folder / "x").mkdir()
    edit_config(folder, "results.txt", name)
    assert "inputs" in refused("blend")


@pytest.mark.parametrize("command", ["run-all", "split", "features"])
def test_an_input_that_lies_where_a_table_would_go_is_spared(cli, folder, refused, command):
    cli(command, "--out", "first")
    taken = min((folder / "first").rglob("*.parquet")).relative_to(folder / "first")
    taken.parent.mkdir(parents=True)
    pq.write_table(pa.table({"id": ["r1", "r2"], "kind": ["a", "b"]}), taken)
    table = f'[[items]]\npath = "{taken.as_posix()}"\nid = "id"\ntags = ["kind"]\n'
    edit_config(folder, "[holdout]", f"{table}[holdout]")
    assert taken.name in refused(command)


def test_report_and_restore_spare_an_input_with_their_files_name(cli, folder, refused):
    cli("blend")
    shutil.copy("test.txt", "report.html")
    edit_config(folder, "test.txt", "report.html")
    assert "report.html" in refused("report")
    shutil.copy("test.txt", "results.txt")
    edit_config(folder, '"results.txt"', '"other.txt"')
    edit_config(folder, "report.html", "results.txt")
    assert "inputs" in refused("history", "--restore", 1)


def test_fetch_spares_an_input_called_github_csv(folder, refused):
    (folder / "data.txt").rename(folder / "github.csv")
    edit_config(folder, "data.txt", "github.csv")
    with Hub(FakeClock()) as hub:
        assert "github.csv" in refused("fetch", "--api-url", hub.url)


@pytest.mark.parametrize("output", ["a.txt", "key.txt", "data.txt", "contest.toml"])
def test_fuse_spares_what_it_reads(refused, output):
    assert output in refused("fuse", "a.txt", "b.txt", "--key", "key.txt", "--output", output)


@pytest.mark.parametrize("output", ["a.txt", "b.txt", "contest.toml"])
def test_trial_spares_what_it_reads(refused, output):
    assert output in refused("trial", "a.txt", "b.txt", "--output", output)


def test_init_spares_a_config(refused):
    assert "already exists" in refused("init", ".")


@pytest.mark.parametrize("name", ["contest.toml", "data.txt", "key.txt", "results.txt"])
def test_demo_spares_a_users_file(folder, refused, name):
    (folder / "mine").mkdir()
    (folder / "mine" / name).write_text("my own")
    assert name in refused("demo", "mine")
    assert len(list((folder / "mine").iterdir())) == 1


def test_an_input_that_changes_is_noticed_though_its_size_and_date_stay(cli, folder):
    cli("run", "popular")
    lists, data = folder / "candidates" / "popular.parquet", folder / "data.txt"
    shutil.copy2(data, folder / "before")
    data.write_text(data.read_text().replace(":r1", ":q1"))
    shutil.copystat(folder / "before", data)
    cli("run", "popular")
    assert any(item.startswith("q1") for item in pq.read_table(lists)["item"].to_pylist())
