"""The likelihood ratio test, and the fit indices that follow from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.distributions import chi_square_noncentrality, chi_square_tail

RMSEA_LEVEL = 0.9
_LITTLE_NOISE = 0.5
_BARTLETT_HOLDS = 2.5
"""Up to this p³/multiplier², the bias that Bartlett's correction leaves is a twentieth of a standard deviation."""


@dataclass(frozen=True)
class ChiSquareTest:
    """Each is None where it is not defined, as for a model with no degrees of freedom."""

    chi_square: float | None = None
    p_value: float | None = None
    rmsea: float | None = None
    rmsea_lower: float | None = None
    rmsea_upper: float | None = None
    cfi: float | None = None
    tli: float | None = None


def standardized_residual(covariances: Array, implied: Array) -> float:
    """SRMR: the root mean square of (s - σ)/√(s_ii s_jj) over one triangle, diagonal included."""
    variances = diagonal(covariances)
    squares = (covariances - implied) ** 2 / variances / variances[:, None]
    return math.sqrt((squares.sum() + np.trace(squares)) / (len(variances) * (len(variances) + 1)))


class ChiSquare(NamedTuple):
    """A statistic that has the χ² distribution if the model holds."""

    value: float
    freedom: int
    scale: float = 1.0
    """What it was divided by. Misfit is measured on the statistic times this."""
    multiplier: float = 1.0
    """How fast it grows with the discrepancy, before that division."""

    @property
    def excess(self) -> float:
        return (self.value - self.freedom) * self.scale


def bartlett_multiplier(variables: int, factors: int, n_obs: float) -> float:
    return n_obs - 1 - (2 * variables + 5) / 6 - 2 * factors / 3


def small_sample_chi_square(
    discrepancy: float, freedom: int, variables: int, factors: int, n_obs: float, scale: float = 1.0
) -> ChiSquare:
    """From D = F - log|S| - p, with Bartlett's multiplier in place of n.

    That multiplier is the first term of a series. With few rows for the variables, D's own mean and variance are
    matched instead. They are those of the test that the p - m dimensions outside the factors are independent.
    """
    multiplier = bartlett_multiplier(variables, factors, n_obs)
    if variables**3 <= _BARTLETT_HOLDS * multiplier**2 or freedom <= 0:
        return ChiSquare(multiplier * discrepancy / scale, freedom, scale, multiplier)
    from scipy.special import digamma, zeta

    dimensions, rows = variables - factors, max(n_obs, variables + 1) - 1 - factors
    halves, more = (rows - np.arange(dimensions)) / 2, freedom - dimensions * (dimensions - 1) / 2
    mean = (digamma(rows / 2) - digamma(halves)).sum() + more / rows
    # ζ(2, x) is the trigamma function, without `polygamma`'s slow wrapper.
    variance = (zeta(2, halves) - zeta(2, rows / 2)).sum() + 2 * more / rows**2
    multiplier = math.sqrt(2 * freedom / variance)
    return ChiSquare(max(freedom + multiplier * (discrepancy / scale - mean), 0.0), freedom, scale, multiplier)


def shifted_chi_square(statistic: float, freedom: int, mean: float, half_variance: float) -> ChiSquare:
    """Scaled and shifted to the mean and variance of χ² (Asparouhov and Muthén 2010)."""
    return ChiSquare(max(freedom + (statistic - mean) * math.sqrt(freedom / half_variance), 0.0), freedom)


def noisy_discrepancy(ratios: Array, reach: float) -> float:
    """Σ (x - 1 - log x) over the eigenvalues x of Σ⁻¹S, which sampling error spreads `reach` either side of 1.

    If that is far, the logarithm of a low one is mostly bias, or undefined. Each term is then its quadratic
    approximation, whose mean is known, except for the part that lies above the noise.
    """
    if reach <= _LITTLE_NOISE and ratios.min() > 0.1:
        return float((ratios - 1 - np.log(ratios)).sum())
    # Marchenko and Pastur's edge, since the spread is skewed once it is wide.
    edge = (1 + reach / 2) ** 2
    within = np.minimum(ratios, edge)
    return float(((within - 1) ** 2 / 2 + ratios - within - np.log(np.maximum(ratios / edge, 1))).sum())


def chi_square_test(
    model: ChiSquare, baseline: ChiSquare, n_obs: float, tested: ChiSquare | None = None
) -> ChiSquareTest:
    """The indices of `model` against the `baseline` of independence, and the test of `tested`, or else of `model`.

    With scales other than 1 these are the robust indices, which estimate what the plain ones do for normal rows
    (Savalei 2018).
    """
    freedom, statistic = model.freedom, (tested or model).value
    if freedom <= 0:
        return ChiSquareTest(statistic if freedom == 0 else None)
    excess, unit, tail = max(model.excess, 0.0), model.scale / (freedom * n_obs), (1 - RMSEA_LEVEL) / 2
    # Tucker and Lewis (1973) give both models the same multiplier.
    alike = baseline._replace(value=baseline.value * model.multiplier / baseline.multiplier)
    return ChiSquareTest(
        chi_square=statistic,
        p_value=chi_square_tail(statistic, freedom),
        rmsea=math.sqrt(excess / (freedom * n_obs)),
        rmsea_lower=math.sqrt(chi_square_noncentrality(model.value, freedom, 1 - tail) * unit),
        rmsea_upper=math.sqrt(chi_square_noncentrality(model.value, freedom, tail) * unit),
        cfi=1 - excess / max(baseline.excess, excess) if excess else 1.0,
        tli=1 - (model.excess / freedom) / (alike.excess / alike.freedom) if alike.excess > 0 else None,
    )
