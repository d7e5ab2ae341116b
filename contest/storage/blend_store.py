"""Learned blends on disk: `blend.json`, which people may edit, and the arrays that it names."""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, ValidationError

from algos.data.arrays import Arrays, flatten, unflatten
from contest.errors import ContestError
from contest.storage.blend_edits import Edits, Groups, learned_in_format_1
from contest.storage.cache import array_digest, code_digest, file_digest
from contest.storage.history import History
from contest.storage.workspace import Workspace, replacing

FORMAT_VERSION = 2


class _Group(BaseModel):
    """What every kind of blend has for a group."""

    method: str
    weights: dict[str, float]
    strengths: dict[str, float] = {}


class _Document(BaseModel):
    groups: dict[str, _Group]
    key: str


@dataclass(frozen=True)
class Stored:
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
    quick: bool = False  # a quick blend is kept apart, so that trying an idea loses nothing

    @property
    def path(self) -> Path:
        """The file with the weights and strengths."""
        return self.workspace.config_state / ("quick.json" if self.quick else "blend.json")

    def damaged(self, cause: object) -> ContestError:
        """Return the error for a blend that cannot be used."""
        if isinstance(cause, ValidationError):
            fault = cause.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        return ContestError(
            f"{self.path}: {str(cause).rstrip('.')}. Mend it, or delete it to learn a new blend."
        )

    def load(self) -> Stored | None:
        """Return the blend, or None if nothing is stored."""
        if not self.path.exists():
            return None
        try:
            document = json.loads(self.path.read_text(encoding="utf-8-sig"))
            version = document.pop("format_version")
            if version not in (1, FORMAT_VERSION):
                raise ContestError(
                    f"{self.path}: has format version {version}, and this release reads "
                    f"{FORMAT_VERSION}. Upgrade topn-contest, or give another --out."
                )
            arrays_path = self.path.with_name(document.pop("arrays"))
            with arrays_path.open("rb") as file, np.load(file) as stored:
                arrays = unflatten(dict(stored))
            _Document.model_validate(document)
            if version == 1:
                entries = History(self.workspace).entries()
                own = [e for e in entries if e.origin == "blend" and e.quick == self.quick]
                learned = learned_in_format_1(document["groups"], own)
            else:
                learned = json.loads(str(arrays.pop("learned")))
            edits, code = Edits(document["groups"], learned), document.pop("code", None)
            return Stored(document, arrays, arrays_path, edits, code == code_digest())
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise self.damaged(error) from None
        except KeyError, TypeError, AttributeError:
            raise self.damaged("is not a stored blend") from None

    def archive(self, stored: Stored) -> Path:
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
            np.savez(temporary, allow_pickle=False, **flatten(arrays))
        whole = {"format_version": FORMAT_VERSION, **document}
        whole |= {"code": code_digest(), "arrays": arrays_path.name}
        with replacing(self.path) as temporary:
            temporary.write_text(json.dumps(whole, indent=1, ensure_ascii=False), encoding="utf-8")
        # Those of the same inputs stay: an editor may still save a `blend.json` that names them.
        for older in self.path.parent.glob(f"{self.path.stem}-*.npz"):
            if not older.name.startswith(family):
                older.unlink()
