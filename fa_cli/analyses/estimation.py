"""Estimating correlations, means and deviations, as --correlation and --missing ask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.arrays import Array, diagonal, to_correlation
from fa_cli.core.moments import Moments, centred
from fa_cli.model.data import Matrix, Rows
from fa_cli.model.errors import DataError, UsageError, counted, listed
from fa_cli.model.limits import MOST_VARIABLES_IN_MATRIX
from fa_cli.model.settings.common import DataOptions

_HEAVY_DELETION = 0.2
_FEWEST_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class Estimate:
    correlations: Array | None
    root: Array | None = None
    """In place of `correlations` when there are no more rows than variables: root'root = R."""
    deviations: Array
    means: Array | None
    n_obs: int | None
    normal_theory: bool
    record: dict[str, Any]
    """Facts for the `data` section of result.json: at least `rows_read` and `rows_used`."""


def estimate(opened: Rows | Matrix, settings: DataOptions, run: Run) -> Estimate:
    if isinstance(opened, Matrix):
        return _from_matrix(opened, settings)
    if settings.n_obs is not None:
        raise UsageError("--n-obs is for a correlation or covariance matrix, and these are rows of data.")
    return _listwise_pearson(opened, run)


def _from_matrix(matrix: Matrix, settings: DataOptions) -> Estimate:
    if settings.missing != "listwise" or settings.correlation != "pearson":
        raise UsageError("--missing and --correlation need rows of data, and this is already a matrix.")
    return Estimate(
        correlations=to_correlation(matrix.values),
        deviations=np.sqrt(diagonal(matrix.values)),
        means=None,
        n_obs=settings.n_obs,
        normal_theory=True,
        record={"rows_read": None, "rows_used": settings.n_obs},
    )


def _listwise_pearson(rows: Rows, run: Run) -> Estimate:
    width = len(rows.variables)
    read = used = 0
    missing = np.zeros(width, dtype=int)
    moments: Moments | None = None
    # Rows are held until they outnumber the variables, so that wide data never form a p x p matrix.
    held: list[Array] = []
    for chunk in rows.chunks():
        complete = chunk.values
        if (absent := np.isnan(complete)).any():
            missing += absent.sum(axis=0)
            complete = complete[~absent.any(axis=1)]
        read, used = read + len(chunk.values), used + len(complete)
        held.append(complete)
        if used > width:
            if width > MOST_VARIABLES_IN_MATRIX:
                raise DataError(f"There are {width:,} variables, and the limit is {MOST_VARIABLES_IN_MATRIX:,}.")
            more = Moments.of(held[0] if len(held) == 1 else np.concatenate(held))
            moments, held = more if moments is None else moments.merged(more), []
    report_deletion(rows.variables, missing, read, used, run)
    if moments is None:
        means, root = centred(np.concatenate(held))
        squares = (root**2).sum(axis=0)
    else:
        means, squares = moments.means, diagonal(moments.scatter)
    refuse_constant(rows.variables, squares, after_deletion=used < read)
    return Estimate(
        correlations=None if moments is None else to_correlation(moments.scatter),
        root=root / np.sqrt(squares) if moments is None else None,
        deviations=np.sqrt(squares / (used - 1)),
        means=means,
        n_obs=used,
        normal_theory=True,
        record={"rows_read": read, "rows_used": used},
    )


def report_deletion(variables: Sequence[str], missing: Array, read: int, used: int, run: Run) -> None:
    """Say how many rows listwise deletion cost and which columns caused it. Stop if too few are left."""
    if read and (empty := [name for name, count in zip(variables, missing, strict=True) if count == read]):
        raise DataError(f"These columns are empty: {listed(empty)}. Leave them out with --exclude.")
    worst = [f"{variables[j]} ({missing[j]:,})" for j in np.argsort(-missing, kind="stable") if missing[j]]
    cause = f"Most cells are missing in {listed(worst, 4)}."
    remedy = "--missing pairwise or --missing em would keep them."
    if used < _FEWEST_ROWS:
        lost = f" of {read:,}. {cause} {remedy}" if used < read else "."
        raise DataError(f"There are too few rows: only {used} complete{lost}")
    if used < read:
        message = f"Left out {read - used:,} of {counted(read, 'row')} for missing cells. {cause}"
        if read - used > _HEAVY_DELETION * read:
            run.warn("many_rows_dropped", f"{message} {remedy}")
        else:
            run.note("rows_dropped", message)


def refuse_constant(variables: Sequence[str], spread: Array, *, after_deletion: bool = False) -> None:
    if constant := [variables[j] for j in np.flatnonzero(spread == 0)]:
        where = " in the complete rows" if after_deletion else ""
        subject, pronoun = ("Column {} is", "it") if len(constant) == 1 else ("Columns {} are", "them")
        raise DataError(f"{subject.format(listed(constant))} constant{where}. Leave {pronoun} out with --exclude.")
    if huge := [variables[j] for j in np.flatnonzero(~np.isfinite(spread))]:
        raise DataError(f"The values of {listed(huge)} are too large to square. Rescale them.")
