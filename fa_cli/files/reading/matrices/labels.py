"""The labels of a matrix's two sides: names from a file, and one set of nodes for a network."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.decoding import as_utf8
from fa_cli.files.reading.cells import Notation
from fa_cli.files.reading.columns.plan import refuse_duplicates
from fa_cli.files.reading.matrices.triplets import coded
from fa_cli.files.reading.raw_table import note, tidy_names
from fa_cli.files.reading.sources.inputs import opened_inputs
from fa_cli.schema.data import LabelledArray
from fa_cli.schema.errors import DataError, UsageError, counted
from fa_cli.schema.settings.input import LabelOptions

_LEAST_OVERLAP = 0.25
_EXPECTED_LOOPS = 5
"""Where chance would pair this many ids with themselves, it leaves none so paired under once in 100 times."""


def with_names(array: LabelledArray, settings: LabelOptions) -> LabelledArray:
    if array.listed_by and settings.given(LabelOptions.options()):
        raise UsageError("--row-names and --column-names are for a matrix. A list of entries has its own labels.")
    if settings.row_names is not None:
        array = replace(array, row_names=np.array(_names(settings.row_names, len(array.row_names), "row"), object))
    if settings.column_names is not None:
        refuse_duplicates(names := _names(settings.column_names, len(array.column_names), "column"), "--column-names")
        array = replace(array, column_names=tuple(names))
    return array


def _names(source: Any, count: int, side: str) -> list[str]:
    """A whole line is a name, since a vocabulary may hold commas, numbers and words such as NA."""
    if isinstance(source, Path):
        with opened_inputs([source]) as (file,), file.open() as stream:
            lines = as_utf8(stream.read(), file.place).rstrip().splitlines()
        source = (line.decode().removeprefix("\ufeff") for line in lines)
    elif isinstance(source, dict | set) or not np.iterable(source):
        raise UsageError(f"--{side}-names takes a file, or the names in their order, not {type(source).__name__}.")
    names = tidy_names(map(str, source))
    if len(names) != count or "" in names:
        found = f"no name in line {names.index('') + 1:,}" if "" in names else counted(len(names), "name")
        raise DataError(f"--{side}-names has {found} for {counted(count, side)}. Give one a line, with no header.")
    return names


def is_unlabelled(columns: Sequence[str]) -> bool:
    return all(name == f"V{at}" for at, name in enumerate(columns, 1))


def moving(labels: Sequence[str] | Array, wanted: Sequence[str] | Array) -> Any:
    """The sparse P for which AP has the `wanted` columns of an A with these `labels`, and zeros for those it lacks."""
    from scipy.sparse import csr_array

    position = {name: at for at, name in enumerate(wanted)}
    places = np.array([position.get(name, -1) for name in labels], np.int32)
    known = np.flatnonzero(places >= 0).astype(np.int32)
    return csr_array((np.ones(len(known)), (known, places[known])), shape=(len(labels), len(wanted)))


def with_nodes(array: LabelledArray, nodes: str | None) -> tuple[LabelledArray, str]:
    """A list with the same labels on both sides if they name the same things, and whether they do."""
    labels, rows = [*array.row_names, *array.column_names], len(array.row_names)
    common = len(set(array.row_names).intersection(array.column_names))
    if nodes == "separate" or not (nodes or common):
        return array, "separate"
    codes, names = coded(labels, "", "")
    notices, sides = array.origin.notices, " and ".join(array.listed_by[:2])
    if nodes is None:
        is_named = array.listed_by[0].lower().startswith(("from", "source"))
        shared = common >= _LEAST_OVERLAP * len(names)
        shared = shared and (is_named or _are_nodes(array.values, codes[:rows], codes[rows:], names))
        reading = f"one set of {len(names):,} nodes. --nodes separate keeps them apart"
        reading = reading if shared else "two sets, whose labels only overlap. --nodes shared makes them one"
        notices += (note("nodes", f"{sides} share {counted(common, 'label')}, and are read as {reading}."),)
        if not shared:
            return replace(array, origin=replace(array.origin, notices=notices)), "separate"
    left_out = set(array.origin.left_out)
    names = names[[name not in left_out for name in names]]
    values = (
        moving(array.row_names, names).T.tocsr() @ array.values @ moving(array.column_names, names)
    ).sorted_indices()
    origin = replace(array.origin, notices=notices)
    return replace(array, values=values, row_names=names, column_names=tuple(names), origin=origin), "shared"


def _are_nodes(values: Any, row_codes: Array, column_codes: Array, names: Array) -> bool:
    """Words that overlap name the same things, but users and items may both be numbered from 1.

    A network then shows itself by listing the lower end of each link on one side, or by linking no node to itself:
    either where chance would have, or where it takes both columns to complete the numbering.
    """
    if np.isnan(numbers := Notation().read(names.tolist())[0]).any():
        return True
    entries = values.tocoo()
    rows, columns = row_codes[entries.row], column_codes[entries.col]
    loops = np.bincount(rows, minlength=len(names)) @ np.bincount(columns, minlength=len(names)) / len(rows)
    has_gaps = [np.ptp(each) >= len(each) for each in (numbers[row_codes], numbers[column_codes], numbers)]
    if (rows != columns).all() and (loops >= _EXPECTED_LOOPS or has_gaps == [True, True, False]):
        return True
    return bool((rows <= columns).all() or (rows >= columns).all())


def is_one_way(values: Any) -> bool:
    return bool((values * values.T).count_nonzero() == np.count_nonzero(values.diagonal()))


def undirected(array: LabelledArray) -> LabelledArray:
    """With each link in both directions. One that is given in both gets the mean of its two values."""
    values, rows, columns = array.values, array.row_names, array.column_names
    if len(rows) != len(columns):
        raise DataError(f"--undirected needs a square matrix or a list of links, not {len(rows):,} x {len(columns):,}.")
    if sorted(map(str, rows)) == sorted(columns):
        values, columns = values @ moving(columns, names := tuple(map(str, rows))), names
    elif rows.dtype == object and not is_unlabelled(columns) and set(rows) & set(columns):
        raise DataError(f"--undirected needs the same nodes on both sides: {min({*rows} ^ {*columns})} is on one.")
    both: Any = values + values.T
    both = both - both * ((values != 0) * (values.T != 0)) / 2
    return replace(array, values=both, column_names=columns)
