"""The directions in which a factor model's parameters move Σ = ΛΦΛ' + Ψ, and what is left of a change outside them.

Every derivative of Σ is h(ab' + ba'). For a loading, a is a unit vector and b a column of ΛΦ. For a factor
correlation both are columns of Λ. For a uniqueness both are one unit vector, and h is ½.
So the Jacobian is never formed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fa_cli.core.moments.sampling import on_both_sides
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.workers import chunks

_RIDGE = 1e-8
"""Lets the information be inverted where a rotation, or a factor of two items, leaves Σ as it is."""
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Tangent:
    """Its q parameters are the free loadings row by row, the free factor correlations, and the uniquenesses."""

    loadings: Array
    structure: Array
    free: Array
    """(p, m): which loadings are free."""
    oblique: bool = False

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(self.loadings.shape[1] * self.oblique, 1)

    @cached_property
    def _places(self) -> tuple[Array, Array, Array]:
        """Where each parameter's a and b stand among the columns of [I, ΛΦ, Λ], and its h."""
        (size, factors), (rows, columns) = self.free.shape, np.nonzero(self.free)
        first = np.concatenate([rows, size + factors + self._pairs[0], np.arange(size)])
        second = np.concatenate([size + columns, size + factors + self._pairs[1], np.arange(size)])
        return first, second, np.where(first == second, 0.5, 1.0)

    @property
    def parameters(self) -> int:
        return len(self._places[0])

    def _extended(self, rows: Array) -> Array:
        return np.hstack([rows, rows @ self.structure, rows @ self.loadings])

    def scores(self, weighed: Array) -> Array:
        """(B, q): ½ tr(Y ∂Σ) for each symmetric Y of a stack."""
        count, size = weighed.shape[:2]
        parts = [diagonal(weighed) / 2]
        if self.free.any():
            rows, shape = weighed.reshape(-1, size), (count, *self.free.shape)
            if self.oblique:
                among = self.loadings.T @ (rows @ self.loadings.astype(rows.dtype)).reshape(shape)
                parts.insert(0, among[:, self._pairs[0], self._pairs[1]])
            parts.insert(0, (rows @ self.structure.astype(rows.dtype)).reshape(shape)[:, self.free])
        return np.hstack(parts, dtype=float)

    def row_scores(self, weighed: Array) -> Array:
        """`scores` of zz' for each row z."""
        if not self.free.any():
            return np.asarray(weighed**2 / 2)
        first, second, halves = self._places
        extended = self._extended(weighed)
        return np.asarray(extended[:, first] * extended[:, second] * halves)

    def add_changes(self, steps: Array, stack: Array) -> None:
        """Add to each matrix what one row of `steps` (B, q) does to Σ."""
        (size, factors), count = self.free.shape, int(self.free.sum())
        diagonal(stack)[...] += steps[:, -size:]
        if not count:
            return
        moved = np.zeros((len(steps), size, factors), dtype=stack.dtype)
        moved[:, self.free] = steps[:, :count]
        half = (moved.reshape(-1, factors) @ self.structure.T.astype(stack.dtype)).reshape(stack.shape)
        if self.oblique:
            among = np.zeros((len(steps), factors, factors))
            among[:, self._pairs[0], self._pairs[1]] = steps[:, count:-size]
            half += (self.loadings @ among).astype(stack.dtype) @ self.loadings.T.astype(stack.dtype)
        stack += half
        stack += half.mT

    def information(self, metric: Array) -> Array:
        """(q, q): ½ tr(M ∂Σ M ∂Σ)."""
        if not (self.free.any() or self.oblique):
            return np.asarray(metric**2 / 2)
        first, second, halves = self._places
        products = self._extended(self._extended(metric).T)
        across = products[np.ix_(first, second)]
        own = products[np.ix_(first, first)] * products[np.ix_(second, second)]
        return np.asarray((own + across * across.T) * np.outer(halves, halves))


@dataclass(frozen=True)
class Projection:
    """Takes out of a change X in S what refitting the model absorbs. Its squared length is ½ tr(weigh(X) X)."""

    tangent: Tangent
    weigh: Callable[[Array], Array]
    inverse_information: Array

    @classmethod
    def by_likelihood(cls, tangent: Tangent, metric: Array) -> "Projection":
        """The weights of maximum likelihood, where `metric` is Σ⁻¹ or `without_loadings` of it."""
        return cls(tangent, partial(on_both_sides, metric), _inverse(tangent.information(metric)))

    @classmethod
    def by_weights(cls, tangent: Tangent, weights: Array) -> "Projection":
        """A weight (p, p) for each correlation, with zeros on the diagonal."""
        count, rows = tangent.parameters, []
        for part in chunks(count, max(_CELLS_AT_ONCE // weights.size, 1)):
            steps = np.eye(part.stop - part.start, count, part.start)
            tangent.add_changes(steps, changes := np.zeros((len(steps), *weights.shape)))
            rows.append(tangent.scores(changes * weights))
        return cls(tangent, lambda stack: stack * weights.astype(stack.dtype), _inverse(np.vstack(rows)))

    def __call__(self, changes: Array) -> tuple[Array, Array]:
        """The weighed changes and their residuals. Half the sum of their products is a residual's squared length."""
        weighed, residuals = self.weigh(changes), changes.copy()
        self.tangent.add_changes(-self.tangent.scores(weighed) @ self.inverse_information, residuals)
        return weighed, residuals


def without_loadings(precision: Array, loadings: Array) -> Array:
    """The metric in which no change of Λ has any length. With it, a dense model has only Ψ as parameters."""
    weighted = precision @ loadings
    return np.asarray(precision - weighted @ np.linalg.pinv(loadings.T @ weighted, hermitian=True) @ weighted.T)


def _inverse(information: Array) -> Array:
    sizes = diagonal(information)
    scales = np.where(sizes > 1e-12 * sizes.max(), 1 / np.sqrt(sizes.clip(1e-300)), 0.0)
    scaling = np.outer(scales, scales)
    return np.asarray(np.linalg.inv(information * scaling + _RIDGE * np.eye(len(sizes))) * scaling)
