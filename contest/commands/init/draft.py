"""A contest.toml in the making: settings with their comments, and what could not be known."""

import json
import textwrap
from dataclasses import dataclass, field
from typing import Any

from contest.escapes import printable

_ORDER = ["", "requests", "interactions", "targets", "items", "users", "candidates", "holdout"]
_ORDER += ["objectives", "submission"]


@dataclass
class DraftSection:
    """One table of the config; the top level has no name."""

    name: str
    settings: dict[str, tuple[Any, str]] = field(default_factory=dict)

    def state(self, key: str, value: Any, comment: str = "") -> None:
        """Set a key whose value is certain. An empty value leaves the key out."""
        if value or value is False:
            self.settings[key] = (value, comment)

    def guess(self, key: str, value: Any, reason: str) -> None:
        """Set a key, and mark it as a guess."""
        self.state(key, value, f"guess: {reason}")


@dataclass
class Draft:
    """The sections so far."""

    title: str = "Check each line that is marked as a guess."
    sections: list[DraftSection] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)

    def add(self, name: str) -> DraftSection:
        """Start a further table."""
        self.sections.append(DraftSection(name))
        return self.sections[-1]

    def all(self, name: str) -> list[DraftSection]:
        """Return the tables of this name."""
        return [section for section in self.sections if section.name == name]

    def only(self, name: str) -> DraftSection:
        """Return the one table of this name, starting it if need be."""
        return next(iter(self.all(name)), None) or self.add(name)

    def guesses(self) -> list[str]:
        """Return the keys that are marked as guesses."""
        return [
            f"{section.name}.{key}".lstrip(".")
            for section in self.sections
            for key, (_, comment) in section.settings.items()
            if comment.startswith("guess")
        ]

    def render(self) -> str:
        """Return the file's text."""
        lines = _comment(f"Written by `contest init`. {self.title}")
        for heading, entries in (("Not in the files:", self.unknown), ("Not used:", self.unused)):
            if entries:
                lines += ["#", f"# {heading}"]
                lines += [line for entry in entries for line in _comment(f"- {entry}", "  ")]
        for section in sorted(self.sections, key=lambda section: _ORDER.index(section.name)):
            lines.append("")
            if section.name in ("items", "users") or len(self.all(section.name)) > 1:
                lines.append(f"[[{section.name}]]")
            elif section.name:
                lines.append(f"[{section.name}]")
            for key, (value, comment) in section.settings.items():
                # JSON's strings, numbers, flags and lists are TOML's too.
                spelt = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
                setting = f"{key} = {spelt}"
                lines.append(f"{setting:<28}  # {printable(comment)}" if comment else setting)
        return "\n".join(lines) + "\n"


def _comment(text: str, indent: str = "") -> list[str]:
    wrapped = textwrap.wrap(printable(text), 98, subsequent_indent=indent, break_long_words=False)
    return [f"# {line}" for line in wrapped]
