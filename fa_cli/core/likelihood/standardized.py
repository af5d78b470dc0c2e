"""S as the solvers use it: a stack, on the scale of correlations, with the way back to the variables' own units."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR


@dataclass(frozen=True)
class Standardized(Covariances):
    """Always a stack. With B = 1 it serves every problem of a stack of starts."""

    deviations: Array = field(kw_only=True)
    """(B, p): what the variables were divided by."""
    floor: float = field(default=UNIQUENESS_FLOOR, kw_only=True)
    """The least uniqueness of a dense fit."""

    @classmethod
    def of(cls, covariances: Covariances, *, one_unit: bool = False, floor: float = UNIQUENESS_FLOOR) -> Self:
        """`one_unit` is for losses that depend on scale: only the mean variance is brought to 1."""
        stack = covariances
        if stack.values.ndim == 2:
            stack = Covariances(stack.values[None], stack.is_root)
        deviations = np.sqrt(stack.variances.mean(axis=1, keepdims=True) if one_unit else stack.variances)
        values = stack.on_both_sides(np.divide, deviations) if np.abs(deviations - 1).max() > 1e-14 else stack.values
        return cls(values, stack.is_root, deviations=deviations, floor=floor)

    @property
    def log_variances(self) -> Array:
        """What F gains on going back to the covariances."""
        return np.asarray(2 * np.log(self.deviations).sum(axis=1))

    def __getitem__(self, which: Array | slice) -> Self:
        """Those of some problems, given by a slice or by ascending positions."""
        if len(self.values) == 1 or (not isinstance(which, slice) and len(which) == len(self.values)):
            return self
        return replace(self, values=self.values[which], deviations=self.deviations[which])

    def rescaled(self, fits: Fits) -> Fits:
        """Fits to the correlations, as fits to the covariances."""
        return replace(
            fits,
            loadings=fits.loadings * self.deviations[:, :, None],
            uniquenesses=fits.uniquenesses * self.deviations**2,
            objective=fits.objective + self.log_variances,
        )
