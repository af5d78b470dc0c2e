"""The matrix that is decomposed, with its scaling and centring applied so that sparse stays sparse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import SERIAL, Workers, chunks

_ENTRIES_IN_BLOCK = 1_000_000
_MOST_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class Centred:
    """A dense or CSR matrix, less its column means and its row means if those are asked for."""

    values: Any
    by_column: bool = False
    by_row: bool = False
    workers: Workers = SERIAL
    subtracted: float = 0.0
    """The size of the means already taken out of a dense matrix, which sets that of its rounding error."""

    @classmethod
    def of(cls, values: Any, *, by_column: bool, by_row: bool, workers: Workers = SERIAL) -> Self:
        if not isinstance(values, np.ndarray):
            return cls(values, by_column, by_row, workers)
        # Where it costs nothing, subtracting keeps the digits that large means would take.
        subtracted = float(np.linalg.norm(values)) if by_column or by_row else 0.0
        return cls(_less_mean(_less_mean(values, by_column).T, by_row).T, workers=workers, subtracted=subtracted)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.values.shape
        return rows, columns

    @property
    def is_dense(self) -> bool:
        return isinstance(self.values, np.ndarray)

    @cached_property
    def transposed(self) -> Self:
        values = self.values.T if self.is_dense else self.values.T.tocsr()
        return replace(self, values=values, by_column=self.by_row, by_row=self.by_column)

    @cached_property
    def _blocks(self) -> list[tuple[Any, Any]]:
        """Rows for one thread each, and their transpose. They do not depend on the threads, so nor do the sums."""
        count = min(self.values.size // _ENTRIES_IN_BLOCK, _MOST_BLOCKS)
        parts = chunks(self.shape[0], -(-self.shape[0] // max(count, 1)))
        return [(block, block.T) for block in ([self._rows(part) for part in parts] if count > 1 else [self.values])]

    def _rows(self, part: slice) -> Any:
        if self.is_dense:
            return self.values[part]
        # Slicing would look at every entry's column.
        starts = self.values.indptr[part.start : part.stop + 1]
        arrays = (self.values.data[starts[0] : starts[-1]], self.values.indices[starts[0] : starts[-1]])
        return type(self.values)((*arrays, starts - starts[0]), shape=(len(starts) - 1, self.shape[1]))

    @cached_property
    def _column_means(self) -> Array:
        return np.asarray(self.values.sum(axis=0) / self.shape[0])

    @cached_property
    def sum_of_squares(self) -> float:
        entries = self.values.ravel("K") if self.is_dense else self.values.data
        total, (rows, columns) = entries @ entries, self.shape
        if self.by_column:
            total -= rows * self._column_means @ self._column_means
        if self.by_row:
            total -= columns * (_less_mean(self.values.sum(axis=1) / columns, self.by_column) ** 2).sum()
        return float(total)

    def times(self, right: Array) -> Array:
        right = _less_mean(right, self.by_row)
        return _less_mean(np.concatenate(self._each(lambda block, _: block @ right)), self.by_column)

    def transposed_times(self, left: Array) -> Array:
        return _less_mean(self.values.T @ _less_mean(left, self.by_column), self.by_row)

    def gram_times(self, right: Array) -> Array:
        """Ã'Ã times `right`, with each block used twice while it is at hand."""
        right = _less_mean(right, self.by_row)
        product = sum(self._each(lambda block, turned: turned @ (block @ right)))
        if self.by_column:
            product = product - np.multiply.outer(self._column_means, self.shape[0] * self._column_means @ right)
        return _less_mean(product, self.by_row)

    def gram(self) -> Array:
        product = sum(self._each(lambda block, turned: turned @ block if self.is_dense else (turned @ block).toarray()))
        if self.by_column:
            product = product - self.shape[0] * np.outer(self._column_means, self._column_means)
        return _less_mean(_less_mean(product, self.by_row).T, self.by_row)

    def _each(self, work: Callable[[Any, Any], Array]) -> list[Array]:
        workers = self.workers if len(self._blocks) > 1 else SERIAL
        return list(workers.stream(lambda pair: work(*pair), self._blocks))


def _less_mean(values: Any, wanted: bool) -> Array:
    return np.asarray(values - values.mean(axis=0) if wanted else values)


def degrees(values: Any) -> tuple[Array, Array]:
    """The sums of absolute values of each row and each column."""
    sizes = abs(values) if isinstance(values, np.ndarray) or values.data.min(initial=0) < 0 else values
    return sizes.sum(axis=1), sizes.sum(axis=0)


def logged(values: Any) -> Any:
    return np.log1p(values) if isinstance(values, np.ndarray) else values.log1p()


def weighted(values: Any, scales: Array, mean_row_sum: float | None = None, *, unit_length: bool = False) -> Any:
    """Each column over its scale. Each row is then given unit length, or is divided by √(r_i + r̄) if r̄ is given."""
    rows = np.ones(values.shape[0]) if mean_row_sum is None else (degrees(values)[0] + mean_row_sum) ** -0.5
    if unit_length:
        squares = values**2 @ scales**-2
        rows = np.where(squares > 0, squares, 1) ** -0.5
    if isinstance(values, np.ndarray):
        return values * rows[:, None] / scales
    entries = np.repeat(rows, np.diff(values.indptr))
    entries *= values.data
    entries /= scales[values.indices]
    return type(values)((entries, values.indices, values.indptr), shape=values.shape)


def column_moments(values: Any) -> tuple[Array, Array]:
    """Means and standard deviations. That of a constant column is exactly 0."""
    rows, columns = values.shape
    means = values.sum(axis=0) / rows
    if isinstance(values, np.ndarray):
        squares = ((values - means) ** 2).sum(axis=0)
    else:
        absent = rows - np.bincount(values.indices, minlength=columns)
        squares = np.bincount(values.indices, (values.data - means[values.indices]) ** 2, columns) + absent * means**2
    deviations = np.sqrt(squares / (rows - 1))
    return means, np.where(deviations > 1e-12 * np.abs(means), deviations, 0.0)
