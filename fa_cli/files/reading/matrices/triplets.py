"""A sparse matrix written as a list of its entries: row, column and value."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers
from fa_cli.files.arrow import factorized
from fa_cli.files.reading.cells import Notation
from fa_cli.files.reading.columns.plan import Plan, column_names
from fa_cli.files.reading.columns.profile import is_whole
from fa_cli.files.reading.matrices.sparse import labelled_sparse
from fa_cli.files.reading.raw_table import RawTable, note
from fa_cli.files.reading.rows.chunks import numeric_columns
from fa_cli.files.reading.rows.scan import Scan, as_categories
from fa_cli.files.reading.rows.spool import Spool
from fa_cli.schema.data import LabelledArray
from fa_cli.schema.errors import DataError, Notice, counted, listed
from fa_cli.schema.settings.input import ColumnOptions

_ROW = re.compile(r"(i|rows?|doc(ument)?|user|person|source|from|from_?node)([_. ]?(id|index|name))?", re.IGNORECASE)
_COLUMN = re.compile(
    r"(j|col(umn)?s?|term|word|token|feature|item|movie|product|target|to|to_?node)([_. ]?(id|index|name))?",
    re.IGNORECASE,
)
_FEWEST_ENTRIES = 50
_LONGEST_SCALE = 11


def triplet_plan(table: RawTable, settings: ColumnOptions, *, of_links: bool = False) -> Plan | None:
    """How to read a table that lists row, column and value (or only row and column, for ones). Else None."""
    head, names = table.head, column_names(table)
    if settings.columns == ("*",):
        return None
    is_chosen = bool(settings.columns) and set(settings.columns) <= set(names)
    if is_chosen:
        used = [names.index(name) for name in settings.columns]
    else:
        used = [at for at in np.flatnonzero(head.is_used).tolist() if names[at] not in settings.exclude]
        if len(used) > 2 and not table.names[used[0]] and head.mostly_numeric[used[0]]:
            used = used[1:]
    if not 2 <= len(used) <= 6 or (settings.as_is and not is_chosen and head.mostly_numeric[used[1:]].all()):
        return None
    named = [[at for at in used if pattern.fullmatch(names[at])] for pattern in (_ROW, _COLUMN)]
    is_named = all(len(found) == 1 for found in named)
    texts = [at for at in used if not head.mostly_numeric[at]]
    keys = [named[0][0], named[1][0]] if is_named else texts[:2] if len(texts) > 1 else used[:2]
    values = [at for at in used if at not in keys and at not in texts]
    if not is_whole(head.numbers[:, keys]).all():
        return None
    if len(texts) > 2 and not is_named and len(values) < 2:
        raise DataError(
            f"{table.place} has the text columns {listed([names[at] for at in texts])}. Name those of the rows and "
            f"of the columns, as in --columns {','.join(names[at] for at in (*texts[-2:], *values))}."
        )
    has_keys = is_named or (keys == texts and 2 * len(set(head.labels(keys[0]))) < len(head))
    if has_keys and len(values) > 1 and not is_chosen and _repeats(table, keys):
        raise DataError(
            f"{table.place} lists entries by {names[keys[0]]} and {names[keys[1]]}, with more than one value. Choose "
            f"one, as in --columns {','.join(names[at] for at in (*keys, values[0]))}, or give --columns '*'."
        )
    is_plain = len(used) == 3 and len(values) == 1 and not is_chosen and _repeats(table, keys)
    is_plain |= of_links and len(head) > len(used)
    if len(values) > 1:
        return None
    if not (is_named or keys[1] in texts or is_plain):
        if not _could_be_keys(table, keys, used) or (settings.columns and not is_chosen):
            return None
        if not is_chosen:
            raise DataError(
                f"{table.place} could be a list of entries, or a table of {len(used)} columns. Give --columns "
                f"{shlex.quote(','.join(names[at] for at in used))} for a list, or --columns '*' for a table."
            )
    return Plan(names=names, numbers=values, required=frozenset(values), id=keys[0], labels=keys[1:])


def _could_be_keys(table: RawTable, keys: list[int], used: list[int]) -> bool:
    """Whether a long table has only two columns of many whole numbers, and perhaps a value."""
    head = table.head
    named = [at for at in np.flatnonzero(head.is_used).tolist() if table.names[at]]
    if len(head) < _FEWEST_ENTRIES or len(used) > 3 or sorted(used) != named or not head.mostly_numeric[keys].all():
        return False
    numbers = head.numbers[:, keys]
    return bool(numbers.min() >= 0 and max(len(set(column)) for column in numbers.T) > _LONGEST_SCALE)


def _repeats(table: RawTable, keys: list[int]) -> bool:
    """Whether rows or columns come more than once, but hardly any pair of them."""
    rows, columns = (table.head.labels(at) for at in keys)
    are_pairs = len(set(zip(rows, columns, strict=True))) > 0.98 * len(rows)
    return are_pairs and (not table.has_header or min(len(set(rows)), len(set(columns))) < 0.8 * len(rows))


def from_triplets(tables: Iterable[RawTable], plan: Plan, settings: ColumnOptions, workers: Workers) -> LabelledArray:
    from scipy.sparse import coo_array

    scan = Scan(plan, Spool(in_memory=True), workers, replace(settings, as_is=True))
    for table in tables:
        scan.add(table)
    place = scan.places[0]
    numeric_columns(scan)
    values = np.concatenate([part[:, 0] if part.size else np.ones(len(part)) for part, _ in scan.spool])
    (rows, row_names), (columns, names) = (
        coded(pa.chunked_array([texts[side] for _, texts in scan.spool]), plan.names[plan.texts[side]], place)
        for side in (0, 1)
    )
    if not plan.numbers and settings.header is None and table.is_text and table.has_header:
        _refuse_entry_as_header([plan.names[at] for at in plan.texts], (row_names, names), place)
    notices, scan.spool = scan.notices, Spool(in_memory=True)
    matrix = coo_array((values, (rows, columns)), shape=(len(row_names), len(names))).tocsr()
    roles = tuple(plan.names[at] for at in (*plan.texts, *plan.numbers))
    message = (
        f"Read {place} as a list of entries ({', '.join(roles)}). --columns '*' reads it as a plain table instead."
    )
    notices.append(note("triplets", message))
    if repeats := len(values) - matrix.nnz:
        message = f"Added up {counted(repeats, 'value')} listed for a cell that had one."
        notices.append(Notice("entries_summed", message))
    # These options may have named the list's own columns, and otherwise name the matrix's.
    columns_left, excluded = (
        tuple(name for name in given if name not in plan.names) for given in (settings.columns, settings.exclude)
    )
    settings = replace(settings, columns=columns_left, exclude=excluded)
    return replace(labelled_sparse(matrix, settings, place, row_names, names.tolist(), notices), listed_by=roles)


def _refuse_entry_as_header(header: list[str], labels: tuple[Array, Array], place: str) -> None:
    """Where every cell is a word, a header may be the first entry. The sign is that its words recur below."""
    for name, among, usual in zip(header, labels, (_ROW, _COLUMN), strict=True):
        if not usual.fullmatch(name) and name in among:
            raise DataError(
                f"The first row of {place} ({', '.join(header)}) could be column names or an entry. "
                "Give --header or --no-header."
            )


def coded(labels: Any, name: str, place: str) -> tuple[Array, Array]:
    """Each label's number, and the distinct labels: in order of first appearance, or by value if all are numbers."""
    spellings, which = factorized(labels)
    distinct, merged = factorized(as_categories(spellings))
    codes, names = merged[which], np.array(distinct, dtype=object)
    if "" in distinct:
        raise DataError(f"Column {name} is empty in row {(codes == distinct.index('')).argmax() + 1:,} of {place}.")
    # The first label usually shows that they are words, and spares reading the rest.
    if np.isnan(Notation().read(distinct[:1])[0][0]) or np.isnan(numbers := Notation().read(distinct)[0]).any():
        return codes, names
    order = np.argsort(numbers, kind="stable")
    return np.argsort(order).astype(codes.dtype)[codes], names[order]
