"""Read Parquet and JSON lines as columns of text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import duckdb
lazy from pyarrow.parquet import ParquetFile

from submissions.errors import FileError
from submissions.tables.arrow import TEXT, as_numpy, text
from submissions.tables.header import locate
from submissions.tables.table import LIST_SEPARATOR, Batch, require_few_rows
from submissions.tables.text import read_blocks, shown, suffix

_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}


def format_of(path: Path) -> str:
    """Return `parquet`, `jsonl` or `table`, by the file's name."""
    return _FORMATS.get(suffix(path), "table")


def connect(**settings: str | int) -> Any:
    """Return a DuckDB connection that downloads nothing and spills only where it is told to."""
    defaults = {"autoinstall_known_extensions": "false", "temp_directory": ""}
    connection = duckdb.connect(config={**defaults, **settings})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def typed_batches(origin: str, batches: Iterable[Any], wanted: Sequence[str]) -> Iterator[Batch]:
    """Yield the wanted columns of Arrow record batches as text, with rows numbered from 1."""
    done = 0
    for batch in batches:
        places = locate(origin, batch.schema.names, wanted)
        cells = [_as_text(origin, batch.schema.names[at], batch[at]) for at in places]
        yield Batch(f"{origin}, row", np.arange(len(batch)) + done + 1, cells)
        done += len(batch)


def column_names(path: Path, form: str, encoding: str = "utf-8") -> list[str]:
    """Return the columns of a Parquet file, or the keys near the top of a JSON lines file."""
    if form == "parquet":
        with _parquet(path) as file:
            return file.schema_arrow.names
    for _, connection in _json_blocks(path, encoding):
        keys = connection.execute("SELECT unnest(json_keys(line)) FROM block").fetchall()
        return list(dict.fromkeys(key for (key,) in keys))
    raise FileError(f"{path}: is empty. Check that this is the right file.")


def read_structured(
    path: Path, form: str, wanted: Sequence[str], encoding: str = "utf-8"
) -> Iterator[Batch]:
    """Yield the wanted columns of a `parquet` or `jsonl` file."""
    names = column_names(path, form, encoding)
    names = [names[place] for place in locate(path, names, wanted)]
    if form == "parquet":
        with _parquet(path) as file:
            batches = file.iter_batches(columns=list(dict.fromkeys(names)), use_threads=False)
            yield from typed_batches(str(path), batches, names)
        return
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    cell = (
        "CASE json_type(line, ${0}) WHEN 'ARRAY' THEN array_to_string(from_json("
        "json_extract(line, ${0}), '[\"VARCHAR\"]'), chr({1})) "
        "ELSE json_extract_string(line, ${0}) END"
    )
    cells = ", ".join(cell.format(place + 1, ord(LIST_SEPARATOR)) for place in range(len(names)))
    for lines, connection in _json_blocks(path, encoding):
        found = connection.sql(f"SELECT {cells} FROM block", params=pointers).to_arrow_table()
        columns = [_as_text(str(path), "", column.combine_chunks()) for column in found.columns]
        yield Batch(f"{path}, line", lines, columns)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as raw, ParquetFile(raw) as file:
            require_few_rows(path, file.metadata.num_rows)
            yield file
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"{path}: is not readable Parquet ({error}). Get the file again.") from None


def _json_blocks(path: Path, encoding: str) -> Iterator[tuple[np.ndarray, Any]]:
    with connect() as connection:
        for block in read_blocks(path, encoding):
            numbers, lines = block.filled_lines()
            if not len(lines):
                continue
            connection.register("block", pa.Table.from_arrays([lines], ["line"]))
            valid = "SELECT starts_with(line, '{') AND json_valid(line) FROM block"
            good = as_numpy(connection.sql(valid).to_arrow_table()[0].combine_chunks())
            if not good.all():
                raise FileError(
                    f"{path}, line {numbers[good.argmin()]}: is not one whole JSON object. "
                    "Mend the line; JSON that is not one object a line needs a `query`, which for "
                    'one list of objects is query = "FROM source".'
                )
            yield numbers, connection


def _as_text(origin: str, name: str, column: pa.Array) -> pa.Array:
    try:
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            column = pc.binary_join(column.cast(pa.large_list(TEXT)), text(LIST_SEPARATOR))
        elif pa.types.is_floating(column.type):
            # A table with gaps stores whole-number ids as floats, which would print as 1e+10.
            whole = pc.if_else(pc.equal(pc.floor(column), column), column, pa.nulls(1)[0])
            whole = pc.if_else(pc.is_finite(whole), whole, pa.nulls(1)[0])
            digits = whole.cast(pa.decimal256(76, 0), safe=False).cast(TEXT)
            column = pc.if_else(pc.is_nan(column), text(""), pc.coalesce(digits, column.cast(TEXT)))
        return pc.coalesce(column.cast(TEXT), text(""))
    except pa.ArrowException:
        raise FileError(
            f"{origin}: column {shown(name)} holds {column.type}, not plain values. "
            "Flatten it with a `query`."
        ) from None
