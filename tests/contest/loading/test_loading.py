import os
import random

import numpy as np
import pytest

from algos.data.arrays import array_digest
from contest.config import load_config
from contest.errors import ContestError
from contest.loading import cached, events, load_contest
from contest.progress import Progress
from contest.storage.records import to_arrays
from submissions.errors import FileError
from tests.support.folder import LISTS, TABLE, by_item, pairs

ASKED = LISTS.replace("[interactions]", "[[interactions]]") + (
    '[[interactions]]\npath = "test.txt"\nformat = "lists"\nfit = false\n'
)
GITHUB = LISTS + (
    '[[items]]\npath = "repos.txt"\nformat = "github-repos"\n'
    '[[items]]\npath = "lang.txt"\nformat = "github-languages"\n'
    '[[items]]\npath = "owners.csv"\nid = "repo"\ntags = ["owner"]\n'
)
GITHUB_FILES = {
    "log_txt": "u:1,2,3",
    "repos_txt": "1:ann/XMLParser2,2009-01-15\n2:bob/xmlparser2,2009-02-01,1\n4:c/xml-2,,9",
    "lang_txt": "1:C Sharp;30,Ruby;5,Ruby;5,Perl;0\n2:Ruby;0\n",
    "owners_csv": "repo,owner\n1,ann\n3,ann\n",
}


def rows_of(contest, matrix):
    return by_item(contest, matrix.toarray())


def test_line_order_leaves_no_trace(folder, monkeypatch):
    draw = random.Random(0)
    rows = [
        f"{draw.choice(['', 'a', 'b', 'c'])},{draw.randrange(9)},{draw.randrange(3)},"
        f"{draw.choice(['', 'x', 'y'])},{draw.choice(['', '1', '2'])},{draw.choice('vb')}"
        for _ in range(400)
    ]
    config = TABLE + 'time = "t"\nbasket = "basket"\nnumbers = ["n"]\nevent = "e"\n'
    digests = set()
    for rows_per_sort in (1_000, 150, 7):
        monkeypatch.setattr(events, "_ROWS_PER_SORT", rows_per_sort)
        draw.shuffle(rows)
        contest = folder.load(config, log_csv="\n".join(["user,item,t,basket,n,e", *rows]))
        parts = {name: getattr(contest, name) for name in ("dataset", "targets", "item_ids")}
        digests.add(array_digest(to_arrays(parts)))
    loaded = contest.dataset.events
    assert len(digests) == 1 and len(loaded) == 400 and contest.dataset.kinds == ("b", "v")
    assert (np.diff(loaded.user * 10 + loaded.time) >= 0).all()


def test_numbers_say_nothing_about_ids(folder):
    contest = folder.load(LISTS, log_txt="u " + " ".join(map(str, range(2_000))))
    ids = np.array(contest.item_ids.to_pylist(), int)
    assert abs(np.corrcoef(ids, np.arange(2_000))[0, 1]) < 0.1


def test_ordered_keeps_lines_and_breaks_ties_in_time(folder):
    contest = folder.load(LISTS + "ordered = true", log_txt="a 3 1\nb 1\na 2 3\n")
    assert [item for user, item in pairs(contest) if user == "a"] == list("3123")
    log = "user,item,t\na,9,2\na,3,1\na,1,1\na,2,1\n"
    contest = folder.load(TABLE + 'time = "t"\nordered = true', log_csv=log)
    assert [item for _, item in pairs(contest)] == list("3129")


def test_who_is_asked_about_never_moves_what_is_learned(folder):
    few = folder.load(ASKED, log_txt="a 1 2\nb 2 3\n", test_txt="a 3\n")
    many = folder.load(test_txt="a 3\nx 1 8\ny 9\nz\n")
    assert many.user_ids[:2] == few.user_ids and many.item_ids[:3] == few.item_ids
    assert (many.dataset.n_users, many.dataset.n_items, many.dataset.n_catalogue) == (5, 5, 3)
    unlearned = [pairs(many)[row] for row in np.flatnonzero(~many.dataset.events.fit)]
    assert sorted(unlearned) == [("a", "3"), ("x", "1"), ("x", "8"), ("y", "9")]


def test_rows_with_no_user_become_anonymous_users(folder):
    config = TABLE + 'basket = "b"\n[targets]\npath = "t.txt"\nformat = "lists"'
    log = "user,item,b\na,1,x\n,1,y\n,2,y\n,3,z\n,3,\n,3,\n"
    contest = folder.load(config, log_csv=log, t_txt="new\na\n")
    assert contest.dataset.anonymous == range(1, 5) and contest.targets.users.tolist() == [5, 0]
    assert sorted(np.bincount(contest.dataset.events.user)) == [1, 1, 1, 1, 2]
    assert "5 of 6 rows have no user" in folder.notes


def test_the_cache_repeats_notes_and_notices_changed_content(folder, monkeypatch):
    first = folder.load(TABLE, log_csv="user,item\na,1\n,2\n")
    with monkeypatch.context() as patch:
        patch.setattr(cached, "build", None)
        assert pairs(folder.load()) == pairs(first) and "have no user" in folder.notes
    before = (folder.path / "log.csv").stat()
    os.utime(folder.write("log.csv", "user,item\nb,1\n,2\n"), (before.st_atime, before.st_mtime))
    assert pairs(folder.load())[0] == ("b", "1")


@pytest.mark.parametrize("name", ["log.txt", "items.csv", "only.txt", "map.txt", "sample.csv"])
def test_a_change_to_any_input_is_noticed_at_the_same_size_and_date(folder, monkeypatch, name):
    monkeypatch.setattr(cached, "_PIECE_BYTES", 4)
    config = LISTS + (
        '[[items]]\npath = "items.csv"\nid = "id"\n'
        '[candidates]\npath = "only.txt"\nformat = "lists"\n'
        '[submission]\nlike = "sample.csv"\nitem_map = "map.txt"\n'
    )

    def loaded():
        contest = folder.load()
        parts = ("dataset", "targets", "item_ids", "written_item_ids")
        return array_digest(to_arrays({part: getattr(contest, part) for part in parts}))

    folder.fill(config, log_txt="1 1 3\n3 2", items_csv="id\n1\n2", only_txt="1\n2")
    folder.fill(map_txt="1 1\n3 7\n2 2", sample_csv="u,p\n1,1 1\n2,")
    first, path = loaded(), folder.path / name
    before = path.stat()
    head, _, tail = path.read_text().rpartition("2")
    os.utime(folder.write(name, f"{head}4{tail}"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and loaded() != first


def test_histories_or_pairs_whose_items_are_spelt_another_way_are_an_error(folder):
    with pytest.raises(ContestError, match=r"test.txt: shares no item .* 'i1'"):
        folder.load(ASKED, log_txt="a 1 2 3 4 5", test_txt="b i1 i2 i3 i4 i5")
    rating = TABLE.replace("map@3", "rmse") + 'rating = "r"\n[targets]\npath = "test.txt"\n'
    with pytest.raises(ContestError, match=r"test.txt: shares no item .* 'i1'"):
        folder.load(rating + 'format = "lists"', log_csv="user,item,r\nb,1,3\n")


def test_the_2009_tables(folder):
    contest = folder.load(GITHUB, **GITHUB_FILES)
    facts = contest.dataset.items
    owner, name = rows_of(contest, facts.tags["owner"]), rows_of(contest, facts.tags["name"])
    assert owner["1"] == owner["3"] != owner["2"] and sum(owner["1"]) == 1
    assert name["1"] == name["2"] != name["4"]
    words = rows_of(contest, facts.text["name_words"])
    assert sum(words["1"]) == 3 and np.dot(words["1"], words["4"]) == 2
    language = rows_of(contest, facts.tags["language"])
    assert sorted(language["1"]) == [0, 0.25, 0.75] and sum(language["2"]) == 1
    parent = by_item(contest, facts.links["parent"])
    assert contest.item_ids[parent["2"]].as_py() == "1" and parent["1"] == parent["4"] == -1
    assert by_item(contest, facts.created)["1"] == 1231977600
    assert "ann/XMLParser2" in contest.item_names.to_pylist()


@pytest.mark.parametrize(("name", "line"), [("repos_txt", "5:ann,2009"), ("lang_txt", "5:C;x")])
def test_a_malformed_2009_line(folder, name, line):
    with pytest.raises(FileError, match=r"txt, line 2: .* is not `id:"):
        folder.load(GITHUB, **GITHUB_FILES | {name: f"\n{line}\n"})


def test_fetched_facts_fill_gaps_only(folder):
    folder.write(
        "out/github.csv",
        "repo,watchers,collaborators,parent,created,languages,topics,status,fetched_at\n"
        "1,7,'007,,2012-01-01,Go:9,'=x|y,ok,\n2,,007|bob,3,,,,ok,\n3,0,,1,1970-01-02,Go:1|C:3,,ok,\n",
    )
    contest = folder.load(GITHUB, **GITHUB_FILES)
    facts = contest.dataset.items
    assert "github.csv" in folder.notes
    counts, created = by_item(contest, facts.true_count), by_item(contest, facts.created)
    assert (counts["1"], counts["3"]) == (7, 0) and np.isnan(counts["2"])
    assert (created["1"], created["3"]) == (1231977600, 86_400)
    parent = by_item(contest, facts.links["parent"])
    assert parent["2"] == parent["3"] >= 0
    language = rows_of(contest, facts.tags["language"])
    assert sum(language["1"]) == sum(language["3"]) == 1
    assert np.dot(language["1"], language["3"]) == 0
    people = rows_of(contest, facts.tags["collaborators"])
    assert np.dot(people["1"], people["2"]) == 1 and facts.tags["topics"].nnz == 2


def test_item_tables_with_many_rows_per_item(folder):
    config = LISTS + (
        '[[items]]\npath = "i.csv"\nid = "id"\ntags = ["tag", ["k", "v"]]\ntag_separator = "|"\n'
        'tag_weight = "w"\nnumbers = ["price"]\ntext = ["title"]\npublic_ratings = ["w"]'
    )
    table = "id;tag;k;v;w;price;title\n1;a|b;x;1;2;;Red hat\n1;a;y;1;1;2,5;Blue\n2;;x;2;1;3;RED!\n"
    contest = folder.load(config, log_txt="u 1 2 3", i_csv=table)
    facts = contest.dataset.items
    assert sorted(rows_of(contest, facts.tags["tag"])["1"]) == [2, 3]
    assert facts.tags["k+v"].shape[1] == 3 and list(facts.public_ratings) == ["w"]
    assert by_item(contest, facts.numbers["price"])["1"] == 2.5
    title = rows_of(contest, facts.text["title"])
    assert sum(title["1"]) == 2 and np.dot(title["1"], title["2"]) == 1
    assert by_item(contest, facts.listed) == {"1": True, "2": True, "3": False}
    assert "again on 1 row" in folder.notes


def test_lists_in_json_cells_are_tags(folder):
    config = LISTS + '[[items]]\npath = "i.jsonl"\nid = "id"\ntags = ["tags"]'
    table = '{"id": 1, "tags": ["a", "b"]}\n{"id": 2, "tags": ["b"]}\n{"id": 3}'
    tags = folder.load(config, log_txt="u 1", i_jsonl=table).dataset.items.tags["tags"]
    assert (tags.shape, tags.nnz) == ((3, 2), 3)


def test_candidates_and_given_answers(folder):
    folder.fill(log_txt="a 1 2\nb 3\n", c_csv="user,item\na,3\na,4\na,4\n")
    everyone = LISTS + '[candidates]\npath = "c.csv"\nitem = "item"\n'
    for extra, wanted in (("", {"3", "4"}), ("exclude = true", {"1", "2"})):
        contest = folder.load(everyone + extra)
        allowed = by_item(contest, contest.dataset.rules.allowed)
        assert {item for item in allowed if allowed[item]} == wanted
    assert folder.load(everyone + 'user = "user"').dataset.rules.only.sum() == 2
    assert folder.load(everyone + 'user = "user"\nexclude = true').dataset.rules.forbidden.nnz == 1
    given = '[holdout]\nkind = "given"\npath = "c.csv"\nuser = "user"\nitem = "item"'
    contest = folder.load(LISTS + given)
    assert (contest.given.nnz, contest.dataset.n_catalogue, contest.dataset.n_items) == (2, 3, 4)


@pytest.mark.parametrize(
    "section", ['[targets]\nuser = "id"', '[[users]]\nid = "id"', '[[items]]\nid = "id"']
)
def test_ids_spelt_another_way_are_an_error_that_shows_both(folder, section):
    with pytest.raises(FileError, match=r"has the (user|item) '007', and .* has '7'"):
        folder.load(f'{LISTS}{section}\npath = "t.csv"', log_txt="007 007", t_csv="id\n7\n")


def test_labels_ignore_letter_case(folder):
    config = f'repeats = ["VIEW"]\n{TABLE}event = "e"\n[[items]]\npath = "log.csv"\nid = "item"\n'
    contest = folder.load(config + 'tags = "e"', log_csv="user,item,e\n1,1,View\n1,2,view\n")
    assert contest.dataset.kinds == contest.config.repeats == ("view",)
    assert contest.dataset.items.tags["e"].shape == (2, 1)


@pytest.mark.parametrize(("rows", "words"), [("", "holds no row"), ("1\nTotal", "holds totals")])
def test_an_empty_item_table_or_one_with_totals(folder, rows, words):
    with pytest.raises(ContestError, match=words):
        folder.load(
            LISTS + '[[items]]\npath = "i.csv"\nid = "id"', log_txt="u 1", i_csv=f"id\n{rows}"
        )


def test_an_unknown_event_type(folder):
    with pytest.raises(ContestError, match=r"line 8: .*'buy'.*view"):
        folder.load(
            TABLE + 'event_name = "view"\n[holdout]\nanswers = "buy"', log_csv="user,item\n1,1"
        )


@pytest.mark.parametrize(
    ("name", "rows", "targets"), [("github-2009", 304_372, 4_788), ("retail", 447_628, 4_175)]
)
def test_real_contests(shared_data, folder, name, rows, targets):
    config = load_config(shared_data / name / "contest.toml")
    contest = load_contest(config, folder.workspace, Progress())
    assert (len(contest.dataset.events), len(contest.targets)) == (rows, targets)


def test_targets_that_are_the_candidates_file_are_not_said_to_repeat(folder, cli):
    table = 'path = "{}"\nuser = "user"\n'.format
    config = (
        f'metric = "hits@1"\n[interactions]\n{table("train.csv")}item = "item"\n'
        f'[targets]\n{table("test.csv")}[candidates]\n{table("test.csv")}item = "item"\n'
    )
    folder.fill(config, train_csv="user,item\na,x\nb,y\nb,z\n", test_csv="user,item\na,y\na,z\n")
    places = ("--config", folder.path / "contest.toml", "--out", folder.path)
    assert "comes again" not in cli("run", "popular", *places).stderr
