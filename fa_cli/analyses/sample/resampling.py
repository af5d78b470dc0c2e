"""Estimating S again, in the same way, from resampled or permuted rows."""

from dataclasses import dataclass, replace

import numpy as np

from fa_cli.analyses.sample.census import refuse_too_many_cells
from fa_cli.analyses.sample.estimation import usable_rows
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import Estimator
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.numerics.arrays import Array


@dataclass(frozen=True)
class Resampler:
    estimator: Estimator
    rows: Cases
    """Those that were used, in the data's own units. Any clusters are numbered without a gap."""
    signs: Array
    standardize: bool

    @property
    def units(self) -> int:
        """What a draw picks among."""
        return len(self.rows) if self.rows.clusters is None else int(self.rows.clusters.max()) + 1

    def picks(self, rng: np.random.Generator, draws: int) -> Array:
        """(draws, picks). One cluster fewer than there are gives the right variance (Rao and Wu 1988)."""
        return rng.integers(self.units, size=(draws, self.units - (self.rows.clusters is not None)))

    def covariances(self, picks: Array) -> Array:
        """S on the analysed scale for each draw of `picks`. All NaN for a draw that has none."""
        stack = np.full((len(picks), len(self.signs), len(self.signs)), np.nan)
        for matrix, chosen in zip(stack, picks, strict=True):
            found = self.estimator([self.rows.resampled(chosen)].copy)
            if found.converged and not found.undefined.any():
                scales = self.signs if self.standardize else self.signs * found.deviations
                matrix[...] = smoothed(found.matrix) * np.outer(scales, scales)
        return stack

    def permuted(self, rng: np.random.Generator, draws: int) -> Array:
        """Unsmoothed correlations after each column's values are shuffled among the cells that it has."""
        present = ~np.isnan(self.rows.values.T)
        shuffled = self.rows.values.T.copy()
        stack = []
        for _ in range(draws):
            for column, has in zip(shuffled, present, strict=True):
                column[has] = rng.permutation(column[has])
            stack.append(self.estimator([self.rows.having(shuffled.T)].copy).matrix)
        return np.array(stack)


def resampler(sample: Sample) -> Resampler:
    rows, estimator = sample.require_rows("Resampling"), sample.estimate.estimator
    assert estimator is not None and sample.scales is not None
    refuse_too_many_cells(sample.rows_used * estimator.size, "Resampling")
    held = Cases.joined(usable_rows(rows, estimator)).normalized()
    if held.clusters is not None:
        held = replace(held, clusters=np.unique(held.clusters, return_inverse=True)[1])
    return Resampler(estimator, held, np.sign(sample.scales), sample.standardized)
