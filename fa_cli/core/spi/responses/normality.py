"""Whether a fit's scores and residuals depart from normality in the ways that cost intervals their coverage.

Those are skew and heavy tails, in the factors or in the errors. Light tails only make Gaussian intervals too long.
Skewness and kurtosis are Mardia's, so that the orientation of the factors does not matter.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.core.numerics.distributions import approximate_chi_square_tail, normal_cdf
from fa_cli.core.spi.responses.parts import RowSplitter, standardized, uncorrelated

FEWEST_ROWS = 12


@dataclass(frozen=True)
class Departure:
    where: Literal["factors", "errors"]
    kind: Literal["skew", "heavy tails"]
    p_value: float
    """Adjusted, by Bonferroni's rule, for being one of several."""


def departures(residuals: Array, loadings: Array, uniquenesses: Array) -> list[Departure]:
    """Five tests of `residuals` (n, p). The last is for one heavy-tailed variable, which pooling would hide."""
    split = RowSplitter.of(loadings, uniquenesses)
    residuals = split.filled(residuals)
    rows, variables = residuals.shape
    scores = uncorrelated(standardized(split.factors(residuals).values))
    size = scores.shape[1]
    score_skew = sum(np.sum(((scores.T * column) @ scores / rows) ** 2) for column in scores.T)
    score_tails = _kurtosis_deviates(np.mean(np.vecdot(scores, scores) ** 2, keepdims=True), rows, size)

    errors = standardized(split.errors(residuals).values)
    squares = errors * errors
    skews = (np.einsum("ij,ij->j", squares, errors) / rows) ** 2 / _skewness_scale(rows, 1)
    tails = _kurtosis_deviates(np.einsum("ij,ij->j", squares, squares) / rows, rows, 1)
    # Residuals are correlated, so their skews are as the cubes and their kurtoses as the fourth powers of that.
    squared = to_correlation(np.eye(variables) * (1 + 1e-6) - split.weights @ split.loadings.T) ** 2
    inflation = float((squared * squared * squared).sum()) / variables
    pooled_tails = tails.sum() / math.sqrt((squared * squared).sum())

    terms = size * (size + 1) * (size + 2) / 6
    found = [
        Departure("factors", "skew", approximate_chi_square_tail(score_skew / _skewness_scale(rows, size), terms)),
        Departure("factors", "heavy tails", float(normal_cdf(-score_tails[0]))),
        Departure("errors", "skew", approximate_chi_square_tail(skews.sum() / inflation, variables / inflation)),
        Departure("errors", "heavy tails", float(normal_cdf(-pooled_tails))),
        Departure("errors", "heavy tails", float(normal_cdf(-tails.max())) * variables),
    ]
    return [replace(each, p_value=min(each.p_value * len(found), 1.0)) for each in found]


def _skewness_scale(rows: int, size: int) -> float:
    """Divided by this, the squared skewness of normal rows has the mean of its χ²."""
    return 6 * ((rows + 1) * (size + 1) - 6) / ((size + 1) * (rows + 1) * (rows + 3))


def _kurtosis_deviates(kurtoses: Array, rows: int, size: int) -> Array:
    """Normal deviates, by Anscombe and Glynn's cube root of a curve with the statistic's first three moments."""
    n, terms = rows, size * (size + 2)
    variance = 8 * terms * (n - 3) * max(n - size - 1, 1) * (n - size + 1) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    centred = (kurtoses - terms * (n - 1) / (n + 1)) / math.sqrt(variance)
    # The large-sample skewness, times the finite-sample factor that is exact for one column.
    finite = (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * math.sqrt((n + 3) * (n + 5) / ((n - 2) * (n - 3)))
    skewness = (size + 8) * math.sqrt(8 / (n * terms)) * finite
    shape = 6 + 8 / skewness * (2 / skewness + math.sqrt(1 + 4 / skewness**2))
    ratio = (1 - 2 / shape) / np.maximum(1 + centred * math.sqrt(2 / (shape - 4)), 1e-3)
    return np.asarray((1 - 2 / (9 * shape) - np.cbrt(ratio)) / math.sqrt(2 / (9 * shape)))
