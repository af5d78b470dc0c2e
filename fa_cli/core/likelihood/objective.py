"""F = log|Σ| + tr(Σ⁻¹S) and its derivatives at any loadings, with no p x p inverse."""

from typing import NamedTuple

import numpy as np

from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power


class Derivatives(NamedTuple):
    """F and its derivatives for Σ = L'L + Ψ, with a factor in each row of L (B, m, p)."""

    value: Array
    by_loadings: Array
    """∂F/∂L."""
    by_uniquenesses: Array
    weights: Array
    """LΣ⁻¹."""
    precisions: Array
    """The diagonal of Σ⁻¹."""


def likelihood(correlations: Standardized, factors: Array, uniquenesses: Array) -> Derivatives:
    """By Woodbury's identity, Σ⁻¹ = Ψ⁻¹ - Ψ⁻¹L'M⁻¹LΨ⁻¹ with M = I + LΨ⁻¹L'."""
    inverse = 1 / uniquenesses
    weighted = factors * inverse[:, None, :]
    information = weighted @ factors.mT
    diagonal(information)[...] += 1
    weights = np.linalg.inv(information) @ weighted
    spread = correlations.times(weights)
    explained = np.einsum("bkj,bkj->bj", spread, weighted)
    precisions = inverse - np.einsum("bkj,bkj->bj", weights, weighted)
    value = (np.log(uniquenesses) + inverse - explained).sum(axis=1) + np.linalg.slogdet(information)[1]
    reflected = (spread @ weights.mT) @ weighted
    sandwich = inverse * (inverse - 2 * explained) + np.einsum("bkj,bkj->bj", reflected, weighted)
    by_loadings = 2 * (weights - spread * inverse[:, None, :] + reflected)
    return Derivatives(value, by_loadings, precisions - sandwich, weights, precisions)


def objective(
    covariances: Covariances, loadings: Array, uniquenesses: Array, factor_correlations: Array | None = None
) -> Array:
    """F, (B,), at Σ = ΛΦΛ' + Ψ, for loadings (B, p, m), positive uniquenesses (B, p) and Φ (B, m, m)."""
    correlations = Standardized.of(covariances)
    factors = loadings.mT / correlations.deviations[:, None, :]
    if factor_correlations is not None:
        factors = symmetric_power(factor_correlations, 0.5) @ factors
    value: Array = likelihood(correlations, factors, uniquenesses / correlations.deviations**2).value
    return value + correlations.log_variances


def log_densities(rows: Array, loadings: Array, factor_correlations: Array, uniquenesses: Array) -> Array:
    """Of centred rows (n, p) under N(0, ΛΦΛ' + Ψ), each from the cells that are not NaN."""
    present, deviations = ~np.isnan(rows), np.sqrt(uniquenesses)
    axes = loadings @ symmetric_power(factor_correlations, 0.5) / deviations[:, None]
    rows = np.where(present, rows, 0) / deviations
    present = present[:1] if present.all() else present
    information = np.eye(axes.shape[1]) + (axes.T * present[:, None]) @ axes
    means = np.vecmat(rows @ axes, np.linalg.inv(information))
    # Two sums of squares keep their digits where a uniqueness is tiny. The usual difference of two does not.
    distances = (((rows - means @ axes.T) * present) ** 2).sum(axis=1) + np.vecdot(means, means)
    constants = np.linalg.slogdet(information)[1] + present @ np.log(2 * np.pi * uniquenesses)
    return np.asarray(-(distances + constants) / 2)
