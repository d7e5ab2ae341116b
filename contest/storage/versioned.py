"""Users' data as JSON with a format version. A file that cannot be read is never replaced."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from pydantic import ValidationError

from contest.errors import ContestError
from contest.storage.workspace import replacing


@dataclass(frozen=True)
class VersionedFile:
    """`noun` says what the file should be, and `remedy` what to do if it is not."""

    path: Path
    noun: str
    remedy: str
    version: int = 1  # the one that is written; earlier ones are read too

    def damaged(self, cause: object) -> ContestError:
        """Return the error for a file that cannot be used."""
        return ContestError(f"{self.path}: {str(cause).rstrip('.')}. {self.remedy}")

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Blame the file for what goes wrong while its content is taken apart."""
        try:
            yield
        except ValidationError as failure:
            fault = failure.errors()[0]
            raise self.damaged(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
        except json.JSONDecodeError as error:
            raise self.damaged(f"is not valid JSON: {error}") from None
        except (OSError, EOFError, BadZipFile) as error:
            raise self.damaged(error) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self.damaged(f"is not {self.noun}") from None

    def read(self) -> tuple[int, dict[str, Any]]:
        """Return the file's version, and the rest of it."""
        with self.checking():
            document = json.loads(self.path.read_text(encoding="utf-8-sig"))
            if (version := document.pop("format_version")) not in range(1, self.version + 1):
                raise ContestError(
                    f"{self.path}: has format version {version}, and this release reads "
                    f"{self.version}. Upgrade topn-contest, or give another --out."
                )
        return version, document

    def write(self, document: dict[str, Any]) -> None:
        """Replace the file, whole or not at all."""
        whole = {"format_version": self.version, **document}
        with replacing(self.path) as temporary:
            temporary.write_text(json.dumps(whole, indent=1, ensure_ascii=False), encoding="utf-8")
