"""Means and cross-products that can be gathered in chunks and merged without losing digits."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array


@dataclass(frozen=True)
class Moments:
    count: float
    """The rows, or the sum of their weights."""
    means: Array
    scatter: Array
    """Sums of products of deviations from `means`."""

    @classmethod
    def of(cls, rows: Array, weights: Array | None = None) -> "Moments":
        """The moments of complete rows. A constant column gets a scatter of exactly zero."""
        count, width = rows.shape
        if count == 0:
            return cls(0, np.zeros(width), np.zeros((width, width)))
        means, root = centred(rows, weights)
        return cls(count if weights is None else weights.sum(), means, root.T @ root)

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows (Chan, Golub and LeVeque's update)."""
        if self.count == 0 or other.count == 0:
            return other if self.count == 0 else self
        count = self.count + other.count
        gap = other.means - self.means
        between = np.outer(gap, gap) * (self.count * other.count / count)
        return Moments(count, self.means + gap * (other.count / count), self.scatter + other.scatter + between)

    @property
    def covariances(self) -> Array:
        return self.scatter / (self.count - 1)


def centred(rows: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Column means, and deviations from them times the roots of any weights.

    Shifting by the first row keeps a huge mean from costing digits.
    """
    deviations = rows - rows[0]
    shift = deviations.mean(axis=0) if weights is None else weights @ deviations / weights.sum()
    deviations -= shift
    if weights is not None:
        deviations *= np.sqrt(weights)[:, None]
    return rows[0] + shift, deviations
