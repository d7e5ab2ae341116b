"""How the cells of github.csv are spelled, so that a spreadsheet reads text as text."""

import re
from collections.abc import Iterable

LIST_SEPARATOR = "|"  # between logins, topics or languages
SIZE_SEPARATOR = ":"  # between a language and its bytes of code: Ruby:1200|C:45

# The apostrophe is guarded too, which makes the guard reversible.
_FORMULA_START = re.compile(r"[=+\-@'\s\uff1d\uff0b\uff0d\uff20]")
_NUMBER_OR_DATE = re.compile(r"[\d.][\d.,:/eE+%-]*")
_BREAKS_A_LIST = re.compile(r"[|\x00-\x1f]")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) else text


def unguard(cell: str) -> str:
    """Return the text that a cell of any column stands for; apply it before splitting a list."""
    return cell.removeprefix("'")


def list_cell(values: Iterable[str]) -> str:
    """Join values into one guarded cell. A lone login such as 007 is guarded as well."""
    text = LIST_SEPARATOR.join(_BREAKS_A_LIST.sub(" ", value) for value in values)
    return f"'{text}" if _NUMBER_OR_DATE.fullmatch(text) else guard(text)
