"""Penalties on loadings: each is its value, its slope and its one-coordinate minimizer.

A penalty holds one (ρ, γ) for each of B cells. Loadings are stacked B x m x p, and `sizes` are their absolute values.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.stacks import Stack
from fa_cli.core.penalized.model import ones

_TINY = 1e-30


@dataclass(frozen=True)
class Penalty(Stack, ABC):
    rho: Array
    gamma: Array

    @abstractmethod
    def total(self, sizes: Array) -> Array:
        """ΣP for each cell's own loadings."""

    @abstractmethod
    def cross_totals(self, sizes: Array) -> Array:
        """ΣP of each of K solutions under the penalty of every cell, K x B."""

    @abstractmethod
    def slopes(self, sizes: Array) -> Array:
        """The derivative of ΣP in each size, from the right."""

    @abstractmethod
    def minimizer(self, linear: Array, curvature: Array, start: Array) -> Array:
        """Each λ that minimizes curvature·λ²/2 - linear·λ + ΣP. Coupled loadings move in turn, from `start`."""


class Mcp(Penalty):
    """Zhang's MC+: ρa - a²/(2γ) up to a = ργ, and flat beyond. γ = ∞ is the lasso."""

    def total(self, sizes: Array) -> Array:
        capped = np.minimum(_flat(sizes), _knot(self.rho, self.gamma)[:, None])
        return np.asarray(self.rho * _sums(capped) - np.vecdot(capped, capped) / (2 * self.gamma))

    def cross_totals(self, sizes: Array) -> Array:
        sums, squares = _capped_sums(sizes, _knot(self.rho, self.gamma))
        return np.asarray(self.rho * sums - squares / (2 * self.gamma))

    def slopes(self, sizes: Array) -> Array:
        return np.asarray(np.maximum(self.rho[:, None, None] - sizes * (1 / self.gamma)[:, None, None], 0))

    def minimizer(self, linear: Array, curvature: Array, start: Array) -> Array:
        size, threshold = np.abs(linear), self.rho[:, None, None]
        net_curvature = curvature - 1 / self.gamma[:, None, None]
        if net_curvature.min() < _TINY:
            # Where the problem is not convex, only zero and the unshrunk value are candidates.
            threshold = threshold * np.sqrt(np.minimum(curvature * self.gamma[:, None, None], 1))
            net_curvature = np.maximum(net_curvature, _TINY)
        shrunk = size - threshold
        np.maximum(shrunk, 0, out=shrunk)
        shrunk /= net_curvature
        size /= curvature
        return np.asarray(np.copysign(np.minimum(shrunk, size, out=size), linear, out=size))


class Scad(Penalty):
    """Fan and Li's: the slope is ρ up to a = ρ, and falls evenly to zero at a = γρ. γ = ∞ is the lasso."""

    def total(self, sizes: Array) -> Array:
        capped = np.minimum(_flat(sizes), _knot(self.rho, self.gamma)[:, None])
        beyond = np.maximum(capped - self.rho[:, None], 0)
        return np.asarray(self.rho * _sums(capped) - np.vecdot(beyond, beyond) / (2 * (self.gamma - 1)))

    def cross_totals(self, sizes: Array) -> Array:
        sums, squares = _capped_sums(sizes, _knot(self.rho, self.gamma))
        first_sums, first_squares = _capped_sums(sizes, self.rho)
        beyond = squares - first_squares - 2 * self.rho * (sums - first_sums)
        return np.asarray(self.rho * sums - beyond / (2 * (self.gamma - 1)))

    def slopes(self, sizes: Array) -> Array:
        rho = self.rho[:, None, None]
        return np.asarray(np.clip(rho - (sizes - rho) / (self.gamma - 1)[:, None, None], 0, rho))

    def minimizer(self, linear: Array, curvature: Array, start: Array) -> Array:
        size, rho, gamma = np.abs(linear), self.rho[:, None, None], self.gamma[:, None, None]
        fall = 1 / (gamma - 1)
        # Where the middle piece is not convex, the value jumps over it at the point where both sides cost the same.
        span = curvature * np.where(curvature > fall, 1.0, gamma + 1)
        jump = np.where(curvature > fall, 1 + fall, np.where(span > 1, (span + 1) / 2, np.sqrt(span)))
        middle = (size - rho * jump) / np.maximum(curvature - fall, _TINY)
        soft = np.maximum(size - rho, 0) / curvature
        return np.asarray(np.copysign(np.minimum(np.maximum(soft, middle), size / curvature), linear))


class _Mixture(Penalty):
    """ρ(γu + (1 - γ)v/2), where u is linear and v quadratic in any one loading's size."""

    @abstractmethod
    def _parts(self, sizes: Array) -> tuple[Array, Array]:
        """u and v."""

    @property
    def _weights(self) -> tuple[Array, Array]:
        """ργ and ρ(1 - γ), shaped to multiply loadings."""
        return (self.rho * self.gamma)[:, None, None], (self.rho * (1 - self.gamma))[:, None, None]

    def total(self, sizes: Array) -> Array:
        linear, quadratic = self._parts(sizes)
        return np.asarray(self.rho * (self.gamma * linear + (1 - self.gamma) * quadratic / 2))

    def cross_totals(self, sizes: Array) -> Array:
        linear, quadratic = self._parts(sizes)
        return np.asarray(
            np.outer(linear, self.rho * self.gamma) + np.outer(quadratic, self.rho * (1 - self.gamma) / 2)
        )


class ElasticNet(_Mixture):
    """Zou and Hastie's: ρ(γa + (1 - γ)a²/2). γ = 1 is the lasso."""

    def _parts(self, sizes: Array) -> tuple[Array, Array]:
        flat = _flat(sizes)
        return _sums(flat), np.vecdot(flat, flat)

    def slopes(self, sizes: Array) -> Array:
        threshold, ridge = self._weights
        return np.asarray(threshold + ridge * sizes)

    def minimizer(self, linear: Array, curvature: Array, start: Array) -> Array:
        threshold, ridge = self._weights
        return _soft_threshold(linear, threshold, curvature + ridge)


class Prenet(_Mixture):
    """Hirose and Terada's: the elastic net of the product of each pair of loadings in a variable's row."""

    def _parts(self, sizes: Array) -> tuple[Array, Array]:
        later = np.triu(np.ones((sizes.shape[1],) * 2), 1)
        squares = sizes**2
        return np.vecdot(_flat(sizes), _flat(later @ sizes)), np.vecdot(_flat(squares), _flat(later @ squares))

    def slopes(self, sizes: Array) -> Array:
        (threshold, ridge), others = self._weights, 1 - np.eye(sizes.shape[1])
        return np.asarray(threshold * (others @ sizes) + ridge * (others @ sizes**2) * sizes)

    def minimizer(self, linear: Array, curvature: Array, start: Array) -> Array:
        (threshold, ridge), loadings = self._weights, start.copy()
        for k, others in enumerate(1 - np.eye(start.shape[1])):
            own = np.s_[:, k : k + 1]
            net_curvature = curvature[own] + ridge * (others[None] @ loadings**2)
            loadings[own] = _soft_threshold(linear[own], threshold * (others[None] @ np.abs(loadings)), net_curvature)
        return loadings


def _soft_threshold(linear: Array, threshold: Array, curvature: Array) -> Array:
    return np.asarray(np.copysign(np.maximum(np.abs(linear) - threshold, 0) / curvature, linear))


def _sums(rows: Array) -> Array:
    return np.asarray(rows @ ones(rows.shape[1], rows.dtype))


def _flat(stack: Array) -> Array:
    return stack.reshape(len(stack), -1)


def _knot(rho: Array, gamma: Array) -> Array:
    """ργ, the size beyond which a penalty is flat; finite, so that it can be multiplied by zero."""
    return np.asarray(rho * np.minimum(gamma, 1 / _TINY))


def _capped_sums(sizes: Array, caps: Array) -> tuple[Array, Array]:
    """Σ min(a, cap) and Σ min(a, cap)² of K solutions for B caps, each K x B, by one sort of each solution."""
    ordered = np.sort(_flat(sizes), axis=1)
    count, length = ordered.shape
    sums, squares = np.zeros((2, count, length + 1))
    np.cumsum(ordered, axis=1, out=sums[:, 1:])
    np.cumsum(ordered**2, axis=1, out=squares[:, 1:])
    rising = np.argsort(caps)
    sorted_caps = caps[rising]
    below = np.array([row.searchsorted(sorted_caps) for row in ordered])[:, np.argsort(rising)]
    cut = (length - below) * caps
    below += (length + 1) * np.arange(count)[:, None]
    return sums.take(below) + cut, squares.take(below) + cut * caps
