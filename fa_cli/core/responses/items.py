"""The likelihood of ordinal probit items, read from a table.

Item j falls in category c when cut[j, c-1] < a_j'f + e <= cut[j, c], with e standard normal. In terms of a factor
model of the polychoric correlations, the slopes are a_j = λ_j / √ψ_j and the cuts are the thresholds over √ψ_j.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from fa_cli.core.arrays import Array

_STEP = 0.1
_MARGIN = 8.0
"""This far beyond an item's outer cuts, each log likelihood is a parabola or flat."""


@dataclass(frozen=True)
class Items:
    """One set of parameters, or a stack of them."""

    slopes: Array
    """Items by factors."""
    cuts: Array
    """Items by one less than the most categories, padded with infinity."""

    @classmethod
    def of(cls, loadings: Array, uniquenesses: Array, thresholds: Array) -> Self:
        deviations = np.sqrt(uniquenesses)[..., None]
        return cls(loadings / deviations, thresholds / deviations)

    def parameters(self) -> Array:
        """Slopes and cuts in one vector, item by item, with 0 for padding."""
        both = np.concatenate([self.slopes, np.where(np.isfinite(self.cuts), self.cuts, 0.0)], axis=-1)
        return both.reshape(*both.shape[:-2], -1)


class Likelihood:
    """Each category's log likelihood and its derivatives, on a grid of a_j'f.

    A parabola about the nearest grid point is right to 1e-5, at a tenth of the cost of the normal integrals.
    Rows lie along the last axis of every array here: `places` is (items, rows) and `factors` is (factors, rows).
    """

    def __init__(self, items: Items) -> None:
        self.slopes = items.slopes
        self._cut_count = items.cuts.shape[1]
        finite = np.isfinite(items.cuts)
        categories = finite.sum(axis=1) + 1
        self._reach = int((np.abs(items.cuts[finite]).max() + _MARGIN) / _STEP)
        self._first_category = (categories.cumsum() - categories)[:, None]
        edges = np.pad(items.cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        used = np.arange(self._cut_count + 1) < categories[:, None]
        grid = np.arange(-self._reach, self._reach + 1) * _STEP
        columns = _category_terms(edges[:, :-1][used, None] - grid, edges[:, 1:][used, None] - grid)
        self._value, self._slope, self._information, self._at_upper_cut = (column.ravel() for column in columns)
        self._products = (self.slopes[:, :, None] * self.slopes[:, None, :]).reshape(len(self.slopes), -1).T

    def places(self, codes: Array) -> Array:
        """Where the answers (items, rows) lie in the table."""
        places: Array = (self._first_category + codes) * (2 * self._reach + 1) + self._reach
        return places

    def at(self, places: Array, factors: Array) -> tuple[Array, Array, Array]:
        """Each row's log likelihood, with its gradient and its information matrix in the factors."""
        index, offset = self._nearest(places, factors)
        slope, information = self._slope.take(index), self._information.take(index)
        bend = information * offset
        value = self._value.take(index) + offset * (slope - 0.5 * bend)
        size = len(factors)
        return value.sum(axis=0), self.slopes.T @ (slope - bend), (self._products @ information).reshape(size, size, -1)

    def by_parameters(self, codes: Array, factors: Array) -> Array:
        """The gradient of each row's log likelihood in `Items.parameters`, as (parameters, rows)."""
        index, offset = self._nearest(self.places(codes), factors)
        slope = self._slope.take(index) - self._information.take(index) * offset
        # The density at the nearer cut carries the change from the grid point, as it does in a tail.
        upper = self._at_upper_cut.take(index)
        upper = np.where(slope < 0, upper - (slope - self._slope.take(index)), upper) * (upper > 0)
        size = len(factors)
        gradient = np.zeros((len(codes), size + self._cut_count, codes.shape[1]), dtype=np.float32)
        gradient[:, :size] = slope[:, None] * factors
        for cut in range(self._cut_count):
            gradient[:, size + cut] = (codes == cut) * upper - (codes == cut + 1) * (slope + upper)
        return gradient.reshape(-1, codes.shape[1])

    def _nearest(self, places: Array, factors: Array) -> tuple[Array, Array]:
        position = (self.slopes / _STEP) @ factors
        node = np.rint(position).clip(-self._reach, self._reach)
        return places + node.astype(np.intp), (position - node) * _STEP


def _category_terms(lower: Array, upper: Array) -> tuple[Array, Array, Array, Array]:
    """For log P(lower < e + x <= upper) at x = 0: its value, slope, negative curvature and slope in `upper`."""
    # Mirrored into the lower tail, where the difference of two probabilities keeps its digits.
    mirrored = lower > -upper
    near, far = log_ndtr(np.where(mirrored, -lower, upper)), log_ndtr(np.where(mirrored, -upper, lower))
    value = near + np.log1p(-np.exp(far - near))
    at_lower, at_upper = (np.exp(-0.5 * edge**2 - value) / np.sqrt(2 * np.pi) for edge in (lower, upper))
    slope = at_lower - at_upper
    moment = np.where(np.isfinite(upper), upper, 0.0) * at_upper - np.where(np.isfinite(lower), lower, 0.0) * at_lower
    return value, slope, np.maximum(slope**2 + moment, 0.0), at_upper
