"""The printed factors, any others that the items share, and refits that keep their orientation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fa_cli.core.likelihood import Fits, fit_dense
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal, nearest_orthonormal, to_correlation
from fa_cli.core.solution.heywood import is_heywood
from fa_cli.core.solution.tangent import Tangent

_NUISANCE_DEVIATION = 0.2
"""A nuisance loading that the data hardly determine moves by about this share of its item's error, at most."""


def corner_rotation(loadings: Array, anchors: Array) -> Array:
    """The orthogonal matrices that make the anchors' rows lower triangular, with a positive diagonal."""
    turn, triangle = np.linalg.qr(loadings[..., anchors, :].mT)
    return np.asarray(turn * np.where(diagonal(triangle) < 0, -1.0, 1.0)[..., None, :])


@dataclass(frozen=True)
class Orientation:
    """Uncorrelated factors f with these `loadings` (p, M) become the model's own as `f @ to_printed` (M, M)."""

    loadings: Array
    to_printed: Array
    anchors: Array | None = None
    """The rows of the corner constraint. Without them, refits are Procrustes-rotated."""
    nuisance: int = 0
    """How many of the last factors stand for correlated errors. They get no intervals."""
    confirmatory: bool = False
    """Whether the printed factors are fixed by their zero loadings, and not by a rotation."""

    @classmethod
    def of(
        cls, pattern: Array, turn: Array, shared: Array, anchors: Array | None = None, confirmatory: bool = False
    ) -> Self:
        """From the printed loadings, the (m, m) corner of `to_printed`, and the nuisance factors' loadings (p, k)."""
        to_printed = np.eye(len(turn) + shared.shape[1])
        to_printed[: len(turn), : len(turn)] = turn
        return cls(np.hstack([pattern @ turn.T, shared]), to_printed, anchors, shared.shape[1], confirmatory)

    @property
    def printed(self) -> int:
        return len(self.to_printed) - self.nuisance

    @property
    def pattern(self) -> Array:
        return np.asarray(self.loadings @ np.linalg.inv(self.to_printed).T)

    @property
    def correlations(self) -> Array:
        return np.asarray(self.to_printed.T @ self.to_printed)

    def align(self, refits: Array) -> Array:
        """For uncorrelated loadings (draws, p, M), the matrices that take their scores to the model's factors."""
        own, turns = slice(self.printed), np.tile(np.eye(len(self.to_printed)), (len(refits), 1, 1))
        if self.anchors is not None:
            turns[:, own, own] = corner_rotation(refits[..., own], self.anchors)
        else:
            turns[:, own, own] = nearest_orthonormal(refits[..., own].mT @ self.loadings[:, own])
        return turns @ self.to_printed


@dataclass(frozen=True)
class Refitter:
    """Fits a model to matrices near its own, each from about so many `rows`."""

    orientation: Orientation
    uniquenesses: Array
    rows: int

    def __call__(self, data: Covariances, tol: float) -> tuple[Fits, Array, Array]:
        """Fits with uncorrelated factors, each one's `to_printed`, and whether it is a Heywood case."""
        model, loadings = self.orientation, self.orientation.loadings
        if model.nuisance or model.confirmatory:
            fits, to_printed = self._one_step(data.matrix)
        else:
            # Each variable starts with the share of unique variance that it has in the fit.
            shares = self.uniquenesses / (self.uniquenesses + (loadings**2).sum(axis=1))
            fits = fit_dense(data, model.printed, shares * data.variances, loadings=loadings, tol=tol)
        errors = fits.uniquenesses + (fits.loadings[..., model.printed :] ** 2).sum(axis=-1)
        floored = np.asarray(is_heywood(errors, data.variances).any(axis=1))
        return fits, to_printed if model.confirmatory else model.align(fits.loadings), floored

    @cached_property
    def _linearized(self) -> tuple[Tangent, Array, Array]:
        """The model's tangent, Σ⁻¹, and the inverse of the information with a ridge."""
        model, pattern = self.orientation, self.orientation.pattern
        nuisance = np.arange(pattern.shape[1]) >= model.printed
        free = (np.abs(pattern) > 1e-10 * np.abs(pattern).max(axis=1, keepdims=True)) | ~(nuisance | model.confirmatory)
        tangent = Tangent(pattern, pattern @ model.correlations, free, model.confirmatory)
        precision = np.linalg.inv(model.loadings @ model.loadings.T + np.diag(self.uniquenesses))
        information = tangent.information(precision)
        on_loadings = (nuisance / (self.rows * _NUISANCE_DEVIATION**2 * self.uniquenesses[:, None]))[free]
        # Factors that the model leaves uncorrelated stay so.
        pairs = model.correlations[np.triu_indices(len(nuisance) * model.confirmatory, 1)]
        ridge = np.concatenate(
            [on_loadings, np.where(np.abs(pairs) < 1e-10, 1e9, 1 / self.rows), 0 * self.uniquenesses]
        )
        return tangent, precision, np.linalg.inv(information + np.diag(ridge + 1e-7 * diagonal(information) + 1e-12))

    def _one_step(self, matrices: Array) -> tuple[Fits, Array]:
        """One step of Fisher scoring, which has the sampling error of a full fit and cannot wander off."""
        (tangent, precision, inverse), count = self._linearized, len(matrices)
        steps = tangent.scores(precision @ matrices @ precision - precision) @ inverse
        on_loadings, on_pairs, on_errors = np.hsplit(steps, [tangent.free.sum(), -len(precision)])
        patterns, correlations = (np.tile(a, (count, 1, 1)) for a in (tangent.loadings, self.orientation.correlations))
        patterns[:, tangent.free] += on_loadings
        if on_pairs.size:
            correlations[:, *np.triu_indices(correlations.shape[1], 1)] += on_pairs
            values, vectors = np.linalg.eigh(correlations, "U")
            correlations = to_correlation((vectors * values.clip(1e-3)[:, None]) @ vectors.mT)
        roots, done = np.linalg.cholesky(correlations), np.ones(count, dtype=bool)
        uniquenesses = np.maximum(self.uniquenesses + on_errors, self.uniquenesses / 10)
        return Fits.uncorrelated(patterns @ roots, uniquenesses, np.zeros(count), done, 1 * done), roots.mT
