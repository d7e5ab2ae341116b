import json
import random
import shutil
import tomllib

import pytest

from tests.files.conftest import pairs

DRAW = random.Random(0)
ROWS = [(user, item) for user in range(40) for item in DRAW.sample(range(100, 130), 5)]


def init(folder, **files):
    """Return the settings that init writes, and the contest that they load as."""
    folder.fill(**files)
    folder.cli("init", folder.path, "--out", folder.path)
    return tomllib.loads((folder.path / "contest.toml").read_text("utf-8")), folder.load()


def table(header, row, rows=ROWS):
    return "\n".join([header, *(row.format(u=u, i=i, day=1 + i % 28) for u, i in rows)]).lstrip()


def test_a_kaggle_folder(folder):
    settings, contest = init(
        folder,
        purchases_csv=table(
            "Shop export\nDate;Customer ID;SKU;Price", "{day}.03.2021;{u};0{i};1,5{u}"
        ),
        products_csv=table(
            "sku,name,kind", "0{i},Thing no {i},{u}|x", [(i % 3, i) for i in range(100, 130)]
        ),
        sample_submission_csv="id,guess\n3,0100 0101 0102 0103\n1,0100 0101 0102 0103\n",
        solution_csv=b"\xff never opened",
    )
    log = settings["interactions"]
    assert [log[key] for key in ("user", "item", "time")] == ["Customer ID", "SKU", "Date"]
    assert settings["metric"] == "map@4" and contest.targets.row_ids.to_pylist() == ["3", "1"]
    assert list(contest.dataset.items.tags) == ["kind"] and list(contest.dataset.items.text) == [
        "name"
    ]
    written = (folder.path / "contest.toml").read_text()
    assert "# guess:" in written and "solution.csv may hold answers" in written


def test_a_test_file_with_the_same_users_is_never_learned_from(folder):
    files = {"train_txt": "1 5 6\n2 6 7 8\n", "test_txt": "1 7\n2 5\n"}
    settings, contest = init(folder, **files, README_md="Entries are ranked by Recall@20.")
    assert len(pairs(contest)) == 5 and settings["metric"] == "recall@20"


def test_unseen_sessions(folder):
    header, row = "session_id,item_id,ts", "{u},{i},1600000{i}"
    files = {"train_csv": table(header, row), "test_csv": table(header, "t" + row, ROWS[:10])}
    settings, contest = init(folder, **files)
    assert settings["holdout"] == {"kind": "cut", "users": "others"}
    assert len(contest.targets) == 2 and (~contest.dataset.events.fit).sum() == 10


def test_files_with_no_header(folder):
    movies = table("", "{i}::The film {i}::{u}|Drama", [(i % 3, i) for i in range(100, 130)])
    _, contest = init(folder, ratings_dat=table("", "{u}::{i}::4::978300{i}"), movies_dat=movies)
    events = contest.dataset.events
    assert len(events) == 200 and events.rating.max() == 4 and events.time.min() > 9e8
    assert len(contest.dataset.items.tags) == len(contest.dataset.items.text) == 1


def test_unfamiliar_names_and_parts(folder):
    parts = {f"train_{n}_csv": table('"wer ""x""",was', "a{u},b{i}", ROWS[n::2]) for n in (0, 1)}
    settings, contest = init(folder, **parts)
    assert settings["interactions"]["user"] == 'wer "x"' and len(pairs(contest)) == 200


def test_pairs_to_rate(folder):
    files = {"train_csv": table("user,item,rating", "{u},{i},3"), "test_csv": "user,item\n1,100\n"}
    settings, contest = init(folder, **files, sample_submission_csv="Id,Prediction\n1-100,3\n")
    assert settings["metric"] == "rmse" and contest.targets.row_ids.to_pylist() == ["1-100"]


def test_an_ambiguous_date_is_left_out_and_said(folder):
    settings, _ = init(folder, log_csv=table("user,item,date", "{u},{i},01/02/2020"))
    assert "time" not in settings["interactions"]
    assert "time_format" in (folder.path / "contest.toml").read_text()


def test_nothing_is_overwritten_or_made_up(folder, cli):
    assert "no file seems" in cli("init", folder.path, "--out", folder.path, status=2).stderr
    folder.fill("mine", train_txt="1 2 3")
    assert "already exists" in cli("init", folder.path, "--out", folder.path, status=2).stderr
    assert (folder.path / "contest.toml").read_text() == "mine"


def test_init_then_blend(folder, cli):
    init(folder, train_csv=table("user,item", "{u},{i}"))
    result = json.loads(cli("blend", *folder.options, "--json").stdout)
    assert "no fault" in cli("check", result["submission"], *folder.options).stdout


@pytest.mark.parametrize(
    ("name", "metric", "rows", "targets"),
    [
        ("github-2009", "hits@10", 304_372, 4_788),
        ("gowalla", "ndcg@10", 810_128, 29_858),
        ("retail", "ndcg@10", 447_628, 4_175),
    ],
)
def test_real_folders(shared_data, folder, name, metric, rows, targets):
    left_out = shutil.ignore_patterns("*.toml", "entries")
    shutil.copytree(shared_data / name, folder.path, ignore=left_out, dirs_exist_ok=True)
    folder.path.chmod(0o700)
    settings, contest = init(folder)
    assert settings["metric"] == metric and "key.txt" not in str(contest.input_paths)
    assert (len(contest.dataset.events), len(contest.targets)) == (rows, targets)
