"""A bounded random sample of rows that go by once."""

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array


class Reservoir:
    """Each row draws a number from a fixed stream, and the lowest are kept, however the rows were cut into blocks."""

    def __init__(self, most: int) -> None:
        self._most, self._rng, self._limit = most, np.random.default_rng(0), 1.0
        self._keys: list[Array] = []
        self._rows: list[Cases] = []

    def add(self, rows: Cases) -> None:
        keys = self._rng.random(len(rows))
        low = keys < self._limit
        self._keys.append(keys[low])
        self._rows.append(rows[low])
        if sum(map(len, self._keys)) > 2 * self._most:
            self._limit = self._prune()[-1] if self._most else 0.0

    def rows(self) -> Cases:
        """In random order, so that any first part is a random sample too."""
        self._prune()
        return self._rows[0]

    def _prune(self) -> Array:
        keys = np.concatenate(self._keys)
        order = keys.argsort()[: self._most]
        self._keys, self._rows = [keys[order]], [Cases.joined(self._rows)[order]]
        return self._keys[0]
