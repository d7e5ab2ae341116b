"""Run the user's Python file or functions, and turn whatever goes wrong into a message."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from threading import RLock
from types import SimpleNamespace
from typing import Any

import numpy as np

from algos.data.arrays import digest
from algos.data.dataset import Dataset, Events
from contest.config.functions import Functions, code_of
from contest.errors import ContestError
from contest.loading import Contest
from contest.loading.files import paths_of
from contest.plugins.columns import fact_table, ids_digest
from contest.plugins.data import Data, Tables
from contest.plugins.deferred import Deferred
from contest.plugins.settings import OwnSourceSettings
from contest.storage.cache import file_digest
from submissions.errors import FileError

_PARAMETERS = {
    "fit": ("data",),
    "score": ("batch", "model"),
    "feature": ("batch", "model", "pairs"),
    "predict": ("data", "pairs"),
}
_LARGEST = 1e20  # Sums and squares of scores must still fit in 32 bits.
# Plug-ins take turns: they need not be safe for threads, and stdout is the whole process's.
_TURN = RLock()


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Keep stdout for the result, also from programs that a plug-in starts."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@dataclass(frozen=True)
class Plugin:
    """Holds the file's text, so that it also runs in a process that lacks the file."""

    name: str
    path: Path  # as messages give it
    absolute: str
    code: bytes | Functions
    settings: dict[str, Any]
    tables: Tables
    fingerprint: str

    @classmethod
    def of(cls, contest: Contest, name: str, settings: OwnSourceSettings) -> Plugin:
        """Read the file that a source's table names."""
        config = contest.config
        path = config.folder / (settings.plugin or "")
        functions = config.functions.get(name)
        if not functions and not path.is_file():
            message = f"there is no file {path}. Give its path from the config's folder."
            raise config.error(message, "sources", name, "plugin")
        # The dataset's own key leaves out the spelling of ids and tags, which a plug-in can see.
        facts = (*config.items, *config.users)
        read = paths_of(config, settings.reads, "sources", name, "reads")
        read += paths_of(config, [each for table in facts for each in table.path])
        fingerprint = digest(
            [functions.fingerprint if functions else file_digest(path), *map(file_digest, read)],
            [table.model_dump() for table in facts],
            ids_digest(contest),
        )
        tables = Tables(*(Deferred(partial(fact_table, contest, n)) for n in ("items", "users")))
        own = settings.model_extra or {}
        if functions:
            absolute = getattr(code_of([*functions.by_role.values()][-1]), "co_filename", "")
            return cls(name, Path(functions.file), absolute, functions, own, tables, fingerprint)
        return cls(name, path, str(path.resolve()), path.read_bytes(), own, tables, fingerprint)

    def data(self, dataset: Dataset, events: Events, users: np.ndarray | None, seed: int) -> Data:
        """Return what it is shown of some users, or of all."""
        users = np.arange(dataset.n_users) if users is None else users
        return Data(dataset, events, users, self.tables, self.settings, seed)

    def defines(self, function: str) -> bool:
        """Return whether the file has this function, which must take the right arguments."""
        found = getattr(self._module(), function, None)
        if not callable(found):
            return False
        try:
            inspect.signature(found).bind(*_PARAMETERS[function])
        except TypeError:
            raise self.error(function, f"must be {_spelt(function)}") from None
        return True

    def one_of(self, functions: Sequence[str], contest_kind: str) -> str:
        """Return which one of these functions the file defines."""
        found = list(filter(self.defines, functions))
        if len(found) > 1:
            raise self.error(found[1], f"cannot stand beside `{found[0]}`. Give each its own file")
        if not found:
            raise ContestError(
                f"{self.path}: a plug-in for {contest_kind} must define "
                f"{' or '.join(map(_spelt, functions))}. Add that function."
            )
        return found[0]

    def call(self, function: str, *arguments: object) -> Any:
        """Return what one of its functions returns."""
        module = self._module()
        with self._running(f"in `{function}`"):
            return getattr(module, function)(*arguments)

    def error(self, function: str, fault: str) -> ContestError:
        """Return an error at the line of a function."""
        code = code_of(getattr(self._module(), function))
        line = f", line {code.co_firstlineno}" if code and code.co_filename == self.absolute else ""
        return ContestError(f"{self.path}{line}: `{function}` of [sources.{self.name}] {fault}.")

    def numbers(
        self, function: str, result: Any, shape: tuple[int, ...], meaning: str, gaps: bool = False
    ) -> np.ndarray:
        """Return a function's result as float64 of this shape. With `gaps`, NaN is allowed."""
        try:
            values = np.asarray(result, np.float64)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if values.shape != shape:
            got = f"the shape {values.shape}" if values.shape else type(result).__name__
            raise self.error(function, f"must return numbers, {meaning}: {shape}, not {got}")
        if not gaps and np.isnan(values).any():
            raise self.error(function, "returned NaN. Look for 0 / 0 or a missing value")
        if (np.abs(values) > _LARGEST).any():
            raise self.error(function, f"returned a number that is infinite or past {_LARGEST:g}")
        return values

    def _module(self) -> object:
        if isinstance(self.code, Functions):
            return SimpleNamespace(**self.code.by_role)
        name = f"contest_plugin_{digest(self.name, self.absolute, self.fingerprint)}"
        with _TURN:
            if name not in sys.modules:
                loader: Any = SourceFileLoader(name, self.absolute)  # whatever its suffix
                spec = spec_from_file_location(name, self.absolute, loader=loader)
                assert spec is not None
                module = sys.modules[name] = module_from_spec(spec)  # where dataclasses look
                try:
                    with self._running("while loading"):
                        exec(compile(self.code, self.absolute, "exec"), vars(module))
                except BaseException:
                    del sys.modules[name]
                    raise
            return sys.modules[name]

    @contextmanager
    def _running(self, when: str) -> Iterator[None]:
        with _TURN, _printing_to_stderr():
            try:
                yield
            except (ContestError, FileError):
                raise
            except (Exception, SystemExit) as error:
                frames = traceback.extract_tb(error.__traceback__)
                lines = [each.lineno for each in frames if each.filename == self.absolute]
                cause = str(error)
                if isinstance(error, SyntaxError) and error.filename == self.absolute:
                    lines, cause = [error.lineno], error.msg
                line = f", line {lines[-1]}" if lines and lines[-1] else ""
                raise ContestError(
                    f"{self.path}{line}: [sources.{self.name}] failed {when} with "
                    f"{type(error).__name__}: {cause.rstrip('.')}. Mend it, or set enabled = false."
                ) from error


def _spelt(function: str) -> str:
    return f"`{function}({', '.join(_PARAMETERS[function])})`"
