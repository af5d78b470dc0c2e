"""Data whose columns have types, as a RawTable. A frame here is a DataFrame or a numpy array."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import arrow_numbers, arrow_text
from fa_cli.files.reading.cells import BLANK, NUMBER, Cells, Notation
from fa_cli.files.reading.columns.profile import is_whole
from fa_cli.files.reading.raw_table import Block, Codebook, RawTable, head_rows, header_names, joined, refuse_too_wide
from fa_cli.schema.errors import DataError

BLOCK_CELLS = 1 << 19
_ABSENT = ("None", "nan", "NaT", "<NA>", "--")
"""How Python, numpy and pandas print a missing value."""


def is_data_frame(data: Any) -> bool:
    # There can be none unless pandas is loaded.
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def frame_of(data: Any) -> Any:
    """A DataFrame, or an array that has rows by columns or named fields."""
    if is_data_frame(data):
        return data
    if type(data).__module__.startswith("polars") and hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "__arrow_c_stream__") and (hasattr(data, "columns") or hasattr(data, "schema")):
        table = pa.table(data)
        # Older versions of Arrow cannot convert polars' own kind of categories.
        return from_arrow(table.cast(pa.schema(map(_with_usual_categories, table.schema), table.schema.metadata)))
    try:
        if fields := getattr(getattr(data, "dtype", None), "names", None):
            if any(data[name].ndim != 1 for name in fields):
                raise ValueError
            return data
        if isinstance(data, dict):
            import pandas as pd

            return pd.DataFrame(data)
        array = _filled(data) if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise DataError("The data are not a table: their rows or columns have different lengths.") from error
    if array.ndim != 2:
        found = f"an array of shape {array.shape}" if array.ndim else f"an object of type {type(data).__name__}"
        raise DataError(f"The data must be a file name, a DataFrame or an array of rows by columns, not {found}.")
    return array


def _with_usual_categories(field: Any) -> Any:
    if not pa.types.is_dictionary(kind := field.type):
        return field
    return field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))


def from_arrow(table: Any) -> Any:
    """Long ids keep their digits beside a missing one, and text is not decoded until it is wanted."""
    import pandas as pd

    types: dict[Any, Any] = dict.fromkeys((pa.string(), pa.large_string()), pd.StringDtype("pyarrow"))
    if any(column.null_count for column in table.columns if column.type in (pa.int64(), pa.uint64())):
        types |= {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return table.to_pandas(use_threads=False, types_mapper=types.get)


def frame_table(frame: Any, place: str, notation: Notation) -> RawTable:
    step = max(BLOCK_CELLS // max(len(_columns(frame)[0]), 1), 256)

    def parts() -> Iterator[Any]:
        return (_by_position(frame)[start : start + step] for start in range(0, len(frame), step))

    return parts_table(frame, len(frame), (lambda: iter([frame])) if len(frame) <= step else parts, place, notation)


def parts_table(first: Any, rows: int, parts: Callable[[], Iterator[Any]], place: str, notation: Notation) -> RawTable:
    """A table that comes as consecutive frames. An index that is more than a count is a column, as in its CSV."""
    if not first.size:
        raise DataError(f"There are no {'columns' if len(first) else 'rows'} in {place}.")
    names, dtypes = _columns(first)
    shift = int(is_data_frame(first) and not _is_count(first.index))
    if shift:
        names = [name if isinstance(name := first.index.name, str) and name not in names else "", *names]
    refuse_too_wide(len(names), place)
    is_number = np.array([False] * shift + [dtype.kind in "fiub" for dtype in dtypes])

    def text(part: Any, at: int) -> Any:
        if isinstance(part, np.ndarray):
            return _array_text(part[part.dtype.names[at]] if part.dtype.names else part[:, at])
        return _pandas_text(part.iloc[:, at - shift] if at >= shift else part.index)

    def typed(part: Any, columns: Array) -> Array:
        is_all = np.array_equal(columns - shift, np.arange(len(dtypes)))
        if isinstance(part, np.ndarray) and (fields := part.dtype.names):
            return np.column_stack([np.empty((len(part), 0)), *(_filled(part[fields[at]]) for at in columns)])
        if isinstance(part, np.ndarray):
            return (part if is_all else part[:, columns]).astype(float, copy=False)
        return np.asarray((part if is_all else part.iloc[:, columns - shift]).to_numpy(dtype=float))

    def block(part: Any, numbers: Array, texts: Sequence[int]) -> Block:
        is_typed = is_number[numbers]
        others = [text(part, at) for at in numbers[~is_typed]]
        values, unread = joined(typed(part, numbers[is_typed]), is_typed, others, notation)
        return Block(values, [text(part, at) for at in texts], unread)

    def blocks(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Callable[[], Block]]:
        for part in parts():
            yield partial(block, part, np.array(numbers, dtype=int), texts)

    top = _by_position(first)[: head_rows(len(names)) + 4]
    head = Cells(
        np.full((len(top), len(names)), "", dtype=object),
        np.full((len(top), len(names)), np.nan),
        np.empty((len(top), len(names)), dtype=np.int8),
    )
    head.numbers[:, is_number] = typed(top, np.flatnonzero(is_number))
    head.kinds[...] = np.where(np.isnan(head.numbers), BLANK, NUMBER)
    worded = [text(top, at).to_pylist() for at in np.flatnonzero(~is_number).tolist()]
    if len(cells := Cells.of(list(zip(*worded, strict=True)), notation)):
        head.text[:, ~is_number], head.numbers[:, ~is_number] = cells.text, cells.numbers
        head.kinds[:, ~is_number] = cells.kinds
    ordered = {at: dtype.categories for at, dtype in enumerate(dtypes, shift) if getattr(dtype, "ordered", False)}
    codebook = Codebook(categories={at: _pandas_text(words).to_pylist() for at, words in ordered.items()})
    return RawTable(place, names, head, blocks, notation, len(top) == rows, has_index=bool(shift), codebook=codebook)


def _columns(frame: Any) -> tuple[list[str], list[Any]]:
    """Names and dtypes. The columns of a plain array are called V1, V2 and so on."""
    if is_data_frame(frame):
        return header_names(map(_flat, frame.columns)), list(frame.dtypes)
    if fields := frame.dtype.names:
        return header_names(fields), [frame.dtype[name] for name in fields]
    return [f"V{at + 1}" for at in range(frame.shape[1])], [frame.dtype] * frame.shape[1]


def _by_position(frame: Any) -> Any:
    return frame.iloc if is_data_frame(frame) else frame


def _is_count(index: Any) -> bool:
    return index.name is None and index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _filled(values: Array) -> Array:
    return np.ma.filled(values.astype(float), np.nan)


def _flat(label: Any) -> str:
    return "_".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _array_text(column: Array) -> Any:
    if column.dtype.kind == "f" and is_whole(column) and not (np.abs(column) >= 2.0**63).any():
        # SPSS, and pandas where a cell is missing, keep whole numbers as floats.
        whole = arrow_numbers(np.nan_to_num(column).astype(np.int64), np.isnan(column))
        return whole.cast(pa.string()).fill_null(arrow_text([""])[0])
    cells = column.astype(str) if column.dtype.kind == "S" else column
    return arrow_text(["" if not isinstance(cell, str) and str(cell) in _ABSENT else str(cell) for cell in cells])


def _pandas_text(column: Any) -> Any:
    if column.dtype.kind == "f":
        return _array_text(column.to_numpy(na_value=np.nan))
    if hasattr(column, "levels"):
        return arrow_text([_flat(label) for label in column])
    try:
        text = pa.array(
            column if column.dtype.kind in "iu" or column.dtype == "string" else column.astype("string"),
            from_pandas=True,
        )
    except UnicodeError:
        text = pa.array([None if str(cell) in _ABSENT else str(cell) for cell in column])
    whole = (text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text).cast(pa.string()).fill_null("")
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        # Parquet does not check that its text is UTF-8.
        return arrow_text([cell.decode(errors="backslashreplace") for cell in whole.view(pa.binary()).to_pylist()])
    return whole
