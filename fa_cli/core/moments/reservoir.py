"""A bounded random sample of rows that go by once."""

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array


class Reservoir:
    """Each row draws a number from a fixed stream, and the lowest are kept, however the rows were cut into blocks.

    The number is divided by the row's weight, so that the few heavy rows which decide a variance are not missed
    (Duffield, Lund and Thorup 2007).
    """

    def __init__(self, most: int) -> None:
        self._most, self._rng, self._limit = most, np.random.default_rng(0), np.inf
        self._keys: list[Array] = []
        self._rows: list[Cases] = []

    def add(self, rows: Cases) -> None:
        keys = self._rng.random(len(rows)) / rows.counts
        low = keys < self._limit if self._limit < np.inf else slice(None)
        self._keys.append(keys[low])
        self._rows.append(rows[low])
        if sum(map(len, self._keys)) > 2 * self._most:
            self._limit = self._prune()[-1] if self._most else 0.0

    def rows(self) -> Cases:
        """In random order, so that any first part is a random sample too."""
        is_whole = self._limit == np.inf and sum(map(len, self._keys)) <= self._most
        keys, rows = self._prune(), self._rows[0]
        if rows.weights is None:
            return rows
        chances = np.ones(len(rows)) if is_whole else (rows.weights * keys[-1]).clip(max=1)
        kept = rows if is_whole else Cases(rows.values, rows.weights / chances, rows.clusters, chances**0.5)
        return kept[np.argsort(keys * rows.weights / chances)]

    def _prune(self) -> Array:
        keys = np.concatenate(self._keys)
        order = keys.argsort()[: self._most]
        self._keys, self._rows = [keys[order]], [Cases.joined(self._rows)[order]]
        return self._keys[0]
