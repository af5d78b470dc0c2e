"""The distribution of one column, gathered in pieces with flat memory."""

import numpy as np

from fa_cli.core.numerics.arrays import Array

_MOST_VALUES = 20_000


class Distribution:
    """The distinct values, rising, and the weight of each. Of very many, neighbours are merged, but never the ends."""

    def __init__(self) -> None:
        self.values: Array = np.empty(0)
        self.weights: Array = np.empty(0)

    def add(self, column: Array, weights: Array | None) -> None:
        cells = column[present := ~np.isnan(column)]
        cells, own = np.unique(cells, return_counts=True) if weights is None else (cells, weights[present])
        if len(self.values) or weights is not None:
            cells, places = np.unique(np.append(self.values, cells), return_inverse=True)
            own = np.bincount(places, np.append(self.weights, own))
        self.values, self.weights = cells, own
        self.shorten(_MOST_VALUES)

    def shorten(self, most: int) -> None:
        if len(self.values) > most:
            groups = np.floor(self.percentiles / 100 * (most - 2))
            groups[[0, -1]] = -1, most
            starts = np.flatnonzero(np.diff(groups, prepend=-2))
            totals, self.weights = np.add.reduceat([self.values * self.weights, self.weights], starts, axis=1)
            self.values = np.r_[self.values[0], (totals / self.weights)[1:-1], self.values[-1]]

    @property
    def percentiles(self) -> Array:
        """Of each value: the percentage below it, and half of that at it."""
        return np.asarray(100 * (self.weights.cumsum() - self.weights / 2) / self.weights.sum())

    def weight_at(self, value: float) -> float:
        return float(self.weights[self.values == value].sum())

    @property
    def skew(self) -> float:
        shares = self.weights / self.weights.sum()
        deviations = self.values - shares @ self.values
        return float(shares @ deviations**3 / (shares @ deviations**2) ** 1.5)
