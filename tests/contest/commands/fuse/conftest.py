"""A folder to run `fuse` and `compare` in, as a user would."""

import json
from pathlib import Path

import pytest

LOG = '[interactions]\npath = "log.txt"\nformat = "lists"\n'


def as_text(lists):
    return "".join(f"{user}:{','.join(map(str, items))}\n" for user, items in lists.items())


def as_table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True)), ""])


def write(**files):
    """A keyword such as `a_txt` stands for the file `a.txt`, and a dict for lists."""
    for name, content in files.items():
        text = as_text(content) if isinstance(content, dict) else content
        Path(".".join(name.rsplit("_", 1))).write_bytes(text.encode())


def read(name):
    return Path(name).read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch, cli):
    """Return a command's JSON result, or its message if an error is expected."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = cli(*line.split(), "--json", status=status)
        return result.stderr if status else json.loads(result.stdout)

    return invoke
