"""A TOML file that can say on which line a key stands, and what is wrong with it."""

import re
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from contest.errors import ContestError

Key = str | int

_NAME = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_TABLE_OR_KEY = re.compile(rf"\s*(\[\[?)?\s*({_NAME}(?:\s*\.\s*{_NAME})*)\s*(?(1)\]|=)")


class BadSetting(ValueError):
    """Raised by a model's own check, to blame one of the keys under it."""

    def __init__(self, message: str, *keys: Key) -> None:
        super().__init__(message)
        self.keys = keys


@dataclass(frozen=True)
class Document:
    """The text of a config and where it came from."""

    path: Path
    text: str

    def parse(self) -> dict[str, Any]:
        """Return the settings as plain values."""
        try:
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            number = line[1] if line else len(self.text.splitlines())
            raise ContestError(
                f"{self.path}, line {number}: is not valid TOML: {error}. Write each key once, as "
                'key = "text" with straight quotes, and use / in paths.'
            ) from None

    def error(self, message: str, *keys: Key) -> ContestError:
        """Return an error at the line of this key, or of the nearest table that holds it."""
        lines = self._lines()
        path = tuple(key for key in keys if key != 0)  # [a] and the first [[a]] are one place
        line = next((lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in lines), None)
        return ContestError(f"{self.path}{f', line {line}' if line else ''}: {message}")

    def validate[Model: BaseModel](self, model: type[Model], values: Any, *keys: Key) -> Model:
        """Return `values`, which stand under `keys`, as a model."""
        try:
            return model.model_validate(values)
        except ValidationError as failure:
            # A misspelt key also makes the right one missing; the misspelling is the cause.
            fault = min(failure.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        cause = fault.get("ctx", {}).get("error")
        inner = (*fault["loc"], *getattr(cause, "keys", ()))
        place = (*keys, *inner)
        names = [key for key in place if isinstance(key, str) and re.fullmatch(r"[^\[]*", key)]
        name = ".".join(names)
        if fault["type"] == "extra_forbidden":
            known = _keys_at(model, inner[:-1])
            close = get_close_matches(names[-1].lower(), known, 1)
            remedy = f"Did you mean `{close[0]}`?" if close else "Remove it."
            message = f"unknown key `{name}`. {remedy} The keys here are: {', '.join(known)}."
        elif fault["type"] == "missing":
            message = f"`{name}` is missing. Add it."
        elif cause is not None:
            message = f"{f'`{name}`: ' if name else ''}{str(cause).rstrip('.')}."
        else:
            wanted = re.sub("dictionary or instance of .*|dictionary", "table", fault["msg"])
            wanted = wanted.removeprefix("Input ").replace("tuple", "list")
            message = f"`{name}` {wanted}, got {fault['input']!r}. Change it."
        raise self.error(message, *place)

    def _lines(self) -> dict[tuple[Key, ...], int]:
        lines: dict[tuple[Key, ...], int] = {}
        seen: dict[tuple[Key, ...], int] = {}
        table: tuple[Key, ...] = ()
        in_long_text = False
        for number, line in enumerate(self.text.split("\n"), 1):
            if not in_long_text and (match := _TABLE_OR_KEY.match(line)):
                path: tuple[Key, ...] = tuple(n.strip("\"'") for n in re.findall(_NAME, match[2]))
                if match[1]:
                    seen[path] = seen.get(path, -1) + 1
                    table = path = (*path, seen[path]) if seen[path] else path
                else:
                    path = (*table, *path)
                for length in range(1, len(path) + 1):
                    lines.setdefault(path[:length], number)
            in_long_text ^= (line.count('"""') + line.count("'''")) % 2 == 1
        return lines


def _keys_at(model: type[BaseModel], keys: tuple[Key, ...]) -> list[str]:
    for key in keys:
        if isinstance(key, str) and key in model.model_fields:
            kinds = [model.model_fields[key].annotation]
            for kind in kinds:
                kinds.extend(get_args(kind))
                if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
                    model = kind
    return [field.alias or name for name, field in model.model_fields.items()]
