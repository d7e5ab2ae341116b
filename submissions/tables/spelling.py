"""Find ids that two files spell in two ways: 17 and 17.0, or 0108 and 108."""

import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.tables.arrow import matches, positions, take
from submissions.tables.text import shown

DECIMAL, PADDED = r"^-?\d+\.0+$", r"^0\d+(\.0+)?$"

Ids = tuple[str, pa.Array]  # a file's name, and its distinct ids


def two_spellings(noun: str, one: Ids, other: Ids) -> str | None:
    """Say so if the files spell an id differently; raise if one has lost the other's spelling.

    A file that holds both spellings means two ids by them.
    """
    for (name, ids), (other_name, others) in ((one, other), (other, one)):
        for pattern, digits in ((DECIMAL, r"^(.*)\.0+$"), (PADDED, r"^0+(\d+)(\.0+)?$")):
            odd = take(ids, matches(ids, pattern))
            if not len(odd):
                continue
            bare = pc.replace_substring_regex(odd, digits, r"\1")
            twins = (positions(bare, others) >= 0) & (positions(odd, others) < 0)
            if (twins := twins & (positions(bare, ids) < 0)).any():
                row = twins.argmax()
                found = f"{name} has the {noun} {shown(odd[row])}, and {other_name} has "
                found += shown(bare[row])
                if matches(others, pattern).any():
                    return f"{found}. They count as two {noun}s."
                raise FileError(
                    f"{found}. A program that holds ids as numbers drops leading zeros, or adds "
                    ".0. Save the ids as text, so that both files spell ids alike."
                )
    return None
