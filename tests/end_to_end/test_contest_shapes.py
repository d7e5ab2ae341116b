"""Made-up contests of other shapes, each with one planted pattern or rule."""

import json

import numpy as np
import pytest

from contest.pipeline.flow import open_job
from contest.progress import Progress
from contest.run_options import RunOptions
from tests.support.demo import lists_in

PAIRS = '[interactions]\npath = "train.txt"\nformat = "lists"\n'
QUICK = "\n[blend]\nqueries = 1200\ntrees = 10\n"

DAY = np.timedelta64(1, "D")


@pytest.fixture
def blend(cli, tmp_path):
    def run(config, **files):
        for name, lines in files.items():
            (tmp_path / f"{name}.txt").write_text("\n".join(lines) + "\n")
        (tmp_path / "contest.toml").write_text(config + QUICK)
        options = ("--config", tmp_path / "contest.toml", "--out", tmp_path, "--json")
        result = json.loads(cli("blend", *options).stdout)
        return lists_in((tmp_path / "results.txt").read_text()), result

    return run


def clustered(n_users=400, n_clusters=8, size=20, length=7):
    """Each user's items, all from one cluster; item c * size + j is in cluster c."""
    random = np.random.default_rng(0)
    return {
        f"u{user}": [f"i{user % n_clusters * size + j}" for j in random.permutation(size)[:length]]
        for user in range(n_users)
    }


def lines(lists):
    return [f"{user}:{','.join(items)}" for user, items in lists.items()]


def test_views_that_lead_to_purchases_are_learned_when_only_purchases_count(blend):
    random, rows = np.random.default_rng(0), ["user,item,day,type"]
    for user in range(500):
        # Viewing advert n leads to buying product n next, but to viewing advert n + 1.
        adverts = random.permutation(40)[:3]
        for turn, advert in enumerate(adverts):
            day = np.datetime64("2020-01-01") + 3 * turn * DAY
            rows += [
                f"u{user},ad{(advert + 1) % 40},{day},view",
                f"u{user},ad{advert},{day + DAY},view",
            ]
            rows += [f"u{user},product{advert},{day + 2 * DAY},buy"] * (turn < 2)
    config = """metric = "hitrate@1"
        repeats = ["view"]
        holdout = {kind = "last", answers = ["buy"]}
        [interactions]
        path = "log.txt"
        user = "user"
        item = "item"
        time = "day"
        event = "type"
        """
    lists, result = blend(config, log=rows)
    last_viewed = {row.split(",")[0]: row.split(",")[1] for row in rows}
    right = [items == [last_viewed[user].replace("ad", "product")] for user, items in lists.items()]
    assert np.mean(right) > 0.9
    assert result["estimate"] > 0.9


def test_no_list_holds_a_forbidden_item_and_all_are_full(blend):
    forbidden = {user: [f"i{j}" for j in range(int(user[1:]) % 3, 160, 2)] for user in clustered()}
    config = f"""metric = "map@30"
        candidates = {{path = "forbidden.txt", format = "lists", exclude = true}}\n{PAIRS}"""
    lists, _ = blend(config, train=lines(clustered()), forbidden=lines(forbidden))
    for user, history in clustered().items():
        assert len(set(lists[user]) - set(history) - set(forbidden[user])) == 30


def test_only_allowed_items_are_listed_even_unseen_ones(blend):
    allowed = [f"i{j}" for j in range(0, 160, 20)] + [f"new{j}" for j in range(4)]
    config = f'metric = "map@10"\ncandidates = {{path = "allowed.txt", format = "lists"}}\n{PAIRS}'
    lists, _ = blend(config, train=lines(clustered()), allowed=allowed)
    assert all(len(set(items) & set(allowed)) == 10 for items in lists.values())


def test_per_user_candidates_are_only_scored(blend):
    random, users = np.random.default_rng(1), clustered(length=8)
    answers = {user: history.pop() for user, history in users.items()}
    offered = {
        user: sorted(
            {answers[user], *(f"i{j}" for j in random.integers(160, size=6))} - set(history)
        )
        for user, history in users.items()
    }
    config = (
        f'metric = "hitrate@2"\ncandidates = {{path = "offered.txt", format = "lists"}}\n{PAIRS}'
    )
    lists, result = blend(config, train=lines(users), offered=lines(offered))
    assert all(len(set(lists[user]) & set(offered[user])) == 2 for user in users)
    score = np.mean([answers[user] in lists[user] for user in users])
    assert score > 0.9
    assert result["estimate"] == pytest.approx(score, abs=0.08)


def test_at_500_the_lists_are_ranked_candidates_and_not_filler(blend):
    users = clustered(n_users=300, n_clusters=3, size=600, length=60)
    lists, result = blend(
        f'metric = "map@500"\nholdout = {{share = 0.2}}\n{PAIRS}', train=lines(users)
    )
    for user, items in lists.items():
        assert len(set(items)) == 500
        assert np.mean([int(item[1:]) // 600 == int(user[1:]) % 3 for item in items]) > 0.98
    assert not any("no candidate" in note for note in result["notes"])


def test_a_targets_list_is_the_same_whichever_others_are_asked_about(blend):
    random = np.random.default_rng(0)

    def sessions(prefix, count):
        walks = (
            np.cumsum(random.choice([1, 1, 2, 7], random.integers(2, 7))) for _ in range(count)
        )
        return [
            f"{prefix}{n} " + " ".join(f"i{step}" for step in (walk + random.integers(90)) % 90)
            for n, walk in enumerate(walks)
        ]

    config = """metric = "mrr@5"
        repeats = true
        interactions = [
            {path = "train.txt", format = "lists", ordered = true},
            {path = "test.txt", format = "lists", ordered = true, fit = false},
        ]
        targets = {path = "test.txt", format = "lists"}
        holdout = {kind = "cut", users = "others"}"""
    targets = [*sessions("t", 200), "stranger unknown1 unknown2"]
    whole, result = blend(config, train=sessions("s", 1500), test=targets)
    assert result["estimate"] > 0.6
    assert not any("unknown" in item for user in list(whole)[:-1] for item in whole[user])
    some, _ = blend(config, test=targets[5:190:40])
    assert some == {user: whole[user] for user in some}


def test_other_users_sessions_are_as_fresh_in_hold_outs_as_the_targets_are(tmp_path):
    for name, days in (("old", range(1, 29)), ("new", [30])):
        rows = [f"s{day},{n},2020-01-{day:02} 0{n}:00" for day in days for n in range(3)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["u,i,t", *rows]))
    (tmp_path / "contest.toml").write_text(
        """metric = "mrr@2"
        interactions = [
            {path = "old.csv", user = "u", item = "i", time = "t"},
            {path = "new.csv", user = "u", item = "i", time = "t", fit = false},
        ]
        targets = {path = "new.csv", user = "u"}
        holdout = {kind = "cut", users = "others"}"""
    )
    with open_job(tmp_path / "contest.toml", tmp_path, RunOptions(threads=1), Progress()) as job:
        folds = [job.experiment.targets, *job.experiment.holdouts]
    assert len(folds) > 1
    assert {fold.queries.histories.days_back.min() for fold in folds} == {0}
    assert max(fold.queries.histories.days_back.max() for fold in folds) == pytest.approx(2 / 24)


def test_recent_demand_wins_and_inactive_items_are_left_out(blend):
    random, rows = np.random.default_rng(0), ["user,item,day"]
    for day in range(70):
        date = np.datetime64("2020-01-01") + day * DAY
        for user in [*random.integers(300, size=25), "", ""]:
            rows.append(f"{user},{day // 2 + random.integers(12)},{date}")
    config = """metric = "map@8"
        repeats = true
        interactions = {path = "log.txt", user = "user", item = "item", time = "day"}
        candidates = {active_days = 20}
        holdout = {kind = "window", days = 3}"""
    lists, result = blend(config, log=rows)
    items = np.array(list(lists.values()), int)
    assert items.min() >= 24
    assert (items >= 35).mean() > 0.85
    assert len(result["holdouts"]) >= 3
    assert any("140 of 1,890 rows have no user" in note for note in result["notes"])


@pytest.mark.parametrize("train", [["a:x,y", "b:y,z", "c:x"], ["a:x", "b:y", "c:z"]])
def test_tiny_data_gets_rank_fusion_and_short_lists_and_says_so(blend, train):
    lists, result = blend(f'metric = "ndcg@10"\n{PAIRS}', train=train)
    for user, history in lists_in("\n".join(train)).items():
        assert sorted(lists[user] + history) == ["x", "y", "z"]
    assert "rank fusion" in " ".join(result["notes"])
    assert "Fewer than 10 items are eligible for 3 lists" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("time", "message"), [("", "needs `time`"), (', time = "day"', "no window")]
)
def test_a_window_that_the_data_cannot_support_is_an_error(cli, tmp_path, time, message):
    (tmp_path / "log.csv").write_text("user,item,day\na,x,2020-01-01\na,y,2020-01-02\n")
    (tmp_path / "contest.toml").write_text(
        f"""metric = "map@5"
        interactions = {{path = "log.csv", user = "user", item = "item"{time}}}
        holdout = {{kind = "window", days = 7}}"""
    )
    refused = cli("blend", "--config", tmp_path / "contest.toml", "--out", tmp_path, status=2)
    assert message in refused.stderr
    assert "contest.toml, line 3" in refused.stderr


def test_a_given_hold_out_is_what_the_blend_learns_from(blend):
    users = clustered()
    offers = ["item,discount", *(f"i{j},{50 * (j == 0)}" for j in range(160))]
    answers = {user: ["i0"] for user in list(users)[:300] if "i0" not in users[user]}
    config = f"""metric = "hitrate@1"
        items = [{{path = "offers.txt", id = "item", numbers = ["discount"]}}]
        holdout = {{kind = "given", path = "answers.txt", format = "lists"}}\n{PAIRS}"""
    lists, result = blend(config, train=lines(users), offers=offers, answers=lines(answers))
    others = [user for user in list(users)[300:] if "i0" not in users[user]]
    assert result["judged"] < len(answers) / 3
    assert np.mean([lists[user] == ["i0"] for user in others]) > 0.9


def test_the_estimate_allows_for_the_share_that_the_organiser_hid(blend):
    # Each user has 20 of 22 items, so a hold-out's best guesses are often the organiser's.
    everything = clustered(n_users=1200, size=22, length=20)
    train = {user: items[4:] for user, items in everything.items()}
    config = f'metric = "precision@2"\nholdout = {{kind = "random", share = 0.2}}\n{PAIRS}'
    lists, result = blend(config, train=lines(train))
    real = np.mean([item in everything[user] for user, items in lists.items() for item in items])
    assert real == pytest.approx(4 / 6, abs=0.03)
    assert result["estimate"] == pytest.approx(real, rel=0.2)  # the hold-outs alone say 3 / 9
    assert result["interval"][0] < real < result["interval"][1]
