"""Probabilities of the cells into which thresholds cut a standard bivariate normal.

Both ways of computing them integrate Plackett's identity, that the derivative of the distribution function
in ρ is the density. Pairs of items lie along the last axis of every array.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fa_cli.core.numerics.arrays import Array

FAR = 8.5
"""Stands in for an infinite threshold."""
_STRONG = 0.8
"""Past this correlation, integrate from ρ = ±1 rather than from 0."""
_UNLIKELY = 0.01
"""Do so too when an occupied cell has less than this share of its probability under independence."""


@dataclass(frozen=True)
class Cuts:
    """One item of each pair."""

    thresholds: Array
    """(K - 1, pairs), finite."""
    cumulative: Array
    """(K + 1, pairs): the probability below each edge, from 0 to 1."""

    @classmethod
    def of(cls, thresholds: Array, margins: Array) -> "Cuts":
        """From every item's (..., K - 1) thresholds and (..., K) counts."""
        cumulative = cumulative_shares(margins).reshape(-1, margins.shape[-1] + 1)
        return cls(thresholds.clip(-FAR, FAR).reshape(len(cumulative), -1).T, cumulative.T)

    def __getitem__(self, pairs: Array) -> "Cuts":
        return Cuts(self.thresholds.take(pairs, axis=1), self.cumulative.take(pairs, axis=1))


def cumulative_shares(margins: Array) -> Array:
    """(..., K) counts as the (..., K + 1) shares below each edge."""
    below = np.cumulative_sum(margins, axis=-1, include_initial=True, dtype=float)
    return np.asarray(below / np.maximum(below[..., -1:], 1e-300))


def cell_probabilities(first: Cuts, second: Cuts, rho: Array, occupied: Array) -> Array:
    """(K, K, pairs). Cells that are `occupied` keep their relative accuracy, however small they are."""
    independent = np.diff(first.cumulative, axis=0)[:, None] * np.diff(second.cumulative, axis=0)
    cells: Array = independent + _by_cell(_integral_from_zero(first.thresholds[:, None], second.thresholds, rho))
    unlikely = (occupied & (cells < _UNLIKELY * independent)).any(axis=(0, 1))
    if len(near_perfect := np.flatnonzero(unlikely | (np.abs(rho) > _STRONG))):
        cells[..., near_perfect] = _from_perfect(first[near_perfect], second[near_perfect], rho[near_perfect])
    return cells


def cell_derivatives(first: Cuts, second: Cuts, rho: Array) -> tuple[Array, Array]:
    """The first and second derivatives of `cell_probabilities` in ρ."""
    h, k = first.thresholds[:, None], second.thresholds
    product, squares, rest = h * k, h * h + k * k, 1 - rho**2
    density = np.exp((product * rho - squares / 2) / rest) / (2 * np.pi * np.sqrt(rest))
    curvature = density * (rho / rest + product * ((1 + rho**2) / rest**2) - squares * (rho / rest**2))
    return _by_cell(density), _by_cell(curvature)


def _by_cell(corners: Array) -> Array:
    """Double differences of a function of the thresholds that is zero at ±∞."""
    strips = np.zeros((len(corners) + 1, *corners.shape[1:]))
    strips[:-1] = corners
    strips[1:] -= corners
    cells = np.zeros((len(strips), strips.shape[1] + 1, strips.shape[2]))
    cells[:, :-1] = strips
    cells[:, 1:] -= strips
    return cells


def _integral_from_zero(h: Array, k: Array, rho: Array) -> Array:
    """Φ₂(h, k; ρ) - Φ(h)Φ(k), by Gauss-Legendre quadrature in the angle arcsin ρ."""
    product, half_squares, angle = h * k, (h * h + k * k) / 2, np.arcsin(rho)
    total, term = np.zeros_like(product), np.empty_like(product)
    largest = np.abs(rho).max(initial=0)
    for node, weight in zip(*_rule(4 if largest < 0.3 else 6 if largest < 0.6 else 9), strict=True):
        sine = np.sin(angle * node)
        np.multiply(product, sine, out=term)
        term -= half_squares
        term *= 1 / (1 - sine**2)
        np.exp(term, out=term)
        term *= weight
        total += term
    return np.asarray(total * (angle / (2 * np.pi)))


def _from_perfect(first: Cuts, second: Cuts, rho: Array) -> Array:
    """The cells at ρ = ±1, which are overlaps of intervals, less the integral of the density from ρ to ±1.

    With x² = (1 - |r|)/(1 + |r|), at a corner that is ∫ exp(-(1 + x²)(gap²/x² + sum²)/8) / π(1 + x²) dx.
    It is taken in log x, over just the range where the integrand matters, which depends on the gap.
    """
    sign = np.where(rho < 0, -1.0, 1.0)
    h, k = first.thresholds[:, None], second.thresholds * sign
    gap, total = (h - k) ** 2 / 8, (h + k) ** 2 / 8
    end = np.sqrt((1 - np.abs(rho)) / (1 + np.abs(rho)))
    span = np.log1p(24 * end**2 / (gap + 1e-18)) / 2
    integral = np.zeros_like(span)
    for node, weight in zip(*_rule(24), strict=True):
        x = end * np.exp(-node * span)
        square = x * x
        integral += weight * x / (1 + square) * np.exp(-(1 + square) * (gap / square + total))
    edges = np.where(rho < 0, 1 - second.cumulative, second.cumulative)
    low = np.maximum(first.cumulative[:-1, None], np.minimum(edges[:-1], edges[1:]))
    high = np.minimum(first.cumulative[1:, None], np.maximum(edges[:-1], edges[1:]))
    return np.asarray(np.maximum(high - low, 0) - _by_cell(integral * span * (sign / np.pi)))


@cache
def _rule(size: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(size)
    return (nodes + 1) / 2, weights / 2
