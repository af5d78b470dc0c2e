"""The normal variables behind ordinal items: their thresholds and correlations, and how covariates move them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.correlations.polychoric import polychoric
from fa_cli.core.moments.correlations.reweighting import reweighted
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import SERIAL, Workers


@dataclass(frozen=True)
class Latent:
    """One estimate or a stack. Each variable has unit variance, given the covariates."""

    correlations: Array
    thresholds: Array
    """Items by one less than the most categories, padded with infinity."""
    effects: Array
    """Items by covariates."""


@dataclass(frozen=True)
class LatentFit:
    codes: Array
    """Rows by items, each from 0 upwards with no category unused, and -1 where a cell is missing."""
    covariates: Array
    """Rows by covariates, with no intercept."""
    estimate: Latent
    reweighted: Callable[[Array], Latent]
    """The estimates under each row of weights (draws, rows)."""


def fit_latent(codes: Array, workers: Workers = SERIAL) -> LatentFit:
    """For `codes` (n, p) with no covariates, where the estimate is the polychoric one."""
    rows, items = codes.shape
    fit = polychoric(codes, int(codes.max()) + 1, workers)

    def under(weights: Array) -> Latent:
        fits = reweighted(fit, codes, weights)
        return Latent(fits.correlations, fits.thresholds, np.empty((len(weights), items, 0)))

    return LatentFit(codes, np.empty((rows, 0)), Latent(fit.correlations, fit.thresholds, np.empty((items, 0))), under)
