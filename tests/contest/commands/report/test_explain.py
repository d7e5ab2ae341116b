"""`contest explain`: the submission's own answer, with reasons that the files bear out."""

import json
import shutil
from collections import Counter

import pytest

from contest.commands.explain.lists import explain_lists
from contest.commands.explain.naming import find_user
from tests.contest.commands.report.conftest import (
    NAMES,
    OWNER,
    USER,
    at,
    edit_records,
    grouped,
    opened,
    read_table,
    write_table,
)


def everyone(folder, **options):
    with opened(folder, **options) as job:
        return explain_lists(job, sorted(set(job.contest.targets.users.tolist())))


def explained(cli, folder, user, *more):
    return json.loads(cli("explain", user, *at(folder), "--json", *more).stdout)


@pytest.fixture(scope="module")
def by_model(forks):
    return everyone(forks)


@pytest.fixture(scope="module")
def by_weights(weighted):
    return everyone(weighted)


def test_every_list_is_the_submissions(forks, by_model, weighted, by_weights):
    for folder, users, method in ((forks, by_model, "lightgbm"), (weighted, by_weights, "anneal")):
        lists = {user.user: [item.item for item in user.items] for user in users}
        assert lists == grouped(folder / "lists.csv")
        assert {(user.method, user.in_submission) for user in users} == {(method, True)}


def test_a_user_alone_gets_the_reasons_that_they_get_among_others(forks, by_model):
    with opened(forks) as job:
        for user in by_model[::60]:
            assert explain_lists(job, [find_user(job.contest, user.user)]) == [user]


def test_the_files_bear_the_reasons_out(forks, by_model):
    facts = {item: row for item, *row in read_table(forks / "items.csv")}
    owner, name, parent = ({item: row[at] for item, row in facts.items()} for at in range(3))
    histories, checked = grouped(forks / "rows.csv"), Counter()
    users_of = {item: {u for u, own in histories.items() if item in own} for item in facts}
    claims = {
        "parent of {}, which the user has": lambda item, held: parent[held] == item,
        "its parent is {}, which the user has": lambda item, held: parent[item] == held,
        f"same {OWNER} as {{}}": lambda item, held: owner[item] == owner[held],
        "goes with {} in other histories": lambda item, held: users_of[item] & users_of[held],
    }
    for user in by_model:
        assert {item.item for item in user.history} == set(histories.get(user.user, []))
        for item in user.items:
            assert item.name == name[item.item]
            assert 0 < sum(reason.share for reason in item.reasons) < 1.001
            for reason in (each for each in item.reasons if each.because_of):
                assert reason.because_of in histories[user.user]
                for text, holds in claims.items():
                    if reason.text == text.format(name[reason.because_of]):
                        assert holds(item.item, reason.because_of)
                        checked[text] += 1
    assert set(checked) == set(claims)


def test_the_parts_of_a_model_or_of_fusion_account_for_a_lists_order(by_model, shop):
    for user in (*by_model, *everyone(shop, seed=7, quick=True)):
        totals = [sum(item.parts.values()) for item in user.items]
        assert totals == pytest.approx(sorted(totals, reverse=True), abs=1e-4)


def test_parts_and_lowerings_follow_weights_that_were_set_by_hand(by_weights):
    most, steps = {"links": 1, f"shared {OWNER}": 0.5, "popularity": 0.25}, set()
    for user in by_weights:
        scores = []
        for item in user.items:
            assert all(0 < part <= most[topic] for topic, part in item.parts.items())
            scores.append(sum(item.parts.values()))
            for lowering in item.lowered:
                scores[-1] *= lowering.factor
                steps.add(lowering.step)
        assert scores == pytest.approx(sorted(scores, reverse=True), abs=1e-6)
    assert steps == {"popularity_ceiling", f"diversity.{OWNER}"}
    firsts = [user.items[0] for user in by_weights]
    linked = [item for item in firsts if item.parts.get("links") == 1]
    assert linked and all("parent" in item.reasons[0].text for item in linked)


def test_names_are_shown_and_cannot_steer_the_terminal(cli, forks):
    text = cli("explain", USER, *at(forks), "--threads", 1).stdout
    assert USER in text and NAMES[1] in text and r"\x1b[2J\u202e$y$ 猫" in text
    assert text.replace("\n", "").isprintable()
    assert {item["name"] for item in explained(cli, forks, USER)["history"]} >= set(NAMES)


def test_a_user_who_is_no_target_and_one_with_no_history(cli, forks):
    other, new = explained(cli, forks, "u1"), explained(cli, forks, "newcomer")
    assert (other["is_target"], other["in_submission"], other["notes"]) == (False, False, [])
    assert (
        len({each["item"] for each in other["items"]} - set(grouped(forks / "rows.csv")["u1"])) == 5
    )
    assert (new["group"], new["history"], new["in_submission"]) == ("cold", [], True)


@pytest.mark.parametrize("user", ["U3", "", "\udcff"])
def test_an_unknown_user_is_named(cli, forks, user):
    assert f"there is no user {user!r}" in cli("explain", user, *at(forks), status=2).stderr


@pytest.mark.parametrize("command", [("explain", "u0"), ("report",)])
def test_no_blend_and_a_stale_one_ask_for_blend(cli, forks_copy, tmp_path, command):
    config = ("--config", forks_copy / "contest.toml")
    assert "no blend yet" in cli(*command, *config, "--out", tmp_path / "new", status=2).stderr
    assert not (tmp_path / "new").exists()
    write_table(forks_copy / "rows.csv", "user,item", read_table(forks_copy / "rows.csv")[:-1])
    assert "no blend for these inputs" in cli(*command, *at(forks_copy), status=2).stderr


def test_it_says_when_the_submission_is_not_the_stored_blends(cli, forks_copy):
    write_table(
        forks_copy / "lists.csv", "user,item,rank", read_table(forks_copy / "lists.csv")[5:]
    )
    cut = explained(cli, forks_copy, USER)
    assert cut["in_submission"] and "stored blend; yet it agrees" in cut["notes"][0]
    edit_records(forks_copy, method="anneal", model=None, weights={"popular": 1})
    edited = explained(cli, forks_copy, USER)
    assert not edited["in_submission"]
    assert "lists.csv did not come from the stored blend; it differs" in edited["notes"][0]
    (forks_copy / "lists.csv").unlink()
    assert "lists.csv is missing" in explained(cli, forks_copy, USER)["notes"][0]


def test_the_submissions_seed_and_quick_need_no_repeating(cli, shop):
    user = explained(cli, shop, "c3")
    assert user["method"] == "fusion" and user["in_submission"]
    assert [item["written_as"] for item in user["items"]] == grouped(shop / "lists.csv")["c3"]
    assert "no blend" in cli("explain", "c3", *at(shop), "--seed", 0, status=2).stderr
    assert "no blend" in cli("explain", "c3", *at(shop), "--full", status=2).stderr


def test_a_dated_history_is_newest_first_and_repeats_are_counted(shop, tmp_path):
    rows, repeats = read_table(shop / "rows.csv"), 0
    folder = shutil.copytree(shop, tmp_path / "copy")
    edit_records(folder, "quick.json", method="anneal", weights={"again": 1, "next_item": 0.5})
    for user in everyone(folder, seed=7, quick=True):
        own = [(item, day) for who, item, day in rows if who == user.user]
        counts = Counter(item for item, _ in own)
        assert [(each.item, each.time[:10], each.rows) for each in user.history] == [
            (item, day, counts[item]) for item, day in reversed(dict(own).items())
        ]
        for item in user.items:
            for reason in (each for each in item.reasons if each.text.startswith("already")):
                assert f", {counts[item.item]} time" in reason.text
                repeats += 1
    assert repeats


def test_an_item_is_never_said_to_be_like_itself(cli, tmp_path):
    rows = [("a", "x"), *((f"u{user}", item) for user in range(9) for item in "xy")]
    write_table(tmp_path / "rows.csv", "user,item", rows)
    write_table(tmp_path / "items.csv", "item,brand", [("x", "acme"), ("y", "acme")])
    (tmp_path / "contest.toml").write_text(
        'metric = "hits@2"\nrepeats = true\n'
        '[interactions]\npath = "rows.csv"\nuser = "user"\nitem = "item"\n'
        '[[items]]\npath = "items.csv"\nid = "item"\ntags = ["brand"]\n'
    )
    cli("blend", *at(tmp_path))
    edit_records(tmp_path, method="anneal", weights={"same_tag": 1})
    said = {
        each["item"]: each["reasons"][0]["text"] for each in explained(cli, tmp_path, "a")["items"]
    }
    assert said == {"x": "already in the history, 1 time", "y": "same brand as item x"}


def test_a_place_that_no_candidate_took_says_so(cli, tmp_path):
    write_table(tmp_path / "rows.csv", "user,item", [("a", "x"), ("b", "y")])
    write_table(tmp_path / "items.csv", "item,size", [("x", 1), ("y", 2), ("z", 3)])
    (tmp_path / "contest.toml").write_text(
        'metric = "hits@5"\n[interactions]\npath = "rows.csv"\nuser = "user"\nitem = "item"\n'
        '[[items]]\npath = "items.csv"\nid = "item"\nnumbers = ["size"]\n'
    )
    cli("blend", *at(tmp_path))
    user = explained(cli, tmp_path, "a")
    assert [item["item"] for item in user["items"]] == ["y", "z"] and user["in_submission"]
    assert user["items"][1]["reasons"][0]["text"].startswith("fills the list")
    cli("report", *at(tmp_path))
    assert "fills the list" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_ratings_are_the_submissions_and_their_parts_add_up(cli, stars):
    user = explained(cli, stars, "u5")
    written = [row[1:] for row in read_table(stars / "predictions.csv") if row[0] == "u5"]
    assert [each["item"] for each in user["targets"]] == [item for item, _ in written]
    blend = json.loads((stars / ".contest" / "blend.json").read_text(encoding="utf-8"))
    weights = blend["groups"][user["group"]]["weights"]
    for each, (_, rating) in zip(user["targets"], written, strict=True):
        assert sum(each["parts"].values()) == pytest.approx(float(rating), abs=1e-6)
        assert each["parts"]["pmf"] == pytest.approx(weights["pmf"] * each["models"]["pmf"])
    rated = {item: float(r) for who, item, r, _ in read_table(stars / "train.csv") if who == "u5"}
    assert {each["item"]: each["rating"] for each in user["history"]} == rated
    assert user["in_submission"] and "Best unseen" in cli("explain", "u5", *at(stars)).stdout


def test_unseen_items_get_what_the_blend_predicts_when_they_are_targets(cli, stars, tmp_path):
    user, folder = explained(cli, stars, "u5"), shutil.copytree(stars, tmp_path / "copy")
    rated = {item: int(t) for who, item, _, t in read_table(stars / "train.csv") if who == "u5"}
    others = sorted({row[0] for row in read_table(stars / "items.csv")} - set(rated))
    pairs = [("u5", item, max(rated.values())) for item in others]
    write_table(folder / "pairs.csv", "user,item,time", read_table(stars / "pairs.csv") + pairs)
    assert not explained(cli, folder, "u5")["in_submission"]
    cli("blend", *at(folder))
    asked = read_table(folder / "predictions.csv")[-len(pairs) :]
    best = sorted(((float(rating), item) for _, item, rating in asked), reverse=True)[:10]
    assert [each["item"] for each in user["unseen"]] == [item for _, item in best]
    assert [each["predicted"] for each in user["unseen"]] == pytest.approx([r for r, _ in best])
