"""The two models that a likelihood fit is measured against: the unrestricted one, and that of independence."""

from functools import cached_property

import numpy as np

from fa_cli.core.cfa.likelihood import Likelihood, Patterns
from fa_cli.core.cfa.sandwich import UnitSums
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.description import describe_columns
from fa_cli.core.moments.gaps import Normal
from fa_cli.core.moments.sampling import on_both_sides
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 200_000
_MOST_ITEMS, _MOST_WORK = 60, 2e11
"""For the information of the unrestricted model with gaps. The work is rows times the square of the moments."""


class Unrestricted:
    """A trace is tr(A⁻¹B), with A a model's information and B the cross-products of its units' gradients.

    For normal rows it is the number of parameters. Moments are the upper triangle of M, without its last cell.
    """

    def __init__(self, data: Likelihood) -> None:
        self.data, self.model, size = data, Normal.of(data.unrestricted), len(data.unrestricted)
        self.first, self.second = (each[:-1] for each in np.triu_indices(size))
        self.halves = np.where(self.first == self.second, 0.5, 1.0)
        is_small = size <= _MOST_ITEMS + 1 and data.rows * len(self.first) ** 2 <= _MOST_WORK
        self.has_sandwich = data.has_gaps and is_small and bool(data.pair_counts.all())

    @cached_property
    def _columns(self) -> tuple[Array, Array]:
        """The mean and variance of each item's own cells."""
        if not self.data.has_gaps:
            return np.zeros(len(self.data.means)), np.ones(len(self.data.means))
        found = describe_columns(
            (each.having(each.values[:, :-1]) for each in self.data.blocks()), len(self.data.means)
        )
        return found.means, found.deviations**2 * (1 - 1 / (found.rows - found.missing))

    @property
    def independent_moments(self) -> Array:
        """M under independence."""
        means = np.append(self._columns[0], 1.0)
        return np.asarray(np.outer(means, means) + np.diag(np.append(self._columns[1], 0.0)))

    @property
    def independent_statistic(self) -> float:
        data = self.data
        logs = np.log(self._columns[1])
        return float((data.pair_counts[-1, :-1] * (logs + 1)).sum() + data.rows - data.least)

    @cached_property
    def _of_columns(self) -> Array:
        """B for the items' standardized means and then their variances."""
        means, variances = self._columns

        def of_rows(rows: Cases) -> Cases:
            z = (rows.values[:, :-1] - means) / np.sqrt(variances) if self.data.has_gaps else rows.values[:, :-1]
            scores = np.hstack([z, (z * z - 1) * 0.5**0.5])
            return rows.having(np.nan_to_num(scores, copy=False) if self.data.has_gaps else scores)

        pieces = (
            each[part] for each in self.data.blocks() for part in chunks(len(each), _CELLS_AT_ONCE // 4 // len(means))
        )
        return UnitSums(map(of_rows, pieces), 2 * len(means)).products

    @property
    def independent_trace(self) -> float:
        return float(self._of_columns.diagonal() @ np.tile(1 / self.data.pair_counts[-1, :-1], 2))

    @property
    def trace_of_means(self) -> float:
        """Of complete rows, for a model that leaves the means out."""
        items = len(self.data.means)
        return float(np.vdot(self._of_columns[:items, :items], self.model.precision[:items, :items])) / self.data.rows

    @cached_property
    def trace(self) -> float:
        """For complete rows it follows from Mardia's kurtosis. Large problems with gaps use his too."""
        if self.has_sandwich:
            return float(np.vdot(self.information[1], self.score_products))
        found, normal, moments = 0.0, 0.0, self.model.covariances
        for some in self.data.every_row(self.model, _CELLS_AT_ONCE // len(moments)):
            distances = np.vecdot(some.weighted @ moments, some.weighted)
            cells = some.precisions.reshape(len(some.counts), -1) @ moments.ravel()
            squares = some.rows.counts**2
            found += squares @ (distances * (distances - 2) + cells.repeat(some.counts))
            normal += some.totals @ (cells * (cells + 1) - 2)
        return self.data.moments * (self._length_of_clusters() if self.data.has_clusters else found) / normal

    def _length_of_clusters(self) -> float:
        """The sum of tr (SM)² over the clusters' scores S."""
        sums, size, total = self._scores.by_cluster, len(self.model.precision), 0.0
        assert sums is not None
        for part in chunks(len(sums), max(_CELLS_AT_ONCE // size**2, 1)):
            stack = np.zeros((len(sums[part]), size, size))
            stack[:, self.first, self.second] = stack[:, self.second, self.first] = sums[part]
            total += float(np.vdot(on_both_sides(self.model.covariances, stack), stack))
        return total

    @cached_property
    def information(self) -> tuple[Array, Array]:
        """A, and its inverse."""
        data, precision, (a, b) = self.data, self.model.precision, np.triu_indices(len(self.model.precision))
        other = 2 * precision @ data.scatter @ precision - data.complete * precision
        products = np.outer(precision[a, b], other[a, b])
        for some in data.patterns(self.model.covariances, 4 * _CELLS_AT_ONCE // precision.size):
            own = some.precisions[:, a, b]
            products += own.T @ (2 * some.scatters[:, a, b] - some.totals[:, None] * own)
        information = self._from_products((products + products.T) / 2)
        return information, np.linalg.inv(information)

    @cached_property
    def _scores(self) -> UnitSums:
        def of_rows(some: Patterns) -> Cases:
            scores = some.weighted[:, self.first] * some.weighted[:, self.second]
            scores -= some.precisions[:, self.first, self.second].repeat(some.counts, axis=0)
            return some.rows.having(scores)

        size = len(self.first)
        return UnitSums(map(of_rows, self.data.every_row(self.model, _CELLS_AT_ONCE // size)), size)

    @cached_property
    def score_products(self) -> Array:
        """B."""
        return np.asarray(self._scores.products * self.halves * self.halves[:, None])

    def complete_information(self) -> Array:
        """What A would be if no cell were missing."""
        upper = self.model.precision[np.triu_indices(len(self.model.precision))]
        return self._from_products(self.data.rows * np.outer(upper, upper))

    def _from_products(self, products: Array) -> Array:
        """½ tr(P ∂M Q ∂M), from the products of the upper triangles of P and Q."""
        place, (a, b) = np.empty(self.model.precision.shape, dtype=int), np.triu_indices(len(self.model.precision))
        place[a, b] = place[b, a] = np.arange(len(a))
        a, b = place[self.first], place[self.second]
        crossed = products[a[:, self.first], b[:, self.second]] + products[a[:, self.second], b[:, self.first]]
        return np.asarray(crossed * self.halves * self.halves[:, None])
