"""Read Parquet, SVMlight and JSON lines as Arrow columns."""

__lazy_modules__ = ["duckdb", "pyarrow.parquet"]

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from submissions.errors import FileError
from submissions.tables.arrow import TEXT, as_arrow, as_numpy, list_lengths, text
from submissions.tables.header import locate, require_few_columns
from submissions.tables.table import LIST_SEPARATOR, Batch, as_text, require_few_rows
from submissions.tables.text import open_text, read_blocks, shown, suffix

_ROWS_PER_BATCH = 250_000
_FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight"),
}


def format_of(path: Path) -> str:
    """Return `parquet`, `jsonl`, `svmlight` or `table`, by the file's name."""
    return _FORMATS.get(suffix(path), "table")


def connect(**settings: str | int) -> Any:
    """Return a DuckDB connection that downloads nothing and spills only where it is told to."""
    defaults = {"autoinstall_known_extensions": "false", "temp_directory": ""}
    connection = duckdb.connect(config={**defaults, **settings})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def typed_batches(origin: str, batches: Iterable[Any], wanted: Sequence[str]) -> Iterator[Batch]:
    """Yield the wanted columns of Arrow record batches, with rows numbered from 1."""
    done = 0
    for batch in batches:
        places = locate(origin, batch.schema.names, wanted)
        cells = [plain(origin, batch.schema.names[at], batch[at]) for at in places]
        yield Batch(f"{origin}, row", np.arange(len(batch)) + done + 1, cells)
        done += len(batch)


def partitions(path: Path) -> dict[str, str]:
    """Return the columns that folders such as `date=2024-01-31` give the file in them."""
    folders = takewhile(lambda folder: "=" in folder.name, path.parents)
    stated = (map(unquote, folder.name.split("=", 1)) for folder in folders)
    return {name: "" if "HIVE_DEFAULT" in value else value for name, value in stated}


def column_names(path: Path, form: str, encoding: str = "utf-8") -> list[str]:
    """Return a file's columns. Those of JSON lines are the keys near its top."""
    if form == "svmlight":
        return _svmlight(path).schema.names
    if form == "parquet":
        with _parquet(path) as file:
            return list(dict.fromkeys([*file.schema_arrow.names, *partitions(path)]))
    for _, connection in _json_blocks(path, encoding):
        keys = connection.execute("SELECT unnest(json_keys(line)) FROM block").fetchall()
        return list(dict.fromkeys(key for (key,) in keys))
    raise FileError(f"{path}: is empty. Check that this is the right file.")


def read_structured(
    path: Path, form: str, wanted: Sequence[str], encoding: str = "utf-8"
) -> Iterator[Batch]:
    """Yield the wanted columns of a `parquet`, `svmlight` or `jsonl` file."""
    if form == "svmlight":
        yield from typed_batches(str(path), [_svmlight(path, wanted)], wanted)
        return
    names = column_names(path, form, encoding)
    names = [names[place] for place in locate(path, names, wanted)]
    if form == "parquet":
        with _parquet(path) as file:
            stored = [name for name in dict.fromkeys(names) if name in file.schema_arrow.names]
            batches = file.iter_batches(_ROWS_PER_BATCH, columns=stored, use_threads=False)
            stated = {n: text(value) for n, value in partitions(path).items() if n not in stored}
            whole = (
                reduce(lambda b, n: b.append_column(n, pa.repeat(stated[n], len(b))), stated, batch)
                for batch in batches
            )
            yield from typed_batches(str(path), whole, names)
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
        columns = [plain(str(path), "", column.combine_chunks()) for column in found.columns]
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


def _svmlight(path: Path, wanted: Sequence[str] = ()) -> pa.RecordBatch:
    """Give `label`, `qid`, and `f0` and so on. A feature that the file never states is 0."""
    try:
        from sklearn.datasets import load_svmlight_file

        with open_text(path) as (file, _):
            rows, labels, queries = load_svmlight_file(file.buffer, query_id=True, zero_based=True)
    except ImportError:
        raise FileError(
            f"{path}: SVMlight needs scikit-learn. Run: pip install scikit-learn"
        ) from None
    except ValueError as error:
        raise FileError(f"{path}: is not SVMlight ({error}). Mend it, or set `format`.") from None
    rows, columns = rows.tocsc(), {"label": labels} | ({"qid": queries} if len(queries) else {})
    require_few_columns(path, int(np.count_nonzero(np.diff(rows.indptr))))
    columns |= {f"f{n}": rows[:, n].toarray()[:, 0] for n in np.flatnonzero(np.diff(rows.indptr))}
    columns |= {
        n: np.zeros(len(labels)) for n in wanted if re.fullmatch(r"f\d+", n) and n not in columns
    }
    return pa.RecordBatch.from_arrays(list(map(as_arrow, columns.values())), list(columns))


def plain(origin: str, name: str, cells: pa.Array) -> pa.Array:
    """Return cells as text, numbers or times, or as large lists of those."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain(origin, name, cells.dictionary_decode())
    if "list" in str(kind).partition("<")[0] and not pa.types.is_nested(kind.value_type):
        ends = as_arrow(np.append(0, np.cumsum(list_lengths(cells))))
        return pa.LargeListArray.from_arrays(ends, plain(origin, name, cells.flatten()))
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return cells
    try:
        return as_text(cells.cast(TEXT))
    except pa.ArrowException:
        raise FileError(
            f"{origin}: column {shown(name)} holds {kind}, not plain values. "
            "Flatten it with a `query`."
        ) from None
