"""A short cut for an array of finite numbers that is taken whole. Reading it cell by cell would outlast a small fit."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.matrices.placing import MOST_STATISTICS, Square
from fa_cli.files.reading.raw_table import MOST_COLUMNS
from fa_cli.files.reading.rows.chunks import checksum_of, chunk_rows
from fa_cli.schema.data import Chunk, NamedRows, Origin, Rows
from fa_cli.schema.settings.input import CellOptions, ReaderOptions

_MOST_CELLS_COPIED = 20_000_000
_READING = [name for name in ReaderOptions.options() if name not in ("seed", "as_is")]


def plain_array(source: Any, settings: CellOptions) -> Rows | Square | None:
    """What the general reader would make of it, or None if only that reader can tell."""
    values, names = source if isinstance(source, NamedRows) else (source, None)
    if type(values) is not np.ndarray or values.ndim != 2 or values.dtype.kind not in "fiub" or not values.size:
        return None
    count, width = values.shape
    if width > MOST_COLUMNS or settings.given(name for name in _READING if hasattr(settings, name)):
        return None
    variables = tuple(names or [f"V{at}" for at in range(1, width + 1)])
    if names is None and abs(count - width) <= MOST_STATISTICS + 1:
        return Square(list(variables), square) if _is_clearly_matrix(square := values.astype(float)) else None
    size = chunk_rows(width)

    def blocks() -> Iterator[Array]:
        return (np.array(values[start : start + size], float, order="F") for start in range(0, count, size))

    # A copy serves every pass, and keeps scores right if the caller changes the array before asking for them.
    parts = partial(iter, list(blocks())) if values.size <= _MOST_CELLS_COPIED else blocks
    ranges = np.array([(part.min(axis=0), part.max(axis=0)) for part in parts()])
    if not np.isfinite(ranges).all():
        return None

    def chunks() -> Iterator[Chunk]:
        for start, part in zip(range(1, count + 1, size), parts(), strict=True):
            yield Chunk(part, partial(np.arange, start, start + len(part), dtype=np.int64))

    origin = Origin((), cache(lambda: checksum_of(variables, parts())))
    return Rows(variables, chunks, origin, ranges=np.array([ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)]))


def _is_clearly_matrix(values: Array) -> bool:
    """Symmetric, and greatest on its diagonal."""
    if not len(values) == values.shape[1] > 2 or not np.isfinite(values).all():
        return False
    sizes, variances = np.abs(values), values.diagonal()
    is_symmetric = (np.abs(values - values.T) <= 1e-9 * sizes).all()
    return bool(is_symmetric and variances.min() > 0 and variances.max() > (sizes - np.diag(variances)).max() > 0)
