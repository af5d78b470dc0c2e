"""Minimizing a stack of smooth functions with lower bounds, by projected Newton or L-BFGS steps.

Every round evaluates one trial point of each unfinished problem. A problem whose trial is rejected shortens
its step while the others move on, so a line search never holds up the stack.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.iteration import StackLoop

_MEMORY = 10
_SUFFICIENT_DECREASE = 1e-4
_ROUNDING = 1e-13
_SHORTEST_STEP = 1e-9
_FLATTEST = 1e-8
_MOST_CURVATURE_CHANGE = 0.3


class Point(NamedTuple):
    """A stack of B functions of k parameters, each evaluated at one point."""

    value: Array
    gradient: Array
    curvature: Array
    """(B, k), positive: roughly the Hessian's diagonal. It scales the steps and the test of convergence."""
    by_product: Array
    """Whatever the caller wants back: at the next evaluation as a warm start, and at the end."""
    hessian: Array | None = None
    """(B, k, k), for Newton steps. Without it the last one serves, and with none at all the steps are L-BFGS's."""


Evaluate = Callable[[Array, Array, Array | None], Point]
"""Takes parameters (b, k), which problems of the stack they belong to, and their last by-products."""
_Memory = list[tuple[Array, Array, Array]]
"""The last few steps, each with its change of gradient and the reciprocal of their inner product."""


class Minima(NamedTuple):
    parameters: Array
    value: Array
    by_product: Array
    converged: Array
    iterations: Array


def descend(
    evaluate: Evaluate,
    start: Array,
    lower: Array | float,
    *,
    tol: float,
    max_iter: int,
    longest_step: float = 1.0,
    guess: Array | None = None,
    noise: float = 0.0,
) -> Minima:
    """Minimize from `start` (B, k) until no free gradient exceeds `tol`, in units of √curvature.

    No step moves a parameter by more than `longest_step` in those units. `guess` stands for the first by-product.
    `noise` is the rounding error of a value that is a small difference of large terms.
    """
    here = np.maximum(start, lower)
    point = evaluate(here, np.arange(len(start)), guess)
    ends = here.copy(), point.value.copy(), point.by_product.copy()
    loop = StackLoop(len(start), max_iter, first=0, results=ends)
    memory: _Memory = []
    length = np.ones(len(start))
    for _ in loop:
        free = (here > lower) | (point.gradient < 0)
        converged = (free * point.gradient**2 / point.curvature).max(axis=1) < tol**2
        loop.retire(converged, length < _SHORTEST_STEP, results=(here, point.value, point.by_product))
        if loop.finished:
            break
        here, free, length, point, memory = loop.remaining(here, free, length, point, memory)
        step = _lbfgs_step(point, free, memory) if point.hessian is None else _newton_step(point, free)
        size = np.sqrt((step**2 * point.curvature).max(axis=1))
        there = np.maximum(here + step * (length * longest_step / np.maximum(size, longest_step))[:, None], lower)
        trial = evaluate(there, loop.live, point.by_product)
        if trial.hessian is None and point.hessian is not None:
            trial = trial._replace(hessian=point.hessian)
        predicted = np.minimum(np.vecdot(there - here, point.gradient), 0)
        slack = _ROUNDING * (np.abs(point.value) + here.shape[1]) + noise
        accepted = trial.value <= point.value + _SUFFICIENT_DECREASE * predicted + slack
        if not accepted.all():
            rejected = ~accepted
            there[rejected] = here[rejected]
            for new, old in zip(trial, point, strict=True):
                if new is not None and old is not None:
                    new[rejected] = old[rejected]
        if point.hessian is None:
            # A step over which the curvature itself changed much says little about the curvature here.
            steady = np.abs(trial.curvature / point.curvature - 1).max(axis=1, keepdims=True) < _MOST_CURVATURE_CHANGE
            memory = _remembered(memory, there - here, (trial.gradient - point.gradient) * (free & steady))
        here, point, length = there, trial, np.where(accepted, 1.0, length / 4)
    return Minima(*ends, loop.converged, loop.iterations)


def _newton_step(point: Point, free: Array) -> Array:
    """Newton's step in the free parameters, with any negative curvature turned positive."""
    assert point.hessian is not None
    unit = free / np.sqrt(point.curvature)
    hessian = point.hessian * unit[:, :, None] * unit[:, None, :]
    diagonal(hessian)[...] += ~free + _FLATTEST
    slope = (point.gradient * unit)[..., None]
    try:
        np.linalg.cholesky(hessian)
        step = np.linalg.solve(hessian, slope)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(hessian)
        step = vectors @ (vectors.mT @ slope / np.maximum(np.abs(values), _FLATTEST)[..., None])
    return np.asarray(-step[..., 0] * unit)


def _remembered(memory: _Memory, moved: Array, change: Array) -> _Memory:
    curvature = np.vecdot(moved, change)
    # A pair without positive curvature gets no weight, which keeps every step downhill.
    usable = curvature > 1e-10 * np.sqrt(np.vecdot(moved, moved) * np.vecdot(change, change))
    return [*memory[1 - _MEMORY :], (moved, change, usable / np.where(usable, curvature, 1.0))]


def _lbfgs_step(point: Point, free: Array, memory: _Memory) -> Array:
    """The two-loop recursion (Nocedal 1980)."""
    step: Array = -point.gradient * free
    shares = []
    for moved, change, weight in reversed(memory):
        shares.append(weight * np.vecdot(moved, step))
        step -= shares[-1][:, None] * change
    step /= point.curvature
    for (moved, change, weight), share in zip(memory, reversed(shares), strict=True):
        step += (share - weight * np.vecdot(change, step))[:, None] * moved
    step *= free
    return step
