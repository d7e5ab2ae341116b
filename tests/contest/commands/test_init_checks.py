"""`init` holds its guesses against the data."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from contest.config import load_config
from tests.support.folder import pairs, zipped

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {"ID": [f"X{n}" for n in range(300)]}
    | {name: RANDOM.integers(size, size=300) for name, size in (("marital", 8), ("born", 40))}
    | {name: RANDOM.choice(list("abcdefgh"), 300) for name in ("branch", "job", "region")}
)


def initialised(cli, folder, *options, status=0):
    result = cli("init", folder.path, "--out", folder.path, *options, status=status)
    return load_config(folder.path / "contest.toml") if not status else result.stderr


def test_a_table_of_people_is_not_taken_for_users_and_items(cli, folder):
    PEOPLE.to_csv(folder.path / "train.csv", index=False)
    assert "cannot tell which columns" in initialised(cli, folder, status=2)
    assert not (folder.path / "contest.toml").exists()
    assert initialised(cli, folder, "--user", "ID", "--item", "job").interactions[0].item == "job"


def test_a_column_for_each_product_is_unpivoted(cli, folder):
    held = pd.DataFrame(RANDOM.integers(2, size=(300, 9))).add_prefix("P")
    PEOPLE.join(held).to_csv(folder.path / "train.csv", index=False)
    config = initialised(cli, folder)
    assert len(pairs(folder.load())) == held.sum().sum()
    assert (
        "branch" in config.users[0].checked_columns and "P1" not in config.users[0].checked_columns
    )


def test_matrices_of_facts_are_not_more_interactions(cli, folder):
    def matrix(name, rows, columns, values):
        pd.DataFrame({"row": rows, "col": columns, "data": values}).to_csv(
            folder.path / name, index=False
        )

    matrix("data_train.csv", RANDOM.integers(200, size=3000), RANDOM.integers(90, size=3000), 1.0)
    matrix("data_ICM_price.csv", range(90), 0, RANDOM.random(90))
    matrix("data_UCM_age.csv", range(200), RANDOM.integers(9, size=200), 1.0)
    config = initialised(cli, folder)
    assert "Check first that `row` is the user" in config.text.partition("\n")[0]
    assert (config.items[0].numbers, config.users[0].tags) == (("data",), (("col",),))


@pytest.mark.parametrize("cell", ["['B1' 'B2']", "[np.str_('B1'), np.str_('B2')]"])
def test_sessions_without_ids(cli, folder, cell):
    folder.write("train.csv", "prev_items,next_item\n" + f'"{cell}",B3\n' * 2)
    folder.write("test.csv", f'prev_items\n"{cell}"\n')
    initialised(cli, folder)
    contest = folder.load()
    assert [item for user, item in pairs(contest) if user == "train-2"] == ["B1", "B2", "B3"]
    assert contest.targets.row_ids.to_pylist() == ["test-1"]


def test_long_lists_of_one_length_are_candidates_for_the_market_that_they_join(cli, folder):
    for market, size in (("a", 900), ("b", 300)):
        rows = "".join(f"{market}{n % 30}\tP{n % 47}\n" for n in range(size))
        folder.write(f"{market}/train.tsv", "userId\titemId\n" + rows)
    listed = ",".join(f"P{n}" for n in range(25))
    folder.write("b/valid_run.tsv", "".join(f"b{n}\t{listed}\n" for n in range(9)))
    config = initialised(cli, folder)
    assert config.interactions[0].path == ("b/train.tsv",)
    assert config.targets.path == config.candidates.path == ("b/valid_run.tsv",)


@pytest.mark.parametrize(
    ("rules", "holdout"),
    [
        ("Predict the next book of each reader.", {"kind": "last"}),
        ("Predict each reader's next order.", {"kind": "last", "baskets": 1}),
        ("Predict the 14 days after the data ends.", {"kind": "window", "days": 14}),
        ("Predict the next book, in the next two days.", {"kind": "window", "days": 2}),
    ],
)
def test_the_rules_say_what_is_hidden(cli, folder, log, rules, holdout):
    log = log[["user", "item", "time"]].rename(columns={"item": "book_id"})
    if "order" in rules:
        log = log.assign(order_id=log.index)
    log.to_csv(folder.path / "train.csv", index=False)
    folder.write("README.md", rules)
    assert tomllib.loads(initialised(cli, folder).text)["holdout"] == holdout


def test_the_rules_name_a_metric_of_requests(cli, folder):
    folder.fill(
        train_csv="search_id,hotel_id,clicked\n1,a,1\n1,b,0\n2,a,0\n2,b,1\n",
        test_csv="search_id,hotel_id\n3,a\n3,b\n",
        README_md="Entries are scored by log loss.",
    )
    assert tomllib.loads(initialised(cli, folder).text)["metric"] == "logloss"


@pytest.mark.parametrize(
    ("name", "when"), [("order_number", "{}"), ("order_date", "2024-01-2{}")], ids=["step", "date"]
)
def test_orders_give_their_lines_a_user_and_an_order(cli, folder, name, when):
    orders = [("01", "ann", 3), ("02", "ann", 1), ("03", "ann", 2), ("04", "bob", 1)]
    rows = "".join(f"{order},{user},{when.format(step)}\n" for order, user, step in orders)
    folder.write("orders.csv", f"order_id,user_id,{name}\n{rows}")
    folder.write("lines_prior.csv", "order_id,product_id\n02,jam\n03,egg\n04,tea\n")
    folder.write("README.md", "Predict each user's next order.")
    folder.write("lines_train.csv", "order_id,product_id\n01,tea\n")
    assert tomllib.loads(initialised(cli, folder).text)["holdout"] == {"kind": "last", "baskets": 1}
    assert [item for user, item in pairs(folder.load()) if user == "ann"] == ["jam", "egg", "tea"]
    folder.write("orders.csv", f"order_id,user_id,{name}\n{rows}".replace("bob", "eve"))
    assert ("eve", "tea") in pairs(folder.load())


def test_orders_that_no_query_can_open_are_not_taken_for_users(cli, folder):
    folder.write("orders.csv.zip", zipped(orders="order_id,user_id,order_number\n1,a,1\n2,a,2\n"))
    folder.write("lines.csv", "order_id,product_id\n1,tea\n2,jam\n")
    assert "Unpack it" in initialised(cli, folder, status=2)


def test_a_column_of_steps_orders_shuffled_sessions(cli, folder):
    folder.fill(
        train_csv="session_id,step,page_id\ns,10,c\ns,1,a\ns,2,b\n",
        test_csv="session_id,step,page_id\nt,2,a\nt,1,c\n",
    )
    initialised(cli, folder)
    found = sorted(pairs(folder.load()), key=lambda pair: pair[0])
    assert "".join(item for _, item in found) == "abcca"


def test_other_users_products_are_no_sessions_and_a_trait_is_no_product(cli, folder):
    held = pd.DataFrame(RANDOM.integers(2, size=(300, 9))).add_prefix("P")
    people = PEOPLE.join(held).assign(is_married=PEOPLE.marital % 2)
    people[:200].to_csv(folder.path / "train.csv", index=False)
    people[200:].to_csv(folder.path / "test.csv", index=False)
    config = initialised(cli, folder)
    assert tomllib.loads(config.text)["holdout"] == {"kind": "random", "users": "others"}
    assert not any(table.ordered for table in config.interactions)
    assert len(pairs(folder.load())) == held.sum().sum()


def test_other_markets_beside_the_targets_own_are_auxiliary(cli, folder):
    for name, market, size in (("train", "nl", 300), ("train", "de", 900), ("valid", "fr", 90)):
        rows = "".join(f"{market}{n % 30},P{n % 47}\n" for n in range(size))
        folder.write(f"{name}_{market}.csv", "user_id,item_id\n" + rows)
    folder.write("test_nl.csv", "user_id\nnl1\nnl2\nnl3\n")
    config = initialised(cli, folder)
    tables = [(*table.path, table.auxiliary) for table in config.interactions]
    assert tables == [("train_nl.csv", False), ("train_de.csv", True)]
    assert not config.items


def test_svmlight_is_told_by_its_lines(cli, folder):
    for name, first in (("train", 0), ("test", 50)):
        lines = (f"{n % 3} qid:{first + n // 4} 1:{n / 7:.2f} 2:{n % 5}\n" for n in range(40))
        folder.write(f"{name}.txt", "".join(lines))
    config = tomllib.loads(initialised(cli, folder).text)
    assert (config["requests"]["label"], config["requests"]["numbers"]) == ("label", ["f1", "f2"])
    assert len(folder.load().targets) == 10
