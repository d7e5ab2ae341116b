"""Sources that the explanations know nothing about: plug-ins, and files made elsewhere."""

import json
import shutil

import pandas as pd

from tests.contest.commands.report.conftest import at, edit_records, grouped, write_table

PLUGIN = """
def feature(batch, model, pairs):
    return 1.0 * (batch.items["id"].to_numpy()[pairs["item"]] == "i7")
"""


def add(folder, text):
    with (folder / "contest.toml").open("a", encoding="utf-8") as file:
        file.write(text)


def test_own_sources_are_named_and_imported_lists_pass_over_a_stranger(cli, tmp_path):
    rows = [(f"u{user}", f"i{(user + step) % 9}") for user in range(12) for step in range(3)]
    write_table(tmp_path / "rows.csv", "user,item", rows)
    write_table(tmp_path / "targets.csv", "user", [["u0"], ["u1"]])
    (tmp_path / "seven.py").write_text(PLUGIN, encoding="utf-8")
    add(
        tmp_path,
        'metric = "hits@2"\n[interactions]\npath = "rows.csv"\nuser = "user"\nitem = "item"\n'
        '[targets]\npath = "targets.csv"\nuser = "user"\n'
        '[submission]\nfile = "lists.csv"\nformat = "long"\n',
    )
    cli("split", *at(tmp_path), "--output", tmp_path / "split")
    for asked in tmp_path.glob("split/*/users.parquet"):
        lists = pd.read_parquet(asked).assign(item="i5", score=1.0)
        lists.to_parquet(asked.with_name("theirs.parquet"))
    add(tmp_path, '[sources.theirs]\nlists = "split"\n[sources.seven]\nplugin = "seven.py"\n')
    cli("blend", *at(tmp_path))
    edit_records(tmp_path, method="anneal", weights={"theirs": 1, "seven": 0.5})
    cli("blend", *at(tmp_path))

    target, stranger = (
        json.loads(cli("explain", user, *at(tmp_path), "--json").stdout) for user in ("u0", "u9")
    )
    assert grouped(tmp_path / "lists.csv")["u0"] == ["i5", "i7"]
    assert [(item["item"], item["reasons"][0]["text"]) for item in target["items"]] == [
        ("i5", "scored highly by theirs"),
        ("i7", "scored highly by seven"),
    ]
    assert stranger["items"][0]["item"] == "i7"
    assert any("`theirs` has lists only for the targets" in note for note in stranger["notes"])
    figures = json.loads(cli("report", *at(tmp_path), "--json").stdout)
    assert list(figures["topics"]) == ["theirs (your own)", "seven (your own)"]


def test_imported_ratings_get_a_stand_in_for_unseen_items(cli, stars, tmp_path):
    folder = shutil.copytree(stars, tmp_path / "copy")
    cli("split", *at(folder), "--output", folder / "split")
    for asked in folder.glob("split/*/pairs.parquet"):
        pairs = pd.read_parquet(asked)[["user", "item"]]
        pairs.assign(rating=3.0).to_parquet(asked.with_name("theirs.parquet"))
    add(folder, '[sources.theirs]\nlists = "split"\n')
    cli("blend", *at(folder))
    user = json.loads(cli("explain", "u5", *at(folder), "--json").stdout)
    assert {each["models"]["theirs"] for each in user["targets"]} == {3.0}
    assert all(
        each["models"]["theirs"] == each["models"]["explicit_als"] for each in user["unseen"]
    )
    assert any("explicit_als stands in" in note for note in user["notes"])
