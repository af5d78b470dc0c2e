"""How rows are scored, and the scores that are weighted sums of the variables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power
from fa_cli.core.solution.categories import Categories

POSTERIOR_MEAN = "posterior-mean"
_SMALLEST_UNIQUENESS = 1e-8
"""As a share of the variance: a Heywood variable gets a very large weight, not an infinite one."""


@dataclass(frozen=True)
class Scoring:
    """Scores are `rows @ weights`, or posterior means given `categories`. The m x m matrices say how good they are."""

    method: str
    weights: Array | None
    score_covariances: Array
    validity: Array
    """Covariances of scores (rows) with factors (columns)."""
    categories: Categories | None = None
    of_model: bool | None = None
    """Whether Σ made the weights even though S could have, as in a confirmatory fit."""

    def transformed(self, matrix: Array) -> Self:
        """For the factors `F @ matrix`. Every method here commutes with rotation."""
        return replace(
            self,
            weights=None if self.weights is None else self.weights @ matrix,
            score_covariances=matrix.T @ self.score_covariances @ matrix,
            validity=matrix.T @ self.validity @ matrix,
        )

    @property
    def determinacy(self) -> Array:
        """The correlation of each score with its factor. NaN for an empty factor."""
        variances = diagonal(self.score_covariances)
        correlations: Array = diagonal(self.validity) / np.sqrt(np.where(variances > 1e-14, variances, np.nan))
        return np.minimum(correlations, 1.0)

    @property
    def prediction_error(self) -> Array:
        """The root mean square of score less factor."""
        return np.asarray(np.sqrt(np.maximum(1 + diagonal(self.score_covariances - 2 * self.validity), 0)))


def woodbury_terms(loadings: Array, uniquenesses: Array, factor_correlations: Array) -> tuple[Array, Array]:
    """Ψ⁻¹Λ, (..., p, m), and M = (I + ΦΛ'Ψ⁻¹Λ)⁻¹, (..., m, m). Their product is Σ⁻¹Λ, with no p x p matrix formed.

    So the regression weights are Ψ⁻¹ΛMΦ, and the errors of those scores have covariances MΦ.
    """
    weighted = loadings / uniquenesses[..., None]
    return weighted, np.linalg.inv(np.eye(loadings.shape[-1]) + factor_correlations @ (loadings.mT @ weighted))


def scoring(
    method: str, loadings: Array, factor_correlations: Array, uniquenesses: Array, covariances: Array | None
) -> Scoring:
    """Regression (Thurstone), Bartlett or ten Berge weights. An empty factor gets no weights of its own.

    Λ is (p, m), Φ is (m, m) and Ψ is (p,). The weights, (p, m), are S⁻¹ΛΦ, or Ψ⁻¹Λ(Λ'Ψ⁻¹Λ)⁻¹, or S⁻¹Λ transformed so
    that the scores have correlations Φ. `covariances` is S. Where S is singular or was never formed, pass None,
    and Σ stands in for it.
    """
    structure = loadings @ factor_correlations
    unique = _floored(uniquenesses, (structure * loadings).sum(axis=1))
    weighted, inner = woodbury_terms(loadings, unique, factor_correlations)
    if covariances is None:
        solved = weighted @ inner
    else:
        deviations = np.sqrt(diagonal(covariances))[:, None]
        solved = np.linalg.solve(covariances / deviations / deviations.T, loadings / deviations) / deviations
    if method == "bartlett":
        weights = weighted @ np.linalg.pinv(loadings.T @ weighted, hermitian=True)
    elif method == "ten-berge":
        root = symmetric_power(factor_correlations, 0.5)
        inverse = np.linalg.pinv(root @ loadings.T @ solved @ root, hermitian=True)
        weights = solved @ root @ symmetric_power(inverse, 0.5) @ root
    else:
        weights = solved @ factor_correlations
    if covariances is None:
        spread = structure @ (loadings.T @ weights) + unique[:, None] * weights
    else:
        spread = covariances @ weights
    return Scoring(method, weights, weights.T @ spread, weights.T @ structure)


def component_scoring(loadings: Array) -> Scoring:
    """Unrotated principal components, which are exact sums of the variables."""
    identity = np.eye(loadings.shape[1])
    return Scoring("component", loadings / (loadings**2).sum(axis=0), identity, identity)


def _floored(uniquenesses: Array, communalities: Array) -> Array:
    return np.asarray(np.maximum(uniquenesses, _SMALLEST_UNIQUENESS * (uniquenesses + communalities)))


def bartlett_from_available(rows: Array, loadings: Array, uniquenesses: Array) -> tuple[Array, Array]:
    """Weighted least squares on each row's cells, and its variances. NaN where they cannot separate the factors."""
    present = ~np.isnan(rows)
    used = loadings.any(axis=0)
    pattern = loadings[:, used]
    size = pattern.shape[1]
    weighted = pattern / _floored(uniquenesses, (pattern**2).sum(axis=1))[:, None]
    products = (weighted[:, :, None] * pattern[:, None, :]).reshape(len(pattern), -1)
    information = (present @ products).reshape(len(rows), size, size)
    solvable = np.linalg.matrix_rank(information, hermitian=True) == size
    information[~solvable] = np.eye(size)
    scores, variances = np.zeros((2, len(rows), loadings.shape[1]))
    covariances = np.linalg.inv(information)
    scores[:, used] = np.vecdot(covariances, (np.where(present, rows, 0.0) @ weighted)[:, None])
    variances[:, used] = diagonal(covariances)
    scores[~solvable] = variances[~solvable] = np.nan
    return scores, variances
