"""Families of simultaneous intervals. A family's statistic is the smallest c at which all cover, in each draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.differences import Scales, largest_difference
from fa_cli.core.spi.predictions import Draws, Spread

_MOST_CANDIDATES = 300
"""With more units than this whose true values are fixed, the cheaper statistic for all pairs bounds `best`."""


def all_scores(draws: Draws) -> Array:
    """Every unit on every factor."""
    errors, (below, above) = draws.errors, draws.spread.of_units()
    if below.shape[-2] == 1:
        highest, lowest = errors.max(axis=1, keepdims=True), errors.min(axis=1, keepdims=True)
    else:
        highest = lowest = errors
    return np.asarray(np.maximum((highest / below).max(axis=(1, 2)), -(lowest / above).min(axis=(1, 2))))


def swing(fitted: Spread, draws: Draws) -> Array:
    """The largest ratio, either way, of a draw's scale of error to the fit's."""
    if draws.spread is fitted:
        return np.ones(len(draws.errors))
    ratios = (draws.spread.below / fitted.below).mean(axis=-2)
    return np.broadcast_to(np.maximum(ratios, 1 / ratios).max(axis=-1), len(draws.errors))


def on_any_factor(statistic: Callable[..., Array], draws: Draws) -> Array:
    """The largest over the factors, so that the one to rank by may be picked after looking.

    Even ranking by the first factor is a choice made from the data. Of equally strong factors, the first is the one
    whose loadings were overestimated, and whose standard errors are therefore too small.
    """
    largest = np.zeros(len(draws.errors))
    for factor in range(draws.errors.shape[2]):
        largest = np.maximum(largest, statistic(Contrasts(factor), draws, least=largest))
    return largest


@dataclass(frozen=True)
class Contrasts:
    """Differences between units on one factor, which a negative `sign` turns round."""

    factor: int
    sign: float = 1.0

    def all_pairs(self, draws: Draws, least: Array | float = 0.0) -> Array:
        return largest_difference(*self._of(draws), least)

    def against(self, draws: Draws, unit: int, least: Array | float = 0.0) -> Array:
        """Every unit less this one."""
        errors, scales = self._of(draws)
        chosen = np.full(len(errors), unit)
        sides = scales.excess_over(errors, chosen), scales.turned().excess_over(-errors, chosen)
        return np.asarray(np.maximum(np.maximum(*sides), least))

    def best(self, draws: Draws) -> Array:
        """Every unit less the truly best, on one side.

        A predicted score is shrunk, so the best unit tends to be underrated and cannot be treated as a fixed
        control. Where truth is not random, any unit may be the best, and each gets a column.
        """
        errors, scales = self._of(draws)
        count, units = errors.shape
        if draws.truth is not None:
            return scales.excess_over(errors, (self.sign * draws.truth[..., self.factor]).argmax(axis=1))
        if units > _MOST_CANDIDATES:
            return largest_difference(errors, scales)
        return np.column_stack([scales.excess_over(errors, np.full(count, unit)) for unit in range(units)])

    def _of(self, draws: Draws) -> tuple[Array, Scales]:
        errors = draws.errors[..., self.factor]
        return errors if self.sign > 0 else -errors, Scales.of(draws.spread, self.factor, self.sign, len(errors))
