"""The information criterion of a pattern of zeros, which is that of its maximum likelihood refit."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.likelihood.criteria import Criteria, pattern_parameters
from fa_cli.core.likelihood.pattern import fit_pattern
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, symmetric_power
from fa_cli.core.numerics.workers import Workers
from fa_cli.core.sparse.starts import Starts, most_loadings

_ROUGH_ERROR, _ROUGH_STEPS = 0.05, 40
"""About what a rough refit leaves of error in the criterion, and its most iterations."""
_TIE = 0.1


@dataclass(frozen=True)
class Refitted(Starts):
    discrepancy: Array
    parameters: Array
    converged: Array
    value: Array
    """The criterion, with the handicap of an inadmissible fit."""


@dataclass(frozen=True)
class RefitCriterion:
    covariances: Covariances
    """One S, or a stack with one for each pattern."""
    formula: Criteria
    oblique: bool
    workers: Workers

    def value(
        self, discrepancy: Array | float, parameters: Array | int, counts: Array | int, loaded: Array | int
    ) -> Array:
        return self.formula.values(discrepancy, parameters, counts, loaded)[self.formula.name]

    def bound(self, discrepancy: float, factors: int, counts: Array) -> Array:
        """The least criterion of patterns with `counts` loadings on this many `factors`, given the dense fit."""
        variables = self.covariances.size
        parameters = counts + variables + self.oblique * factors * (factors - 1) // 2
        return self.value(discrepancy, parameters, counts, np.minimum(counts, variables))

    def path_bound(self, discrepancies: dict[int, float], counts: Array) -> Array:
        """With any number of factors, given the dense discrepancy of each from m down. The last stands for the rest."""
        bounds = [self.bound(each, size * (size > min(discrepancies)), counts) for size, each in discrepancies.items()]
        most = [[most_loadings(self.covariances.size, size, oblique=self.oblique)] for size in discrepancies]
        return np.asarray(np.where(counts <= np.array(most), bounds, np.inf).min(axis=0))

    def handicaps(self, fits: Starts) -> Array:
        """Oblique patterns can be one model in two forms. The tie goes against loadings that cancel each other."""
        loadings, phi, variances = fits.loadings, fits.factor_correlations, self.covariances.variances
        cancelled = (np.vecdot(loadings, loadings - loadings @ phi) / variances).clip(0).sum(axis=-1)
        return np.asarray(self.formula.handicaps(loadings, phi, variances) + _TIE * np.tanh(cancelled))

    def refit(self, starts: Starts, tol: float | None = None, max_iter: int = _ROUGH_STEPS) -> Refitted:
        """Without `tol`, just precisely enough to rank the patterns."""
        tol = tol or (_ROUGH_ERROR / 100 / (self.formula.n_obs or 1)) ** 0.5
        start = starts.loadings, starts.uniquenesses, starts.factor_correlations if self.oblique else None
        fits = fit_pattern(self.covariances, *start, tol=tol, max_iter=max_iter, workers=self.workers)
        ends = Starts(fits.loadings, fits.uniquenesses, symmetric_power(fits.factor_correlations, 0.5))
        parameters = pattern_parameters(starts.loadings, oblique=self.oblique)
        values = self.formula.of(fits.objective, parameters, starts.loadings)[self.formula.name] + self.handicaps(ends)
        return Refitted(
            ends.loadings, ends.uniquenesses, ends.mixing, fits.objective, parameters, fits.converged, values
        )
