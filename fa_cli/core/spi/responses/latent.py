"""The normal variables behind ordinal items: their thresholds and correlations, and how covariates move them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.cases import Cases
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
    rows: Cases
    """Of codes, each from 0 upwards with no category unused, and -1 where a cell is missing."""
    covariates: Array
    """Rows by covariates, with no intercept."""
    estimate: Latent
    reweighted: Callable[[Array], Latent]
    """The estimates under each row of weights (draws, rows), in place of the rows' own."""

    @property
    def codes(self) -> Array:
        return self.rows.values


def fit_latent(coded: Cases, workers: Workers = SERIAL) -> LatentFit:
    """For rows of codes with no covariates, where the estimate is the polychoric one."""
    rows, items = coded.values.shape
    fit = polychoric(coded.values, int(coded.values.max()) + 1, workers, coded.weights)

    def under(weights: Array) -> Latent:
        fits = reweighted(fit, coded, weights)
        return Latent(fits.correlations, fits.thresholds, np.empty((len(weights), items, 0)))

    return LatentFit(coded, np.empty((rows, 0)), Latent(fit.correlations, fit.thresholds, np.empty((items, 0))), under)
