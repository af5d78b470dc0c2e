"""A general factor beside group factors: Schmid and Leiman's way to one, and how much of each sum it accounts for."""

import numpy as np

from fa_cli.core.least_squares import fit_least_squares
from fa_cli.core.likelihood import fit_dense
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.reliability import Summands, scale_keys


def second_order(factor_correlations: Array, *, likelihood: bool) -> Array:
    """(m,): the loadings of one factor on Φ, by `likelihood` or minres. Two are equal, as nothing else tells."""
    if (size := len(factor_correlations)) == 2:
        return np.asarray(np.sqrt(abs(factor_correlations[0, 1])) * np.sign(factor_correlations[0]))
    starts = np.vstack([np.full(size, 0.5), 0.9 - 0.8 * np.eye(size)])
    fits = (fit_dense if likelihood else fit_least_squares)(Covariances(factor_correlations), 1, starts)
    return np.asarray(fits.loadings[fits.objective.round(7).argmin(), :, 0].clip(-1, 1))


def schmid_leiman(loadings: Array, second: Array) -> Array:
    """(p, 1 + m): the loadings on the factor behind m correlated ones, and on what it leaves of each."""
    general = loadings @ second
    return np.column_stack([general * (-1 if general.sum() < 0 else 1), loadings * np.sqrt(1 - second**2)])


def bifactor_keys(loadings: Array, general: int) -> Array:
    """(p, m) of -1, 0 and 1. The general factor has every item, and a group factor those that load most on it."""
    is_general = np.arange(loadings.shape[1]) == general
    sizes = np.where(is_general, 0, np.abs(loadings)).round(6)
    keys = np.zeros(loadings.shape, dtype=int)
    for group in np.flatnonzero(~is_general).tolist():
        # Either of an item's two loadings may be the weak one, so their principal axis says which way it points.
        both = loadings[:, [general, group]] * ((sizes.argmax(axis=1) == group) & (sizes[:, group] > 0))[:, None]
        axis = np.linalg.eigh(both.T @ both)[1][:, -1]
        keys[:, group] = np.sign(both @ axis * np.sign(axis[1]))
    keys[:, general] = np.sign(loadings[:, general])
    return keys


def factor_keys(loadings: Array, general: int | None) -> Array:
    """The keys of a fit's scales, with or without a general factor."""
    return scale_keys(loadings) if general is None else bifactor_keys(loadings, general)


def omegas(keys: Array, loadings: Array, general: int, common: Array, summands: Summands) -> Array:
    """(3, m): the share of each factor's sum due to all that is `common`, to that factor, and to the general one."""
    pairs = zip(keys.T, loadings.T, strict=True)
    shared = np.outer(loadings[:, general], loadings[:, general])
    return np.array(
        [[summands.share(key, each) for each in (common, np.outer(own, own), shared)] for key, own in pairs]
    ).T
