"""Taking a stack of models, each under its own penalty, down to stationary points."""

from dataclasses import dataclass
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
_ROUNDING = 1e-12
"""The rounding error of the objective, for each variable."""
_LEAST_RELAXATION = 0.02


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
    tol: float,
    max_iter: int,
    to_beat: Array | None = None,
    least_gain: float = 0.0,
) -> Solutions:
    """EM with Nesterov's momentum, until no stationarity condition of a model is violated by more than `tol`.

    With `to_beat` (B,), a model also stops once its objective falls too slowly to get below its entry there, or has
    less than `least_gain` left to fall.
    """
    count = len(models)
    found = Solutions.unfitted(count, models.factors, models.variables)
    results = (found.models, found.discrepancy, found.objective, found.gradient)
    loop = StackLoop(count, max_iter, first=0, results=results)
    momentum, relaxation = Momentum(models.parameters, np.zeros(count), delay=1, offset=2), np.ones(count)
    last_step, last_objective, checked = np.zeros_like(models.parameters), *np.full((2, count), np.inf)
    for iteration in loop:
        at, sizes = expectation(spec, models), np.abs(models.loadings)
        objective = at.discrepancy + 2 * penalty.total(sizes)
        if iteration % _CHECK_EVERY == 0 or iteration == max_iter:
            gradient = _violation(spec, models, at, penalty.slopes(sizes))
            to_come = _GAINS_TO_COME * np.abs(checked - objective)
            futile = None if to_beat is None else (objective - to_come > to_beat[loop.live]) | (to_come < least_gain)
            loop.retire(gradient <= tol, futile, results=(models, at.discrepancy, objective, gradient))
            if loop.finished:
                break
            penalty, models, at, objective, momentum = loop.remaining(penalty, models, at, objective, momentum)
            relaxation, last_step, last_objective = loop.remaining(relaxation, last_step, last_objective)
            spec, checked = Specification(*loop.remaining(spec.correlations), spec.oblique), objective
        stepped = em_step(spec, penalty, models, at, relaxation)
        step, rose = stepped.parameters - models.parameters, objective > last_objective + _ROUNDING * models.variables
        # Steps are too long if the objective rose with no momentum to blame, or if they oscillate without dying down.
        too_long = (rose & (momentum.age < 2)) | (np.vecdot(step, last_step) < -0.8 * np.vecdot(last_step, last_step))
        relaxation = np.minimum(np.maximum(relaxation * np.where(too_long, 0.7, 1.03), _LEAST_RELAXATION), 1)
        models = _extrapolated(spec, stepped, momentum.push(stepped.parameters, step, restart=rose))
        last_step, last_objective = step, objective
    found.iterations[...] = loop.iterations
    return found


def _extrapolated(spec: Specification, models: Models, move: Array) -> Models:
    """`models` plus `move`, which is overwritten. Zeros stay zero, so that every iterate is a sparse model."""
    move *= models.parameters != 0
    move += models.parameters
    ahead = Models(move, models.factors)
    ahead.uniquenesses[...] = floored(ahead.uniquenesses, models.uniquenesses)
    if spec.oblique:
        ahead.roots /= np.sqrt(np.vecdot(ahead.roots, ahead.roots))[:, :, None]
    return ahead


def _violation(spec: Specification, models: Models, at: Expectation, slopes: Array) -> Array:
    """The largest entry of the objective's least subgradient, in Λ, in Ψ above its floor, and in W."""
    signs = np.sign(models.loadings)
    signs *= slopes
    excess = np.abs(at.residuals / models.uniquenesses[:, None] - signs)
    excess -= slopes - np.abs(signs)
    in_uniquenesses = np.maximum(at.uniqueness_gap / models.uniquenesses**2, UNIQUENESS_FLOOR - models.uniquenesses)
    largest: Array = np.maximum(2 * excess.reshape(len(models), -1).max(axis=1), np.abs(in_uniquenesses).max(axis=1))
    if spec.oblique:
        tangent = at.correlation_score @ models.roots
        tangent -= np.vecdot(tangent, models.roots)[:, :, None] * models.roots
        largest = np.maximum(largest, 2 * np.abs(tangent).max(axis=(1, 2)))
    return largest
