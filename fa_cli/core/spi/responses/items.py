"""The likelihood of ordinal probit items, read from a table.

Item j falls in category c when cut[j, c-1] < a_j'(f, x) + e <= cut[j, c], with x the covariates and e standard normal.
In terms of a factor model of the polychoric correlations, slopes and cuts are loadings and thresholds over √ψ_j.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import normal_interval

_STEP = 0.1
_MARGIN = 8.0
"""This far beyond an item's outer cuts, each log likelihood is a parabola or flat."""


@dataclass(frozen=True)
class Items:
    """One set of parameters, or a stack of them."""

    slopes: Array
    """Items by factors and then covariates."""
    cuts: Array
    """Items by one less than the most categories, padded with infinity."""

    @classmethod
    def of(cls, loadings: Array, effects: Array, uniquenesses: Array, thresholds: Array) -> Self:
        deviations = np.sqrt(uniquenesses)[..., None]
        return cls(np.concatenate([loadings, effects], axis=-1) / deviations, thresholds / deviations)

    def parameters(self) -> Array:
        """Slopes and cuts in one vector, item by item, with 0 for padding."""
        both = np.concatenate([self.slopes, finite_part(self.cuts)], axis=-1)
        return both.reshape(*both.shape[:-2], -1)


@dataclass(frozen=True)
class Answers:
    """Rows lie along the last axis, here and in everything that is computed from these."""

    codes: Array
    """Items by rows, and -1 where a cell is missing."""
    covariates: Array

    def __getitem__(self, rows: Array | slice) -> "Answers":
        return Answers(self.codes[:, rows], self.covariates[:, rows])


class ItemLikelihood:
    """Each category's log likelihood and its derivatives, on a grid of a_j'(f, x).

    A parabola about the nearest grid point is right to 1e-5, at a tenth of the cost of the normal integrals.
    """

    def __init__(self, items: Items, factors: int) -> None:
        self._slopes, self._on_factors = items.slopes, items.slopes[:, :factors].T
        self._products = (self._on_factors[:, None] * self._on_factors).reshape(factors**2, -1)
        self._cut_count = items.cuts.shape[1]
        finite = np.isfinite(items.cuts)
        categories = finite.sum(axis=1) + 1
        self._half_width = int((np.abs(items.cuts[finite]).max() + _MARGIN) / _STEP)
        grid = np.arange(-self._half_width, self._half_width + 1) * _STEP
        # Each item's first row of the table is for a missing cell.
        self._origins = (((categories + 1).cumsum() - categories) * len(grid) + self._half_width)[:, None]
        codes = np.arange(-1, self._cut_count + 1) + np.zeros_like(categories)[:, None]
        lower, upper = category_limits(items.cuts, codes)[:, codes < categories[:, None], None] - grid
        value, at_lower, at_upper = normal_interval(lower, upper)
        slope = at_lower - at_upper
        information = np.maximum(slope**2 + finite_part(upper) * at_upper - finite_part(lower) * at_lower, 0.0)
        self._value, self._slope, self._information, self._at_upper = value, slope, information, at_upper

    def at(self, answers: Answers, factors: Array) -> tuple[Array, Array, Array]:
        """Each row's log likelihood, with its gradient and its information matrix in the factors (m, rows)."""
        index, offset = self._nearest(answers, factors)
        slope, information = self._slope.take(index), self._information.take(index)
        slope_change = information * offset
        value = self._value.take(index) + offset * (slope - 0.5 * slope_change)
        matrices = (self._products @ information).reshape(len(factors), len(factors), -1)
        return value.sum(axis=0), self._on_factors @ (slope - slope_change), matrices

    def by_parameters(self, answers: Answers, factors: Array) -> Array:
        """The gradient of each row's log likelihood in `Items.parameters`, as (parameters, rows)."""
        index, offset = self._nearest(answers, factors)
        slope_change = self._information.take(index) * offset
        slope = self._slope.take(index) - slope_change
        # The change since the grid point is all put on the nearer cut, which is exact far into a tail.
        upper = self._at_upper.take(index) + slope_change * (slope < 0)
        codes, size = answers.codes, self._slopes.shape[1]
        gradient = np.empty((len(codes), size + self._cut_count, codes.shape[1]), dtype=np.float32)
        gradient[:, :size] = slope[:, None] * np.vstack([factors, answers.covariates])
        for cut in range(self._cut_count):
            gradient[:, size + cut] = (codes == cut) * upper - (codes == cut + 1) * (slope + upper)
        return gradient.reshape(-1, codes.shape[1])

    def _nearest(self, answers: Answers, factors: Array) -> tuple[Array, Array]:
        position = (self._slopes / _STEP) @ np.vstack([factors, answers.covariates])
        node = np.rint(position).clip(-self._half_width, self._half_width)
        index = node.astype(np.intp)
        index += answers.codes * np.intp(2 * self._half_width + 1)
        index += self._origins
        return index, (position - node) * _STEP


def category_limits(cuts: Array, codes: Array) -> Array:
    """The lower and upper cuts (2, p, n) around `codes` (p, n). Those of a missing cell are infinite."""
    edges = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    places = np.maximum(codes, 0), np.where(codes < 0, -1, codes + 1)
    return np.stack([np.take_along_axis(edges, at, axis=1) for at in places])


def finite_part(values: Array) -> Array:
    """With 0 in place of the infinite ends of a scale, which have no density and do not move."""
    return np.where(np.isfinite(values), values, 0.0)
