"""MDFA's own factor scores, for centred rows X with X'X/n = S.

The best Z = [F U] is the higher rank approximation of XB, with B = [Λ D]. With S = LL' and the singular value
decomposition L'B = K[Δ 0][L₁ L₂]', it is Z = X L'⁻¹KL₁' + H L₂'. The data determine the first term. H is any
n x m matrix with H'H = nI that is orthogonal to X.
"""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.scatter import Moments
from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power, to_correlation
from fa_cli.core.solution.scores import Scoring


def _parts(
    covariances: Array, loadings: Array, uniquenesses: Array, factor_correlations: Array | None
) -> tuple[Array, Array]:
    """The weights of X and of H in [F U]. The SVD keeps the constraints exact however the variables are scaled."""
    variables, factors = loadings.shape
    mixing = np.eye(factors) if factor_correlations is None else symmetric_power(factor_correlations, 0.5)
    deviations = np.sqrt(diagonal(covariances))[:, None]
    root = np.linalg.cholesky(to_correlation(covariances))
    both = np.hstack([loadings @ mixing, np.diag(np.sqrt(uniquenesses))])
    left, _, right = np.linalg.svd(root.T @ (deviations * both))
    right[:, :factors] = right[:, :factors] @ mixing
    return np.linalg.solve(root.T, left @ right[:variables]) / deviations, right[variables:]


def mdfa_scoring(
    covariances: Array, loadings: Array, uniquenesses: Array, factor_correlations: Array | None = None
) -> Scoring:
    """The determinate part of F. It is F's projection on X, so its covariances with F are its own."""
    weights = _parts(covariances, loadings, uniquenesses, factor_correlations)[0][:, : loadings.shape[1]]
    # An empty factor's scores would be rounding error, which looks like data once it is standardized.
    structure = loadings if factor_correlations is None else loadings @ factor_correlations
    weights[:, ~structure.any(axis=0)] = 0.0
    spread = weights.T @ covariances @ weights
    return Scoring("determinate", weights, spread, spread)


def score_covariances(covariances: Array, loadings: Array, uniquenesses: Array, factor_correlations: Array) -> Array:
    """X'[F U]/n, (p, m + p). The undetermined part is orthogonal to X, so all solutions share it (Theorem 3)."""
    return np.asarray(covariances @ _parts(covariances, loadings, uniquenesses, factor_correlations)[0])


@dataclass(frozen=True)
class ExactWeights:
    """[F U] as a linear function of each row and m random numbers, so that rows can be scored in chunks."""

    means: Array
    weights: Array

    def scores(self, rows_and_noise: Array) -> Array:
        return np.asarray((rows_and_noise - self.means) @ self.weights)


def exact_weights(
    moments: Moments, loadings: Array, uniquenesses: Array, factor_correlations: Array | None = None
) -> ExactWeights:
    """From the moments of [X N], where N is n x m normal noise and n > p + m. H is N, freed of X and whitened."""
    variables = len(loadings)
    products = moments.scatter / moments.count
    covariances, between = products[:variables, :variables], products[:variables, variables:]
    of_rows, of_noise = _parts(covariances, loadings, uniquenesses, factor_correlations)
    deviations = np.sqrt(diagonal(covariances))[:, None]
    regression = np.linalg.solve(to_correlation(covariances), between / deviations) / deviations
    of_noise = symmetric_power(products[variables:, variables:] - between.T @ regression, -0.5) @ of_noise
    return ExactWeights(moments.means, np.vstack([of_rows - regression @ of_noise, of_noise]))
