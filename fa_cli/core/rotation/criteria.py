"""The rotation criteria. Each is a function and a row of `CRITERIA`.

A function takes a stack of loadings with factors as rows (B x m x p) and its parameter. It gives the
values to minimize (B) and their gradients (B x m x p). Values are on the scale of R's GPArotation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fa_cli.core.arrays import Array

Evaluation = tuple[Array, Array]


def inner(left: Array, right: Array) -> Array:
    """The sum of products of each pair of matrices."""
    products: Array = np.vecdot(left.reshape(len(left), -1), right.reshape(len(right), -1))
    return products


def _quartic(loadings: Array, squares: Array, weights: Array) -> Evaluation:
    return inner(squares, weights) / 4, np.multiply(weights, loadings, out=weights)


def orthomax(loadings: Array, gamma: float) -> Evaluation:
    squares = loadings * loadings
    return _quartic(loadings, squares, gamma * squares.mean(axis=2, keepdims=True) - squares)


def crawford_ferguson(loadings: Array, kappa: float) -> Evaluation:
    squares = loadings * loadings
    weights = (1 - kappa) * squares.sum(axis=1, keepdims=True) - squares
    if kappa:
        weights += kappa * squares.sum(axis=2, keepdims=True)
    return _quartic(loadings, squares, weights)


def oblimin(loadings: Array, gamma: float) -> Evaluation:
    squares = loadings * loadings
    weights = squares.sum(axis=1, keepdims=True) - squares
    if gamma:
        weights -= gamma * weights.mean(axis=2, keepdims=True)
    return _quartic(loadings, squares, weights)


def geomin(loadings: Array, delta: float) -> Evaluation:
    squares = loadings * loadings + delta
    means = np.exp(np.log(squares).mean(axis=1, keepdims=True))
    return means.sum(axis=(1, 2)), loadings / squares * (2 / loadings.shape[1] * means)


def bifactor(loadings: Array, _: None) -> Evaluation:
    """Quartimin of every factor but the first (Jennrich and Bentler)."""
    values, gradients = oblimin(loadings[:, 1:], 0.0)
    return 4 * values, np.concatenate([np.zeros_like(loadings[:, :1]), 4 * gradients], axis=1)


def simplimax(loadings: Array, zeros: float) -> Evaluation:
    squares = (loadings * loadings).reshape(len(loadings), -1)
    smallest = np.zeros(squares.shape)
    np.put_along_axis(smallest, squares.argpartition(int(zeros) - 1)[:, : int(zeros)], 2.0, axis=1)
    return inner(squares, smallest) / 2, smallest.reshape(loadings.shape) * loadings


def target(loadings: Array, wanted: Array) -> Evaluation:
    misses = np.nan_to_num(loadings - wanted.T)
    return inner(misses, misses), 2 * misses


def lp(loadings: Array, power: float, smoothing: float = 0.0) -> Evaluation:
    squares = loadings * loadings + max(smoothing, 1e-300)
    terms = squares ** (power / 2)
    return terms.sum(axis=(1, 2)), power * terms / squares * loadings


@dataclass(frozen=True)
class Parameter:
    """The one number that a criterion takes."""

    name: str
    default: float | None
    """None for the number of variables."""
    allowed: str
    allows: Callable[[float, int, int], bool]
    """Given a value, p and m."""


@dataclass(frozen=True)
class Criterion:
    function: Callable[..., Evaluation]
    kinds: tuple[Literal["orthogonal", "oblique"], ...]
    """The first is the default."""
    degree: float = 4
    """The power of the loadings' size that the value grows with. It sets the scale of the tolerance."""
    parameter: Parameter | None = None
    fixed: Callable[[int, int], float] | None = None
    """The parameter of a named member of a family, given p and m."""
    kaiser: bool = False
    """Whether Kaiser normalization is on by default."""


_KAPPA = Parameter("kappa", 0.0, "from 0 to 1", lambda value, p, m: 0 <= value <= 1)
_GAMMA = Parameter("gamma", 0.0, "of at most 0.8", lambda value, p, m: value <= 0.8)
_DELTA = Parameter("delta", 0.01, "above 0", lambda value, p, m: value > 0)
_ZEROS = Parameter("zeros", None, "that is whole, from 1 to p(m - 1)", lambda k, p, m: k % 1 == 0 < k <= p * (m - 1))
_POWER = Parameter("power", 4.0, "above 1 and at most 20", lambda value, p, m: 1 < value <= 20)
_P = Parameter("p", 0.5, "above 0 and at most 1", lambda value, p, m: 0 < value <= 1)

CRITERIA = {
    "varimax": Criterion(orthomax, ("orthogonal",), fixed=lambda p, m: 1, kaiser=True),
    "quartimax": Criterion(orthomax, ("orthogonal",), fixed=lambda p, m: 0),
    "equamax": Criterion(crawford_ferguson, ("orthogonal", "oblique"), fixed=lambda p, m: m / (2 * p)),
    "parsimax": Criterion(crawford_ferguson, ("orthogonal", "oblique"), fixed=lambda p, m: (m - 1) / max(p + m - 2, 1)),
    "cf": Criterion(crawford_ferguson, ("oblique", "orthogonal"), parameter=_KAPPA),
    "oblimin": Criterion(oblimin, ("oblique",), parameter=_GAMMA),
    "quartimin": Criterion(oblimin, ("oblique",), fixed=lambda p, m: 0),
    "promax": Criterion(orthomax, ("oblique",), parameter=_POWER, kaiser=True),
    "geomin": Criterion(geomin, ("oblique", "orthogonal"), 2, _DELTA),
    "bifactor": Criterion(bifactor, ("orthogonal", "oblique")),
    "simplimax": Criterion(simplimax, ("oblique",), 2, _ZEROS),
    "target": Criterion(target, ("oblique", "orthogonal"), 2),
    "l1": Criterion(lp, ("orthogonal", "oblique"), 1, fixed=lambda p, m: 1),
    "lp": Criterion(lp, ("orthogonal", "oblique"), 1, _P),
}


@dataclass(frozen=True, eq=False)
class Rotation:
    """A row of `CRITERIA` with its settings."""

    name: str
    oblique: bool = False
    kaiser: bool = False
    parameter: float | None = None
    target: Array | None = None
    """p x m, with NaN where a loading is free."""

    @property
    def criterion(self) -> Criterion:
        return CRITERIA[self.name]

    def argument(self, variables: int, factors: int) -> Any:
        """What the criterion's function takes beside the loadings."""
        if self.criterion.fixed is not None:
            return self.criterion.fixed(variables, factors)
        if self.criterion.parameter is None:
            return self.target
        default = self.criterion.parameter.default
        return self.parameter if self.parameter is not None else variables if default is None else default
