"""Screening: which c loadings, in which orientation, come closest to a given p x m matrix A?

It minimizes ‖A - ΛW‖² over Λ with c nonzero entries and over W, which is a rotation or, for correlated factors, has
rows of unit length. For A = X'F/n this is the published loading step with the orientation set free. It needs no p x p
work, so hundreds of starts are affordable.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.iteration import StackLoop
from fa_cli.core.numerics.stacks import Stack

_TINY = 1e-12
_MOST_STEPS, _MOST_OBLIQUE_STEPS = 12, 30
_RELATIVE_TOL = 1e-4
_DAMPING = 0.03


@dataclass(frozen=True)
class Screened(Stack):
    loadings: Array
    mixing: Array
    distance: Array


def largest(sizes: Array, counts: Array) -> Array:
    """A mask of exactly `counts` (B,) cells in each matrix of `sizes`: the largest, and the first among equals."""
    flat = sizes.reshape(len(sizes), sizes.shape[1] * sizes.shape[2])
    cut = np.sort(flat, axis=1)[np.arange(len(flat)), -counts][:, None]
    mask = flat >= cut
    for row in np.flatnonzero(mask.sum(axis=1) > counts):
        tied = np.flatnonzero(flat[row] == cut[row])
        mask[row, tied[counts[row] - mask[row].sum() :]] = False
    return np.reshape(mask, sizes.shape)


def ranks_within(groups: Array, values: Array) -> tuple[Array, Array]:
    """The order by group and then by value, and in that order each one's rank within its group, from 0."""
    order = np.lexsort((values, groups))
    return order, np.arange(len(order)) - np.searchsorted(groups[order], groups[order])


def restricted(values: Array, mask: Array) -> Array:
    """Zero outside `mask` and nonzero inside it, so that the loadings alone tell the pattern."""
    return np.where(mask, np.where(values == 0, _TINY * np.abs(values).max(initial=_TINY), values), 0.0)


def pattern_keys(loadings: Array) -> Array:
    """A 64-bit hash of each pattern of zeros in a stack, whatever the order of its columns."""
    columns = _variable_codes(loadings.shape[1]) @ (loadings != 0)
    return np.asarray((columns * (columns ^ (columns >> 29))).sum(axis=1))


@cache
def _variable_codes(variables: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=variables, dtype=np.uint64)


def inverse(mixing: Array) -> Array:
    """W⁻¹, with a ridge for factors that have merged."""
    return np.asarray(np.linalg.solve(mixing @ mixing.mT + 1e-6 * np.eye(mixing.shape[1]), mixing).mT)


def screen(target: Array, mixing: Array, counts: Array, *, oblique: bool) -> Screened:
    """Approach the `target` A (p, m) from each start W (B, m, m), with its own number of nonzero loadings (B,)."""
    loadings = target @ inverse(mixing)
    found = Screened(np.empty_like(loadings), np.empty_like(mixing), np.full(len(mixing), np.inf))
    loop = StackLoop(len(mixing), _MOST_OBLIQUE_STEPS if oblique else _MOST_STEPS)
    for _ in loop:
        if oblique:
            loadings, mixing = _oblique_step(target, loadings, mixing, counts[loop.live])
            distance = ((target - loadings @ mixing) ** 2).sum(axis=(1, 2))
            turned = mixing
        else:
            loadings, distance, turned = _orthogonal_step(target, mixing, counts[loop.live])
        gain = found.distance[loop.live] - distance
        better = gain > 0
        found[loop.live[better]] = Screened(loadings, mixing, distance)[better]
        loop.retire(~(gain > _RELATIVE_TOL * distance + _TINY * (target**2).sum()))
        loadings, mixing = loop.remaining(loadings, turned)
    return found


def _orthogonal_step(target: Array, mixing: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Keep the largest of AW', and turn W by a damped Newton step in each plane.

    The curvature counts only the zeros. A Procrustes step counts every loading, and so is tiny when zeros are few.
    """
    rotated = target @ mixing.mT
    squares = rotated**2
    mask = largest(squares, counts)
    dropped = rotated * ~mask
    gradient = dropped.mT @ rotated
    curvature = (~mask + _DAMPING).mT @ squares
    half_turn = (gradient - gradient.mT) / (
        2 * (curvature + curvature.mT) + _TINY * squares.sum(axis=(1, 2), keepdims=True)
    )
    turned = 2 * np.linalg.solve(np.eye(mixing.shape[1]) + half_turn, mixing) - mixing
    return restricted(rotated, mask), diagonal(gradient).sum(axis=1), turned


def _oblique_step(target: Array, loadings: Array, mixing: Array, counts: Array) -> tuple[Array, Array]:
    """Keep the loadings that would be largest if each moved alone, sweep towards their least squares values, and
    solve for W. Its rows need no constraint, since the columns of Λ can take up their lengths.
    """
    correlations = mixing @ mixing.mT
    structure = target @ mixing.mT
    mask = largest((loadings + structure - loadings @ correlations) ** 2, counts)
    loadings = loadings * mask
    for k in 2 * list(range(mixing.shape[1])):
        loadings[:, :, k] += mask[:, :, k] * (structure[:, :, k] - np.matvec(loadings, correlations[:, k]))
    # The ridge keeps the row of an empty factor as it was.
    ridge = 1e-6 * (target**2).sum()
    mixing = np.linalg.solve(
        loadings.mT @ loadings + ridge * np.eye(mixing.shape[1]), loadings.mT @ target + ridge * mixing
    )
    lengths = np.linalg.norm(mixing, axis=2, keepdims=True)
    return restricted(loadings * lengths.mT, mask), mixing / lengths
