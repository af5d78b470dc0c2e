"""A model as a table of entries, and the moments that its values imply.

The variables are the p items, a constant 1, and the m factors, in that order. A path is a loading, or an intercept if
it comes from the constant. With paths A, covariances Ω of what the paths leave, and T = (I - A)⁻¹, all variables have
the covariances C = TΩT' (McArdle and McDonald 1984).

Every derivative of C is h(ab' + ba'), where a and b are columns of T or C. So Jacobians are seldom formed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fa_cli.core.numerics.arrays import Array

PATH, COVARIANCE, THRESHOLD, SCALE = range(4)
"""A scale is one over the standard deviation of an ordinal item's latent response. It sets its residual variance."""

_ALL = slice(None)


class Entries:
    """Places in the model. A path runs from `column` to `row`, and a threshold's `column` is its number."""

    def __init__(self, items: int, factors: int, kind: Array, row: Array, column: Array) -> None:
        self.items, self.factors, self.size = items, factors, items + 1 + factors
        self.kind, self.row, self.column = kind, row, column
        self.observed, self.latent = slice(items), slice(items + 1, None)
        self.is_path, self.is_covariance = kind == PATH, kind == COVARIANCE
        self.is_intercept = self.is_path & (column == items)
        self.has_means = bool(self.is_intercept.any())
        self.is_loading = self.is_path & (column > items)
        self.is_variance = self.is_covariance & (row == column)
        # a is column `row` of `Implied.vectors`, b is column `partner`, and h is `half`.
        self.partner = np.where(self.is_path, column + factors + 1, column * self.is_covariance)
        self.half = (kind <= COVARIANCE) - 0.5 * self.is_variance

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, which: Array | slice) -> "Entries":
        return Entries(self.items, self.factors, self.kind[which], self.row[which], self.column[which])

    def powers(self, variables: Array | int) -> Array:
        """If a variable is divided by c, the model stays the same with each entry times c to this power."""
        at = np.asarray(variables)[..., None]
        return np.asarray((self.column == at) * (1 * self.is_path - self.is_covariance) - (self.row == at))


@dataclass(frozen=True)
class Structure:
    """Every group has the same entries, so both arrays are (groups, entries)."""

    entries: Entries
    values: Array
    """Of the fixed entries, and of all of them once the model is fitted."""
    free: Array
    """The number of each entry's parameter, from 0, or -1 where it is fixed. Equal entries share a number."""

    @cached_property
    def parameters(self) -> int:
        return int(self.free.max()) + 1

    def with_parameters(self, parameters: Array) -> Self:
        return replace(self, values=np.where(self.free < 0, self.values, parameters[self.free]))

    def renumbered(self, keys: Array) -> Self:
        """With a parameter for each distinct key that is not negative."""
        numbers = np.cumsum(np.bincount(keys.ravel().clip(-1) + 1)[1:] > 0) - 1
        return replace(self, free=np.append(numbers, -1)[keys.clip(-1)])

    def summed(self, by_group: Iterable[Array], used: Array | slice = _ALL) -> Array:
        """Each group's vector or matrix over the `used` entries, added up into one over the parameters."""
        size, total = self.parameters + 1, np.zeros(1)
        for free, part in zip(self.free[:, used] + 1, by_group, strict=True):
            places = free if part.ndim == 1 else free[:, None] * size + free
            total = total + np.bincount(places.ravel(), part.ravel(), size**part.ndim)
        return total[1:] if part.ndim == 1 else total.reshape(size, size)[1:, 1:]

    def spread(self, group: int, matrix: Array) -> Array:
        """The columns of a matrix over one group's entries, added up into columns over the parameters."""
        total, free = np.zeros((self.parameters, len(matrix))), self.free[group]
        np.add.at(total, free[free >= 0], matrix.T[free >= 0])
        return total.T

    def among(self, group: int, matrix: Array) -> Array:
        """A square matrix over the parameters, as one over a group's entries."""
        free = self.free[group]
        padded = np.zeros((len(matrix) + 1, len(matrix) + 1))
        padded[:-1, :-1] = matrix
        return np.asarray(padded.take(free, 0).take(free, 1))

    @property
    def estimates(self) -> Array:
        """Each parameter's value: the mean of its entries."""
        return np.asarray(self.summed(self.values) / self.summed(np.ones_like(self.values)))


class Implied:
    """One group's model at given values."""

    def __init__(self, entries: Entries, values: Array) -> None:
        self.entries, self.values = entries, values
        items, row, column = entries.items, entries.row, entries.column
        self.paths, self.residual = np.zeros((2, entries.size, entries.size))
        at = entries.is_path
        self.paths[row[at], column[at]] = values[at]
        at = entries.is_covariance
        self.residual[row[at], column[at]] = self.residual[column[at], row[at]] = values[at]
        self.effects = np.eye(entries.size)
        latent = np.linalg.inv(self.effects[items:, items:] - self.paths[items:, items:])
        self.effects[:items, items:], self.effects[items:, items:] = self.paths[:items, items:] @ latent, latent
        self.covariances = self.effects @ self.residual @ self.effects.T
        self.means = self.effects[:, items]
        self.scaled = row[at := entries.kind == SCALE]
        if len(self.scaled):
            self.residual[self.scaled, self.scaled] += values[at] ** -2 - self.covariances[self.scaled, self.scaled]
            self.covariances[self.scaled, self.scaled] = values[at] ** -2
        self.variances = self.covariances.diagonal()

    @property
    def deviations(self) -> Array:
        """NaN where a variance is negative."""
        return np.sqrt(np.where(self.variances > 0, self.variances, np.nan))

    def vectors(self, *, about_zero: bool = False) -> Array:
        """T, and the columns of C for the constant and the factors. `about_zero` adds the products of the means."""
        items = self.entries.items
        products = self.means[:, None] * self.means[items:] if about_zero else 0.0
        return np.concatenate([self.effects, self.covariances[:, items:] + products], axis=1)

    def common_slopes(self, entries: Entries) -> Array:
        """(variables, entries): the derivatives of the diagonal of TΩT'."""
        vectors = self.vectors()
        return np.asarray(vectors[:, entries.row] * vectors[:, entries.partner] * (2 * entries.half))

    def variance_slopes(self, entries: Entries) -> Array:
        """The same, except that an item with a scale has the variance which that gives it."""
        slopes, at = self.common_slopes(entries), np.flatnonzero(entries.kind == SCALE)
        slopes[self.scaled] = 0.0
        slopes[entries.row[at], at] = -2 * self.variances[entries.row[at]] ** 1.5
        return slopes

    def mean_slopes(self, entries: Entries) -> Array:
        sources = self.means[entries.column * entries.is_path] * entries.is_path
        return np.asarray(self.effects[:, entries.row] * sources)
