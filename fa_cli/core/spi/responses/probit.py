"""The ordered probit regression of one item on covariates."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.polychoric import thresholds_of
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_interval
from fa_cli.core.spi.responses.items import category_limits, finite_part

_MOST_STEPS = 40
_LAST_STEP = 1e-7
_LEAST_INFORMATION = 1e-5
"""With covariates of unit variance, less than this in any direction means that the likelihood has no peak."""


@dataclass(frozen=True)
class Probit:
    """A row's latent residual lies between two limits, each a threshold less the covariates' effect."""

    codes: Array
    rows: Cases
    """Of the covariates."""
    parameters: Array
    """Thresholds, then effects."""

    @property
    def covariates(self) -> Array:
        return self.rows.values

    @property
    def thresholds(self) -> Array:
        return self.parameters[: -self.covariates.shape[1]]

    @property
    def effects(self) -> Array:
        return self.parameters[-self.covariates.shape[1] :]

    def limits(self) -> Array:
        """Lower and upper, by rows."""
        return np.asarray(
            category_limits(self.thresholds[None], self.codes[None])[:, 0] - self.covariates @ self.effects
        )

    def designs(self) -> tuple[Array, Array]:
        """The derivatives of the lower and of the upper limits in the parameters, as (rows, parameters)."""
        cuts = np.arange(len(self.thresholds))
        lower, upper = (np.hstack([self.codes[:, None] == cuts + step, -self.covariates]) for step in (1, 0))
        return lower, upper

    def log_likelihood(self) -> float:
        is_ordered = (np.diff(self.thresholds) > 0).all()
        return float(self.rows.total(normal_interval(*self.limits())[0])) if is_ordered else -np.inf

    def derivatives(self) -> tuple[Array, Array]:
        """Each row's score, and the observed information."""
        (lower, upper), (by_lower, by_upper) = self.limits(), self.designs()
        _, at_lower, at_upper = normal_interval(lower, upper)
        scores = at_upper[:, None] * by_upper - at_lower[:, None] * by_lower
        curvature = (by_upper.T * self.rows.weighted(finite_part(upper) * at_upper)) @ by_upper
        curvature -= (by_lower.T * self.rows.weighted(finite_part(lower) * at_lower)) @ by_lower
        return scores, self.rows.products(scores) + curvature


def fit_probit(codes: Array, covariates: Cases) -> Probit | None:
    """By Newton's method. None where the covariates separate the categories, so that an effect is infinite."""
    start = thresholds_of(np.bincount(codes + 1, covariates.weights)[1:])
    fit = Probit(codes, covariates, np.concatenate([start, np.zeros(covariates.values.shape[1])]))
    value = fit.log_likelihood()
    for _ in range(_MOST_STEPS):
        scores, information = fit.derivatives()
        if np.linalg.eigvalsh(information)[0] < _LEAST_INFORMATION:
            break
        step = np.linalg.solve(information, covariates.total(scores))
        while np.abs(step).max() > _LAST_STEP:
            trial = Probit(codes, covariates, fit.parameters + step)
            if (reached := trial.log_likelihood()) >= value:
                break
            step /= 2
        else:
            return fit
        fit, value = trial, reached
    return None
