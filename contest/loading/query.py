"""Run a table's `query` in DuckDB, with the table's files as the relation `source`."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from contest.config.tables import InputTable
from contest.storage.workspace import scratch
from submissions.tables.header import locate
from submissions.tables.structured import connect, format_of, partitions, typed_batches
from submissions.tables.table import Batch
from submissions.tables.text import as_text

if TYPE_CHECKING:
    from contest.loading.files import Place, Reader

_MAX_JSON_OBJECT = 256_000_000
# In a type, and not as the name of a field, which a space follows.
_RESPELLING = r"\b(UUID|DATE|TIME\w*( WITH TIME ZONE)?|U?HUGEINT)(?=[\[,)]|$)"


def run_query(
    reader: Reader, source: InputTable, place: Place, wanted: Sequence[str]
) -> Iterator[Batch]:
    """Yield the wanted columns of the query's result."""
    origin = f"the query on {', '.join(source.path)}"
    with _result(reader, source, place) as relation:
        locate(origin, relation.columns, wanted)
        yield from typed_batches(origin, pa.RecordBatchReader.from_stream(relation), wanted)


def query_columns(reader: Reader, source: InputTable, place: Place) -> list[str]:
    """Return the names of the query's columns."""
    with _result(reader, source, place) as relation:
        return relation.columns


@contextmanager
def _result(reader: Reader, source: InputTable, place: Place) -> Iterator[Any]:
    query, paths = source.query or "", reader.paths(source, place)
    with ExitStack() as stack:
        spill = ""
        if reader.scratch:
            spill = str(stack.enter_context(scratch(reader.scratch)))
        connection = stack.enter_context(
            connect(temp_directory=as_text(spill), threads=reader.threads)
        )
        try:
            connection.execute(
                "SET file_search_path = ?", [as_text(reader.config.folder.resolve())]
            )
            if re.search(r"\bsource\b", query, re.IGNORECASE):
                _define_source(connection, reader, source, paths)
            if (relation := connection.sql(query)) is None:
                raise duckdb.Error("It gives no rows; end it with a SELECT.")
            yield relation
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise reader.config.error(
                f"the query failed. Mend it; the table's files are the relation `source`.\n{error}",
                *place,
                "query",
            ) from None


def _define_source(connection: Any, reader: Reader, source: InputTable, paths: list[Path]) -> None:
    form = format_of(paths[0]) if source.format == "table" else source.format
    if form in ("parquet", "jsonl"):
        # A view takes no parameters, so the names travel in a variable and stay out of the SQL.
        names = [glob.escape(as_text(path.resolve())) for path in paths]
        connection.execute("SET VARIABLE source_files = ?", [names])
        files = "getvariable('source_files')"
        if form == "jsonl":
            _define_json(connection, files, max(path.stat().st_size for path in paths))
        else:
            hive = f"hive_partitioning = {bool(partitions(paths[0]))}, hive_types_autocast = false"
            connection.execute(f"CREATE VIEW source AS FROM read_parquet({files}, {hive})")
        return
    columns = reader.names(source, paths[0])
    quoted = ['"{}" VARCHAR'.format(name.replace('"', '""')) for name in columns]
    connection.execute(f"CREATE TABLE source ({', '.join(quoted)})")
    for path in paths:
        for batch in reader.batches(source, path, columns):
            connection.register("batch", pa.Table.from_arrays(list(batch.cells), columns))
            connection.execute("INSERT INTO source SELECT nullif(trim(COLUMNS(*)), '') FROM batch")


def _define_json(connection: Any, files: str, size: int) -> None:
    """Take types from all the rows, and keep as text what another type would respell."""
    limit = max(min(size, _MAX_JSON_OBJECT), 2**26)
    read = f"read_json({files}, hive_partitioning = false, maximum_object_size = {limit}"
    found = connection.execute(f"DESCRIBE FROM {read}, sample_size = -1)").fetchall()
    types = {name: re.sub(_RESPELLING, "VARCHAR", kind) for name, kind, *_ in found}
    view = f"CREATE OR REPLACE VIEW source AS FROM {read}, columns = getvariable('source_types'))"
    connection.execute("SET VARIABLE source_types = ?", [types]).execute(view)
    # A whole number beyond 64 bits is taken for a float, which has too few digits for an id.
    for name in [name for name, kind in types.items() if "DOUBLE" in kind]:
        column = '"{}"::VARCHAR'.format(name.replace('"', '""'))
        huge = rf"FROM source WHERE regexp_matches({column}, '\de\+(1[6-9]|[2-9]\d)') LIMIT 1"
        if connection.execute(huge).fetchall():
            types[name] = types[name].replace("DOUBLE", "VARCHAR")
    connection.execute("SET VARIABLE source_types = ?", [types]).execute(view)
