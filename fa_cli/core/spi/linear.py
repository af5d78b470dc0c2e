"""The linear model y = β'x + Λf + ε: best linear predictions of f, and draws of their errors.

With V = (I + Λ'Ψ⁻¹Λ)⁻¹ and W = Ψ⁻¹ΛV, scores are RW for the least squares residuals R, and the errors of units
i and j have covariance δ_ij·V + Q_i·Q_j·(I - V). No Kronecker product is ever formed.

The model and its prediction error are from Wang, Tanaka and Hui, Simultaneous Inference for Latent Variables in
Factor Analytic Models.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fa_cli.core.moments.correlations.pairwise import typical_rows
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import bartlett_factors
from fa_cli.core.solution.posterior import posterior_moments
from fa_cli.core.solution.scores import woodbury_terms
from fa_cli.core.spi.orientation import Orientation, Refitter
from fa_cli.core.spi.predictions import Draws, LinearFits, Response, Spread

_REFIT_TOLERANCE = 1e-4
"""Far below the sampling error of a refit, which is all that a draw is for."""


def _printed(loadings: Array, uniquenesses: Array, to_printed: Array, floored: Array, failed: Array) -> LinearFits:
    """Fits with uncorrelated factors, carried over to the printed ones."""
    weighted, inner = woodbury_terms(loadings, uniquenesses, np.eye(loadings.shape[-1]))
    errors = inner @ to_printed
    return LinearFits(loadings, to_printed, uniquenesses, weighted @ errors, to_printed.mT @ errors, floored, failed)


def linear_posteriors(rows: Array, pattern: Array, uniquenesses: Array, correlations: Array) -> tuple[Array, Array]:
    """The means and variances (n, M) of the factors behind centred `rows`, given the cells that each has."""
    missing = np.isnan(rows.T)
    lower, upper = (np.where(missing, end, rows.T / np.sqrt(uniquenesses)[:, None]) for end in (-np.inf, np.inf))
    scaled = pattern / np.sqrt(uniquenesses)[:, None]
    means, covariances = posterior_moments(lower, upper, scaled, np.ones(len(scaled)), correlations)
    return means, diagonal(covariances)


@dataclass(frozen=True)
class LinearModel:
    """Fitted to n units, with loadings (p, M), `uniquenesses` (p,), `basis` (n, q) and `residuals` (n, p)."""

    orientation: Orientation
    uniquenesses: Array
    basis: Array
    """Orthonormal columns that span the covariates, the intercept among them."""
    residuals: Array
    """NaN where a cell is missing."""
    design_effect: float = 1.0
    effect_on_means: float = 1.0
    """How many times weights and clusters multiply the variances of correlations, and of the factors' means."""

    @property
    def loadings(self) -> Array:
        """For uncorrelated factors."""
        return self.orientation.loadings

    @cached_property
    def fitted(self) -> LinearFits:
        """The model's own, as a stack of one."""
        unset = np.zeros(1, dtype=bool)
        return _printed(self.loadings[None], self.uniquenesses[None], self.to_printed[None], unset, unset)

    @property
    def to_printed(self) -> Array:
        return self.orientation.to_printed[:, : self.orientation.printed]

    def response(self, *, with_truth: bool = False) -> Response:
        """For Gaussian rows. Drawing the true factors as well as their errors takes twice the random numbers."""
        (units, covariates), (variables, factors) = self.basis.shape, self.loadings.shape
        estimates = self.residuals @ self.fitted.weights[0]
        estimates[self._incomplete] = self._of_incomplete[0]
        spread = self._spread(self.fitted.error_covariances[0])
        size = variables + factors
        return Response(
            estimates=estimates,
            standard_errors=np.broadcast_to(spread.of_units()[0], estimates.shape),
            spread=spread,
            bootstrap=partial(self.gaussian_draws, with_truth=with_truth),
            monte_carlo=partial(self.gaussian_draws, with_truth=with_truth, refit=False),
            cells_per_draw=units * factors + (min(units, size) + covariates) * size,
        )

    def gaussian_draws(
        self, rng: np.random.Generator, count: int, *, refit: bool = True, with_truth: bool = False
    ) -> Draws:
        """Exactly the distribution of `draws_from_rows` on Gaussian rows, without simulating any.

        Write the n x (m + p) factors and standardized errors as G = QN + HU, where U is a Bartlett factor and H is
        uniform and orthogonal to Q. The refit sees only U, so H is needed only in m directions.
        """
        (variables, factors), to_printed = self.loadings.shape, self.to_printed
        triangle = bartlett_factors(rng, count, self._refit_freedom, factors + variables)
        in_refit, printed = triangle.shape[1], to_printed.shape[1]
        if rest := self._freedom - self._refit_freedom:
            triangle = np.hstack([triangle, bartlett_factors(rng, count, rest, factors + variables)])
        along = rng.standard_normal((count, self.basis.shape[1], factors + variables)) * self.effect_on_means**0.5
        root, mean_errors = (
            part[..., :factors] @ self.loadings.T + part[..., factors:] * np.sqrt(self.uniquenesses)
            for part in (triangle, along)
        )
        seen = root[:, :in_refit]
        fits = self._refit(seen if self._wide else seen.mT @ seen) if refit else self.fitted
        truth_across, truth_along = triangle[..., :factors] @ to_printed, along[..., :factors] @ to_printed
        across, along = root @ fits.weights - truth_across, -truth_along
        if with_truth:
            across, along = np.dstack([across, truth_across]), np.dstack([along, truth_along])
        columns = self._spread_over_units(rng, np.asarray(np.linalg.qr(across, mode="r")), along)
        truth = columns[..., printed:] if with_truth else None
        return self._draws(columns[..., :printed], truth, fits, mean_errors)

    def draws_from_rows(self, factors: Array, rows: Array, *, refit: bool = True) -> Draws:
        """Analyse simulated `rows` (draws, n, p), made with β = 0 from the uncorrelated `factors` (draws, n, M)."""
        mean_errors = self.basis.T.astype(rows.dtype) @ rows
        seen, means, mean_errors = rows, mean_errors, mean_errors * self.effect_on_means**0.5
        if self._refit_freedom < self._freedom:
            seen = rows[:, : self._refit_freedom]
            means = 0 * means
        if not refit:
            fits = self.fitted
        elif self._wide:
            fits = self._refit(seen - self.basis[: seen.shape[1]] @ means)
        else:
            fits = self._refit((seen.mT @ seen - means.mT @ means).astype(float))
        truth = self.to_printed.T @ factors.mT
        errors = (fits.weights.mT.astype(rows.dtype) @ rows.mT).astype(float)
        errors -= truth
        errors -= (mean_errors @ fits.weights).mT @ self._distinct_basis.T
        return self._draws(errors.mT, truth.mT, fits, mean_errors)

    @property
    def _freedom(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1])

    @cached_property
    def _incomplete(self) -> Array:
        return np.asarray(np.isnan(self.residuals).any(axis=1))

    @cached_property
    def _of_incomplete(self) -> tuple[Array, Array]:
        """Those rows' estimates, and how many times a complete row's error each row has: (units or 1, m)."""
        model, own = self.orientation, slice(self.orientation.printed)
        rows = self.residuals[self._incomplete]
        means, variances = linear_posteriors(rows, model.pattern, self.uniquenesses, model.correlations)
        ratios = np.ones((len(self.basis) if len(rows) else 1, model.printed), order="F")
        ratios[np.flatnonzero(self._incomplete)] = variances[:, own] / diagonal(self.fitted.error_covariances[0])
        return means[:, own], np.sqrt(ratios)

    @cached_property
    def _refit_freedom(self) -> int:
        """Draws have no gaps and no design, so a refit sees only as many rows as a typical correlation is worth."""
        worth = float(rows := len(self.residuals))
        if self._incomplete.any():
            present = 1.0 - np.isnan(self.residuals)
            worth = typical_rows(np.maximum(present.T @ present, 1))
        lost = rows - round(worth / self.design_effect)
        return max(self._freedom - lost, min(self._freedom, len(self.loadings.T) + 2))

    @cached_property
    def _refitter(self) -> Refitter:
        return Refitter(self.orientation, self.uniquenesses, self._refit_freedom)

    @property
    def _wide(self) -> bool:
        return self._refit_freedom < len(self.loadings)

    @property
    def _distinct_basis(self) -> Array:
        """With an intercept alone all rows are alike, and one of them broadcasts."""
        return self.basis[:1] if self.basis.shape[1] == 1 else self.basis

    def _refit(self, scatter: Array) -> LinearFits:
        """REML fits to the residual scatter, or to its root if the data are wide."""
        data = Covariances(scatter / self._refit_freedom ** (0.5 if self._wide else 1), self._wide)
        fits, to_printed, floored = self._refitter(data, _REFIT_TOLERANCE)
        to_printed = to_printed[..., : self.orientation.printed]
        return _printed(fits.loadings, fits.uniquenesses, to_printed, floored, ~fits.converged)

    def _spread_over_units(self, rng: np.random.Generator, across: Array, along: Array) -> Array:
        """H·across + Q·along, for a uniformly random orthonormal H that is orthogonal to Q.

        Units lie on the last axis in memory, where every later reduction runs.
        """
        noise = rng.standard_normal((*across.shape[:2], len(self.basis)))
        inside = noise @ self.basis
        # A Cholesky factor makes H uniform, as a plain QR would not.
        lower = np.linalg.cholesky(noise @ noise.mT - inside @ inside.mT)
        mixing = np.linalg.solve(lower.mT, across).mT
        columns: Array = mixing @ noise
        columns += (along.mT - mixing @ inside) @ self._distinct_basis.T
        return columns.mT

    def _spread(self, error_covariances: Array) -> Spread:
        own = diagonal(error_covariances)[..., None, :]
        scale = (np.sqrt(own).mT * self._of_incomplete[1].T).mT
        return Spread(scale, scale, np.maximum(self.effect_on_means - own, 0), self._distinct_basis)

    def _draws(self, errors: Array, truth: Array | None, fits: LinearFits, mean_errors: Array) -> Draws:
        spread = self._spread(fits.error_covariances)
        if self._incomplete.any():
            errors = errors * self._of_incomplete[1]
        floored, failed = (np.broadcast_to(flags, len(errors)) for flags in (fits.floored, fits.failed))
        return Draws(errors, spread, floored, failed, truth, fits, mean_errors)
