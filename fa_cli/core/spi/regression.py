"""Least squares of every variable on the covariates. In this model it is also generalized least squares."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.scatter import centred
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.groups import Groups, group_means, within_groups


@dataclass(frozen=True)
class Regression:
    """The first covariate is the intercept."""

    basis: Array
    """Orthonormal under the rows' weights."""
    to_coefficients: Array
    """R⁻¹, where the covariates are X = basis·R."""
    projections: Array
    """basis'Y."""
    residuals: Array
    standard_errors: Array
    """Of the coefficients. With weights or clusters they are the sandwich's."""
    groups: Groups | None

    @property
    def coefficients(self) -> Array:
        return np.asarray(self.to_coefficients @ self.projections)


def regress(cases: Cases, covariates: Array, sizes: Array | None = None) -> Regression:
    """Y = Xβ + E, for rows (n, p) and `covariates` (n, q - 1), which have full rank and no intercept.

    With the `sizes` of consecutive groups of rows, slopes come from within the groups, so that they absorb none of
    the groups' differences. The residuals keep those differences.
    """
    rows, weights = len(cases), cases.weights
    (means, residuals), (centres, deviations) = (_centred(each, cases) for each in (cases.values, covariates))
    within = deviations if sizes is None else within_groups(deviations, sizes, weights)
    directions, triangle = np.linalg.qr(cases.weighted(within, 0.5))
    directions, to_slopes = cases.weighted(directions, -0.5), np.linalg.inv(triangle)
    projections = cases.weighted(directions).T @ residuals
    if covariates.size:
        residuals -= deviations @ (to_slopes @ projections)
    errors, freedom, groups = residuals, rows - 1 - len(centres), None
    if sizes is not None:
        errors, freedom = within_groups(residuals, sizes, weights), freedom + 1 - len(sizes)
        groups = Groups(sizes, cases.having(directions), group_means(deviations, sizes, weights) @ to_slopes)
    basis = np.column_stack([np.full(rows, rows**-0.5), directions])
    to_coefficients = np.block([[rows**-0.5, -centres @ to_slopes], [np.zeros((len(centres), 1)), to_slopes]])
    variances = np.outer((to_coefficients**2).sum(axis=1), np.einsum("ij,ij->j", errors, errors) / freedom)
    if not cases.is_simple:
        variances = np.array([cases.variance_of_total(each[:, None] * errors) for each in to_coefficients @ basis.T])
    return Regression(
        basis, to_coefficients, np.vstack([means * rows**0.5, projections]), residuals, variances**0.5, groups
    )


def _centred(values: Array, cases: Cases) -> tuple[Array, Array]:
    means, root = centred(values, cases.weights)
    return means, cases.weighted(root, -0.5)
