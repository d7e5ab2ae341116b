"""Before an output replaces a file that we did not write, or that was edited, keep a copy."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import relpath
from pathlib import Path

from algos.data.arrays import digest
from contest.progress import Progress
from contest.storage.cache import file_digest
from contest.storage.workspace import Workspace, replacing


@contextmanager
def keeping_foreign(workspace: Workspace, progress: Progress, *paths: Path) -> Iterator[None]:
    """Wrap the writing of these files. What they hold afterwards is known as ours."""
    receipts = {
        path: workspace.state / "written" / digest(relpath(path.resolve(), workspace.out.resolve()))
        for path in paths
    }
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


def keep(workspace: Workspace, path: Path) -> Path:
    """Copy a file to where nothing replaces it, and return the copy."""
    copy = workspace.state / "kept" / file_digest(path)[:8] / path.name
    with replacing(copy) as temporary:
        shutil.copyfile(path, temporary)
    return copy
