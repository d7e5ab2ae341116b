"""Tell our own outputs from other files, and keep a copy of those before one is replaced."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import relpath
from pathlib import Path

from algos.data.arrays import digest
from contest.progress import Progress
from contest.storage.cache import file_digest
from contest.storage.history import History
from contest.storage.workspace import Workspace, replacing


@contextmanager
def keeping_foreign(workspace: Workspace, progress: Progress, *paths: Path) -> Iterator[None]:
    """Wrap the writing of these files. What they hold afterwards is known as ours."""
    receipts = {path: _receipt(workspace, path) for path in paths}
    for path, receipt in receipts.items():
        if path.is_file() and not (receipt.exists() and receipt.read_text() == file_digest(path)):
            progress.note(
                f"The {path.name} that was in place was edited, or written by something else. It "
                f"is kept as {keep(workspace, path)}."
            )
    yield
    for path, receipt in receipts.items():
        with replacing(receipt, durable=False) as temporary:
            temporary.write_text(file_digest(path))


def _receipt(workspace: Workspace, path: Path) -> Path:
    return workspace.state / "written" / digest(relpath(path.resolve(), workspace.out.resolve()))


def without_outputs(paths: list[Path]) -> list[Path]:
    """Leave out the files that a run wrote into a folder above them, and that nobody changed."""
    outs = {Workspace(folder) for path in paths for folder in path.absolute().parents}
    written = set()
    for workspace in (each for each in outs if each.state.is_dir()):
        made = (each for each in History(workspace).entries() if each.origin != "found")
        written |= {((workspace.out / each.file).resolve(), each.content) for each in made}
        receipts = ((path.resolve(), _receipt(workspace, path)) for path in paths)
        written |= {(path, own.read_text()) for path, own in receipts if own.exists()}
    known = {path for path, _ in written}
    return [
        p for p in paths if p.resolve() not in known or (p.resolve(), file_digest(p)) not in written
    ]


def keep(workspace: Workspace, path: Path) -> Path:
    """Copy a file to where nothing replaces it, and return the copy."""
    copy = workspace.state / "kept" / file_digest(path)[:8] / path.name
    with replacing(copy) as temporary:
        shutil.copyfile(path, temporary)
    return copy
