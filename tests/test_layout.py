"""Imports between the five packages run one way, and light commands stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "algos": (),
    "submissions": (),
    "extra_data": (),
    "blending": ("algos", "submissions.metrics", "submissions.rating_metrics"),
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_lower_package_imports_only_what_it_may(package):
    paths = list((ROOT / package).rglob("*.py"))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                if name.partition(".")[0] in (*MAY_IMPORT, "contest"):
                    assert name.startswith((package, *MAY_IMPORT[package])), f"{path}: {name}"


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "contest", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "blend" in done.stdout
    assert "numpy" not in done.stderr
