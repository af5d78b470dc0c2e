"""The largest studentized difference among n units, without visiting n² pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.iteration import StackLoop
from fa_cli.core.spi.predictions import Spread

_UNITS_FOR_CENTRE = 1000
"""Any centre gives the same differences. One near the mean only makes the search stop sooner."""


@dataclass(frozen=True)
class Scales:
    """A `Spread` on one factor, as variances of shape (draws, units or 1).

    Unit i less unit j may be overrated on a scale whose square is below_i + above_j + shared·|Q_i - Q_j|².
    """

    below: Array
    above: Array
    shared: Array
    basis: Array | None
    """None where it is the same for every unit, and so cancels."""

    @classmethod
    def of(cls, spread: Spread, factor: int, sign: float = 1.0, draws: int = 1) -> Self:
        def stacked(values: Array) -> Array:
            return np.atleast_2d(values) if draws == 1 else np.broadcast_to(values, (draws, values.shape[-1]))

        shared = np.zeros(1) if spread.shared is None else spread.shared[..., factor]
        basis = None if spread.basis is None or len(spread.basis) == 1 else spread.basis
        below, above = (stacked(squares[..., factor, :]) for squares in spread.squares)
        scales = cls(below, above, stacked(shared), basis)
        return scales if sign > 0 else scales.turned()

    def turned(self) -> Self:
        """For the factor with its sign changed."""
        return type(self)(self.above, self.below, self.shared, self.basis)

    def __getitem__(self, draws: Array) -> Self:
        return type(self)(self.below[draws], self.above[draws], self.shared[draws], self.basis)

    @property
    def alike(self) -> bool:
        """Whether every pair has the same scale."""
        return self.basis is None and self.below.shape[1] == self.above.shape[1] == 1

    def excess_over(self, errors: Array, unit: Array) -> Array:
        """In each draw, the largest studentized error of a unit less that draw's `unit`. At least 0."""
        draws = np.arange(len(errors))
        variances = self.below + np.broadcast_to(self.above, errors.shape)[draws, unit, None]
        if self.basis is not None:
            leverages = np.vecdot(self.basis, self.basis)
            distances = leverages + leverages[unit, None] - 2 * self.basis[unit] @ self.basis.T
            variances = variances + self.shared * distances
        return np.asarray(((errors - errors[draws, unit, None]) / np.sqrt(variances)).max(axis=1))

    def between(self, first: Array, second: Array) -> Array:
        """For a single fit, the scale on which each unit of `first` less that of `second` may be overrated."""
        # Clipping lets a scale that all units share be indexed as if each had its own.
        variances = self.below[0].take(first, mode="clip") + self.above[0].take(second, mode="clip")
        if self.basis is not None:
            gaps = self.basis[first] - self.basis[second]
            variances = variances + self.shared[0] * np.vecdot(gaps, gaps)
        return np.asarray(np.sqrt(variances))


def largest_difference(errors: Array, scales: Scales, least: Array | float = 0.0) -> Array:
    """In each draw of `errors` (draws, units), the largest studentized error of one unit less another.

    By Cauchy and Schwarz a pair's statistic is at most the hypotenuse of its two units' own. So the most extreme
    units are compared with all others and removed, until no remaining pair can exceed the largest so far.
    A value under `least` is not looked for.
    """
    if scales.alike:
        return np.asarray(np.ptp(errors, axis=1) / np.sqrt(scales.below + scales.above)[:, 0])
    errors = errors - errors[:, :_UNITS_FOR_CENTRE].mean(axis=1, keepdims=True)
    over, under = errors / np.sqrt(scales.below), -errors / np.sqrt(scales.above)
    largest = np.zeros(len(errors)) + least
    if (np.hypot(over.max(axis=1), under.max(axis=1)) <= largest).all():
        return largest
    loop = StackLoop(len(errors), max_iter=errors.shape[1])
    for _ in loop:
        rows, active = np.arange(len(errors)), loop.live
        high, low = over.argmax(axis=1), under.argmax(axis=1)
        found = np.maximum(scales.excess_over(errors, low), scales.turned().excess_over(-errors, high))
        largest[active] = np.maximum(largest[active], found)
        over[rows, high] = under[rows, low] = -np.inf
        rest = np.maximum([over.max(axis=1), under.max(axis=1)], 0)
        bound = np.hypot(*rest)
        if scales.below.shape[1] == scales.above.shape[1] == 1:
            # Only covariates tell the pairs' scales apart, so the range of the rest is a tighter bound.
            own = np.array([scales.below[:, 0], scales.above[:, 0]])
            bound = (rest * np.sqrt(own)).sum(axis=0) / np.sqrt(own.sum(axis=0))
        loop.retire(~(bound > largest[active]))
        errors, over, under, scales = loop.remaining(errors, over, under, scales)
    return largest
