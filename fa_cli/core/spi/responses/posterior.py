"""Each row's posterior of each factor, far into its tails, without integrating over the other factors.

The posterior is log-concave. From its mode, each factor is walked outwards with the others kept at their best. Where
the log density has fallen by r²/2, the share of the marginal that lies below is Φ(r + log(q/r)/r), with q the slope
there times the root of a ratio of determinants (the tail formula of DiCiccio and Martin). The cost grows as m³, where
that of a quadrature grows exponentially. Rows lie along the last axis, so that every step is one pass over them all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.iteration import StackLoop
from fa_cli.core.spi.responses.items import Answers, ItemLikelihood

_SPACING = 0.8
DEVIATES = (np.arange(16) - 7.5) * _SPACING
"""The normal deviates at which quantiles are held. Zero is left out, because the formula is 0/0 there."""
_MOST_STEPS = 60
_MODE_TOLERANCE = 1e-6
_ROOT_TOLERANCE = 0.1
"""A last correction along the tangent leaves an error of about the square of this."""


class _Point(NamedTuple):
    """The log posterior about a point in each row."""

    value: Array
    gradient: Array
    log_determinant: Array
    """Of the information."""
    newton_step: Array
    column: Array
    """Of the inverse of the information: that of the factor which is walked."""


@dataclass(frozen=True)
class Posterior:
    likelihood: ItemLikelihood
    precision: Array
    """Of the factors' normal prior."""
    printed: int | None = None
    """Only so many factors, the first, get quantiles."""

    def marginals(self, answers: Answers, deviate: float) -> tuple[Array, Array]:
        """Each row's quantiles at `DEVIATES`, (rows, factors, deviates), and the derivatives of those at
        ∓`nearest_deviate(deviate)` in the items' parameters, (parameters, 2, rows, factors).
        """
        mode = self._mode(answers)
        size, rows = mode[: self.printed].shape
        # One walk for each side, row and factor.
        side, row, factor = np.indices((2, rows, size)).reshape(3, -1)
        walk = _Walk(self, answers[row], mode[:, row], factor, 2.0 * side - 1)
        roots = DEVIATES[DEVIATES > 0]
        positions, corrections = np.empty((2, len(roots), len(row)))
        for step, root in enumerate(roots):
            positions[step], corrections[step] = walk.advance(root)
            if root == nearest_deviate(deviate):
                # A quantile lies at a fixed fall in log density from the mode, which is differentiated implicitly.
                at_mode = self.likelihood.by_parameters(answers, mode)[:, None, :, None]
                at_end = self.likelihood.by_parameters(answers[row], walk.factors).reshape(-1, 2, rows, size)
                movement = (at_mode - at_end) / walk.slope.reshape(2, rows, size).astype(np.float32)
        positions, corrections = _both_sides(positions, rows), _both_sides(corrections, rows)
        deviates = np.broadcast_to(DEVIATES[:, None, None], (len(DEVIATES), rows, size))
        # Solves z = r + correction(r), whose last term changes slowly.
        solved = deviates - interpolated(corrections, deviates - interpolated(corrections, deviates))
        solved.sort(axis=0)
        return np.ascontiguousarray(np.moveaxis(interpolated(positions, solved), 0, -1)), movement

    def at(self, answers: Answers, factors: Array, walked: Array | int = 0) -> _Point:
        value, gradient, information = self.likelihood.at(answers, factors)
        shrinkage = self.precision @ factors
        information += self.precision[:, :, None]
        gradient -= shrinkage
        sides = np.stack(np.broadcast_arrays(gradient, np.arange(len(factors))[:, None] == walked))
        log_determinant = _solve(information, sides)
        return _Point(value - 0.5 * (shrinkage * factors).sum(axis=0), gradient, log_determinant, *sides)

    def _mode(self, answers: Answers) -> Array:
        mode = np.zeros((len(self.precision), answers.codes.shape[1]))
        loop = StackLoop(mode.shape[1], _MOST_STEPS)
        for _ in loop:
            point = self.at(answers[loop.live], mode[:, loop.live])
            step = point.newton_step
            mode[:, loop.live] += step
            loop.retire(~((step * point.gradient).sum(axis=0) > _MODE_TOLERANCE))
        return mode


def _solve(matrices: Array, sides: Array) -> Array:
    """Solve (m, m, B) for the `sides` (k, m, B) by Cholesky's method, all in place. Gives the log determinants."""
    for k in range(len(matrices)):
        for rest in (sides, matrices[k:]):
            rest[:, k] -= np.einsum("ijb,jb->ib", rest[:, :k], matrices[k, :k])
        matrices[k:, k] /= np.sqrt(matrices[k, k])
        sides[:, k] /= matrices[k, k]
    for k in reversed(range(len(matrices))):
        sides[:, k] -= np.einsum("ijb,jb->ib", sides[:, k + 1 :], matrices[k + 1 :, k])
        sides[:, k] /= matrices[k, k]
    return np.asarray(2 * np.log(matrices.diagonal()).sum(axis=1))


class _Walk:
    """Paths out from the modes. Along each, one factor moves to one side and the others follow at their best."""

    def __init__(self, posterior: Posterior, answers: Answers, start: Array, factor: Array, side: Array) -> None:
        self._posterior, self._answers, self._factor, self._side = posterior, answers, factor, side
        self.factors, self._top = start, posterior.at(answers, start, factor)
        self._variance = self._top.column[factor, np.arange(len(side))]
        self._direction = self._top.column / self._variance
        self.slope, self._fall, self._log_ratio = np.zeros((3, len(side)))

    def advance(self, root: float) -> tuple[Array, Array]:
        """Go to where the log density has fallen by root²/2. Gives the factor there, and log(q/r)/r."""
        paths, loop = np.arange(len(self.slope)), StackLoop(len(self.slope), _MOST_STEPS)
        for iteration in loop:
            # While every path is live, a slice saves copying them.
            loop.retire(~self._step(slice(None) if iteration == 1 else loop.live, root))
        reached, steepness = np.sqrt(2 * self._fall), np.abs(self.slope)
        position = self.factors[self._factor, paths] + self._side * (root - reached) * reached / steepness
        return position, self._side * (np.log(steepness / reached) + 0.5 * self._log_ratio) / reached

    def _step(self, active: Array | slice, root: float) -> Array:
        """Move to where each path's parabola has the wanted fall, and say which are not yet near enough."""
        side, factor = self._side[active], self._factor[active]
        steepness, wanted = -side * self.slope[active], root**2 / 2 - self._fall[active]
        further = np.sqrt(np.maximum(steepness**2 + 2 * wanted / self._variance[active], 0.0))
        factors = self.factors[:, active] + self._direction[:, active] * (side * 2 * wanted / (steepness + further))
        point = self._posterior.at(self._answers[active], factors, factor)
        paths = np.arange(len(side))
        column, step = point.column, point.newton_step
        variance, own_step = column[factor, paths], step[factor, paths]
        direction = column / variance
        # The part of Newton's step that leaves the walked factor where it is.
        others = step - direction * own_step
        gain = 0.5 * (others * point.gradient).sum(axis=0)
        fall = np.maximum(self._top.value[active] - point.value - gain, 1e-12)
        self.factors[:, active], self._direction[:, active] = factors + others, direction
        self.slope[active], self._variance[active], self._fall[active] = own_step / variance, variance, fall
        self._log_ratio[active] = point.log_determinant + np.log(variance) - self._top.log_determinant[active]
        return np.asarray((np.abs(np.sqrt(2 * fall) - root) > _ROOT_TOLERANCE) | (gain > 0.1 * _ROOT_TOLERANCE))


def nearest_deviate(deviate: float) -> float:
    """The nearest of `DEVIATES`."""
    return float(DEVIATES[np.abs(DEVIATES - deviate).argmin()])


def interpolated(table: Array, deviates: Array) -> Array:
    """A table (rows, factors, `DEVIATES`) read at deviates (..., rows, factors), and extended in straight lines."""
    position = deviates * (1 / _SPACING)
    position -= float(DEVIATES[0] / _SPACING)
    node = np.floor(position).clip(0, len(DEVIATES) - 2)
    position -= node
    index = node.astype(np.intp)
    index += np.arange(0, table.size, len(DEVIATES)).reshape(table.shape[:-1])
    flat = table.ravel()
    start, values = flat.take(index, mode="clip"), flat[1:].take(index, mode="clip")
    values -= start
    values *= position
    values += start
    return np.asarray(values)


def _both_sides(walks: Array, rows: int) -> Array:
    """Steps by walks, rearranged as (rows, factors, `DEVIATES`)."""
    down, up = np.moveaxis(walks.reshape(len(walks), 2, rows, -1), 0, -1)
    return np.ascontiguousarray(np.concatenate([down[..., ::-1], up], axis=-1))
