"""Run a table's `query` in DuckDB, with the table's files as the relation `source`."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from contest.config.tables import InputTable
from contest.loading.files import Place, Reader, as_text
from contest.storage.workspace import scratch
from submissions.formats.recognition import recognise_header
from submissions.tables.header import find_header, locate
from submissions.tables.structured import connect, format_of, typed_batches
from submissions.tables.table import Batch
from submissions.tables.text import first_lines

_MAX_JSON_OBJECT = 256_000_000


def run_query(
    reader: Reader, source: InputTable, place: Place, wanted: Sequence[str]
) -> Iterator[Batch]:
    """Yield the wanted columns of the query's result."""
    query, paths = source.query or "", reader.paths(source, place)
    origin = f"the query on {', '.join(source.path)}"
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
            result = relation.to_arrow_reader(200_000)
            locate(origin, result.schema.names, wanted)
            yield from typed_batches(origin, result, wanted)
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
        function, options = "read_parquet", "hive_partitioning = false"
        if form == "jsonl":
            largest = min(max(path.stat().st_size for path in paths), _MAX_JSON_OBJECT)
            function = "read_json"
            options += f", maximum_object_size = {max(largest, 2**26)}"
        connection.execute(
            f"CREATE VIEW source AS FROM {function}(getvariable('source_files'), {options})"
        )
        return
    columns = ["user", "item"]
    if form == "table":
        header = find_header(paths[0], [], source.separator, source.columns, source.encoding)
        if not (source.separator or source.columns):  # with no names to look for, a title fits too
            header = recognise_header(first_lines(paths[0], source.encoding)) or header
        columns = [name for name in header.names if name]
    quoted = ['"{}" VARCHAR'.format(name.replace('"', '""')) for name in columns]
    connection.execute(f"CREATE TABLE source ({', '.join(quoted)})")
    for path in paths:
        for batch in reader.batches(source, path, columns):
            connection.register("batch", pa.Table.from_arrays(list(batch.cells), columns))
            connection.execute("INSERT INTO source SELECT nullif(trim(COLUMNS(*)), '') FROM batch")
