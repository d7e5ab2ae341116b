"""Round trips of every submission format, and fuzzing of the parsers."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contest.commands.init import write_config
from contest.errors import ContestError
from submissions.errors import FileError
from submissions.evaluation.metrics import Metric
from submissions.evaluation.scoring import score_lists
from submissions.formats.layout import Layout
from submissions.formats.predictions import read_ratings
from submissions.formats.reading import read_key, read_submission
from submissions.formats.sample import read_sample
from submissions.formats.sniff import find_shape
from submissions.tables.arrow import as_arrow, take, texts
from tests.support.folder import LISTS, TABLE, Folder

EXAMPLES = settings(max_examples=60, deadline=None, derandomize=True, database=None)
LAYOUTS = [
    Layout(format="lists", separator=":", item_separator=","),
    Layout(format="lists", separator=" ", item_separator=" "),
    Layout(format="lists", separator=",", item_separator=",", first_line="team_info,x"),
    Layout(format="lists", separator=" ", item_separator=" ", user_column=False),
    Layout(format="kaggle", first_line="who,guesses"),
    Layout(format="kaggle", first_line="who;guesses", separator=";", item_separator=","),
    Layout(format="kaggle", first_line="who,guesses", item_separator=", ", brackets=("[", "]")),
    Layout(format="kaggle", first_line="who,all", item_separator="', '", brackets=("['", "']")),
    Layout(format="wide", first_line="who,i1,i2,i3", newline="\r\n"),
    Layout(format="long", first_line="who,what,rank"),
    Layout(format="trec", separator=" "),
]
LETTERS = st.sampled_from("01aQ,;: \"'[#|.\t\\") | st.characters(exclude_categories=("Cs", "Cc"))
IDS = st.lists(
    st.text(LETTERS, min_size=1, max_size=5).filter(lambda one: one == one.strip()),
    min_size=1,
    max_size=6,
    unique=True,
)
PIECES = [*'12a:,;/ \t\n\n\r"|.-é\ufeff\x1f\x1e\x0b\xa0', "::", "2009-01-15", "1:a/b,", "C;5", "Q0"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=25).map("".join).map(str.encode) | st.binary()


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.format)
@EXAMPLES
@given(users=IDS, items=IDS, random=st.randoms())
def test_what_is_written_is_read_back(layout, users, items, random):
    users, items = texts(["u", *set(users) - {"u"}]), texts(["i", *set(items) - {"i"}])
    users = take(users, ~layout.cannot_hold_users(users))
    items = take(items, ~layout.cannot_hold_items(items))
    lists = np.full((len(users), 3), -1)
    for row in lists:
        chosen = random.sample(range(len(items)), random.randint(1, min(3, len(items))))
        row[: len(chosen)] = chosen
    with TemporaryDirectory() as name:
        path = Path(name, "entry.txt")
        path.write_bytes(layout.heading() + b"".join(layout.render(users, items, lists)))
        found = read_submission(find_shape(path, layout=layout))
    assert found.users == users or not layout.user_column
    assert found.items.cells() == take(items, lists[lists >= 0])
    assert found.user.tolist() == np.nonzero(lists >= 0)[0].tolist()


@pytest.mark.parametrize("roles", [("user", "item", "rating"), ("user", "rating")])
@EXAMPLES
@given(ids=IDS, value=st.floats(-1e6, 1e6), separator=st.sampled_from(",;\t"))
def test_predictions_that_are_written_are_read_back(roles, ids, value, separator):
    header = separator.join(role.upper() + "?" for role in roles)
    layout = Layout(format="ratings", first_line=header, separator=separator, roles=roles)
    values = value * np.arange(len(ids))
    columns = {"user": texts(ids), "item": texts(reversed(ids)), "rating": as_arrow(values)}
    with TemporaryDirectory() as name:
        path = Path(name, "entry.csv")
        path.write_bytes(layout.heading() + layout.table_rows([columns[role] for role in roles]))
        found = read_ratings(path, layout=layout)
    assert found.users == columns["user"] and found.values.tolist() == values.tolist()
    assert found.items == (columns["item"] if "item" in roles else None)


@pytest.mark.parametrize(
    ("config", "start"),
    [
        (LISTS.replace("log.txt", "noise.txt"), b""),
        (LISTS + '[[items]]\npath = "noise.txt"\nformat = "github-repos"', b"1:a/b,2009-01-15"),
        (LISTS + '[[items]]\npath = "noise.txt"\nformat = "github-languages"', b"1:C;5"),
        (TABLE.replace("log.csv", "noise.txt") + 'time = "t"', b"user,item,t\n1,1,"),
        (TABLE.replace("log.csv", "noise.txt") + 'weight = "w"', b"user;item;w\n1;1;"),
    ],
    ids=["lists", "repos", "languages", "times", "numbers"],
)
@EXAMPLES
@given(noise=NOISE)
def test_noise_loads_or_names_its_file(config, start, noise):
    with TemporaryDirectory() as name:
        try:
            contest = Folder(Path(name), None).load(config, log_txt="u 1", noise_txt=start + noise)
        except (FileError, ContestError) as error:
            assert "noise.txt" in str(error) or "cannot hold" in str(error)
        else:
            assert contest.dataset.events.item.min() >= 0


@pytest.mark.parametrize("start", [b"", b"user,item\n", b"id,prediction,Usage\n", b"1 0 2 1\n"])
@EXAMPLES
@given(noise=NOISE)
def test_noise_as_a_submission_a_key_or_a_folder(start, noise):
    with TemporaryDirectory() as name:
        path = Path(name, "train.txt")
        path.write_bytes(start + noise)
        with suppress(FileError):
            lists, key = read_submission(find_shape(path)), read_key(find_shape(path))
            assert 0 <= score_lists(lists, key, Metric.parse("ndcg@3")).score <= 1 + 1e-9
        with suppress(FileError):
            assert np.isfinite(read_ratings(path).values).all()
        with suppress(FileError):
            assert "" not in read_sample(path, 3).ids().to_pylist()
        with suppress(ContestError):
            assert write_config(Path(name), Path(name))[0].is_file()


@pytest.mark.parametrize("name", ["sample_submission.csv", "test.csv", "items.csv"])
@settings(EXAMPLES, max_examples=30)
@given(noise=NOISE)
def test_noise_beside_a_good_log_never_stops_init(name, noise):
    with TemporaryDirectory() as folder:
        Path(folder, "train.csv").write_bytes(b"user,item,rating\n1,2,3\n2,1,4\n")
        Path(folder, name).write_bytes(noise)
        assert "train.csv" in write_config(Path(folder), Path(folder))[1].render()
