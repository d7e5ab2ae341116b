"""Run a command, and read its JSON."""

import json

import pytest


@pytest.fixture
def run(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)
