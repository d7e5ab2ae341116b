"""Writes are whole or absent, and what a killed run leaves is cleared away."""

import subprocess
import sys

import pytest

from contest.storage.workspace import Workspace, replacing, scratch

DIES_WRITING = """
import os, sys
from pathlib import Path
from contextlib import ExitStack
from contest.storage.workspace import replacing
with ExitStack() as stack:
    for path in sys.argv[1:]:
        stack.enter_context(replacing(Path(path))).write_text("half")
    os._exit(9)
"""


def die_writing(*paths):
    assert subprocess.run([sys.executable, "-c", DIES_WRITING, *paths]).returncode == 9


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "results.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_the_next_write_to_a_folder_clears_what_killed_runs_left(tmp_path):
    die_writing(tmp_path / "a.txt", tmp_path / "b.txt")
    assert list(tmp_path.glob(".partial-*"))
    with replacing(tmp_path / "c.txt") as temporary:
        temporary.write_text("whole")
    assert [path.name for path in tmp_path.iterdir()] == ["c.txt"]


def test_taking_the_lock_clears_every_folder_of_the_workspace(tmp_path):
    folders = (".", "candidates", ".contest", ".contest/history", ".contest/cache/targets/als")
    die_writing(*(tmp_path / folder / "file" for folder in folders))
    with Workspace(tmp_path).locked():
        assert not list(tmp_path.rglob(".partial-*"))


def test_a_write_in_progress_and_the_users_own_folders_are_spared(tmp_path):
    (own := tmp_path / ".partial-2009-notes").mkdir()
    with replacing(tmp_path / "github.csv") as temporary, scratch(tmp_path) as folder:
        temporary.write_text("whole")
        with Workspace(tmp_path).locked():
            assert folder.is_dir()
    assert (tmp_path / "github.csv").read_text() == "whole"
    assert own.is_dir()


def test_the_longest_file_name_can_be_written(tmp_path):
    with replacing(path := tmp_path / ("n" * 255)) as temporary:
        temporary.write_text("whole")
    assert path.read_text() == "whole"
