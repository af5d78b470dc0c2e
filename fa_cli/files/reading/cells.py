"""What a cell of text holds: a number, a missing value, or something else."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import factorized

BLANK, MISSING, NUMBER, LOGICAL, DECORATED, WORD = range(6)
"""Kinds of cell. A decorated cell is a number with something more, such as `45%`, `.32**` or the wrong mark."""

_MISSING = (
    *("NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", ".", "#N/A", "#NULL!"),
    *("." + letter for letter in string.ascii_lowercase),
)
_LOGICAL = {"FALSE": 0, "False": 0, "false": 0, "TRUE": 1, "True": 1, "true": 1}
_PLAIN = re.compile(r"-?[0-9]++\.?+[0-9]*+")
_DIGITS = r"(\d*[.,]?\d+([eE][+-]?\d+)?|\d{1,3}([.,' \xa0\u202f]\d{3})+([.,]\d+)?)"
_DECORATED = re.compile(rf"[(\[]?[-+]?[$€£]? ?-?{_DIGITS}[ \xa0]?[%$€£*†‡)\]]*", re.ASCII)
GROUPED_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""`1,250` is 1250 in one country and 1.25 in the next."""


@dataclass(frozen=True, eq=False)
class Notation:
    """How numbers and missing values are written."""

    decimal: str = "."
    stated: bool = False
    """Whether the user gave the decimal mark. Only then is `1,250` or `1.250` taken to have a thousands mark."""
    na: tuple[str, ...] = ()

    @cached_property
    def missing(self) -> frozenset[str]:
        return frozenset(("", *_MISSING, *self.na))

    @cached_property
    def codes(self) -> Array:
        return numbers_among(self.na)

    def read(self, cells: Sequence[str]) -> tuple[Array, Array]:
        """The number (or NaN) and the kind of each cell."""
        # Most cells are plain numbers, which need none of the care that the others get.
        can_hurry = self.decimal == "." and not self.na
        is_plain = np.fromiter(map(_PLAIN.fullmatch, cells), bool, len(cells)) & can_hurry
        numbers, kinds = np.empty(len(cells)), np.full(len(cells), NUMBER, np.int8)
        numbers[is_plain] = np.fromiter(map(float, compress(cells, is_plain.tolist())), float)
        pairs = np.fromiter(chain.from_iterable(map(self._read_cell, compress(cells, (~is_plain).tolist()))), float)
        numbers[~is_plain], kinds[~is_plain] = pairs[::2], pairs[1::2]
        return numbers, kinds

    def _read_cell(self, cell: str) -> tuple[float, int]:
        cell = cell.strip()
        if cell in self.missing:
            return np.nan, MISSING if cell else BLANK
        if cell[0].isalpha() and cell[0] not in "iI":
            return (_LOGICAL[cell], LOGICAL) if cell in _LOGICAL else (np.nan, WORD)
        if cell[0] in "−–‐‑":
            cell = "-" + cell[1:]
        # `float` alone would also take underscores, 'nan' and the digits of other scripts.
        if not cell.strip("0123456789+-eE" + self.decimal) or cell.lstrip("+-").lower() in ("inf", "infinity"):
            try:
                return float(cell.replace(",", ".")), NUMBER
            except ValueError:
                return np.nan, DECORATED if _DECORATED.fullmatch(cell) else WORD
        if not _DECORATED.fullmatch(cell):
            return np.nan, WORD
        separator = rf"[{',' if self.decimal == '.' else '.'}' \xa0\u202f]"
        is_grouped = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{self.decimal}]\d+)?", cell)
        if is_grouped and (self.stated or not GROUPED_OR_DECIMAL.fullmatch(cell)):
            return float(re.sub(separator, "", cell).replace(",", ".")), NUMBER
        return np.nan, DECORATED


def numbers_among(texts: Sequence[str]) -> Array:
    """The numbers among an option's values, so that -99 also matches -99.0."""
    numbers, kinds = Notation().read([text.replace(",", ".") for text in texts])
    return np.asarray(numbers[kinds == NUMBER])


def read_numbers(cells: Array) -> tuple[Array, Array]:
    """The number (or NaN) and the kind of each cell of text or None, with a point as the decimal mark."""
    distinct, which = factorized(cells.tolist())
    numbers, kinds = Notation().read([cell or "" for cell in distinct])
    return numbers[which], kinds[which]


def read_columns(distinct: list[str], which: Array, notation: Notation) -> tuple[Array, Array]:
    """Numbers and kinds of a table's cells. `which` is columns by rows, and points into `distinct`."""
    numbers, kinds = (part[which].T for part in notation.read(distinct))
    if (logical := kinds == LOGICAL).any():
        # TRUE and FALSE are 1 and 0 in a column that is mostly such, and errors in a column of numbers.
        strays = logical & ((kinds == NUMBER).sum(axis=0) >= logical.sum(axis=0))
        kinds[logical] = NUMBER
        numbers[strays], kinds[strays] = np.nan, WORD
    return numbers, kinds


@dataclass(frozen=True, eq=False)
class Cells:
    """A few rows, cell by cell. All three arrays are rows by columns."""

    text: Array
    """Empty in the columns that a typed source gave as numbers."""
    numbers: Array
    kinds: Array

    @classmethod
    def of(cls, records: Sequence[Sequence[str]], notation: Notation, least_width: int = 0) -> "Cells":
        """Records of any lengths, padded with blanks."""
        width = max([least_width, *map(len, records)])
        text = np.full((len(records), width), "", dtype=object)
        for row, record in zip(text, records, strict=True):
            row[: len(record)] = record
        distinct, which = factorized(text.T.ravel().tolist())
        return cls(text, *read_columns(distinct, which.reshape(text.T.shape), notation))

    def __getitem__(self, which: Any) -> "Cells":
        return Cells(self.text[which], self.numbers[which], self.kinds[which])

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def numeric(self) -> Array:
        """Where a cell is a number, or was meant as one."""
        return np.asarray((self.kinds >= NUMBER) & (self.kinds < WORD))

    @cached_property
    def mostly_numeric(self) -> Array:
        """Which columns have numbers, and no more words than numbers."""
        return np.asarray(self.numeric.sum(axis=0) >= np.maximum((self.kinds == WORD).sum(axis=0), 1))

    @cached_property
    def is_used(self) -> Array:
        return np.asarray((self.kinds != BLANK).any(axis=0))

    @cached_property
    def only_words(self) -> Array:
        return np.asarray((self.kinds == WORD).any(axis=0) & ~self.numeric.any(axis=0))

    def labels(self, column: int) -> list[str]:
        """One column as text."""
        pairs = zip(self.text[:, column], self.numbers[:, column].tolist(), strict=True)
        return [text.strip() or ("" if number != number else f"{number:.17g}") for text, number in pairs]


def group_name(label: str) -> str:
    """A program that writes 1.0 for 1 must not make two groups of one. Leading zeros still count."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)
