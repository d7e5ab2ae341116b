"""Fixtures that every part of the suite may use."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from contest.cli import main

pytest_plugins = ["tests.support.folder", "tests.support.ratings", "tests.support.workbench"]

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real contests; tests that ask for it skip where it is absent."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the shared contests are not here")
    return SHARED_DATA


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process and assert its exit status."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [str(part) for part in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
