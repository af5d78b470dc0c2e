"""One scale's items, from their keyed covariances C (q, q): item statistics, and the sampling error of reliability.

Alpha, omega and the error variance are smooth in C, so each has a gradient G, and a row's influence on it is G applied
to the row's influence on C. The variance of that holds for any shape of the answers (Maydeu-Olivares, Coffman and
Hartmann 2007).
"""

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.sampling import latent_influences
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import normal_density, normal_quantile
from fa_cli.core.solution.reliability import Summands, alpha, answer_sums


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
    """Of (Σλ)² / ΣC. At its solution, maximum likelihood is least squares with the weights 1 / ψᵢψⱼ."""
    weights = (1 - np.eye(len(loadings))) / np.outer(uniquenesses, uniquenesses)
    true = _through_loadings(np.ones_like(weights), covariances, loadings, weights, loadings / uniquenesses)
    return np.asarray((true - loadings.sum() ** 2 / covariances.sum()) / covariances.sum())


def _through_loadings(
    slopes: Array, observed: Array, loadings: Array, weights: Array, ratios: Array | float = 0
) -> Array:
    """From a gradient in λλ' to one in the matrix that λ was fitted to, by Σⱼ wᵢⱼ(cᵢⱼ - λᵢλⱼ)λⱼ = 0.

    `ratios`, λ/ψ, are for weights that move with ψ. That matters only where the model is wrong.
    """
    common = np.outer(loadings, loadings)
    misfit = weights * (observed - common)
    curvature = np.diag(weights @ loadings**2) + weights * common - misfit * (1 + 2 * loadings * ratios)
    pull = np.linalg.lstsq(curvature.T, slopes @ loadings)[0]
    half = np.outer(pull, loadings) * weights - np.diag(pull @ misfit * ratios)
    return np.asarray(half + half.T)


def row_parts(gradients: Array, covariances: Array, rows: Cases) -> Array:
    """(n, k): what each keyed row adds to the error of k functions with these gradients (k, q, q)."""
    cells, mask = np.nan_to_num(rows.values - rows.mean(rows.values)), (~np.isnan(rows.values)).astype(float)
    pairs = gradients / rows.products(mask).clip(1e-9)
    return np.asarray((np.vecdot(cells @ pairs, cells) - np.vecdot(mask @ (pairs * covariances), mask)).T)


def ordinal_row_parts(summands: Summands, loadings: Array, weights: Array, rows: Cases) -> Array:
    """(n,): the same for Green and Yang's omega, through the polychorics, the thresholds and the variances."""
    categories = summands.categories
    assert categories is not None
    correlations, variances = summands.correlations, summands.deviations**2
    parts = np.stack([np.outer(loadings, loadings), correlations])
    (true, whole), by_part, by_cut = answer_sums(np.ones(len(loadings)), categories, variances, parts)
    gradient = _through_loadings(by_part[0], correlations, loadings, weights) - true / whole * by_part[1]
    influences = latent_influences(
        rows.normalized(), np.flatnonzero(~categories.continuous).tolist(), correlations, False
    )
    of_pairs = np.concatenate([np.tensordot(each, gradient) for each in influences]) / rows.counts.sum()
    slopes = np.nan_to_num((by_cut[0] - true / whole * by_cut[1]) / normal_density(categories.thresholds))
    own = np.vecdot(rows.values[:, :, None] <= categories.values[:, :-1], slopes)
    own -= true / whole * (rows.values - rows.mean(rows.values)) ** 2
    of_items = np.nan_to_num(own - rows.mean(own)) @ (1 / rows.total(~np.isnan(own)).clip(1e-9))
    return np.asarray((of_pairs + of_items) / whole)


def variances_of(parts: Array, rows: Cases, count: int) -> tuple[Array, Array]:
    """From the `parts` of some of `count` rows. Their degrees of freedom, second, are few where a few rows decide."""
    parts = parts - rows.total(parts) / rows.counts.sum()
    parts = parts if rows.thinning is None else parts * rows.thinning[:, None]
    squares, units = rows.weighted(parts) ** 2, count if rows.clusters is None else len(np.unique(rows.clusters))
    freedom = 2 * count * squares.mean(axis=0) ** 2 / squares.var(axis=0).clip(1e-300)
    return rows.variance_of_total(parts) * len(rows) / count, freedom.clip(1, units - 1)


def normal_variances(gradients: Array, covariances: Array, count: int) -> tuple[Array, Array]:
    """The same where only C is known."""
    products = gradients @ covariances
    return 2 * np.einsum("kij,kji->k", products, products) / count, np.array(count - 1)


def half_widths(variances: Array, freedom: Array, level: float) -> Array:
    # Student's quantile, by its series in the normal one.
    z = float(normal_quantile((1 + level) / 2))
    quantile = z * (1 + (z**2 + 1) / 4 / freedom + (5 * z**4 + 16 * z**2 + 3) / 96 / freedom**2)
    return np.asarray(quantile * np.sqrt(variances))
