"""Keep users' text from steering a terminal or reordering a page."""

import unicodedata

# They reorder the text around them. Other format characters, such as joiners, belong in names.
_DIRECTIONS = frozenset(map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A))))


def printable(text: str, keep: str = "") -> str:
    """Spell out the control characters and line breaks, except those in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        ascii(each)[1:-1] if _steers(each) and each not in keep else each for each in text
    )


def _steers(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or character in _DIRECTIONS
