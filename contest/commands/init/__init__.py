"""Write a first contest.toml for a folder of contest files."""

from pathlib import Path

from contest.commands.init.draft import Draft
from contest.commands.init.files import Files
from contest.commands.init.folder import Folder
from contest.commands.init.requests import RequestFiles
from contest.config import Config
from contest.config.document import Document
from contest.errors import ContestError
from contest.storage.workspace import replacing


def write_config(
    folder: Path, out: Path, encoding: str = "utf-8", *, again: bool = False, **named: str | None
) -> tuple[Path, Draft]:
    """Describe `folder` in a new `out`/contest.toml. `named` may give the `user` and `item`.

    With `again`, the file may exist if it holds just what would be written.
    """
    path = out / "contest.toml"
    taken = ContestError(f"{path}: already exists. Move it away, or give another --out.")
    if (exists := path.exists() or path.is_symlink()) and not again:
        raise taken
    if len(given := {role: name for role, name in named.items() if name}) == 1:
        raise ContestError("Give both --user and --item, or neither.")
    files = Files(folder, out, encoding)
    if not given and (requests := RequestFiles.find(files)):
        requests.describe(files)
    else:
        Folder(files, given).describe()
    draft = files.draft
    document = Document(path, draft.render())
    document.validate(Config, document.parse())
    if exists and path.read_text(encoding="utf-8", errors="replace") != document.text:
        raise taken
    with replacing(path) as temporary:
        temporary.write_text(document.text, encoding="utf-8")
    return path, draft
