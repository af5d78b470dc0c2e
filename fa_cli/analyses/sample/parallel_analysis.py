"""The number of factors by Horn's parallel analysis, against a null that suits how S was estimated."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.resampling import resampler
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.diagnostics.adequacy import with_smc
from fa_cli.core.diagnostics.null_spectrum import (
    NullSpectrum,
    Simulate,
    leading_above,
    normal_spectrum,
    simulated_spectrum,
    unequal_correlations,
    wishart_correlations,
)
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.commands.diagnose import ParallelRecord
from fa_cli.schema.limits import MOST_FACTORS

QUANTILE = 0.95
_AMPLE_ROWS = 200
"""Once every pair is worth this many rows, and ten for each variable, its estimate is near enough to normal."""
_MOST_PERMUTED_WORK = 5e8


@dataclass(frozen=True)
class ParallelAnalysis:
    eigenvalues: Array
    """Of the correlations before any smoothing, largest first. Only those that can be other than zero."""
    null: NullSpectrum
    variant: str
    reference: str
    """`normal`, `rescaled` or `permuted`."""
    quantile: float

    @property
    def factors(self) -> int:
        return leading_above(self.eigenvalues, self.null.thresholds)

    @property
    def record(self) -> ParallelRecord:
        return ParallelRecord(
            factors=self.factors,
            variant=self.variant,
            null=self.reference,
            draws=self.null.draws,
            quantile=self.quantile,
        )


def parallel_analysis(
    sample: Sample, run: Run, *, draws: int | None = None, quantile: float = QUANTILE, smc: bool = False
) -> ParallelAnalysis:
    """Of components, or with `smc` of the reduced matrix. By default, costly draws are fewer."""
    n_obs, size = sample.require_n_obs("Parallel analysis"), len(sample.variables)
    rng, workers = run.rng("parallel analysis"), run.workers
    if sample.estimate.effective_rows is None and not smc:
        draws = draws or _affordable(1e8 / min(n_obs, size) ** 2, 100, 1000)
        null = normal_spectrum(
            n_obs, size, draws=draws, most=MOST_FACTORS + 1, rng=rng, quantile=quantile, workers=workers
        )
        return ParallelAnalysis(eigenvalues(sample), null, "components", "normal", quantile)
    reference, simulate, affordable = _null_matrices(sample, n_obs)
    cells = size * (sample.rows_used if reference == "permuted" else size)

    def matrices(rng: np.random.Generator, count: int) -> Array:
        return with_smc(smoothed(simulate(rng, count))) if smc else simulate(rng, count)

    null = simulated_spectrum(matrices, cells, draws=draws or affordable, rng=rng, quantile=quantile, workers=workers)
    observed = np.linalg.eigvalsh(with_smc(sample.matrix))[::-1] if smc else eigenvalues(sample)
    return ParallelAnalysis(observed, null, "reduced" if smc else "components", reference, quantile)


def _null_matrices(sample: Sample, n_obs: int) -> tuple[str, Simulate, int]:
    """The name of the null, how to draw correlation matrices from it, and how many to draw."""
    size, effective = len(sample.variables), sample.estimate.effective_rows
    draws = _affordable(5e8 / size**3, 20, 1000)
    if effective is None:
        return "normal", partial(wishart_correlations, n_obs=n_obs, size=size), draws
    iterations = (sample.estimate.record.em_iterations if sample.estimate.record else None) or 1
    shuffles = _MOST_PERMUTED_WORK / (sample.rows_used * size**2 * iterations)
    if effective.min() < max(_AMPLE_ROWS, 10 * size) and shuffles >= 2 and not sample.has_clusters:
        return "permuted", resampler(sample).permuted, _affordable(shuffles, 20, 40)
    return "rescaled", partial(unequal_correlations, effective_rows=effective), min(draws, 200)


def _affordable(draws: float, fewest: int, most: int) -> int:
    return int(np.clip(draws, fewest, most))


def eigenvalues(sample: Sample) -> Array:
    """Of the correlations before any smoothing, largest first, without the zeros of wide data."""
    found = sample.estimate
    values = found.correlations.values
    if found.correlations.is_root:
        return np.linalg.eigvalsh(values @ values.T)[:0:-1]
    return np.linalg.eigvalsh(values if found.unsmoothed is None else found.unsmoothed)[::-1]
