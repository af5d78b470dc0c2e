"""Taking a stack of models, each under its own penalty, down to stationary points."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fa_cli.core.likelihood.fits import Fits
from fa_cli.core.numerics.acceleration import Momentum
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.iteration import StackLoop
from fa_cli.core.numerics.stacks import Stack
from fa_cli.core.penalized.model import Expectation, Models, Specification, expectation
from fa_cli.core.penalized.penalties import Penalty
from fa_cli.core.penalized.step import em_step, floored
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR

_CHECK_EVERY = 4
_GAINS_TO_COME = 2
"""An objective is expected to fall by at most this many times what it fell since the last check."""
_ROUNDING = 100
"""The rounding error of the objective for each variable, in units of the last place."""
_LEAST_RELAXATION = 0.02
_FEWEST_IN_SINGLE, _MOST_SINGLE_STEPS, _SINGLE_TOL = 8000, 24, 1e-4


@dataclass(frozen=True)
class Solutions(Stack):
    models: Models
    discrepancy: Array
    objective: Array
    gradient: Array
    """The largest violation of the stationarity conditions."""
    iterations: Array

    @classmethod
    def unfitted(cls, count: int, factors: int, variables: int) -> Self:
        discrepancy, objective, gradient = np.full((3, count), np.inf)
        return cls(Models.blank(count, factors, variables), discrepancy, objective, gradient, np.zeros(count, int))

    def as_fits(self, factors: int, tol: float) -> Fits:
        """With empty factors added up to `factors`. Their correlations mean nothing, and are reported as zero."""
        models, added = self.models, (0, factors - self.models.factors)
        used = np.asarray(models.loadings.any(axis=2))
        correlations = np.pad(models.factor_correlations * (used[:, :, None] & used[:, None]), [(0, 0), added, added])
        diagonal(correlations)[...] = 1.0
        loadings = np.pad(models.loadings.mT, [(0, 0), (0, 0), added])
        return Fits(loadings, models.uniquenesses, correlations, self.objective, self.gradient <= tol, self.iterations)


def descend(
    spec: Specification,
    penalty: Penalty,
    models: Models,
    *,
    tol: Array | float,
    max_iter: int,
    to_beat: Array | None = None,
    least_gain: float = 0.0,
) -> Solutions:
    """EM with Nesterov's momentum, until no stationarity condition of a model is violated by more than its `tol`.

    With `to_beat` (B,), a model also stops once its objective falls too slowly to get below its entry there, or has
    less than `least_gain` left to fall.
    """
    if (
        models.parameters.size < _FEWEST_IN_SINGLE
        or not 0 < max_iter <= _MOST_SINGLE_STEPS
        or np.min(tol) < _SINGLE_TOL
    ):
        return _descend(spec, penalty, models, tol, max_iter, to_beat, least_gain)
    # A short descent of many models is faster in single precision. Its ends are then evaluated in double.
    with np.errstate(all="ignore"):
        rough = _descend(spec.single, penalty, models, 0.9 * tol, max_iter, to_beat, least_gain)
    diverged = ~np.isfinite(rough.objective)
    rough.models[diverged] = models[diverged]
    return replace(_descend(spec, penalty, rough.models, tol, 0, None, 0.0), iterations=rough.iterations)


def _descend(
    spec: Specification,
    penalty: Penalty,
    models: Models,
    tol: Array | float,
    max_iter: int,
    to_beat: Array | None,
    least_gain: float,
) -> Solutions:
    """In the precision of the correlations."""
    count, kind = len(models), spec.correlations.values.dtype
    found, tols = Solutions.unfitted(count, models.factors, models.variables), np.broadcast_to(tol, count)
    loop = StackLoop(
        count, max_iter, first=0, results=(found.models, found.discrepancy, found.objective, found.gradient)
    )
    penalty = type(penalty)(penalty.rho.astype(kind), penalty.gamma.astype(kind))
    models = _feasible(spec, Models(models.parameters.astype(kind), models.factors), models.uniquenesses)
    momentum, relaxation = Momentum(models.parameters, np.zeros(count, kind), offset=1), np.ones(count, kind)
    last_step, checked = np.zeros_like(models.parameters), np.full(count, np.inf)
    for iteration in loop:
        at, rose = expectation(spec, models), False
        if iteration % _CHECK_EVERY == 0 or iteration == max_iter:
            discrepancy, sizes = at.discrepancy(models), np.abs(models.loadings)
            objective = discrepancy + 2 * penalty.total(sizes)
            gradient, gain = _violation(spec, models, at, penalty.slopes(sizes)), checked - objective
            to_come = _GAINS_TO_COME * np.abs(gain)
            futile = None if to_beat is None else (objective - to_come > to_beat[loop.live]) | (to_come < least_gain)
            loop.retire(gradient <= tols[loop.live], futile, results=(models, discrepancy, objective, gradient))
            if loop.finished:
                break
            spec, penalty, models, at, momentum = loop.remaining(spec, penalty, models, at, momentum)
            relaxation, last_step, checked, gain = loop.remaining(relaxation, last_step, objective, gain)
            rose = gain < -_ROUNDING * np.finfo(kind).eps * models.variables
        stepped = em_step(spec, penalty, models, at, relaxation)
        step = stepped.parameters - models.parameters
        # Steps are too long if the objective rose, or if they oscillate without dying down.
        too_long = rose | (np.vecdot(step, last_step) < -0.8 * np.vecdot(last_step, last_step))
        relaxation *= np.where(too_long, 0.7, 1.03)
        relaxation = np.minimum(np.maximum(relaxation, _LEAST_RELAXATION), 1)
        # Zeros stay zero, so that every iterate is a sparse model.
        move = momentum.push(stepped.parameters, step, restart=rose)
        move *= stepped.parameters != 0
        move += stepped.parameters
        models, last_step = _feasible(spec, Models(move, models.factors), stepped.uniquenesses), step
    found.iterations[...] = loop.iterations
    return found


def _feasible(spec: Specification, models: Models, earlier_uniquenesses: Array) -> Models:
    """`models`, changed in place to have uniquenesses above the floor and factors of unit variance."""
    models.uniquenesses[...] = floored(models.uniquenesses, earlier_uniquenesses)
    if spec.oblique:
        models.roots /= np.sqrt(np.vecdot(models.roots, models.roots))[:, :, None]
    return models


def _violation(spec: Specification, models: Models, at: Expectation, slopes: Array) -> Array:
    """The largest entry of the objective's least subgradient, in Λ, in Ψ above its floor, and in W."""
    signs = np.sign(models.loadings)
    signs *= slopes
    excess = np.abs(at.residuals / models.uniquenesses[:, None] - signs)
    excess -= slopes - np.abs(signs)
    in_uniquenesses = np.maximum(at.uniqueness_gap / models.uniquenesses**2, UNIQUENESS_FLOOR - models.uniquenesses)
    largest: Array = np.maximum(2 * excess.reshape(len(models), -1).max(axis=1), np.abs(in_uniquenesses).max(axis=1))
    if spec.oblique:
        tangent = at.root_score - np.vecdot(at.root_score, models.roots)[:, :, None] * models.roots
        largest = np.maximum(largest, 2 * np.abs(tangent).max(axis=(1, 2)))
    return largest
