"""Stacks of factor models for one correlation matrix, and their likelihood with no p x p inverse.

Loadings are held as Λ' (B x m x p), so that one factor's loadings lie together and one product with S serves a stack.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fa_cli.core.likelihood.standardized import Standardized
from fa_cli.core.numerics.arrays import Array, swept

_LEAST_STARTING_UNIQUENESS = 0.05
_FEWEST_SWEPT = 80
"""Smaller stacks are inverted faster by LAPACK, one matrix at a time."""
_MOST_SWEPT_FACTORS = 16


# Making these anew would be a tenth of a small step, so they are cached, and must never be written to.
identity: Callable[[int, np.dtype[Any]], Array] = cache(np.identity)
ones: Callable[[int, np.dtype[Any]], Array] = cache(np.ones)
"""A product with these is several times faster than `sum` over short rows."""


@dataclass(frozen=True)
class Specification:
    """What all cells have in common: the correlations to fit, and whether the factors may correlate."""

    correlations: Standardized
    oblique: bool

    def __getitem__(self, which: Array) -> Self:
        return type(self)(self.correlations[which], self.oblique)

    @cached_property
    def single(self) -> Self:
        """In single precision."""
        return type(self)(replace(self.correlations, values=self.correlations.values.astype(np.float32)), self.oblique)


class Models:
    """B models, each one row of `parameters`. The named parts are views of it."""

    def __init__(self, parameters: Array, factors: int) -> None:
        self.parameters, self.factors = parameters, factors
        self.variables = variables = (parameters.shape[1] - factors**2) // (factors + 1)
        self.loadings = parameters[:, : factors * variables].reshape(len(parameters), factors, variables)
        self.uniquenesses = parameters[:, factors * variables : -(factors**2)]
        self.roots = parameters[:, -(factors**2) :].reshape(len(parameters), factors, factors)
        """W, with rows of unit length and Φ = WW'. A strong lasso makes Φ singular, which is no boundary for W."""

    @classmethod
    def blank(cls, count: int, factors: int, variables: int) -> Self:
        return cls(np.empty((count, (factors + 1) * variables + factors**2)), factors)

    @classmethod
    def of(cls, loadings: Array, uniquenesses: Array, roots: Array | None = None) -> Self:
        """The uniquenesses and roots may be the same for all. With no roots, the factors are uncorrelated."""
        models = cls.blank(*loadings.shape)
        models.loadings[...], models.uniquenesses[...] = loadings, uniquenesses
        models.roots[...] = np.eye(models.factors) if roots is None else roots
        return models

    @classmethod
    def completed(cls, loadings: Array, roots: Array | None = None) -> Self:
        """A start, with the uniquenesses that bring each variance to one, but none so small that EM would stall."""
        common = loadings if roots is None else roots.mT @ loadings
        return cls.of(loadings, np.maximum(1 - (common**2).sum(axis=1), _LEAST_STARTING_UNIQUENESS), roots)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.parameters for part in parts]), parts[0].factors)

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(self.parameters[which], self.factors)

    def __setitem__(self, which: Array | slice, other: Self) -> None:
        self.parameters[which] = other.parameters

    @property
    def factor_correlations(self) -> Array:
        return np.asarray(self.roots @ self.roots.mT)


class Expectation(NamedTuple):
    """The E step at a stack of models: the terms of F, of its gradient and of the M step."""

    information: Array
    """I + W'Λ'Ψ⁻¹ΛW, whose determinant is |Σ|/|Ψ|."""
    unexplained: Array
    """The diagonal of ΨΣ⁻¹S."""
    moments: Array
    """A, the expected second moments of the factors."""
    residuals: Array
    """The expected products of factors and residuals, which are -½ ∂F/∂Λ' Ψ."""
    uniqueness_gap: Array
    """The expected squared residual less Ψ, which is -Ψ² ∂F/∂Ψ."""
    root_score: Array
    """-½ ∂F/∂W."""
    unique_share: Array
    """Ψ_jj (Σ⁻¹)_jj. It is near zero for a variable that all but defines a factor, where EM is very slow."""

    def discrepancy(self, models: Models) -> Array:
        """F = log|Σ| + tr(Σ⁻¹S)."""
        each = np.log(models.uniquenesses) + self.unexplained / models.uniquenesses
        return np.asarray(np.linalg.slogdet(self.information)[1] + each @ ones(models.variables, each.dtype))


def expectation(spec: Specification, models: Models) -> Expectation:
    """By Woodbury's identity, the only inverse is m x m. It is taken for ΛW, whose factors are uncorrelated."""
    roots, uniquenesses, unit = models.roots, models.uniquenesses, identity(models.factors, models.parameters.dtype)
    loadings = roots.mT @ models.loadings if spec.oblique else models.loadings
    weighted = loadings / uniquenesses[:, None]
    information = weighted @ loadings.mT + unit
    posterior = _inverse(information)
    regression = posterior @ weighted
    residuals = spec.correlations.times(regression)
    moments = posterior + residuals @ regression.mT
    unexplained = 1 - _column_dots(loadings, residuals)
    residuals -= moments @ loadings
    gap = unexplained - _column_dots(loadings, residuals) - uniquenesses
    if spec.oblique:
        score = models.loadings @ (residuals / uniquenesses[:, None]).mT
        moments, residuals = roots @ moments @ roots.mT, roots @ residuals
    else:
        score = moments - unit
    return Expectation(information, unexplained, moments, residuals, gap, score, 1 - _column_dots(loadings, regression))


def _column_dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("bkj,bkj->bj", left, right))


def _inverse(matrices: Array) -> Array:
    """Of positive definite matrices (B, m, m)."""
    count, size = matrices.shape[:2]
    if count < _FEWEST_SWEPT or size > _MOST_SWEPT_FACTORS:
        return np.linalg.inv(matrices)
    return np.negative(swept(matrices.transpose(1, 2, 0).copy())[0].transpose(2, 0, 1), order="C")
