"""What every response model provides. Families, critical values and tables are built on this alone.

An interval is estimate - c·below to estimate + c·above, and c is calibrated on draws of the errors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fa_cli.core.numerics.arrays import Array


@dataclass(frozen=True)
class Spread:
    """The scale of each unit's error. Arrays are (..., units or 1, factors).

    Errors of different units are independent, except through fitted means: with Q the orthonormal `basis` of
    the covariates, those add `shared`·Q_i·Q_j to the covariance of units i and j. A basis of one row
    stands for rows that are all alike.
    """

    below: Array
    above: Array
    """The same array as `below` where intervals are symmetric."""
    shared: Array | None = None
    basis: Array | None = None
    centring: Array | None = None
    """The variance that each unit gains from the origin's being an estimate. It cancels in a difference."""

    @cached_property
    def squares(self) -> tuple[Array, Array]:
        """Of `below` and `above`, as (..., factors, units or 1). Draws often have the same spread as the fit."""
        below, above = (np.ascontiguousarray(scale.mT) ** 2 for scale in (self.below, self.above))
        return below, above

    def of_units(self) -> tuple[Array, Array]:
        """The whole scale of each unit, downwards and upwards."""
        fitted = self.centring
        if self.shared is not None and self.basis is not None:
            fitted = self.shared * (self.basis**2).sum(axis=1)[:, None] + (0 if fitted is None else fitted)
        if fitted is None:
            return self.below, self.above
        below = np.sqrt(self.below**2 + fitted)
        return below, below if self.above is self.below else np.sqrt(self.above**2 + fitted)


@dataclass(frozen=True)
class LinearFits:
    """A stack of fits of the linear model."""

    loadings: Array
    """Of M uncorrelated factors, which `to_printed` (M, m) takes to the printed ones."""
    to_printed: Array
    uniquenesses: Array
    weights: Array
    """Of the regression scores."""
    error_covariances: Array
    """Of the errors in a unit's scores, were β known."""
    floored: Array
    failed: Array


@dataclass(frozen=True)
class Draws:
    """Simulated data sets, each analysed as the real one was."""

    errors: Array
    """Estimate less truth, of shape (draws, units, factors), in the printed orientation."""
    spread: Spread
    """Each draw's own."""
    floored: Array
    """Whether each refit had a uniqueness on the floor."""
    failed: Array
    """Whether each refit failed to converge. Its errors still count, and any that is not finite counts as a miss."""
    truth: Array | None = None
    """The true factors, shaped as `errors`. They tell which unit was the best."""
    fits: LinearFits | None = None
    mean_errors: Array | None = None
    """Q'X(estimate of β - β), (draws, covariates, variables). With `fits`, it serves targets that involve β."""


Sampler = Callable[[np.random.Generator, int], Draws]
"""Makes that many draws. It is called from several threads at once."""


@dataclass(frozen=True, kw_only=True)
class Response:
    """A fitted response model."""

    estimates: Array
    """Units by factors, in the printed orientation."""
    standard_errors: Array
    spread: Spread
    single_limits: Callable[[float], tuple[Array, Array]] | None = None
    """One-at-a-time lower and upper limits at a level, where they are not estimate ± z·se."""
    bootstrap: Sampler
    monte_carlo: Sampler
    """Draws with the parameters held fixed."""
    cells_per_draw: int
    """About how many numbers a draw holds at once, which decides how many are made together."""
    default_draws: int = 1000
