"""Sparse matrices: Matrix Market, .npz, scipy's own, and lists of row, column and value."""

import hashlib
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.cells import numbers_among
from fa_cli.files.reading.columns.plan import chosen_among
from fa_cli.files.reading.raw_table import tidy_names
from fa_cli.files.reading.sources.frames import is_data_frame
from fa_cli.files.reading.sources.inputs import InputFile, decoding
from fa_cli.schema.data import LabelledArray, Origin
from fa_cli.schema.errors import DataError, Notice, UsageError, counted
from fa_cli.schema.settings.input import ColumnOptions

MOST_SPARSE_ROWS = 50_000_000
MOST_SPARSE_COLUMNS = 10_000_000
MOST_CELLS = 1_000_000_000
"""Stored entries of a sparse matrix, or cells of a dense one that is held whole."""


def refuse_too_large(rows: int, columns: int, cells: int, place: str) -> None:
    for count, noun, limit in (
        (rows, "rows", MOST_SPARSE_ROWS),
        (columns, "columns", MOST_SPARSE_COLUMNS),
        (cells, "cells", MOST_CELLS),
    ):
        if count > limit:
            raise DataError(f"There are {count:,} {noun} in {place}, and the limit is {limit:,}.")


def read_sparse_file(source: InputFile) -> Any:
    """A scipy sparse array, or a dense one where that is what the file holds."""
    with source.open() as stream, decoding(source.place):
        if source.form == "mtx":
            return _read_market(stream, source.place)
        from scipy.sparse import load_npz

        archive = np.load(stream)
        if len(archive.files) == 1:
            return archive[archive.files[0]]
        if "format" not in archive.files:
            raise DataError(f"{source.place} holds {counted(len(archive.files), 'array')}. Save one matrix to a file.")
        stream.seek(0)
        matrix = load_npz(stream)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix


def _read_market(stream: Any, place: str) -> Any:
    """mmread reads each number up to the first character that it does not know, and trusts the declared size."""
    from scipy.io import mmread

    _, _, layout, kind, symmetry = stream.readline().lower().split()[:5]
    size = next(line for line in stream if line.strip() and not line.startswith(b"%")).split()
    rows, columns, entries = int(size[0]), int(size[1]), int(size[2]) if len(size) > 2 else 0
    refuse_too_large(rows, columns, entries if len(size) > 2 else rows * columns, place)
    numbers, is_fortran = 0, False
    while data := stream.read(1 << 20) + stream.readline():
        marks, codes = data.translate(None, b"0123456789").lower(), np.frombuffer(b" " + data, np.uint8)
        if b"," in marks:
            raise DataError(f"{place} has commas. Matrix Market needs spaces, and decimal points.")
        if kind == b"integer" and any(mark in marks for mark in b".ed"):
            raise DataError(f"{place} has decimals, but its first line says integer. Make that real.")
        before_signs = codes[:-1][(codes[1:] == ord("+")) | (codes[1:] == ord("-"))].tobytes()
        strays = re.sub(b"nan|inf", b"", marks.translate(None, b" \t\r\n+-.ed")) + before_signs.strip(b" \t\r\nedED")
        if strays or b".." in marks:
            raise DataError(f"{place} has an entry that is not a number, such as 1.5+02 or 1.234.567. Correct it.")
        numbers += int(np.count_nonzero((codes[:-1] <= ord(" ")) & (codes[1:] > ord(" "))))
        is_fortran |= b"d" in marks
    if layout == b"coordinate":
        expected = entries * (3 - (kind == b"pattern") + (kind == b"complex"))
    else:
        half = rows * (rows - 1 if symmetry == b"skew-symmetric" else rows + 1) // 2
        expected = (rows * columns if symmetry == b"general" else half) * (1 + (kind == b"complex"))
    if numbers != expected:
        cause = "It is cut short" if numbers < expected else "Check its first line and its size"
        raise DataError(f"Cannot read {place}: it declares {expected:,} numbers, and has {numbers:,}. {cause}.")
    stream.seek(0)
    if is_fortran:
        stream = io.BytesIO(stream.readline() + stream.read().translate(bytes.maketrans(b"dD", b"ee")))
    matrix: Any = mmread(stream, spmatrix=False)
    if layout == b"coordinate" and symmetry != b"general" and matrix.nnz > matrix.tocsr().nnz:
        raise DataError(
            f"{place} is declared {symmetry.decode()}, but lists a cell twice or in both triangles, which would double "
            "it. Keep one triangle, or make the first line say general."
        )
    return matrix


def labelled_sparse(
    matrix: Any,
    settings: ColumnOptions,
    place: str,
    row_names: Array | None = None,
    names: list[str] | None = None,
    notices: Iterable[Notice] = (),
) -> LabelledArray:
    """The chosen columns of any scipy sparse matrix, which is left as it is. The origin has no paths yet."""
    from scipy.sparse import csr_array

    if settings.id is not None:
        raise UsageError(f"--id does not apply to {place}, which is a sparse matrix.")
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or 0 in matrix.shape:
        raise DataError(f"{place} must be a matrix of real numbers, not {matrix.dtype} of shape {matrix.shape}.")
    refuse_too_large(matrix.shape[0], matrix.shape[1], matrix.nnz, place)
    values: Any = csr_array(matrix, dtype=float)
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    # The limits keep indices within 32 bits, and products with the matrix are bound by memory traffic.
    indices, starts = (part.astype(np.int32, copy=False) for part in (values.indices, values.indptr))
    values = csr_array((values.data, indices, starts), shape=values.shape)
    names = names or [f"V{at}" for at in range(1, values.shape[1] + 1)]
    rows = np.arange(1, values.shape[0] + 1, dtype=np.int64) if row_names is None else row_names

    def checksum() -> str:
        digest = hashlib.sha256(repr(values.shape).encode())
        for part in (values.indptr, values.indices, values.data):
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()

    origin = Origin((), checksum, notices=tuple(notices))
    array = with_chosen_columns(LabelledArray(values, rows, tuple(names), origin), settings)
    values, names = array.values, list(array.column_names)
    is_bad = ~np.isfinite(values.data) | np.isin(values.data, numbers_among(settings.na))
    if is_bad.any():
        at = int(is_bad.argmax())
        row = int(np.searchsorted(values.indptr, at, side="right")) - 1
        raise DataError(
            f"The entry of {place} in row {rows[row]}, column {names[values.indices[at]]} is missing or infinite. "
            "A sparse matrix cannot have such cells: delete the entry to make it zero, or give a full table."
        )

    return array


def with_chosen_columns(array: LabelledArray, settings: ColumnOptions) -> LabelledArray:
    if not (settings.columns or settings.exclude):
        return array
    chosen, names = chosen_among(array.column_names, settings), np.array(array.column_names, object)
    origin = replace(array.origin, left_out=(*array.origin.left_out, *np.delete(names, chosen)))
    return replace(array, values=array.values[:, chosen], column_names=tuple(names[chosen]), origin=origin)


def is_sparse_frame(source: Any) -> bool:
    return is_data_frame(source) and {getattr(dtype, "fill_value", None) for dtype in source.dtypes} == {0}


def from_sparse_frame(frame: Any, settings: ColumnOptions, place: str) -> LabelledArray:
    labels = None if np.array_equal(frame.index, np.arange(len(frame))) else frame.index.astype("str").to_numpy(object)
    return labelled_sparse(frame.sparse.to_coo(), settings, place, labels, tidy_names(map(str, frame.columns)))
