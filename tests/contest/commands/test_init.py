import json
import random
import shutil
import tomllib

import pytest

from tests.support.folder import pairs, parquet, zipped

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


@pytest.mark.parametrize("name", ["example_upload.csv", "muster.csv"])
def test_a_sample_with_a_column_for_each_place(folder, name):
    folder.write(name, table("user,Pick 1,Pick 2,Pick 3", "{u},100,101,102", ROWS[:50:5]))
    settings, contest = init(folder, loans_csv=table("user,item", "{u},{i}"))
    assert settings["submission"]["like"] == name and settings["metric"] == "map@3"
    assert len(contest.targets) == 10


@pytest.mark.parametrize(
    ("rules", "days"),
    [
        ("Name the loans of the Next Four Weeks.", 28),
        ("Loans in the following 10-day period count.", 10),
        ("What is borrowed next month?", 30),
        ("Name the next 12 loans. There are two weeks left.", 7),
    ],
)
def test_the_rules_give_the_length_of_the_window(folder, rules, days):
    rows = [f"{u},{i},2024-0{1 + i % 5}-2{2 + u % 7}" for u, i in ROWS * 2]
    rows += [f"{u},100,2024-05-28" for u in range(40)]
    settings, _ = init(folder, loans_csv="\n".join(["user,item,date", *rows]), rules_txt=rules)
    assert settings["holdout"] == {"kind": "window", "days": days}


def test_a_title_names_its_item_even_if_many_share_it(folder):
    rows = [(i % 2, i) for i in range(100, 130)]
    books = table("item,blurb,Title", "{i},All about {i},Volume {u}", rows)
    _, contest = init(folder, loans_csv=table("user,item", "{u},{i}"), books_csv=books)
    assert set(contest.item_names.to_pylist()) == {"Volume 0", "Volume 1"}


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


SAMPLE = "user,prediction\n3,100 101 102\n1,100 101 102\n"
HISTORIES = [(user, [item for u, item in ROWS if u == user]) for user in range(40)]
LOG = table("user,item", "{u},{i}")


def test_names_in_no_known_language_are_told_by_the_sample(folder):
    rows = [f"t{n // 2};{u};{i % 7};{i}" for n, (u, i) in enumerate(ROWS)]
    folder.write("ostot.csv", "\n".join(["tilaus;ostäjä;ryhmä;tuote", *rows]).encode("cp1252"))
    folder.write("malli.csv", table("kuka;mitka", "{u};100 101 102", ROWS[:50:5]))
    assert "--encoding" in folder.cli("init", folder.path, "--out", folder.path, status=2).stderr
    folder.write("ostot.csv", "\n".join(["tilaus;kuka;ryhmä;tuote", *rows]).encode("cp1252"))
    folder.cli("init", folder.path, "--out", folder.path, "--encoding", "cp1252")
    contest = folder.load()
    assert sorted(pairs(contest)) == sorted((str(u), str(i)) for u, i in ROWS)
    assert len(contest.targets) == 10 and contest.config.metric == "map@3"


@pytest.mark.parametrize(
    "files",
    [
        {"train.zip": zipped(inner=LOG)},
        {"train.csv": LOG, "train.csv.zip": b"not opened"},
        {"data/train.csv": LOG, "old/train.csv": "user,item\n1,1\n"},
        {
            f"train/part-{n}-{'ab'[n]}.csv": table("user,item", "{u},{i}", ROWS[n::2])
            for n in (0, 1)
        },
        {f"2023-0{n + 1}.csv": table("user,item", "{u},{i}", ROWS[n::2]) for n in (0, 1)},
        {f"loans_Q{n + 1}.csv": table("user,item", "{u},{i}", ROWS[n::3]) for n in (0, 1, 2)},
        {f"week{n + 9}.csv": table("user,item", "{u},{i}", ROWS[n::2]) for n in (0, 1)},
        {
            "views.csv": table("user,item", "{u},{i}", ROWS[9:]),
            "buys.csv": table("user,item", "{u},{i}", ROWS[:9]),
        },
        {"train.csv": table("user,item", "{u}.0,{i}")},
        {"train.csv": "user,history\n" + "".join(f'{u},"{own}"\n' for u, own in HISTORIES)},
    ],
    ids=[
        "zip",
        "unpacked",
        "sub-folder",
        "parts",
        "months",
        "quarters",
        "weeks",
        "events",
        "point zero",
        "lists",
    ],
)
def test_one_log_in_many_shapes(folder, files):
    for name, content in files.items():
        folder.write(name, content)
    _, contest = init(folder, sample_submission_csv=SAMPLE)
    assert sorted(pairs(contest)) == sorted((str(u), str(i)) for u, i in ROWS)
    assert contest.targets.row_ids.to_pylist() == ["3", "1"]


def test_sessions_as_lists_in_parquet_with_a_row_for_each_event_type(folder):
    train = parquet(session=[1, 2], prev_items=[[7, 5], [6]], next_item=[6, 7])
    sample = "session_type,labels\n9_clicks,5 6 7\n9_carts,5 6 7\n"
    test = parquet(session=[9], prev_items=[[6, 5]])
    settings, contest = init(
        folder, train_parquet=train, test_parquet=test, sample_submission_csv=sample
    )
    assert [item for user, item in pairs(contest) if user == "1"] == ["7", "5", "6"]
    assert settings["holdout"]["kind"] == "cut"
    assert contest.targets.row_ids.to_pylist() == ["9_clicks"]


@pytest.mark.parametrize(
    ("files", "row_id"),
    [
        ({"test_csv": "Id,user,item\n9,1,100\n", "sample_submission_csv": "Id,score\n9,5\n"}, "9"),
        ({"test_csv": "user,item,score\n1,100,\n2,100,\n"}, "1"),
        ({"sample_submission_csv": "user,item,score\n1,100,5\n"}, "1"),
    ],
)
def test_scores_from_one_to_ten(folder, files, row_id):
    train = table("user,item,score", "{u},{i},{day}").replace(",2\n", ",10\n")
    settings, contest = init(folder, train_csv=train, **files)
    assert settings["metric"] == "rmse" and contest.targets.row_ids[0].as_py() == row_id
    assert contest.item_ids[contest.targets.items[0]].as_py() == "100"


def test_lists_of_repository_names_are_not_the_2009_table_of_repos(folder):
    lists = "ann:a/x,b/y\nbob:b/y,c/z\n"
    _, contest = init(folder, train_txt=lists, sample_submission_txt="bob:a/x,b/y\n")
    assert len(pairs(contest)) == 4 and contest.targets.row_ids.to_pylist() == ["bob"]


def test_rows_labelled_zero_are_not_answers(folder):
    rows = [(user, f"{item},{item % 2}") for user, item in ROWS]
    log = "\n".join(["user,item,label", *(f"{user},{rest}" for user, rest in rows)])
    settings, _ = init(folder, train_csv=log)
    assert (settings["liked"], settings["interactions"]["rating"]) == (1, "label")


def test_items_with_spaces_get_a_format_that_holds_them(folder):
    settings, contest = init(folder, train_csv=table("user,item", "{u},Thing {i}"))
    assert settings["submission"]["format"] == "long" and contest.dataset.rules.allowed is None


@pytest.mark.parametrize(
    ("prose", "metric"),
    [("Mean Average Precision @ 12 (MAP@12)", "map@12"), ("the hit rate at 5", "hitrate@5")],
)
def test_a_metric_that_is_spelt_out(folder, prose, metric):
    assert init(folder, train_csv=LOG, README_md=prose)[0]["metric"] == metric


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
