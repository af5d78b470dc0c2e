"""A table from any source, before its columns are chosen: its names, its first rows, and its blocks of rows."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import arrow_numbers, factorized
from fa_cli.files.escaping import unescaped
from fa_cli.files.reading.cells import DECORATED, Cells, Notation, read_columns
from fa_cli.schema.errors import DataError, Notice
from fa_cli.schema.text import noted

MOST_COLUMNS = 200_000
_MADE_UP = re.compile(r"Unnamed: \d.*|\.\.\.1")


def head_rows(width: int) -> int:
    """How many rows are looked at cell by cell. A matrix of up to 200 variables is seen whole."""
    return min(max(50_000 // max(width, 1), 5), 250)


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows of a table."""

    values: Array
    """The columns asked for as numbers, with NaN where a cell holds none."""
    texts: list[Any]
    """The columns asked for as text: Arrow arrays, without nulls."""
    unread: dict[int, Array] = field(default_factory=dict)
    """For columns of `values` with cells that are neither numbers nor missing: their text, None elsewhere."""
    lines: Array | None = None
    """Each row's line, counted from the start of the block, where that is known."""
    line_count: int = 0
    rows: Array = field(default_factory=lambda: np.empty(0, dtype=int))
    """Each row's place in its table, from 0. `blocks_of` fills it in."""
    notices: tuple[Notice, ...] = ()
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def where(self, keep: Array) -> "Block":
        return replace(
            self,
            values=self.values[keep],
            texts=[text.filter(arrow_numbers(keep)) for text in self.texts],
            unread={column: text[keep] for column, text in self.unread.items()},
            lines=None if self.lines is None else self.lines[keep],
            rows=self.rows[keep],
            weights=None if self.weights is None else self.weights[keep],
        )


class Codebook(NamedTuple):
    """What a source says about its columns, by position."""

    texts: Mapping[int, str] = {}
    """The wording of items."""
    labels: Mapping[int, Mapping[float, str]] = {}
    categories: Mapping[int, Sequence[str]] = {}
    """Of ordered categorical columns, lowest first."""
    weight: int | None = None
    cluster: int | None = None
    unsaved: Mapping[int, str] = {}
    """A cell whose formula has no saved value."""


class RawTable(NamedTuple):
    place: str
    """What to call it in a message."""
    names: list[str]
    """Empty for a column without a name."""
    head: Cells
    """The first rows."""
    blocks: Callable[[Sequence[int], Sequence[int]], Iterator[Callable[[], Block]]]
    """Given the columns wanted as numbers and as text, the work of reading each block, for any thread to do."""
    notation: Notation
    is_whole: bool
    """Whether `head` has every row."""
    notices: tuple[Notice, ...] = ()
    has_header: bool = True
    has_index: bool = False
    """Whether the first column is the index of a frame."""
    is_text: bool = False
    codebook: Codebook = Codebook()
    may_group: Array | None = None
    """Which columns could have `1.014` for 1014, where nothing has shown what the decimal mark is."""


def refuse_too_wide(width: int, place: str) -> None:
    if width > MOST_COLUMNS:
        raise DataError(
            f"There are {width:,} columns in {place}, and the limit is {MOST_COLUMNS:,}. "
            "fa vsp takes a wider matrix in Matrix Market form."
        )


def tidy_names(names: Iterable[str]) -> list[str]:
    """Names without padding or fa's own escape, and with accents written one way."""
    return noted([name or "" for name in unescaped([unicodedata.normalize("NFC", name.strip()) for name in names])])


def header_names(cells: Iterable[str]) -> list[str]:
    """Tidy names, with none where pandas or readr made one up for a column that had none."""
    return ["" if _MADE_UP.fullmatch(name) else name for name in tidy_names(cells)]


def joined(typed: Array, is_typed: Array, others: list[Any], notation: Notation) -> tuple[Array, dict[int, Array]]:
    """`Block.values` and `Block.unread` of columns that are numbers already, and `others` that are still text."""
    if not others:
        return typed, {}
    distinct, which = factorized(pa.concat_arrays(others))
    which = which.reshape(len(others), len(others[0]))
    numbers, kinds = read_columns(distinct, which, notation)
    values = np.empty((len(numbers), len(is_typed)), order="F")
    values[:, ~is_typed] = numbers
    if is_typed.any():
        values[:, is_typed] = typed
    positions, is_unread, text = np.flatnonzero(~is_typed), kinds >= DECORATED, np.array([*distinct, None], object)
    unread = np.flatnonzero(is_unread.any(axis=0))
    return values, {int(positions[at]): text[np.where(is_unread[:, at], which[at], -1)] for at in unread}


def note(code: str, message: str) -> Notice:
    return Notice(code, message, "note")


def quoted(text: str) -> str:
    """A user's cell for a message: on one line, and short."""
    flat = " ".join(text.split())
    return f"'{flat}'" if len(flat) <= 40 else f"'{flat[:37]}...'"
