"""Labelled columns: what results hold, views show and writers write. pandas is loaded only to make a DataFrame."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

ColumnLike: TypeAlias = Array | Sequence[Any] | float | str
"""A column, or one value for all of its rows."""


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...]
    columns: tuple[Array, ...]
    """Floats with NaN for an empty cell, integers, booleans, or text as objects with None for an empty cell."""
    labels: int = 0
    """How many of the first columns name the rows. They are the index of the DataFrame."""

    @classmethod
    def of(cls, labels: Mapping[str, ColumnLike], values: Mapping[str, ColumnLike]) -> "Table":
        columns = [as_column(cells) for cells in (*labels.values(), *values.values())]
        rows = max((len(column) for column in columns if column.ndim), default=0)
        whole = (column if column.ndim else np.full(rows, column) for column in columns)
        return cls((*labels, *values), tuple(whole), len(labels))

    @classmethod
    def of_matrix(cls, label: str, rows: ColumnLike, names: Iterable[str], matrix: Array) -> "Table":
        return cls((label, *names), (as_column(rows), *matrix.T), 1)

    @classmethod
    def joined(cls, parts: Sequence["Table"]) -> "Table":
        """Tables with the same columns, one below the other."""
        columns = zip(*(part.columns for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else replace(parts[0], columns=tuple(map(np.concatenate, columns)))

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Array:
        return self.columns[self.names.index(name)]

    @property
    def value_names(self) -> tuple[str, ...]:
        return self.names[self.labels :]

    @property
    def values(self) -> dict[str, Array]:
        """The columns that are not labels. One of them may have the name of a label."""
        return dict(zip(self.value_names, self.columns[self.labels :], strict=True))

    @property
    def matrix(self) -> Array:
        """The columns that are not labels, side by side."""
        return np.column_stack([np.empty((len(self), 0)), *self.columns[self.labels :]])

    def take(self, rows: Array | slice | list[int]) -> "Table":
        return replace(self, columns=tuple(column[rows] for column in self.columns))

    def head(self, rows: int) -> "Table":
        return self.take(slice(rows))

    def select(self, names: Iterable[str]) -> "Table":
        """The labels, and of the other columns only these."""
        values = self.values
        return self._with_values({name: values[name] for name in names})

    def assigned(self, **columns: ColumnLike) -> "Table":
        """With these columns added or replaced."""
        return self._with_values(self.values | columns)

    def beside(self, other: "Table") -> "Table":
        """With the other's columns that are not labels."""
        if twice := [name for name in other.value_names if name in self]:
            raise UsageError(f"Two columns of the scores would be called {twice[0]}. See --keep, --names and --id.")
        return self._with_values(self.values | other.values)

    def _with_values(self, values: Mapping[str, ColumnLike]) -> "Table":
        return Table.of(dict(zip(self.names[: self.labels], self.columns, strict=False)), values)

    def groups(self, name: str) -> dict[Any, "Table"]:
        """The rows of each value of a column, in order of first appearance."""
        return {value: self.take(self[name] == value) for value in dict.fromkeys(self[name].tolist())}

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each row as Python's own numbers and text."""
        return zip(*(column.tolist() for column in self.columns), strict=True)

    def chunks(self) -> Iterator["Table"]:
        yield self

    def whole(self) -> "Table":
        return self

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        names, labels, cells = list(self.names[: self.labels]), self.columns[: self.labels], self.columns[self.labels :]
        index = _index(labels, names) if labels else None
        if cells and all(column.dtype == float for column in cells):
            return pd.DataFrame(np.array(cells).T, index, _header(self.value_names).view(), copy=False)
        frame = pd.DataFrame(dict(enumerate(map(_typed, cells))), index)
        frame.columns = _header(self.value_names).view()
        return frame


def _typed(column: Array) -> Any:
    """pandas cannot tell that a column is text if every cell is empty."""
    import pandas as pd

    # Text is `str` from pandas 3 on, and objects before.
    return pd.array(column, _header(("",)).dtype) if column.dtype == object else column


@lru_cache(64)
def _header(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names)


def _index(labels: Sequence[Array], names: list[str]) -> Any:
    import pandas as pd

    if len(labels) == 1:
        return pd.Index(_typed(labels[0]), name=names[0])
    if len(labels[0]) > 200 or not all(column.dtype == object and all(column) for column in labels):
        return pd.MultiIndex.from_arrays(list(map(_typed, labels)), names=names)
    # For a short table, pandas takes longer to find the levels than the rest of a small fit takes.
    levels = [tuple(sorted(set(column))) for column in labels]
    codes = [list(map(own.index, column)) for own, column in zip(levels, labels, strict=True)]
    return pd.MultiIndex(list(map(_header, levels)), codes, names=names, verify_integrity=False)


@dataclass(frozen=True)
class Streamed:
    """A table that is made only when it is asked for, in chunks (at least one), so that memory stays flat."""

    chunks: Callable[[], Iterator[Table]]
    per_row: bool = True
    """It has a row for each row of the data, and is written with fewer digits."""

    def whole(self) -> Table:
        return Table.joined(list(self.chunks()))


Tables: TypeAlias = Mapping[str, Table | Streamed]


def later(make: Callable[[], Table]) -> Streamed:
    """A table that is costly and seldom wanted."""
    return Streamed(lambda: iter([make()]), per_row=False)


def every_pair(**levels: Sequence[str]) -> dict[str, Array]:
    """Two columns that label the cells of a matrix, row by row."""
    (outer, rows), (inner, columns) = levels.items()
    return {outer: as_column(rows).repeat(len(columns)), inner: np.tile(as_column(columns), len(rows))}


def as_column(cells: ColumnLike) -> Array:
    """Text as objects. In a list, None among numbers becomes NaN."""
    if isinstance(cells, list | tuple):
        if not cells or any(isinstance(cell, str) for cell in cells):
            return np.array(cells, dtype=object)
        return np.array([np.nan if cell is None else cell for cell in cells])
    column = np.asarray(cells)
    return column.astype(object) if column.dtype.kind == "U" else column


def as_text(column: Array) -> Array:
    """Row numbers as the text by which a user names them."""
    return column if column.dtype == object else column.astype(str).astype(object)


def is_missing(column: Array) -> Array:
    missing: Array = np.equal(column, np.array(None)) if column.dtype == object else np.isnan(column)
    return missing
