"""Standard errors, standardized estimates, and score tests of what a model fixes or holds equal."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fa_cli.core.cfa.fit import Group, Optimum, points_of
from fa_cli.core.cfa.likelihood import LikelihoodAt
from fa_cli.core.cfa.sandwich import aligned
from fa_cli.core.cfa.starts import at_random
from fa_cli.core.cfa.structure import SCALE, Entries, Implied, Structure
from fa_cli.core.numerics.arrays import Array, diagonal, least_pivot, positive_inverse

_SINGULAR = 1e-9
"""An eigenvalue of the information, scaled to a unit diagonal, that counts as zero."""
_SUSPECT = 1e3
"""A variance inflation that calls for a closer look."""


class EntryEstimates(NamedTuple):
    """Of one group's entries. An error is NaN where the parameter is not identified."""

    values: Array
    errors: Array
    standardized: Array
    standardized_errors: Array


class ScoreTest(NamedTuple):
    statistic: float
    freedom: int
    changes: Array
    """Expected in each entry, if they were freed."""


def inverted(information: Array) -> tuple[Array, Array]:
    """A generalized inverse, and a mask of the parameters that can move without changing the fit."""
    sizes = np.abs(diagonal(information))
    scales = 1 / np.sqrt(np.where(sizes > 0, sizes, 1.0))
    scaling = scales * scales[:, None]
    if least_pivot(information := information * scaling) > 1e3 * _SINGULAR:
        return positive_inverse(information) * scaling, np.zeros(len(sizes), dtype=bool)
    values, vectors = np.linalg.eigh(information)
    kept = values > _SINGULAR
    return vectors[:, kept] / values[kept] @ vectors[:, kept].T * scaling, (vectors[:, ~kept] ** 2).sum(axis=1) > 1e-6


class Inference:
    """A fit with its sampling variance: the sandwich if `robust`, and else the inverse of the information."""

    def __init__(self, fitted: Optimum, *, robust: bool) -> None:
        self.structure, self.points, self.search = fitted
        self.robust, entries = robust, self.structure.entries
        # The expected information is wrong where gaps depend on other answers, or where the model is.
        self.is_observed = any(isinstance(at, LikelihoodAt) and (robust or at.data.has_gaps) for at in self.points)
        self.informations = [point.information(entries, observed=self.is_observed) for point in self.points]
        self.inverse, self.unidentified = inverted(information := self.structure.summed(self.informations))
        # The second derivatives are singular only at the very optimum, but their expectation is so all around it.
        if self.is_observed and (diagonal(information) * diagonal(self.inverse)).max() > _SUSPECT:
            self.unidentified |= self._expected[2]
        self.products, self._by_cluster = self.informations, []
        if robust:
            self.products, by_cluster = map(list, zip(*(point.unit_scores() for point in self.points), strict=True))
            self._by_cluster = [] if by_cluster[0] is None else aligned(by_cluster)
        self.middle = self.middle_within = self.structure.summed(self.products)
        if self._by_cluster:
            # A cluster may have rows in several groups, as a school has girls and boys.
            self._of_clusters = sum(self.structure.spread(*each) for each in enumerate(self._by_cluster))
            self.middle = np.transpose(self._of_clusters) @ self._of_clusters
        self.covariances = self.inverse @ self.middle @ self.inverse if robust else self.inverse
        self.rows = sum(point.data.rows for point in self.points)

    @cached_property
    def _expected(self) -> tuple[list[Array], Array, Array]:
        """Each group's expected information, and `inverted` of their sum.

        Score tests need it: with the second derivatives, they would depend on which loading gives a factor its unit.
        """
        if not self.is_observed:
            return self.informations, self.inverse, self.unidentified
        informations = [point.information(self.structure.entries) for point in self.points]
        return informations, *inverted(self.structure.summed(informations))

    def errors(self, slopes: Array) -> Array:
        """Of the functions whose derivatives in the parameters are the rows of `slopes`."""
        variances = np.vecdot(slopes @ self.covariances, slopes).clip(0)
        return np.where(slopes[:, self.unidentified].any(axis=1), np.nan, np.sqrt(variances))

    def estimates(self, group: int) -> EntryEstimates:
        """A standardized covariance is a correlation of residuals, and a standardized variance their share."""
        implied, entries = self.points[group].implied, self.structure.entries
        row, column = entries.row, entries.column * (entries.half > 0)
        total, residual = implied.variance_slopes(entries), np.zeros((entries.size, len(entries)))
        residual[row[entries.is_variance], entries.is_variance] = 1.0
        residual[implied.scaled] = (total - implied.common_slopes(entries))[implied.scaled]
        values = np.where(entries.is_variance, implied.residual[row, row], implied.values)
        slopes = np.where(entries.is_variance[:, None], residual[row], np.eye(len(entries)))
        factors, powers = standardizing(implied, entries)
        total /= _nonzero(implied.variances)[:, None]
        residual /= _nonzero(diagonal(implied.residual))[:, None]
        relative = powers[0] * total[row] + powers[1] * total[column] + powers[2] * (residual[row] + residual[column])
        rescaled = factors[:, None] * (slopes + values[:, None] * relative)
        rescaled[np.abs(rescaled) < 1e-13 * np.abs(factors[:, None] * slopes)] = 0.0
        errors = self.errors(self.structure.spread(group, np.vstack([slopes, rescaled])))
        return EntryEstimates(values, errors[: len(values)], values * factors, errors[len(values) :])

    def latent_moments(self) -> tuple[Array, Array, Array, Array]:
        """By group and then factor, in the first group's units: means and their errors, and variances and the errors
        of their logarithms. A mean that no parameter moves is NaN.
        """
        entries, latent, groups = self.structure.entries, self.structure.entries.latent, []
        for group, implied in enumerate(point.implied for point in self.points):
            deviations = implied.deviations[latent]
            slopes = (
                implied.mean_slopes(entries)[latent],
                implied.variance_slopes(entries)[latent] / deviations[:, None] ** 2,
            )
            groups.append((implied.means[latent], deviations, *(self.structure.spread(group, each) for each in slopes)))
        means, deviations, in_means, in_logs = map(np.array, zip(*groups, strict=True))
        means = np.where(in_means.any(axis=(0, 2)), (means - means[0]) / deviations[0], np.nan)
        in_means = (in_means - in_means[0]) / deviations[0, :, None] - means[:, :, None] * in_logs[0] / 2
        errors, log_errors = (self.errors(each.reshape(means.size, -1)) for each in (in_means, in_logs - in_logs[0]))
        return means.ravel(), errors, (deviations / deviations[0]).ravel() ** 2, log_errors

    def modification_indices(self, added: Entries) -> list[tuple[Array, Array, Array]]:
        """For each group: how far freeing each added entry would lower the uncorrected χ², and the expected change in
        that entry, raw and standardized. All are NaN where the model would not be identified.
        """
        structure, inverse, found = self.structure, self._expected[1], []
        for group, point in enumerate(self.points):
            own, across = point.added_information(added)
            left = own - np.vecdot(across @ structure.among(group, inverse), across)
            gradient = point.gradient(added)
            changes = -gradient / np.where(left > 1e-7 * own, left, np.nan)
            found.append((-gradient * changes, changes, changes * standardizing(point.implied, added)[0]))
        return found

    def score_test(self, freed: Array) -> ScoreTest:
        """Of the entries `freed` in every group but the first. It is robust if the errors are."""
        structure, count = self.structure, len(freed) * (len(self.points) - 1)

        def split(matrices: list[Array]) -> tuple[Array, Array]:
            own = np.zeros((count, count))
            for at, matrix in enumerate(matrices[1:]):
                place = slice(at * len(freed), (at + 1) * len(freed))
                own[place, place] = matrix[freed[:, None], freed]
            return own, np.vstack([structure.spread(at, matrices[at][freed]) for at in range(1, len(matrices))])

        (information, across), (products, mixed) = split(self._expected[0]), split(self.products)
        if self._by_cluster:
            own = np.hstack([each[:, freed] for each in self._by_cluster[1:]])
            products, mixed = own.T @ own, own.T @ self._of_clusters
        absorbed = across @ self._expected[1]
        variance = products - absorbed @ mixed.T - mixed @ absorbed.T + absorbed @ self.middle @ absorbed.T
        gradient = np.concatenate([point.gradient(structure.entries[freed]) for point in self.points[1:]])
        scales = 1 / np.sqrt(np.abs(diagonal(products)))
        values, vectors = np.linalg.eigh(variance * scales * scales[:, None])
        directions = scales[:, None] * vectors[:, values > 1e-5] / np.sqrt(values[values > 1e-5])
        curvature = directions.T @ (information - absorbed @ across.T) @ directions
        scores = gradient @ directions
        return ScoreTest(float(scores @ scores), len(scores), -directions @ np.linalg.lstsq(curvature, scores)[0])


def _nonzero(values: Array) -> Array:
    return np.where(values == 0, 1.0, values)


def standardizing(implied: Implied, entries: Entries) -> tuple[Array, Array]:
    """What each entry is multiplied by, and the powers in that of its row's, column's and residual variances."""
    row, column = entries.row, entries.column * (entries.half > 0)
    is_pair = entries.is_covariance & ~entries.is_variance
    powers = np.array(
        [(entries.kind == SCALE) + (is_pair - 1 - entries.is_variance) / 2, entries.is_loading / 2, is_pair / -2]
    )
    total, residual = _nonzero(implied.variances), np.abs(_nonzero(diagonal(implied.residual)))
    with np.errstate(invalid="ignore"):
        factors = total[row] ** powers[0] * total[column] ** powers[1] * (residual[row] * residual[column]) ** powers[2]
    return factors, powers[:, :, None]


def never_identified(structure: Structure, groups: Sequence[Group]) -> Array:
    """A mask of the parameters that no data could tell apart: the information is singular at a random point."""
    generic, entries = at_random(structure, groups), structure.entries
    return inverted(structure.summed(point.information(entries) for point in points_of(generic, groups)))[1]
