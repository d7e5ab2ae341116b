"""A plug-in that is given as Python functions instead of a file."""

__lazy_modules__ = ["cloudpickle"]

import hashlib
import inspect
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any, Self

import cloudpickle

from contest.errors import ContestError

ROLES = ("fit", "score", "feature", "predict")


@dataclass(frozen=True)
class Functions:
    """Copies, with the variables that they read, so that `fingerprint` stays true of them."""

    by_role: Mapping[str, Callable[..., Any]]
    settings: Mapping[str, Any]
    fingerprint: str
    file: str  # of the last function, for messages

    @classmethod
    def of(cls, name: str, keys: Mapping[str, Any]) -> Self:
        """Part the functions from the other keys of the source's table."""
        functions = (
            {role: keys[role] for role in ROLES if role in keys}
            if isinstance(keys, Mapping)
            else {}
        )
        if not functions or not all(map(callable, functions.values())):
            raise ContestError(
                f"plug-in `{name}` needs a function as `score`, `feature` or `predict`, as in "
                f"with_plugin({name!r}, score=my_function)."
            )
        try:
            copied = cloudpickle.dumps(functions)  # never stored
        except (pickle.PicklingError, TypeError) as error:
            raise ContestError(
                f"plug-in `{name}` reads a variable that cannot be copied ({error}). Make that "
                "inside the function."
            ) from None
        fingerprint = hashlib.sha256(copied)
        for function in functions.values():  # One from a module is copied by its name alone.
            with suppress(OSError, TypeError):
                fingerprint.update(
                    inspect.getsource(inspect.getmodule(function) or function).encode()
                )
        settings = {key: value for key, value in keys.items() if key not in ROLES}
        file = getattr(code_of([*functions.values()][-1]), "co_filename", name)
        return cls(pickle.loads(copied), settings, fingerprint.hexdigest(), file)


def code_of(function: Any) -> CodeType | None:
    """Return the code under any decorators; None for a callable that is no function."""
    return getattr(inspect.unwrap(function), "__code__", None)
