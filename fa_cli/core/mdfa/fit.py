"""Fitting MDFA from S."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.mdfa.loss import loss_and_transport
from fa_cli.core.parallel import SERIAL, Workers


@dataclass(frozen=True)
class MdfaFits:
    loadings: Array
    uniquenesses: Array
    loss: Array
    converged: Array
    iterations: Array


@dataclass(frozen=True)
class MdfaFit:
    loadings: Array
    uniquenesses: Array
    loss: float
    converged: bool
    iterations: int
    starts: int
    starts_at_best: int


def refit_mdfa(
    covariances: Array, loadings: Array, uniquenesses: Array, *, tol: float = 1e-7, max_iter: int = 5000
) -> MdfaFits:
    root = np.linalg.cholesky(covariances)
    count = len(root)
    loadings = np.broadcast_to(loadings, (count, *loadings.shape[-2:]))
    scale = np.sqrt(diagonal(covariances))
    deviations = np.maximum(np.sqrt(uniquenesses), 0.1 * scale)
    for iteration in range(1, max_iter + 1):  # noqa: B007
        loss, transport = loss_and_transport(root, loadings, deviations)
        moved, shrunk = transport @ loadings, diagonal(transport) * deviations
        step = (np.maximum(np.abs(moved - loadings).max(axis=2), np.abs(shrunk - deviations)) / scale).max(axis=1)
        loadings, deviations = moved, shrunk
        if step.max() < tol:
            break
    return MdfaFits(loadings, deviations**2, loss, step < tol, np.full(count, iteration))


def fit_mdfa(
    covariances: Array,
    factors: int,
    *,
    rng: np.random.Generator,
    starts: int | None = None,
    tol: float = 1e-7,
    max_iter: int = 5000,
    workers: Workers = SERIAL,
) -> MdfaFit:
    values, vectors = np.linalg.eigh(covariances)
    loadings = vectors[:, : -factors - 1 : -1] * np.sqrt(values[: -factors - 1 : -1])
    unique = np.abs(diagonal(covariances) - (loadings**2).sum(axis=1))
    fits = refit_mdfa(covariances[None], loadings, unique, tol=tol, max_iter=max_iter)
    return MdfaFit(
        fits.loadings[0],
        fits.uniquenesses[0],
        float(fits.loss[0]),
        bool(fits.converged[0]),
        int(fits.iterations[0]),
        1,
        1,
    )
