"""Learned blends on disk: `blend.json`, which people may edit, and the arrays that it names."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from algos.arrays import Arrays, flatten, unflatten
from contest.cache import array_digest
from contest.errors import ContestError
from contest.workspace import Workspace, replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class BlendStore:
    """Holds one blend. It is users' data, so one that cannot be read is never replaced."""

    workspace: Workspace
    quick: bool = False  # a quick blend is kept apart, so that trying an idea loses nothing

    @property
    def path(self) -> Path:
        """The file with the weights and strengths."""
        return self.workspace.state / ("quick.json" if self.quick else "blend.json")

    def damaged(self, cause: object) -> ContestError:
        """Return the error for a blend that cannot be used."""
        return ContestError(
            f"{self.path}: {str(cause).rstrip('.')}. Mend it, or delete it to learn a new blend."
        )

    def load(self) -> tuple[dict[str, Any], Arrays] | None:
        """Return what `save` was given, or None if nothing is stored."""
        if not self.path.exists():
            return None
        try:
            document = json.loads(self.path.read_text(encoding="utf-8-sig"))
            version = document.pop("format_version")
            if version != FORMAT_VERSION:
                raise ContestError(
                    f"{self.path}: has format version {version}, and this release reads "
                    f"{FORMAT_VERSION}. Upgrade topn-contest, or give another --out."
                )
            arrays_path = self.path.with_name(document.pop("arrays"))
            with arrays_path.open("rb") as file, np.load(file) as stored:
                return document, unflatten(dict(stored))
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise self.damaged(error) from None
        except KeyError, TypeError, AttributeError:
            raise self.damaged("is not a stored blend") from None

    def save(self, document: dict[str, Any], arrays: Arrays) -> None:
        """Replace the blend. The arrays go first, so a crash leaves the old blend whole."""
        family = f"{self.path.stem}-{document['key']}-"
        arrays_path = self.path.with_name(f"{family}{array_digest(arrays)}.npz")
        with replacing(arrays_path) as temporary:
            np.savez(temporary, allow_pickle=False, **flatten(arrays))
        whole = {"format_version": FORMAT_VERSION, **document, "arrays": arrays_path.name}
        with replacing(self.path) as temporary:
            temporary.write_text(json.dumps(whole, indent=1, ensure_ascii=False), encoding="utf-8")
        # Those of the same inputs stay: an editor may still save a `blend.json` that names them.
        for older in self.path.parent.glob(f"{self.path.stem}-*.npz"):
            if not older.name.startswith(family):
                older.unlink()
