"""A result's tables as CSV, JSON or Parquet, and back."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers
from fa_cli.files.arrow import arrow_numbers, arrow_text
from fa_cli.files.escaping import escaped, unescaped
from fa_cli.schema.record import Omitted, Record
from fa_cli.schema.table import Streamed, Table

_BLOCK = 1 << 26
_KINDS = {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}
_ARROW_TYPES = {"number": pa.float64(), "integer": pa.int64(), "boolean": pa.bool_(), "text": pa.string()}
_NUMPY_TYPES = {"number": float, "integer": int, "boolean": bool, "text": object}


class TableLayout(Record):
    """What reading a table back needs. Columns are given by position, and the rest are real numbers."""

    labels: int
    per_row: bool
    integer: tuple[int, ...]
    boolean: tuple[int, ...]
    text: tuple[int, ...]
    names: Omitted[tuple[str, ...]] = None
    """Of a JSON table with no rows, whose file does not have them."""


def encode(table: Table | Streamed, format: str, workers: Workers) -> tuple[TableLayout, Iterator[bytes]]:
    """The table's layout and its bytes. Only the first chunk is made at once."""
    brief = isinstance(table, Streamed) and table.per_row
    chunks = table.chunks()
    first = next(chunks)
    kinds = [_KINDS.get(column.dtype.kind, "text") for column in first.columns]
    integer, boolean, text = (
        tuple(at for at, its in enumerate(kinds) if its == kind) for kind in ("integer", "boolean", "text")
    )

    def rows(chunk: Table) -> bytes:
        return _csv_rows(chunk, brief) if format == "csv" else _json_rows(chunk, brief)

    def pieces() -> Iterator[bytes]:
        bodies = chain([rows(first)], workers.stream(rows, chunks))
        if format == "csv":
            yield _csv_header(first.names)
            yield from bodies
        else:
            yield b"["
            yield from ((b",\n" if number else b"\n") + body for number, body in enumerate(filter(None, bodies)))
            yield b"\n]\n"

    names = first.names if format == "json" and not len(first) else None
    layout = TableLayout(labels=first.labels, per_row=brief, integer=integer, boolean=boolean, text=text, names=names)
    return layout, _parquet(chain([first], chunks)) if format == "parquet" else pieces()


def _parquet(chunks: Iterator[Table]) -> Iterator[bytes]:
    """A row group for each chunk. Numbers keep every digit, and text needs no escape."""
    from pyarrow.parquet import ParquetWriter

    sink, writer = io.BytesIO(), None
    for chunk in chunks:
        arrays = [
            arrow_text(each.tolist()) if each.dtype == object else _numbers(each, False) for each in chunk.columns
        ]
        batch = pa.RecordBatch.from_arrays(arrays, names=list(chunk.names))
        writer = writer or ParquetWriter(sink, batch.schema)
        writer.write_batch(batch)
        yield sink.getvalue()
        sink.truncate(sink.seek(0))
    assert writer is not None
    writer.close()
    yield sink.getvalue()


def _csv_header(names: tuple[str, ...]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(escaped(names))
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _numbers(column: Array, brief: bool) -> Any:
    if column.dtype.kind != "f":
        return arrow_numbers(column)
    brief = brief and not (np.abs(column) > np.finfo(np.float32).max).any()
    # Adding zero turns -0 into 0. Single precision prints seven digits or more, and twice as fast.
    return arrow_numbers(column.astype(np.float32 if brief else float, copy=False) + 0.0, np.isnan(column))


def _csv_rows(chunk: Table, brief: bool) -> bytes:
    arrays = [
        arrow_text(escaped(column.tolist())) if column.dtype == object else _numbers(column, brief)
        for column in chunk.columns
    ]
    batch = pa.RecordBatch.from_arrays(arrays, names=[""] * len(arrays))

    def written(quoting: str) -> bytes:
        sink = pa.BufferOutputStream()
        options = arrow_csv.WriteOptions(
            include_header=False, quoting_style=quoting, batch_size=min(len(chunk) + 1, 8192)
        )
        arrow_csv.write_csv(batch, sink, options)
        return bytes(sink.getvalue())

    # Arrow quotes all text or none, and refuses the second when some text needs it.
    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")


def _json_rows(chunk: Table, brief: bool) -> bytes:
    from pyarrow import compute

    parts: list[Any] = []
    null, end, nothing = arrow_text(["null", "}", ""])
    for name, column in zip(chunk.names, chunk.columns, strict=True):
        if column.dtype == object:
            text = arrow_text([json.dumps(value, ensure_ascii=False) for value in column])
        else:
            digits = _numbers(column, brief).cast(pa.string())
            text = compute.coalesce(compute.replace_substring_regex(digits, "^-?inf$", r'"\0"'), null)
        parts += [arrow_text([("{" if not parts else ", ") + json.dumps(name, ensure_ascii=False) + ": "])[0], text]
    return ",\n".join(compute.binary_join_element_wise(*parts, end, nothing).to_pylist()).encode()


def decode(path: Path, layout: TableLayout) -> Table:
    """A table that `encode` wrote."""
    kinds = {at: kind for kind in ("integer", "boolean", "text") for at in layout[kind]}
    if path.suffix == ".parquet":
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path) as file:
            table = file.read()
        names = table.column_names
        columns = [_column(each.to_pylist(), kinds.get(at, "number")) for at, each in enumerate(table.columns)]
    else:
        names, columns = _read_json(path, kinds, layout) if path.suffix == ".json" else _read_csv(path, kinds)
    return Table(tuple(names), tuple(columns), min(layout.labels, len(names)))


def _read_csv(path: Path, kinds: dict[int, str]) -> tuple[list[Any], list[Array]]:
    with path.open("rb") as file:
        header = next(lines for lines in accumulate(file) if lines.count(b'"') % 2 == 0)
    # Python's own reader refuses a long cell, and Arrow a row that is longer than its block.
    parsing = arrow_csv.ParseOptions(newlines_in_values=True)
    names = arrow_csv.read_csv(pa.BufferReader(header), arrow_csv.ReadOptions(block_size=_BLOCK), parsing).column_names
    types = {str(at): _ARROW_TYPES[kinds.get(at, "number")] for at in range(len(names))}
    table = arrow_csv.read_csv(
        path,
        # The header is skipped as a record, not as a line, since a name may hold a line break.
        arrow_csv.ReadOptions(column_names=list(types), skip_rows_after_names=1, block_size=_BLOCK),
        parsing,
        arrow_csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    columns = []
    for at, column in enumerate(table.columns):
        if at in kinds:
            cells = column.to_pylist()
            columns.append(_column(unescaped(cells) if kinds[at] == "text" else cells, kinds[at]))
        else:
            batch = pa.RecordBatch.from_arrays([column.combine_chunks()], names=[""])
            columns.append(np.asarray(batch.to_tensor(null_to_nan=True)).ravel())
    return unescaped(names), columns


def _read_json(path: Path, kinds: dict[int, str], layout: TableLayout) -> tuple[list[Any], list[Array]]:
    records = json.loads(path.read_bytes(), object_pairs_hook=list)
    names = [name for name, _ in records[0]] if records else list(layout.names or ())
    return names, [_column([row[at][1] for row in records], kinds.get(at, "number")) for at in range(len(names))]


def _column(cells: list[Any], kind: str) -> Array:
    """Whole numbers with an empty cell among them become floats."""
    return np.array(cells, dtype=float if kind != "text" and None in cells else _NUMPY_TYPES[kind])
