"""Completing and checking a correlation or covariance matrix."""

import hashlib
from contextlib import suppress
from itertools import filterfalse

import numpy as np

from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.files.reading.columns.plan import chosen_among, refuse_duplicates
from fa_cli.files.reading.columns.profile import rounding
from fa_cli.files.reading.matrices.placing import Square
from fa_cli.files.reading.raw_table import note, quoted
from fa_cli.schema.data import Matrix, Origin
from fa_cli.schema.errors import DataError, Notice, listed
from fa_cli.schema.limits import MOST_VARIABLES_IN_MATRIX
from fa_cli.schema.settings.input import ColumnOptions

_ROUNDING = 1e-6
"""Two correlations this close count as equal, since single precision does no better."""


def matrix_of(square: Square, settings: ColumnOptions, place: str, notices: tuple[Notice, ...]) -> Matrix:
    """The chosen variables of a square. The origin has no paths yet."""
    kept = chosen_among(square.names, settings)
    names = [square.names[at] for at in kept]
    refuse_duplicates(names, place)
    if not names:
        raise DataError(f"--exclude leaves none of the variables of {place}.")
    if len(names) > MOST_VARIABLES_IN_MATRIX:
        raise DataError(f"{place} has {len(names):,} variables, and the limit is {MOST_VARIABLES_IN_MATRIX:,}.")
    with np.errstate(all="ignore"):
        values = _completed(square.values.take(kept, 0).take(kept, 1), names, square.stray, place)
        notices += _diagonal_notices(values, square, place)
        values, smoothing = _definite(values, names, place)
        notices += smoothing
    if square.left_out:
        notices += (note("columns_left_out", f"Read {place} as a matrix, without {listed(square.left_out)}."),)
    left_out = (*filterfalse(set(names).__contains__, square.names), *square.left_out)
    origin = Origin((), lambda: hashlib.sha256(values.data).hexdigest(), left_out, notices)
    return Matrix(tuple(names), values, origin)


def _completed(values: Array, names: list[str], stray: str, place: str) -> Array:
    variances = diagonal(values)
    if (np.isnan(variances) | (np.abs(variances - 1) < _ROUNDING)).all():
        variances[np.isnan(variances)] = 1
    if len(bad := np.flatnonzero(~((variances > 0) & np.isfinite(variances)))):
        found = "nothing" if np.isnan(variances[bad[0]]) else f"{variances[bad[0]]:g}"
        raise DataError(
            f"{place} is a matrix, and its diagonal has {quoted(stray) if stray else found} for {names[bad[0]]}. "
            "A correlation matrix has 1 there, and a covariance matrix a positive variance."
        )
    for half in (values, values.T) if not values.all() else ():
        if not np.triu(half, 1).any() and np.tril(half, -1).any():
            half[np.triu_indices(len(half), 1)] = np.nan
    values = np.where(np.isnan(values), values.T, values)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        cause = f" It has {quoted(stray)}, which is not a number." if stray else ""
        raise DataError(f"{place} is a matrix, and has no value for {names[row]} with {names[column]}.{cause}")
    deviations = np.sqrt(variances)
    gaps = np.abs(values - values.T) / deviations / deviations[:, None]
    if gaps.max() > _ROUNDING:
        row, column = np.unravel_index(gaps.argmax(), gaps.shape)
        raise DataError(
            f"The halves of the matrix in {place} disagree: {names[row]} with {names[column]} is "
            f"{values[row, column]:.7g} above the diagonal and {values[column, row]:.7g} below. "
            "Correct it, or keep one half only."
        )
    return np.ascontiguousarray(values / 2 + values.T / 2)


def _diagonal_notices(values: Array, square: Square, place: str) -> tuple[Notice, ...]:
    """Small numbers on the diagonal of a typed matrix need not be variances."""
    variances = diagonal(values)
    if np.abs(values).max() > 1 or (variances == 1).all() or (np.abs(np.round(values, 3) - values) > 1e-12).any():
        return ()
    if not square.has_names and np.isnan(square.values).any():
        raise DataError(
            f"The triangle in {place} could be covariances, or correlations without their diagonal. "
            "Add a header of variable names, or the diagonal of ones."
        )
    message = (
        f"The diagonal of {place} ({variances.min():g} to {variances.max():g}) was read as variances. If these are "
        "reliabilities or communalities beside correlations, replace them with 1."
    )
    return (Notice("diagonal_below_one", message),) if variances.min() >= 0.3 else ()


def _definite(values: Array, names: list[str], place: str) -> tuple[Array, tuple[Notice, ...]]:
    """The matrix, smoothed if rounding can explain a negative eigenvalue. Any other is an error."""
    correlations = to_correlation(values)
    row, column = np.unravel_index(np.abs(correlations).argmax(), values.shape)
    if abs(correlations[row, column]) > 1 + _ROUNDING:
        raise DataError(
            f"The matrix in {place} gives {names[row]} and {names[column]} a correlation of "
            f"{correlations[row, column]:.4g}, which is impossible. Check that entry and the diagonal."
        )
    diagonal(correlations)[...] += _ROUNDING
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(correlations)
        return values, ()
    eigenvalues, vectors = np.linalg.eigh(correlations := to_correlation(values))
    weights, deviations = np.abs(vectors[:, 0]), np.sqrt(diagonal(values))
    involved = listed([names[at] for at in np.flatnonzero(weights >= 0.6 * weights.max())], 5)
    fault = f"The matrix in {place} has a negative eigenvalue, {eigenvalues[0]:.3g}"
    # Errors of up to e in each entry move an eigenvalue by v'Ev at most, and independent ones by under 2e√p.
    errors = np.minimum(
        np.sort(rounding(values[:20].ravel()))[values[:20].size // 4] / deviations / deviations[:, None], 0.00501
    )
    if -eigenvalues[0] > min(weights @ errors @ weights, 2 * errors.max() * np.sqrt(len(names))):
        raise DataError(
            f"{fault}, too far below zero for rounding to explain. Check the entries and signs of {involved}, "
            "or give the rows of data."
        )
    nearest = smoothed(correlations)
    message = (
        f"{fault}, which rounding can explain, so it was smoothed. No correlation changed by more than "
        f"{np.abs(nearest - correlations).max():.2g}. It comes mostly from {involved}: exclude any total of others."
    )
    return np.ascontiguousarray(nearest * np.outer(deviations, deviations)), (Notice("smoothed", message),)
