"""Reading tables and matrices."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fa_cli.core.parallel import SERIAL, Workers
from fa_cli.files.reading.names import match_columns
from fa_cli.model.data import Chunk, LabelledArray, Matrix, Origin, Rows
from fa_cli.model.errors import DataError
from fa_cli.model.settings.input import ColumnOptions, FileOptions

__all__ = ["match_columns", "open_array", "open_data", "read_table"]


def read_table(source: Any, settings: FileOptions = FileOptions()) -> tuple[pd.DataFrame, Origin]:  # noqa: B008
    if isinstance(source, str | os.PathLike):
        try:
            frame = pd.read_csv(source, float_precision="round_trip")
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read {source}: {error}") from error
        origin = Origin((Path(source),), hashlib.sha256(Path(source).read_bytes()).hexdigest)
    else:
        frame = pd.DataFrame(source)
        if not isinstance(source, pd.DataFrame):
            frame.columns = pd.Index([f"V{at + 1}" for at in range(frame.shape[1])])
        origin = Origin((), hashlib.sha256(np.ascontiguousarray(frame.select_dtypes("number"))).hexdigest)
    frame = frame.rename(columns=str)
    first = frame.columns[0]
    if first in ("Unnamed: 0", "id") or frame[first].dtype.kind not in "fiub":
        frame = frame.astype({first: str}).set_index(first)
    return frame, origin


def _chosen(frame: pd.DataFrame, settings: ColumnOptions, carry: Sequence[str]) -> list[str]:
    names = list(frame.columns)
    chosen = match_columns(settings.columns, names, "--columns") or list(frame.select_dtypes("number"))
    excluded = {*match_columns(settings.exclude, names, "--exclude"), *carry, settings.id}
    return [name for name in chosen if name not in excluded]


def _ids(frame: pd.DataFrame) -> pd.Index:
    return pd.RangeIndex(1, len(frame) + 1) if isinstance(frame.index, pd.RangeIndex) else frame.index.astype(str)


def open_data(
    source: Any,
    settings: ColumnOptions,
    *,
    carry: Sequence[str] = (),
    variables: Sequence[str] | None = None,
    workers: Workers = SERIAL,
) -> Rows | Matrix:
    frame, origin = read_table(source)
    chosen = list(variables or _chosen(frame, settings, carry))
    values = frame[chosen].to_numpy(dtype=float)
    if variables is None and len(values) == len(chosen) and np.allclose(values, values.T):
        return Matrix(tuple(chosen), values, origin)
    chunk = Chunk(values, _ids(frame), frame[list(carry)].astype("str").reset_index(drop=True))
    return Rows(tuple(chosen), lambda: iter([chunk]), origin)


def open_array(source: Any, settings: ColumnOptions, workers: Workers = SERIAL) -> LabelledArray:
    frame, origin = read_table(source)
    chosen = _chosen(frame, settings, ())
    return LabelledArray(frame[chosen].to_numpy(dtype=float), _ids(frame), tuple(chosen), origin)
