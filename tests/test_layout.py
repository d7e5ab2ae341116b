"""Imports between packages and their rooms run one way, and light commands stay light."""

import ast
import subprocess
import sys

import pytest

from tests import IMPORTS_ARE_LAZY, ROOT

# Lowest first. A module imports only from its own line and those above it.
LAYERS = """
algos.errors algos.parallel algos.trees
algos.data algos.kernels
algos.diversity algos.filters algos.neural algos.ratings
algos.sources
algos.eligibility
algos.splits
submissions.errors
submissions.tables
submissions.formats
submissions.evaluation
blending.groups
blending.features
blending.retrieval
blending.rankers
blending.attribution blending.ensemble blending.ratings blending.validation
blending.experiment
blending.bias blending.blend blending.passes blending.requests blending.selection
blending.train
extra_data
contest.errors contest.escapes contest.extras contest.machine contest.progress contest.tabular
contest.results contest.run_options
contest.config
contest.storage
contest.loading
contest.evaluation
contest.plugins
contest.pipeline
contest.commands
contest.api contest.cli
"""
LAYER_OF = {name: at for at, line in enumerate(LAYERS.splitlines()) for name in line.split()}
MAY_IMPORT = {
    "algos": (),
    "submissions": (),
    "extra_data": (),
    "blending": (
        "algos",
        "submissions.evaluation.metrics",
        "submissions.evaluation.row_metrics",
        "submissions.evaluation.significance",
    ),
    "contest": ("algos", "blending", "submissions", "extra_data"),
}


def room(module):
    return "extra_data" if module.startswith("extra_data") else ".".join(module.split(".")[:2])


def imports(package):
    """Yield each module's name with each module of ours that it imports."""
    for path in (ROOT / package).rglob("*.py"):
        own = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = (start + each.name for each in node.names)
                yield from ((own, name) for name in names if name.split(".")[0] in MAY_IMPORT)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    found = [pair for pair in imports(package) if not room(pair[0]).endswith("__")]
    assert found
    for own, name in found:
        assert name.startswith((package, *MAY_IMPORT[package])), f"{own}: {name}"
        assert LAYER_OF[room(name)] <= LAYER_OF[room(own)], f"{own}: {name}"


def test_no_test_imports_a_benchmark():
    assert not [
        path for path in ROOT.glob("tests/**/*.py") if "from bench" + "marks" in path.read_text()
    ]


@pytest.mark.skipif(not IMPORTS_ARE_LAZY, reason="every import is made at once")
def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "contest", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "blend" in done.stdout
    assert "numpy" not in done.stderr


def test_no_extra_is_imported_where_no_import_is_lazy():
    """Before Python 3.15, each module in `__lazy_modules__` is imported at once."""
    script = (
        "import sys, pkgutil, importlib\n"
        "getattr(sys, 'set_lazy_imports_filter', id)(lambda *_: False)\n"
        "import contest.api, contest.cli\n"
        "for each in pkgutil.iter_modules(contest.cli.__path__, 'contest.cli.'):\n"
        "    importlib.import_module(each.name)\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert not done.stderr
    loaded = set(done.stdout.split())
    assert "duckdb" in loaded
    assert not loaded & {"torch", "optuna", "distributed", "sklearn", "lightgbm"}
