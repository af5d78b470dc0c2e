"""S as the solvers use it: on the correlation scale, shared or stacked, and whole or as a root."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fa_cli.core.arrays import Array, diagonal


@dataclass(frozen=True)
class Correlations:
    values: Array
    """(B, p, p), or for a root (B, rows, p). With B = 1 it serves every problem of a stack."""
    deviations: Array
    """(B, p): what the covariances were divided by."""
    root: bool

    @classmethod
    def of(cls, covariances: Array, *, root: bool) -> Self:
        stack = covariances if covariances.ndim == 3 else covariances[None]
        deviations = np.sqrt(np.einsum("bij,bij->bj", stack, stack) if root else diagonal(stack))
        if (deviations != 1).any():
            stack = stack / deviations[:, None, :]
            if not root:
                stack /= deviations[:, :, None]
        return cls(stack, deviations, root)

    @property
    def log_variances(self) -> Array:
        """What F gains on going back to the covariances."""
        total: Array = 2 * np.log(self.deviations).sum(axis=1)
        return total

    def pick(self, which: Array | slice) -> Self:
        """Those of some problems. `which` is ascending."""
        if len(self.values) == 1 or (not isinstance(which, slice) and len(which) == len(self.values)):
            return self
        return replace(self, values=self.values[which], deviations=self.deviations[which])

    def times(self, rows: Array) -> Array:
        """`rows @ R` for a stack of (k, p) rows."""
        shared = len(self.values) == 1
        # One large product is much faster than a stack of thin ones.
        left, right = (rows.reshape(-1, rows.shape[-1]), self.values[0]) if shared else (rows, self.values)
        product: Array = (left @ right.mT) @ right if self.root else left @ right
        return product.reshape(rows.shape)
