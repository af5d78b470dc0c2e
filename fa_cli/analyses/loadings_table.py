"""Tables of variables by factors that the user supplies: loadings to rotate, and targets."""

from typing import Any

import numpy as np
import pandas as pd

from fa_cli.analyses.run import Run
from fa_cli.analyses.saved import open_saved
from fa_cli.analyses.solution import by_variable
from fa_cli.core.arrays import Array
from fa_cli.files.reading import read_table
from fa_cli.files.results.reading import is_result
from fa_cli.model.errors import DataError, counted, listed
from fa_cli.model.factors import FactorModel

LARGEST_LOADING = 1e30


def numbers_of(table: pd.DataFrame, what: str) -> Array:
    """The cells as floats, with NaN for an empty one."""
    values: Array = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    unusable = (np.isnan(values) & table.notna().to_numpy()) | (np.abs(values) > LARGEST_LOADING)
    if unusable.any():
        row, column = np.argwhere(unusable)[0]
        raise DataError(
            f"{what} has '{table.iat[row, column]!s:.40}' in row {row + 1}, column {table.columns[column]}. "
            "A loading must be a number of ordinary size."
        )
    return values


def row_labels(table: pd.DataFrame, what: str) -> tuple[str, ...] | None:
    if isinstance(table.index, pd.RangeIndex):
        return None
    labels = table.index.map(str)
    if labels.has_duplicates:
        raise DataError(f"{what} names {listed(list(labels[labels.duplicated()].unique()))} twice. Give each row once.")
    return tuple(labels)


def read_target(source: Any, model: FactorModel, run: Run) -> Array:
    """The wanted loadings in the model's row order, with NaN for a free one. A result stands for its loadings."""
    if is_result(source):
        saved = open_saved(source, run).model
        table = by_variable(saved.loadings, saved.variables)
    else:
        table, _ = read_table(source)
    wanted, labels = numbers_of(table, "The target"), row_labels(table, "The target")
    if labels is not None:
        rows = pd.Index(labels).get_indexer(pd.Index(model.variables))
        if absent := [name for name, row in zip(model.variables, rows, strict=True) if row < 0]:
            raise DataError(f"The target has no row for {listed(absent)}. Give it one for each variable.")
        wanted = wanted[rows]
    if wanted.shape != model.loadings.shape:
        raise DataError(
            f"The target has {counted(len(wanted), 'row')} and {counted(wanted.shape[1], 'column')} of numbers, but "
            f"the loadings have {len(model.variables):,} and {len(model.factors)}. Give it their shape."
        )
    if np.isnan(wanted).all():
        raise DataError("Every cell of the target is empty. Put 0 where a loading should be small.")
    return wanted
