"""The three ways to read a source: as observations, as a small table, and as a matrix to decompose."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import SERIAL, Workers
from fa_cli.files.arrow import numpy_text
from fa_cli.files.columns import Finder
from fa_cli.files.reading.answers.coding import Coding
from fa_cli.files.reading.arrays import plain_array
from fa_cli.files.reading.columns.plan import Plan, column_names, like_variables, plan_columns, refuse_duplicates
from fa_cli.files.reading.matrices.completing import matrix_of
from fa_cli.files.reading.matrices.placing import Square, is_matrix_like
from fa_cli.files.reading.matrices.recognising import find_square
from fa_cli.files.reading.raw_table import RawTable
from fa_cli.files.reading.rows.chunks import numeric_columns, rows_of, text_or_none
from fa_cli.files.reading.rows.scan import Scan
from fa_cli.files.reading.rows.spool import Spool
from fa_cli.files.reading.sources.formats import SPARSE_FORMS, refuse_other_options
from fa_cli.files.reading.sources.opening import IN_MEMORY, Opened, is_sparse, opened
from fa_cli.schema.data import LabelledArray, Matrix, NamedRows, Origin, Rows, Source
from fa_cli.schema.errors import DataError, Notice, UsageError
from fa_cli.schema.settings.input import CellOptions, ColumnOptions, DesignOptions, FileOptions, ReaderOptions
from fa_cli.schema.table import Table, is_missing

if TYPE_CHECKING:
    from fa_cli.schema.commands.vsp import VspResult

MOST_TABLE_BYTES = 1_000_000_000
_DEFAULTS = FileOptions()


class SharedFiles(list[str]):
    """Files that are parsed once for all the groups of the column `by`. Their first reader raises `GroupsFound`."""

    def __init__(self, names: Sequence[str], by: str) -> None:
        super().__init__(names)
        self.by = by
        self.rows: Callable[[str | None], Rows] | None = None
        """Those that a --where chooses."""


class GroupsFound(Exception):
    def __init__(self, groups: list[str], notices: Sequence[Notice]) -> None:
        self.groups, self.notices = groups, notices


def open_data(
    source: Source | Rows,
    settings: CellOptions,
    *,
    carry: Sequence[str] = (),
    variables: Sequence[str] | None = None,
    answers: Mapping[str, tuple[str, ...]] | None = None,
    ranges: Array | None = None,
    workers: Workers = SERIAL,
) -> Rows | Matrix:
    """Rows of observations, or a correlation or covariance matrix.

    `carry` names columns that come along as text and are never variables. `variables` names exactly the
    columns wanted, in their order, and always gives Rows. `answers` and `ranges` are what a fit found in them.
    """
    if isinstance(source, Rows):
        return source
    if isinstance(source, SharedFiles) and source.rows is not None:
        return source.rows(settings.where)
    plain = None if carry else plain_array(source, settings)
    if isinstance(plain, Rows) and variables in (None, plain.variables):
        return plain
    options, may_be_matrix = _as_column_options(settings, source), not isinstance(source, NamedRows)
    if isinstance(plain, Square) and variables is None:
        return matrix_of(plain, options, IN_MEMORY, ())
    with opened(source, options) as files:
        table = next(files.tables)
        data: Rows | Matrix
        if (square := find_square(table, workers) if may_be_matrix else None) is None:
            coding = Coding(options, carry, variables, dict(answers or {}), isinstance(settings, DesignOptions))
            table, files = coding.coded(table), files._replace(tables=map(coding.coded, files.tables))
            plan = plan_columns(table, coding.settings, carry, variables)
            scan = _scanned(plan, table, files, options, workers, variables is None)

            def finished(scan: Scan) -> Rows:
                rows = coding.finished(rows_of(scan, variables, ranges))
                others = partial(like_variables, table, rows.variables, rows.origin.left_out)
                return replace(rows, origin=replace(rows.origin, like_variables=others))

            data = _rows(source, scan, files, finished)
            may_be_matrix &= variables is None and not data.origin.selection
            if may_be_matrix and scan.spool.rows == len(data.variables) > 2:
                # The choice of columns may have freed a matrix from what stood beside it.
                values = np.concatenate([chunk.values for chunk in data.chunks()])
                square = Square(list(data.variables), values) if is_matrix_like(values) else None
            options = replace(options, columns=(), exclude=())
        if square is not None:
            if variables is not None or len(files.inputs) > 1:
                need = "Rows of data are needed here" if len(files.inputs) < 2 else "Only rows can span several files"
                raise DataError(f"{table.place} is a correlation or covariance matrix. {need}.")
            _refuse_selection(source, options, f"{table.place} is a correlation or covariance matrix")
            data = matrix_of(square, options, table.place, table.notices)
        return replace(data, origin=files.stamped(data.origin))


def _rows(source: Any, scan: Scan, files: Opened, finished: Callable[[Scan], Rows]) -> Rows:
    def chosen(where: str | None) -> Rows:
        own = copy(scan)
        own.settings = replace(scan.settings, where=where)
        return replace(rows := finished(own), origin=files.stamped(rows.origin))

    if not isinstance(source, SharedFiles):
        return finished(scan)
    from fa_cli.files.reading.rows.selection import groups_in

    notices = [each for each in chosen(scan.settings.where).origin.notices if each.code == "rows_selected"]
    source.rows = chosen
    raise GroupsFound(groups_in(scan, source.by), notices)


def _refuse_selection(source: Any, settings: ReaderOptions, what: str) -> None:
    if flags := ["--by"] * isinstance(source, SharedFiles) + settings.given(
        ("where", "half", "keep", *DesignOptions.options())
    ):
        raise UsageError(f"{flags[0]} needs a table of rows, and {what}.")


def _as_column_options(settings: FileOptions, source: Any) -> ReaderOptions:
    """Bare rows in memory are always taken as they are."""
    is_list = isinstance(source, list | tuple) and not any(isinstance(each, str | PathLike) for each in source[:1])
    given = {each.name: getattr(settings, each.name) for each in fields(ReaderOptions) if hasattr(settings, each.name)}
    given["as_is"] = given.get("as_is", False) or is_list or isinstance(source, np.ndarray | NamedRows)
    return ReaderOptions(**given)


def _scanned(
    plan: Plan, first: RawTable, files: Opened, settings: ColumnOptions, workers: Workers, is_strict: bool = True
) -> Scan:
    scan = Scan(plan, Spool(in_memory=not files.inputs), workers, settings, is_strict, in_memory=not files.inputs)
    for table in chain([first], files.tables):
        scan.add(table)
    return scan


def read_table(
    source: Source, settings: FileOptions = _DEFAULTS, *, text: Sequence[str] = (), blank_rows: bool = False
) -> tuple[Table, Origin]:
    """A small table, whole: numeric columns as floats, others as text, and any row labels first.

    Columns named in `text` stay text, and are never the labels. Without labels, a file's rows that have no
    value are dropped unless `blank_rows`.
    """
    options = _as_column_options(settings, source)
    with opened(source, options) as files:
        if any(each.path.stat().st_size > MOST_TABLE_BYTES for each in files.inputs):
            raise DataError(
                f"{files.inputs[0].place} is too large: the limit is {MOST_TABLE_BYTES // 10**6:,} MB here."
            )
        table = next(files.tables)
        names = column_names(table)
        guess = plan_columns(table, options)
        label = None if guess.id is None or names[guess.id] in text else guess.id
        kept = [at for at in range(len(names)) if at != label and at not in guess.padding]
        refuse_duplicates([names[at] for at in kept], table.place)
        numbers = [at for at in kept if names[at] not in text and not table.head.only_words[at]]
        worded = [at for at in kept if at not in set(numbers) or not table.head.mostly_numeric[at]]
        plan = Plan(names, numbers, frozenset(numbers) - set(worded), id=label, carried=worded)
        options = replace(options, na=(*options.na, *table.notation.missing))
        scan = Scan(plan, Spool(in_memory=True), SERIAL, options, is_strict=False)
        for each in chain([table], files.tables):
            scan.add(each)
        numeric_columns(scan)
        values, texts = next(scan.spool.regrouped(np.arange(len(numbers)), scan.spool.rows))
        strings = dict(zip(plan.texts, texts, strict=True))
        cells = {at: text_or_none(strings[at]) for at in worded}
        cells |= {at: values[:, column] for column, at in enumerate(numbers) if at not in scan.words.first}
        found = Table(tuple(names[at] for at in kept), tuple(cells[at] for at in kept))
        if label is not None:
            found = Table((table.names[label], *found.names), (numpy_text(strings[label]), *found.columns), labels=1)
        elif files.inputs and not blank_rows:
            # A blank row holds a person's place among observations, but means nothing here.
            found = found.take(~np.all([is_missing(column) for column in found.columns], axis=0))
        origin = Origin((), lambda: hashlib.sha256(values.T.data).hexdigest(), notices=tuple(scan.notices))
        return found, files.stamped(origin)


def open_array(
    source: Any, settings: CellOptions, workers: Workers = SERIAL, fit: "VspResult | None" = None
) -> LabelledArray:
    """A matrix of any shape, in memory. A symmetric one is data like any other, and a sparse one stays sparse.

    New rows for a `fit` are read by the columns and answers that it had.
    """
    from fa_cli.files.reading.matrices import sparse, triplets

    if isinstance(source, SharedFiles) and source.rows is not None:
        rows = source.rows(settings.where)
        return _held_whole(rows, sum(len(chunk.values) for chunk in rows.chunks()))
    options = _as_column_options(settings, source)
    # The rows of a fit may have been named by a column, which a sparse matrix does not have.
    bare = replace(options, id=None) if fit else options
    with opened(source, options) as files:
        first = files.inputs[0] if files.inputs else None
        if first is not None and first.form in SPARSE_FORMS:
            if len(files.inputs) > 1:
                raise DataError(f"{first.place} is a whole matrix, and cannot be joined with other files.")
            refuse_other_options(first.form, first.place, options)
            matrix = sparse.read_sparse_file(first)
            is_dense = isinstance(matrix, np.ndarray)
            array = open_array(matrix, bare) if is_dense else sparse.labelled_sparse(matrix, bare, first.place)
        elif is_sparse(source):
            array = sparse.labelled_sparse(source, bare, IN_MEMORY)
        elif sparse.is_sparse_frame(source):
            array = sparse.from_sparse_frame(source, bare, IN_MEMORY)
        else:
            table, variables, answers = next(files.tables), None, {}
            if fit:
                names, listed_by = set(column_names(table)), fit.data.listed_by or ()
                # Letter case is forgiven in a table's columns, but may tell apart the words of a sparse fit.
                has = names.__contains__ if fit.data.sparse_entries else Finder(column_names(table)).all
                variables = list(filter(has, fit.model.variables)) or None
                bare = replace(bare, columns=listed_by if names >= set(listed_by) else ())
                options = replace(bare if bare.columns else options, weights="", cluster="")
                answers = dict(fit.data.answers or {})
            coding, tables, plan = Coding(options, (), variables, answers), files.tables, None
            may_be_list = not fit or options.columns or len(variables or ()) < len(fit.model.variables)
            of_links = bool(getattr(settings, "undirected", None) or getattr(settings, "nodes", None))
            if may_be_list and not (options.answers or table.codebook.categories):
                # A list's labels are no worded answers, and --exclude may name some of them.
                with suppress(DataError):
                    plan = triplets.triplet_plan(table, options, of_links=of_links)
            if plan is None:
                table, tables = coding.coded(table), map(coding.coded, tables)
                plan = triplets.triplet_plan(table, coding.settings) if may_be_list else None
            if plan is None:
                plan = plan_columns(table, coding.settings, (), variables)
                scan = _scanned(plan, table, files._replace(tables=tables), options, workers, variables is None)
                rows = _rows(source, scan, files, lambda s: coding.finished(rows_of(s, variables, expects_counts=True)))
                count = scan.spool.rows
                sparse.refuse_too_large(count, len(rows.variables), count * len(rows.variables), table.place)
                return replace(_held_whole(rows, count), origin=files.stamped(rows.origin))
            array = triplets.from_triplets(chain([table], tables), plan, bare, workers)
        _refuse_selection(source, bare, "this is a matrix or a list of its entries")
        return replace(array, origin=files.stamped(array.origin))


def _held_whole(rows: Rows, count: int) -> LabelledArray:
    values, ids, start = np.empty((count, len(rows.variables))), [], 0
    for chunk in rows.chunks():
        values[start : start + len(chunk.values)] = chunk.values
        start += len(chunk.values)
        ids.append(chunk.ids())
    return LabelledArray(values[:start], np.concatenate(ids), rows.variables, rows.origin)
