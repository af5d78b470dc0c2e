"""Parquet files and folders of them, read a batch at a time."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from pyarrow.parquet import ParquetFile

from fa_cli.files.reading.cells import Notation
from fa_cli.files.reading.raw_table import RawTable
from fa_cli.files.reading.sources.frames import BLOCK_CELLS, from_arrow, parts_table
from fa_cli.files.reading.sources.inputs import InputFile, decoding
from fa_cli.schema.errors import DataError


def parquet_table(source: InputFile, notation: Notation) -> RawTable:
    files, rows, names = [InputFile(str(path), path) for path in source.parts] or [source], 0, None
    for each in files:
        with each.open() as stream, decoding(each.place):
            file = ParquetFile(stream)
            rows, names = rows + file.metadata.num_rows, names or file.schema_arrow.names
            if file.schema_arrow.names != names:
                raise DataError(f"{each.place} has other columns than {files[0].place}. Name the files one by one.")

    def frames() -> Iterator[Any]:
        for each in files:
            # A partitioned folder keeps some columns in its paths, as in site=Oslo/part-0.parquet.
            keys = re.findall(r"([^/]+)=([^/]*)/", each.path.relative_to(source.path).as_posix())
            cells = {key: unquote(cell).replace("__HIVE_DEFAULT_PARTITION__", "") for key, cell in keys}
            yield from (frame.assign(**cells) for frame in _batches(each, is_part=len(files) > 1))

    return parts_table(next(frames(), np.empty(0)), rows, frames, source.place, notation)


def _batches(source: InputFile, *, is_part: bool) -> Iterator[Any]:
    with source.open() as stream:
        with decoding(source.place):
            file = ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            batches = file.iter_batches(max(BLOCK_CELLS // max(file.metadata.num_columns, 1), 512), use_threads=False)
            # pandas saves evenly spaced ids as their range alone, which Arrow restores only for a whole file.
            saved = [*(file.schema_arrow.pandas_metadata or {}).get("index_columns", ()), None][0]
            ids: Any = None
            if isinstance(saved, dict) and (saved["name"] or not is_part):
                ids = pd.RangeIndex(saved["start"], saved["stop"], saved["step"], name=saved["name"])
                ids = ids if len(ids) == file.metadata.num_rows else None
        while True:
            with decoding(source.place):
                if (batch := next(batches, None)) is None:
                    return
                frame = from_arrow(batch)
            if ids is not None:
                frame.index, ids = ids[: len(frame)], ids[len(frame) :]
            yield frame
