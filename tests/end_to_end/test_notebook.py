"""The example notebook runs in a real kernel, and shows what a reader is meant to see."""

import json
import os
import sys

import nbformat
from nbclient import NotebookClient

from contest import Workbench
from tests import ROOT

NOTEBOOK = ROOT / "examples" / "from-folder-to-upload.ipynb"


def executed(folder, monkeypatch):
    """Run it with this interpreter, whatever kernels the machine has."""
    kernel = folder / "jupyter" / "kernels" / "own"
    kernel.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": "own", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(folder / "jupyter"))
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, kernel_name="own", timeout=600).execute(cwd=str(folder))
    return notebook


def test_the_notebook_stores_no_output():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, as_version=4).cells)


def test_the_notebook_goes_from_a_folder_to_a_valid_upload(tmp_path, monkeypatch):
    cells = [cell for cell in executed(tmp_path, monkeypatch).cells if cell.cell_type == "code"]

    def shown_by(call):
        outputs = next(cell.outputs for cell in cells if call in cell.source)
        return "".join(each.get("data", {}).get("text/html", "") for each in outputs)

    for call in ("bench.run_all()", "bench.blend()"):
        assert "<progress" in shown_by(call)
    for call in ("bench.run_all()", "bench.blend()", ".explain(", ".check()"):
        assert "<table" in shown_by(call)
    assert "item_knn" in shown_by("bench.run_all()")
    assert "<iframe" in shown_by(".report()")
    assert "price_ratio" in shown_by(".report()")
    assert "Warning" not in str([each.get("text") for cell in cells for each in cell.outputs])

    bench = Workbench.from_config(tmp_path / "run" / "contest.toml", tmp_path / "run")
    assert bench.check(tmp_path / "submission.csv").empty
    assert bench.submission().user.nunique() == 300
