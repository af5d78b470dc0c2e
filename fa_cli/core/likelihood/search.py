"""The dense fit from several starts."""

import numpy as np

from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.likelihood.dense import fit_dense
from fa_cli.core.likelihood.fits import BestFit
from fa_cli.core.parallel import SERIAL, Workers


def best_dense(
    covariances: Array,
    factors: int,
    *,
    rng: np.random.Generator,
    starts: int | None = None,
    root: bool = False,
    tol: float = 1e-7,
    max_iter: int = 500,
    workers: Workers = SERIAL,
) -> BestFit:
    variances = (covariances**2).sum(axis=0) if root else diagonal(covariances)
    starts = starts or (5 if len(variances) <= 50 else 1)
    shares = rng.uniform(0.1, 0.9, (starts, len(variances)))
    shares[0] = 0.5
    fits = fit_dense(covariances, factors, shares * variances, root=root, tol=tol, max_iter=max_iter)
    at_best = fits.objective <= fits.objective.min() + 1e-7
    best = int(at_best.argmax())
    return BestFit(
        fits.loadings[best],
        fits.uniquenesses[best],
        float(fits.objective[best]),
        bool(fits.converged[best]),
        int(fits.iterations[best]),
        starts,
        int(at_best.sum()),
    )
