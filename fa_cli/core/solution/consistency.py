"""One scale's items, from their keyed covariances C (q, q): item statistics, and the sampling error of reliability.

Alpha, omega and the error variance are smooth in C, so each has a gradient G, and a row's influence on it is G applied
to the row's influence on C. The variance of that holds for any shape of the answers (Maydeu-Olivares, Coffman and
Hartmann 2007).
"""

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import normal_quantile
from fa_cli.core.solution.reliability import alpha


def without_each(covariances: Array) -> tuple[Array, Array]:
    """Each item's correlation with the sum of the others, and their alpha."""
    variances, totals = diagonal(covariances), covariances.sum(axis=0)
    rest = totals.sum() - 2 * totals + variances
    spread = np.sqrt(variances * np.where(rest > 0, rest, np.nan))
    return (totals - variances) / spread, alpha(1 - np.eye(len(rest)), variances, rest)


def alpha_gradient(covariances: Array) -> Array:
    size, whole = len(covariances), covariances.sum()
    return np.asarray((np.trace(covariances) / whole - np.eye(size)) / whole * size / (size - 1))


def omega_gradient(covariances: Array, loadings: Array, uniquenesses: Array) -> Array:
    """Of (Σλ)² / ΣC. The ML fit solves Σⱼ (cᵢⱼ - λᵢλⱼ)λⱼ / ψᵢψⱼ = 0 over j ≠ i, and so λ moves with C."""
    weights, common = (1 - np.eye(len(loadings))) / np.outer(uniquenesses, uniquenesses), np.outer(loadings, loadings)
    slopes = np.diag(weights @ loadings**2) + weights * (2 * common - covariances)
    pull = np.outer(np.linalg.lstsq(slopes, np.ones(len(loadings)))[0], loadings) * weights
    return np.asarray((loadings.sum() * (pull + pull.T) - common.sum() / covariances.sum()) / covariances.sum())


def half_widths(gradients: Array, covariances: Array, rows: Cases | None, count: float, level: float) -> Array:
    """Of intervals for k functions with these gradients (k, q, q), from `count` rows.

    `rows` are some or all of those, keyed and centred. Without them the data are taken to be normal.
    """
    if rows is None:
        products, units = gradients @ covariances, count
        variances = 2 * np.einsum("kij,kji->k", products, products) / count
    else:
        cells, mask = np.nan_to_num(rows.values), (~np.isnan(rows.values)).astype(float)
        pairs = gradients / rows.products(mask).clip(1e-9)
        influences = (np.vecdot(cells @ pairs, cells) - np.vecdot(mask @ (pairs * covariances), mask)).T
        influences -= rows.total(influences) / rows.counts.sum()
        thinned = influences if rows.thinning is None else influences * rows.thinning[:, None]
        variances = rows.variance_of_total(thinned) * len(rows) / count
        units = count if rows.clusters is None else len(np.unique(rows.clusters))
    # Student's quantile, by its series in the normal one.
    z, freedom = float(normal_quantile((1 + level) / 2)), max(units - 1, 1)
    quantile = z * (1 + (z**2 + 1) / 4 / freedom + (5 * z**4 + 16 * z**2 + 3) / 96 / freedom**2)
    return np.asarray(quantile * np.sqrt(variances))
