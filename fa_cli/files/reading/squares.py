"""Recognising a correlation or covariance matrix in a table: whole, or a triangle as a paper prints it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.parallel import Workers
from fa_cli.files.reading.cells import BLANK, DECORATED, NUMBER, WORD, Cells
from fa_cli.files.reading.layout import DASHES
from fa_cli.files.reading.scan import blocks_of
from fa_cli.files.reading.table import Table, tidy_names

_STATISTIC = re.compile(r"(m|means?|s\.?d|std\.? ?(dev(iation)?)?|n|α|ω|alpha|omega|cr|ave|min|max)\.?", re.IGNORECASE)
_NUMBERING = re.compile(r"\(?(\d+)[.):]*(?:\s+|(?<=[.)])|$)(.*)", re.DOTALL)
_MOST_STATISTICS = 8


@dataclass(frozen=True)
class Square:
    """A matrix as it was given, with NaN for what was left out."""

    names: list[str]
    values: Array
    has_names: bool = True
    stray: str = ""
    """A cell that is not a number."""
    left_out: tuple[str, ...] = ()


def find_square(table: Table, workers: Workers) -> Square | None:
    head = table.head
    is_label = _label_columns(table)
    columns = np.flatnonzero(~is_label & (head.is_used | np.array([bool(name) for name in table.names])))
    if len(columns) < 2 or len(head) > 2 * len(columns) + _MOST_STATISTICS:
        return None
    names = [table.names[at] for at in columns]
    known = {name.casefold() for name in names}
    label = max(
        np.flatnonzero(is_label)[::-1].tolist(),
        key=lambda at: (len(known & {each.casefold() for each in head.labels(at)}), at < columns[0]),
        default=None,
    )
    labels = [] if label is None else tidy_names(head.labels(label))
    if table.is_whole:
        if len(columns) > len(head) + _MOST_STATISTICS and not known & {each.casefold() for each in labels}:
            return None
        values, stray = _typed(head[:, columns], table)
    elif len(head) < len(columns) and is_matrix_like(head.numbers[:, columns[: len(head)]]):
        parts, stray, labels = [], "", []
        for block in blocks_of(table, columns.tolist(), [] if label is None else [label], workers):
            parts.append(block.values)
            labels += tidy_names(block.texts[0].to_pylist()) if block.texts else []
            if sum(map(len, parts)) > len(columns) + _MOST_STATISTICS:
                return None
        values = np.concatenate(parts)
    else:
        return None
    square = _placed(names, labels, values, table.has_header) or _without_statistics(names, labels, values, table)
    if square and any(_STATISTIC.fullmatch(name) for name in set(names) ^ set(labels)):
        square = _without_statistics(names, labels, values, table) or square
    return square and replace(square, stray=stray)


def _label_columns(table: Table) -> Array:
    head = table.head
    is_label = head.only_words.copy()
    for at in np.flatnonzero(is_label).tolist():
        is_label[at] = not DASHES.issuperset(filter(None, head.labels(at)))
    first = int(head.is_used.argmax())
    numbers = head.numbers[:, first]
    is_count = len(head) > 2 and numbers[0] == 1 and bool((np.diff(numbers[np.isfinite(numbers)]) == 1).all())
    is_mostly_words = 2 * (head.kinds[:, first] == WORD).sum() > len(head)
    is_label[first] |= table.has_index or not table.names[first] or is_count or is_mostly_words
    return is_label


def _typed(cells: Cells, table: Table) -> tuple[Array, str]:
    """The numbers without their stars, and the first cell that is none. A dash, or a reliability in brackets, is 1."""
    values = cells.numbers.copy()
    unusual = cells.kinds >= DECORATED
    stray = ""
    if unusual.any():
        texts = [text.strip() for text in cells.text[unusual]]
        bare = [re.sub(r"(?<=\d)\s*([*†‡+]+|n\.?s\.?|[a-c])$|(?<=^[-−–]) ", "", text) for text in texts]
        numbers, kinds = table.notation.read(pa.array(bare))
        is_gap = np.array([text in DASHES or bool(re.fullmatch(r"[(\[][\d.,]+[)\]]", text)) for text in texts])
        values[unusual] = numbers
        stray = next((text for text, is_bad in zip(texts, (kinds != NUMBER) & ~is_gap, strict=True) if is_bad), "")
    values[np.isin(values, table.notation.codes(table.notation.na))] = np.nan
    filled = cells.kinds != BLANK
    counts = filled.sum(axis=1)
    is_packed_left = (filled == (np.arange(filled.shape[1]) < counts[:, None])).all()
    if len(counts) > 1 and is_packed_left and (np.diff(counts) == -1).all():
        # An upper triangle whose rows have slid to the left margin.
        values = np.array([np.roll(row, len(row) - count) for row, count in zip(values, counts, strict=True)])
    return values, stray


def _without_statistics(names: list[str], labels: list[str], values: Array, table: Table) -> Square | None:
    """Papers print means, deviations and reliabilities beside the correlations, and notes below them."""
    is_column = np.array([not _STATISTIC.fullmatch(name) or name in labels for name in names])
    is_row = np.array([not _STATISTIC.fullmatch(label) or label in names for label in labels] or [True] * len(values))
    left_out = (*np.array(names)[~is_column].tolist(), *(np.array(labels)[~is_row].tolist() if labels else ()))
    if not left_out:
        return None
    kept = [label for label, keep in zip(labels, is_row, strict=False) if keep]
    square = _placed(np.array(names)[is_column].tolist(), kept, values[is_row][:, is_column], table.has_header)
    return square and replace(square, left_out=left_out)


def _placed(names: list[str], labels: list[str], values: Array, has_header: bool) -> Square | None:
    """Each value in its place in a square, if the table is a matrix."""
    while len(values) > 2 and np.isnan(values[-1]).all() and _is_note(names, labels, values):
        values, labels = values[:-1], labels[:-1]
    if min(values.shape) < 2:
        return None
    is_numbered = not has_header or all((found := _NUMBERING.fullmatch(name)) and not found[2] for name in names)
    if not is_numbered and (square := _by_name(names, labels, values)):
        return square
    numbering = [_NUMBERING.fullmatch(label) for label in labels]
    rows, columns = values.shape
    starts_at_two = is_numbered and bool(numbering and numbering[0] and numbering[0][1] == "2")
    size = rows + 1 if starts_at_two else max(rows, columns)
    if size - min(rows, columns) > 1:
        return None
    # A triangle without its diagonal may lack its first or last row, or its first or last column.
    is_strict = size > min(rows, columns) and not (np.abs(np.diagonal(values)) >= 1).any()
    is_strict &= not np.isnan(np.diagonal(values)).any()
    down, across = (size - rows, 0 if starts_at_two else size - columns) if is_strict else (0, 0)
    full = np.full((size, size), np.nan)
    full[down : down + rows, across : across + columns] = values
    if not is_matrix_like(full):
        return None
    labels = [found[2] if found and found[2] else label for found, label in zip(numbering, labels, strict=True)]
    labels = ["V1"] * starts_at_two + labels
    is_named = len(set(labels)) == len(labels) == size and not all(map(str.isdecimal, labels))
    given = labels if is_named and (is_numbered or columns < size) else [*names, f"V{size}"][:size]
    return Square(given, full, has_header or is_named)


def _is_note(names: list[str], labels: list[str], values: Array) -> bool:
    """Whether a last row without numbers is a note. It may instead end an upper triangle that has no diagonal."""
    is_upper = np.isnan(values[1:, 0]).all()
    return not (labels and labels[-1] in names) and not (is_upper and len(values) <= len(names))


def _by_name(names: list[str], labels: list[str], values: Array) -> Square | None:
    """Rows named like the columns settle it, in whatever order, and whichever first row or last column is left out."""
    keys, row_keys = names, labels
    if len(set(names) & set(labels)) < len(labels):
        keys, row_keys = ([re.sub(r"^\d+[.)] *|\W", "", each.casefold()) for each in side] for side in (names, labels))
    shared = len(set(keys) & set(row_keys))
    if not labels or shared < max(min(len(keys), len(labels)) - 1, 1) * 0.75 or (shared < 2 < len(labels)):
        return None
    if len(set(keys)) < len(keys) or len(set(row_keys)) < len(row_keys):
        return None
    if len(keys) == len(row_keys) and shared == sum(map(str.__eq__, keys, row_keys)):
        # The others are spelt differently on the two sides.
        return Square(names, values)
    # A row without a column comes first in an upper triangle, and last in a lower one.
    named = dict(zip(row_keys, labels, strict=True)) | dict(zip(keys, names, strict=True))
    order = list(dict.fromkeys([*(key for key in row_keys[:1] if key not in keys), *keys, *row_keys]))
    positions = {key: at for at, key in enumerate(order)}
    full = np.full((len(order), len(order)), np.nan)
    full[np.ix_([positions[key] for key in row_keys], [positions[key] for key in keys])] = values
    return Square([named[key] for key in order], full)


def is_matrix_like(values: Array) -> bool:
    """Whether a square of numbers is a triangle, mostly symmetric, or has the diagonal of correlations."""
    size = len(values)
    if size > 400:
        return is_matrix_like(values[:400, :400])
    below = np.tril_indices(size, -1)
    lower, upper, variances = values[below], values.T[below], diagonal(values)
    has_lower, has_upper = ~np.isnan(lower), ~np.isnan(upper)
    if not (has_lower.any() and has_upper.any()):
        return bool((has_lower | has_upper).mean() > 0.8)
    with np.errstate(all="ignore"):
        both = has_lower & has_upper
        agree = np.abs(lower - upper) <= 1e-6 * np.abs(lower)
        has_fractions = bool((np.floor(values) < values).any())
        if agree[both].all() and both.any() and (has_fractions or size > 3 or (variances > np.abs(lower).max()).all()):
            return bool(has_fractions or not (variances <= 0).any())
        if not has_fractions:
            return False
        is_unit = ((variances == 1) | np.isnan(variances)).all() and not (np.abs(values) > 1).any()
        is_zero_filled = (variances > 0).all() and not (lower.any() and upper.any())
        return bool(
            is_unit or is_zero_filled or agree[both & (lower != 0)].sum() > max(0.6 * (both & (lower != 0)).sum(), 1)
        )
