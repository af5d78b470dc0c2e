"""Maximum likelihood with every loading free."""

import numpy as np

from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.descent import Point, descend
from fa_cli.core.likelihood.covariances import Correlations
from fa_cli.core.likelihood.fits import UNIQUENESS_FLOOR, Fits


def fit_dense(
    covariances: Array, factors: int, uniquenesses: Array, *, root: bool = False, tol: float = 1e-6, max_iter: int = 500
) -> Fits:
    correlations = Correlations.of(covariances, root=root)
    start = np.atleast_2d(uniquenesses) / correlations.deviations**2

    def evaluate(unique: Array, which: Array, _: Array | None) -> Point:
        scale = unique**-0.5
        scaled = correlations.pick(which).values * scale[:, None, :]
        if root:
            values, left = np.linalg.eigh(scaled @ scaled.mT)
            vectors = scaled.mT @ left[:, :, -factors:] / np.sqrt(np.maximum(values[:, None, -factors:], 1e-12))
        else:
            scaled *= scale[:, :, None]
            values, vectors = np.linalg.eigh(scaled)
        top = np.maximum(values[:, : -factors - 1 : -1], 1)
        lead = vectors[:, :, : -factors - 1 : -1] * (top > 1)[:, None, :]
        loadings = lead * np.sqrt(top - 1)[:, None, :]
        value = (np.log(unique) + 1 / unique).sum(axis=1) + (np.log(top) - top + 1).sum(axis=1)
        slope = 1 - 1 / unique + np.vecdot(loadings, loadings)
        curvature = (np.maximum(1 - np.vecdot(lead, lead), 1e-4) / unique) ** 2
        hessian = None
        if not root and unique.shape[1] <= 80:
            hessian = (np.eye(unique.shape[1]) - lead @ lead.mT) * (scaled - lead * top[:, None, :] @ lead.mT)
            rest, others = values[:, None, :-factors], vectors[:, :, :-factors]
            for k in range(factors):
                own = top[:, k, None, None]
                weight = (rest - 1) * (rest + own) / np.minimum(rest - own, -1e-6)
                mixed = others * lead[:, :, k, None]
                hessian += mixed * weight @ mixed.mT
            diagonal(hessian)[...] += np.maximum(-slope, 0)
            hessian /= unique[:, :, None] * unique[:, None, :]
        return Point(value, slope / unique, curvature, loadings / scale[:, :, None], hessian)

    found = descend(evaluate, start, UNIQUENESS_FLOOR, tol=tol, max_iter=max_iter, reach=0.7)
    return Fits(
        found.by_product * correlations.deviations[:, :, None],
        found.parameters * correlations.deviations**2,
        np.tile(np.eye(factors), (len(start), 1, 1)),
        found.value + correlations.log_variances,
        found.converged,
        found.iterations,
    )
