import json

import pytest

from tests.support.folder import LISTS, TABLE

LOG = "a 1\nb 2\nc 3 4 5\n"
GOOD = "a:2,3,4\nb:1,3,4\nc:1,2\n"
SEEN = {"item already seen"}
REAL_FAULTS = {
    "haxhax": SEEN | {"white space"},
    "danielharan": SEEN | {"long list"},
    "int": SEEN | {"repeated item"},
    "marklodato": {"repeated item"},
    "ttvd": SEEN | {"missing user"},
    "jcsalterego": SEEN,
}


@pytest.mark.parametrize(
    ("line", "faults"),
    [
        ("b:1,3,4", {}),
        ("b:1,3,4,", {}),
        ("b: 1,3,4", {"white space": [2]}),
        ("b:1,3,4\r", {"carriage return": [2]}),
        ("b,1,3,4", {"wrong separator": [2]}),
        ("b:1,3,3", {"repeated item": [2]}),
        ("b:1,,3", {"empty field": [2]}),
        ("b:1,3,2", {"item already seen": [2]}),
        ("b:1,3,04", {"unknown item": [2]}),
        ("b:1,3,4:0.5", {"second colon": [2], "unknown item": [2]}),
        ("b:1,3", {"short list": [2]}),
        ("b:1,3,4,5", {"long list": [2]}),
        ("b:1,3\nb:4", {"repeated user": [3]}),
        ("z:1,3,4", {"unknown user": [2], "missing user": []}),
    ],
)
def test_each_fault_is_named_with_its_line(folder, line, faults):
    folder.fill(LISTS, log_txt=LOG)
    assert folder.check(GOOD.replace("b:1,3,4", line)) == faults


def test_the_text_names_file_line_and_ids(folder, cli):
    folder.fill(LISTS, log_txt=LOG)
    entry = folder.write("entry.txt", GOOD.replace("4", "9"))
    assert "entry.txt, line 2: 'b' has '9'" in cli("check", entry, *folder.options, status=1).stdout


def test_candidates(folder):
    config = LISTS + '[candidates]\npath = "c.txt"\nformat = "lists"\n'
    folder.fill(config, log_txt=LOG, c_txt="1\n2\n3\n")
    assert folder.check(GOOD) == {"item not allowed": [1, 2]}
    assert folder.check("a:2,3\nb:1,3\nc:1,2\n") == {}
    folder.fill(c_txt="a 2 3 4\nb 1\nc 1 2\n")
    assert folder.check(GOOD) == {"item not allowed": [2]}
    folder.fill(config + "exclude = true", c_txt="c 2\n")
    assert folder.check(GOOD) == {"item not allowed": [3]}


def test_active_days_and_repeats_by_event_type(folder):
    config = (
        'repeats = ["view"]\n' + TABLE + 'time = "t"\nevent = "e"\n[candidates]\nactive_days = 2'
    )
    log = "user,item,t,e\na,1,2020-01-09,view\na,2,2020-01-09,buy\nb,3,2020-01-01,view\n"
    folder.fill(config, log_csv=log)
    assert folder.check("a:1\nb:1,2\n") == {}
    assert folder.check("a:1,2\nb:1,2,3\n") == {"item already seen": [1], "item not allowed": [2]}


def test_the_wrong_layout(folder):
    folder.fill(LISTS + '[submission]\nformat = "long"', log_txt="a 1\nb 2\n")
    assert folder.check("a:2\nb:1\n") == {"wrong first line": [1]}
    assert folder.check("user,item,rank\na,2,1\nb,1,2\n") == {"wrong rank": [3]}
    folder.fill(LISTS)
    assert folder.check("user,prediction\na,2\nb,1\n") == {"wrong format": [1]}


def test_predictions(folder):
    config = TABLE.replace("map@3", "rmse") + 'rating = "r"\n[targets]\npath = "log.csv"\n'
    folder.fill(config + 'user = "user"\nitem = "item"', log_csv="user,item,r\n1,1,3\n1,2,4\n")
    assert folder.check("user,item,r\n1,2,3\n1,1,3\n") == {}
    faults = folder.check("user,item,r\n1,1,3\n1,1,3\n2,2,3\n")
    assert faults == {"repeated pair": [3], "unknown pair": [4], "missing pair": []}


def test_the_real_entries(shared_data, cli, tmp_path):
    source = shared_data / "github-2009"
    found = {}
    for path in (source / "entries").glob("*.txt"):
        options = ("--config", source / "contest.toml", "--out", tmp_path, "--json")
        result = cli("check", path, *options, status=int(path.stem in REAL_FAULTS))
        found[path.stem] = {fault["rule"]: fault for fault in json.loads(result.stdout)["faults"]}
    assert {name: set(rules) for name, rules in found.items() if rules} == REAL_FAULTS
    assert [len(found[name]["repeated item"]["lines"]) for name in ("int", "marklodato")] == [
        74,
        46,
    ]
    assert found["ttvd"]["missing user"]["count"] == 2 and len(found) == 13
