"""S, held as itself or as a root, so that data with more variables than rows never form a p x p matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal


@dataclass(frozen=True)
class Covariances:
    values: Array
    """S, (p, p), or a root A of it, (rows, p), with A'A = S. A stack of either has one more axis in front."""
    is_root: bool = False

    @property
    def size(self) -> int:
        """The number of variables."""
        return int(self.values.shape[-1])

    @cached_property
    def matrix(self) -> Array:
        """S itself, formed if need be."""
        return self.values.mT @ self.values if self.is_root else self.values

    @cached_property
    def variances(self) -> Array:
        values = self.values
        return np.asarray(np.einsum("...ij,...ij->...j", values, values) if self.is_root else diagonal(values).copy())

    def scaled(self, scales: Array) -> "Covariances":
        """Those of the variables times `scales`, (p,) or (B, p)."""
        factors = scales[..., None, :] if self.is_root else scales[..., :, None] * scales[..., None, :]
        return Covariances(self.values * factors, self.is_root)

    def of_sums(self, weights: Array) -> Array:
        """W'SW: the covariances of the weighted sums whose weights are the columns of W, (p, k)."""
        product = self.values @ weights
        return np.asarray((product if self.is_root else weights).mT @ product)

    def times(self, rows: Array) -> Array:
        """`rows @ S` for a stack of (k, p) rows. A single S, or a stack of one, serves them all."""
        left, right = rows, self.values
        if right.ndim == 3 and len(right) == 1:
            # One large product is much faster than a stack of thin ones.
            left, right = rows.reshape(-1, rows.shape[-1]), right[0]
        product: Array = (left @ right.mT) @ right if self.is_root else left @ right
        return product.reshape(rows.shape)

    def on_both_sides(self, operation: np.ufunc, scales: Array) -> Array:
        """The values after each variable is multiplied or divided by its scale (B, p), with no p x p temporary."""
        values: Array = operation(self.values, scales[:, None, :])
        return values if self.is_root else np.asarray(operation(values, scales[:, :, None], out=values))
