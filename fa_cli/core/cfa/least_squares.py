"""One group's weighted least squares: the fit to thresholds and polychoric correlations behind WLSMV.

The moments are the thresholds, the means and then the variances of any continuous items, and the covariances of each
pair, in which an ordinal item's latent response has the variance 1. Each is weighted by one over its sampling variance
(Muthén 1984). Residuals and Jacobians here are all times the roots of those weights.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fa_cli.core.cfa.sandwich import UnitSums
from fa_cli.core.cfa.structure import THRESHOLD, Entries, Implied
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.sampling import on_both_sides
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 500_000
_RIDGE = 1e-5
"""Lets Γ, which was summed in single precision, be factored."""


class MomentLayout:
    """Where each moment stands, given each item's number of thresholds."""

    def __init__(self, cuts: Array) -> None:
        self.is_ordinal, self.continuous = cuts > 0, np.flatnonzero(cuts == 0)
        self.cut_items, self.first_cuts = np.arange(len(cuts)).repeat(cuts), cuts.cumsum() - cuts
        self.pairs = np.triu_indices(len(cuts), 1)
        self.single = len(self.cut_items) + 2 * len(self.continuous)
        """The number of moments of one item, which come first."""

    def moments(self, thresholds: Array, means: Array, covariances: Array) -> Array:
        own = self.continuous
        return np.concatenate([thresholds, means[own], diagonal(covariances)[own], covariances[self.pairs]])

    def matrices(self, rows: Array) -> Array:
        """Each row of moments as the symmetric matrix of its variances and covariances."""
        size, own = len(self.is_ordinal), self.continuous
        stack = np.zeros((len(rows), size, size), dtype=rows.dtype)
        stack[:, self.pairs[0], self.pairs[1]] = stack[:, self.pairs[1], self.pairs[0]] = rows[:, self.single :]
        stack[:, own, own] = rows[:, self.single - len(own) : self.single]
        return stack


class LeastSquares:
    """`influences` are some rows' influences on the moments, in pieces. Without them all weights are equal."""

    def __init__(
        self,
        rows: int,
        layout: MomentLayout,
        thresholds: Array,
        means: Array,
        covariances: Array,
        influences: Iterable[Cases] | None = None,
    ) -> None:
        self.rows, self.layout, self.thresholds = rows, layout, thresholds
        self.means, self.covariances = means, covariances
        self.observed = layout.moments(thresholds, means, covariances)
        self.weights: Array = np.ones(len(self.observed))
        if influences is not None:
            self._weigh(influences)
        self.moments = int(np.count_nonzero(self.weights))

    @property
    def is_paired(self) -> Array:
        """(p, p): whether any row has both of two items."""
        return np.asarray(self.layout.matrices(self.weights[None])[0] + np.eye(len(self.means)) > 0)

    def _weigh(self, influences: Iterable[Cases]) -> None:
        """Keeps a root of Γ, the moments' covariances, with as few rows as there are units or moments.

        The weights are those of rows drawn with equal chances, so that the design changes errors but not estimates.
        """
        size, single = len(self.observed), self.layout.single
        squares, count = np.zeros(size), 0

        def measured(piece: Cases) -> Cases:
            nonlocal squares, count
            squares += piece.counts.astype(np.float32) @ np.square(piece.values)
            count += len(piece)
            return piece

        sums = UnitSums(map(measured, influences), size)
        # A pair that no row has gets no weight.
        scales = np.divide(1, squares, out=np.zeros(size), where=squares > 0) ** 0.5
        self.weights = scales * np.sqrt(count * (self.rows - 1))
        self.by_cluster = None if sums.by_cluster is None else sums.by_cluster * scales.astype(np.float32)
        if (root := sums.root) is None:
            whole = sums.products * scales * scales[:, None]
            paired = whole[single:, single:]
            self.root: Array = np.linalg.cholesky(whole + _RIDGE * np.diag(diagonal(whole).clip(1))).T.astype(
                np.float32
            )
            self.design_effects: Array = diagonal(whole).copy()
        else:
            self.root = root * scales.astype(np.float32)
            paired = self.root[:, single:] @ self.root[:, single:].T
            whole = paired + self.root[:, :single] @ self.root[:, :single].T
            self.design_effects = np.einsum("ij,ij->j", self.root, self.root, dtype=float)
        self.squared_length, self.squared_pair_length = (np.square(x, dtype=float).sum() for x in (whole, paired))

    def normal_weighed(self, rows: Array, precision: Array) -> Array:
        """Weighted moments times the matrix by which the normal likelihood would measure a change in them."""
        layout, units = self.layout, np.divide(1, self.weights, out=np.zeros(len(self.weights)), where=self.weights > 0)
        own, weighed = layout.continuous, np.zeros(rows.shape, dtype=np.float32)
        for part in chunks(len(rows), max(_CELLS_AT_ONCE // precision.size, 1)):
            stack = on_both_sides(precision, layout.matrices((rows[part] * units).astype(np.float32)))
            weighed[part, layout.single :] = stack[:, layout.pairs[0], layout.pairs[1]]
            weighed[part, layout.single - len(own) : layout.single] = stack[:, own, own] / 2
        weighed *= (units * self.rows).astype(np.float32)
        return weighed

    def at(self, implied: Implied) -> "LeastSquaresAt":
        return LeastSquaresAt(self, implied)


class LeastSquaresAt:
    """Half the weighted sum of squares and its derivatives in a model's entries."""

    def __init__(self, data: LeastSquares, implied: Implied) -> None:
        self.data, self.implied, layout, items = data, implied, data.layout, len(data.means)
        variances = np.where(layout.is_ordinal, implied.variances[:items], 1.0)
        if not (variances > 0).all():
            raise np.linalg.LinAlgError("a latent response has no variance")
        self._scales, cut = variances**-0.5, layout.cut_items
        self.thresholds = (implied.values[implied.entries.kind == THRESHOLD] - implied.means[cut]) * self._scales[cut]
        self.covariances = implied.covariances[:items, :items] * self._scales * self._scales[:, None]
        self.residuals = (
            layout.moments(self.thresholds, implied.means, self.covariances) - data.observed
        ) * data.weights
        self.value = float(self.residuals @ self.residuals) / 2
        self._vectors = implied.vectors()[:items] * self._scales[:, None]

    @cached_property
    def own_jacobian(self) -> Array:
        """In the entries of the whole model."""
        return self.jacobian(self.implied.entries)

    def _of_items(self, entries: Entries) -> tuple[Array, Array]:
        """The Jacobian of the moments of one item, and that of the logarithms of the items' scales."""
        layout, items = self.data.layout, len(self._scales)
        variances, means = self.implied.variance_slopes(entries)[:items], self.implied.mean_slopes(entries)
        rescaling, cut = variances * (-0.5 * layout.is_ordinal * self._scales**2)[:, None], layout.cut_items
        thresholds = self.thresholds[:, None] * rescaling[cut] - self._scales[cut, None] * means[cut]
        at = np.flatnonzero(entries.kind == THRESHOLD)
        thresholds[layout.first_cuts[entries.row[at]] + entries.column[at], at] = self._scales[entries.row[at]]
        return np.vstack([thresholds, means[layout.continuous], variances[layout.continuous]]), rescaling

    def jacobian(self, entries: Entries) -> Array:
        (i, j), single = self.data.layout.pairs, self.data.layout.single
        whole = np.zeros((len(self.residuals), len(entries)), order="F")
        whole[:single], rescaling = self._of_items(entries)
        moving = np.flatnonzero((entries.kind != THRESHOLD) & ~entries.is_intercept)
        for part in (moving[each] for each in chunks(len(moving), max(_CELLS_AT_ONCE // 10 // len(i), 1))):
            a, b = self._vectors.T[entries.row[part]] * entries.half[part, None], self._vectors.T[entries.partner[part]]
            slopes = a.take(i, 1) * b.take(j, 1) + a.take(j, 1) * b.take(i, 1)
            if (own := rescaling.T[part]).any():
                slopes += (own.take(i, 1) + own.take(j, 1)) * self.covariances[i, j]
            whole.T[part, single:] = slopes
        whole *= self.data.weights[:, None]
        return whole

    def gradient(self, entries: Entries) -> Array:
        layout, weighted = self.data.layout, self.residuals * self.data.weights
        single, rescaling = self._of_items(entries)
        pairs = layout.matrices(weighted[None])[0]
        diagonal(pairs)[...] = 0.0
        direct = (self._vectors.T @ pairs @ self._vectors)[entries.row, entries.partner] * entries.half
        return np.asarray(direct + weighted[: layout.single] @ single + np.vecdot(pairs, self.covariances) @ rescaling)

    def information(self, entries: Entries, *, observed: bool = False) -> Array:
        """Always without the residuals' part, which WLSMV leaves out."""
        jacobian = self.own_jacobian if entries is self.implied.entries else self.jacobian(entries)
        # Thresholds and intercepts, which are most of the entries, move no covariance.
        single, paired = np.split(jacobian, [self.data.layout.single])
        total, moving = single.T @ single, np.flatnonzero(paired.any(axis=0))
        total[moving[:, None], moving] += (paired := paired[:, moving]).T @ paired
        return np.asarray(total)

    rough_information = information

    def added_information(self, added: Entries) -> tuple[Array, Array]:
        """The information of each added entry on itself, and with each of the model's."""
        jacobian, items = self.own_jacobian, len(self._scales)
        own, across = np.empty(len(added)), np.empty((len(added), jacobian.shape[1]))
        # The covariance of two errors moves only their own moment.
        is_pair = added.is_covariance & (added.row < added.column) & (added.column < items)
        i, j = added.row[is_pair], added.column[is_pair]
        places = self.data.layout.single + i * (2 * items - i - 3) // 2 + j - 1
        slopes = self.data.weights[places] * self._scales[i] * self._scales[j]
        own[is_pair], across[is_pair] = slopes**2, slopes[:, None] * jacobian[places]
        others = np.flatnonzero(~is_pair)
        for part in (others[each] for each in chunks(len(others), max(4 * _CELLS_AT_ONCE // len(jacobian), 1))):
            more = self.jacobian(added[part]).T
            own[part], across[part] = np.vecdot(more, more), more @ jacobian
        return own, across

    @cached_property
    def scores(self) -> Array:
        """What each row of the root of Γ does to the gradient."""
        return np.asarray(self.data.root @ self.own_jacobian.astype(np.float32))

    def unit_scores(self) -> tuple[Array, Array | None]:
        """The covariances of the gradient, and each cluster's part of it if there are clusters."""
        scores, by_cluster = self.scores.astype(float), self.data.by_cluster
        return scores.T @ scores, None if by_cluster is None else by_cluster @ self.own_jacobian
