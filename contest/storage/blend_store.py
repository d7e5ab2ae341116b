"""Learned blends on disk: `blend.json`, which people may edit, and the arrays that it names."""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from algos.data.arrays import Arrays, array_digest, flatten, unflatten
from contest.storage.blend_edits import Edits, Groups, learned_in_format_1
from contest.storage.cache import code_digest, file_digest
from contest.storage.history import History
from contest.storage.versioned import VersionedFile
from contest.storage.workspace import Workspace, replacing


class _Group(BaseModel):
    """What every kind of blend has for a group."""

    method: str
    weights: dict[str, float]
    strengths: dict[str, float] = {}


class _Document(BaseModel):
    groups: dict[str, _Group]
    key: str


@dataclass(frozen=True)
class StoredBlend:
    """A blend as it lies on disk. `document` and `arrays` are what its kind of job saved."""

    document: dict[str, Any]
    arrays: Arrays
    arrays_path: Path
    edits: Edits
    # Any change to the code may change a feature, or bring a source that the blend never tried.
    is_from_this_code: bool

    def suits(self, key: str) -> bool:
        """Return whether it can be used for the inputs and settings that have this key."""
        return self.is_from_this_code and self.document["key"] == key


@dataclass(frozen=True)
class BlendStore:
    """Holds one config's blend. It is users' data, so one that cannot be read is never replaced."""

    workspace: Workspace
    effort: str = ""  # "quick" and "best" are kept apart, so that trying one loses nothing

    @property
    def path(self) -> Path:
        """The file with the weights and strengths."""
        return self.workspace.config_state / f"{self.effort or 'blend'}.json"

    @property
    def file(self) -> VersionedFile:
        """That file, for reading and for blaming."""
        remedy = "Mend it, or delete it to learn a new blend."
        return VersionedFile(self.path, "a stored blend", remedy, version=2)

    def load(self) -> StoredBlend | None:
        """Return the blend, or None if nothing is stored."""
        if not self.path.exists():
            return None
        version, document = self.file.read()
        with self.file.checking():
            arrays_path = self.path.with_name(document.pop("arrays"))
            with arrays_path.open("rb") as file, np.load(file) as stored:
                arrays = unflatten(dict(stored))
            _Document.model_validate(document)
            if version == 1:
                entries = History(self.workspace).entries()
                own = [
                    e
                    for e in entries
                    if e.origin == "blend" and e.quick == (self.effort == "quick")
                ]
                learned = learned_in_format_1(document["groups"], own)
            else:
                learned = json.loads(str(arrays.pop("learned")))
        edits, code = Edits(document["groups"], learned), document.pop("code", None)
        return StoredBlend(document, arrays, arrays_path, edits, code == code_digest())

    def archive(self, stored: StoredBlend) -> Path:
        """Copy the blend into the history, and return its folder there."""
        folder = History(self.workspace).folder / "blends" / file_digest(self.path)[:8]
        for path in (stored.arrays_path, self.path):
            with replacing(folder / path.name) as temporary:
                shutil.copyfile(path, temporary)
        return folder

    def update(self, document: dict[str, Any], arrays: Arrays, relearned: Collection[str]) -> None:
        """Replace the blend with a form of itself, in which some groups were learned again."""
        stored, anew = self.load(), {group: document["groups"][group] for group in relearned}
        self.save(document, arrays, (stored.edits.learned if stored else document["groups"]) | anew)

    def save(self, document: dict[str, Any], arrays: Arrays, learned: Groups) -> None:
        """Replace the blend. The arrays go first, so a crash leaves the old blend whole.

        `learned` are the groups without any edit by hand.
        """
        arrays = arrays | {"learned": np.array(json.dumps(learned))}
        family = f"{self.path.stem}-{document['key']}-"
        arrays_path = self.path.with_name(f"{family}{array_digest(arrays)}.npz")
        with replacing(arrays_path) as temporary:
            flat: dict[str, Any] = flatten(arrays)
            np.savez(temporary, **flat)
        self.file.write(document | {"code": code_digest(), "arrays": arrays_path.name})
        # Those of the same inputs stay: an editor may still save a `blend.json` that names them.
        for older in self.path.parent.glob(f"{self.path.stem}-*.npz"):
            if not older.name.startswith(family):
                older.unlink()
