"""Labelled data: what a file or a frame has become once it is read."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, Union

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import Notice
from fa_cli.schema.table import Table

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

_CELLS_REPEATED = 200_000

FileName: TypeAlias = str | os.PathLike[str]


class ArrowStream(Protocol):
    """A polars frame, an Arrow table, or any other table that Arrow can read."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class NamedRows(NamedTuple):
    """An array with names for its columns. It is rows whatever its shape, and taken as it is."""

    values: Any
    names: Sequence[str]


Source: TypeAlias = Union[FileName, Sequence[FileName], "pd.DataFrame", ArrowStream, Array, NamedRows]
"""One file (`-` is standard input), several files that are one data set, or data in memory."""


@dataclass(
    frozen=True,
)
class Origin:
    """Where data came from, and what the reader decided on the way."""

    paths: tuple[Path, ...]
    """Empty for standard input and for data in memory."""
    input_checksum: Callable[[], str]
    """SHA-256 of the input, in hex. A function, so that it can be worked out beside the first pass."""
    left_out: tuple[str, ...] = ()
    """Columns that were not analysed."""
    notices: tuple[Notice, ...] = ()
    skipped: tuple[int, ...] = ()
    """The places, from 0, of the rows that were taken out because they are not data."""
    item_texts: Mapping[str, str] | None = None
    answers: Mapping[str, tuple[str, ...]] | None = None
    selection: str = ""
    """Tells which rows --where and --half chose. Empty if they are all the rows."""
    selected: Array | None = None
    """The places of those rows, from 0, for data in memory."""
    kept: Callable[[], Iterator[Table]] | None = None
    """The columns of --keep, as text, a chunk of rows at a time."""
    like_variables: Callable[[], list[str]] = list
    """Where a model chose the variables: the other columns that seem to be items too."""

    def checksum(self) -> str:
        """Identifies the input, and the rows that were chosen from it."""
        whole = self.input_checksum()
        return hashlib.sha256((whole + self.selection).encode()).hexdigest() if self.selection else whole

    @property
    def names(self) -> tuple[str, ...]:
        """The files without their folders, which a result does not record."""
        return tuple(path.name for path in self.paths)


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of the input."""

    values: Array
    """Rows by variables, as floats, with NaN for a missing cell. Not to be written to."""
    ids: Callable[[], Array]
    """Text as objects, or row numbers from 1 where the data have no id column. Most passes never ask for them."""
    carried: tuple[Array, ...] = ()
    """The columns of `Rows.carried`, as text with None for missing."""
    weights: Array | None = None
    """Counts if `Design.repeats`, and else with a mean of 1 over the rows that have any. None where all are equal."""
    clusters: Array | None = None
    """Numbered from 0."""

    @property
    def cases(self) -> Cases:
        return Cases(self.values, self.weights, self.clusters)


class Design(NamedTuple):
    """The columns that say how rows were sampled."""

    rows: int
    """All those of the input."""
    weights: str | None
    is_frequency: bool
    repeats: bool
    """Whether `Chunk.weights` count rows: they are frequencies, or else only 0 and 1."""
    cluster: str | None


@dataclass(frozen=True, eq=False)
class Rows:
    """A table of observations. Every call of `chunks` gives all of its rows again, in order."""

    variables: tuple[str, ...]
    chunks: Callable[[], Iterator[Chunk]]
    origin: Origin
    carried: tuple[str, ...] = ()
    """The names of the columns asked for beside the variables (groups, covariates), as the file spells them."""
    ranges: Array | None = None
    """The least and the greatest value of each variable, (2, p)."""
    as_read: "Rows | None" = None
    """The rows of the input, where these are derived from them."""
    design: Design | None = None

    def times(self, chunk: Chunk) -> Array:
        """How often each of a chunk's rows counts."""
        counts = chunk.cases.counts
        return np.asarray(counts if self.design and self.design.repeats else counts > 0, dtype=int)

    def counted(self) -> Iterator[Cases]:
        """The rows as every estimate takes them: none of weight zero, and each as often as a frequency says."""
        for cases in (chunk.cases for chunk in self.chunks()):
            if cases.weights is None:
                yield cases
            elif self.design is None or not self.design.repeats:
                yield cases if cases.weights.all() else cases[cases.weights > 0]
            else:
                ends, step = cases.weights.cumsum(), max(len(cases), _CELLS_REPEATED // len(self.variables))
                for start in range(0, max(int(ends[-1]), 1), step):
                    copies = np.arange(start, min(start + step, ends[-1]))
                    yield replace(cases, weights=None)[np.searchsorted(ends, copies, "right")]


@dataclass(frozen=True, eq=False)
class Matrix:
    """A correlation or covariance matrix: symmetric, complete and with no negative eigenvalue."""

    variables: tuple[str, ...]
    values: Array
    origin: Origin


@dataclass(frozen=True, eq=False)
class LabelledArray:
    """A whole matrix of any shape, to be decomposed as it is."""

    values: "Array | csr_array"
    """Floats. A dense array has NaN for a missing cell; a sparse one has none."""
    row_names: Array
    """Text as objects, or row numbers from 1."""
    column_names: tuple[str, ...]
    origin: Origin
    listed_by: tuple[str, ...] = ()
    """Of a list of entries: its columns of row labels, of column labels and of any values."""
