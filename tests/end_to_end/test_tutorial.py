"""The tutorial's commands run as they are printed, and give the config that it shows."""

import random
import re
import shlex
import tomllib
from datetime import date, timedelta

from tests import ROOT

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial(folder, monkeypatch):
    draw, customers, articles = random.Random(0), range(120), range(60)
    rows = {
        "train.csv": [
            f"c{who},0{who % 4 * 15 + what},{date(2024, 1, 1) + timedelta(draw.randrange(60))}"
            for who in customers
            for what in draw.sample(range(15), 6)
        ],
        "articles.csv": [f"0{what},Shirt no {what},d{what // 15}" for what in articles],
        "sample_submission.csv": [f"c{who},01 02 03 04 05" for who in customers],
    }
    for name, header in re.findall(r"^ +(\w+\.csv) +(\S+)$", TUTORIAL, re.MULTILINE):
        folder.write(f"data/{name}", "\n".join([header, *rows[name]]))
    monkeypatch.chdir(folder.path)
    printed = {}
    for line in "".join(blocks("sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "contest"
        printed[arguments[0]] = folder.cli(*arguments).stdout
    written = (folder.path / "run" / "contest.toml").read_text(encoding="utf-8")
    assert tomllib.loads(written) == tomllib.loads(blocks("toml")[0])
    assert "no fault; all 120 targets" in printed["check"]
    submission = (folder.path / "run" / "submission.csv").read_text(encoding="utf-8")
    firsts = re.findall(r"c(\d+),(\d+)", submission)
    assert sum(int(who) % 4 == int(what) // 15 for who, what in firsts) > 110
