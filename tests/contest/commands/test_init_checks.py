"""`init` holds its guesses against the data."""

import numpy as np
import pandas as pd
import pytest

from contest.config import load_config
from tests.support.folder import pairs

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
