"""The χ² test of a factor model, corrected for the way in which S was estimated."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import influences_of, unsmoothed_correlations
from fa_cli.core.likelihood import dense_parameters, fit_dense
from fa_cli.core.likelihood.pattern import fit_pattern
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.moments.sampling import Influences, on_both_sides
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.core.numerics.workers import Workers
from fa_cli.core.solution.corrections import Traces, complete_traces, traces
from fa_cli.core.solution.indices import (
    ChiSquare,
    ChiSquareTest,
    chi_square_test,
    noisy_discrepancy,
    shifted_chi_square,
    small_sample_chi_square,
)
from fa_cli.core.solution.tangent import Projection, Tangent, without_loadings
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.limits import MOST_VARIABLES_WITH_INFLUENCES

_MOST_WEIGHTED_PARAMETERS = 5_000
_GAP_INFLATION = 3.0
"""EM's regressions are estimates too, which adds about this times p/n, times the share of rows that a pair lacks, to
the statistic. The constant is from simulation."""


class ModelTest(NamedTuple):
    """The fields of `FitIndices` that depend on the test."""

    test: ChiSquareTest = ChiSquareTest()
    correction: str | None = None
    scaling_factor: float | None = None
    uncorrected: ChiSquareTest | None = None
    scaled: ChiSquareTest | None = None


@dataclass(frozen=True)
class _Tested:
    """A model and its data, on the correlation scale."""

    sample: Sample
    model: FactorModel
    freedom: int
    is_dense: bool

    @cached_property
    def observed(self) -> Array:
        return unsmoothed_correlations(self.sample)

    @cached_property
    def implied(self) -> Array:
        return self.model.implied_covariances

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.implied)

    @property
    def rows_left(self) -> int:
        """As in Bartlett's correction, estimating the model costs rows. This gave the right mean in simulations."""
        return max(self.sample.rows_used - len(self.model.factors) - 4, 1)

    @property
    def baseline_freedom(self) -> int:
        return len(self.observed) * (len(self.observed) - 1) // 2

    @cached_property
    def total(self) -> float:
        """F - p. The discrepancy is this less log|R|."""
        return float(np.linalg.slogdet(self.implied)[1] + np.vdot(self.precision, self.observed) - len(self.implied))

    def by_likelihood(self) -> tuple[Array, Projection]:
        model = self.model
        metric = without_loadings(self.precision, model.loadings) if self.is_dense else self.precision
        free = (model.loadings != 0) & (not self.is_dense)
        oblique = not self.is_dense and bool(np.triu(model.factor_correlations, 1).any())
        return metric, Projection.by_likelihood(Tangent(model.loadings, model.structure, free, oblique), metric)


def model_test(
    sample: Sample,
    model: FactorModel,
    freedom: int,
    workers: Workers,
    *,
    refit: bool,
    weights: Array | None,
    influences: Influences | None = None,
) -> ModelTest:
    """Of an S that has more rows than variables. `weights` are those of a WLSMV fit."""
    size, estimator = len(sample.variables), sample.estimate.estimator
    is_dense = size * (size + 1) // 2 - freedom == dense_parameters(size, len(model.factors))
    tested = _Tested(sample, _standardized(sample, model, is_dense, refit), freedom, is_dense)
    is_definite = sample.estimate.unsmoothed is None
    if estimator is None or (freedom == 0 and is_definite):
        return _likelihood_test(tested, None, None)
    if sample.normal_theory and sample.is_simple and weights is None:
        rows = sample.rows_used
        blocks = (block.values * np.sqrt(rows / (rows - 1) / sample.variances) for block in sample.usable_rows())
        found = complete_traces(blocks, tested.observed, *tested.by_likelihood())
        return _likelihood_test(tested, found, "satorra-bentler")
    if size > MOST_VARIABLES_WITH_INFLUENCES or freedom == 0:
        return ModelTest()
    if weights is not None and model.loadings.size <= _MOST_WEIGHTED_PARAMETERS:
        return _weighted_test(tested, influences_of(sample, classical=True), weights, workers)
    influences, projection = influences or influences_of(sample), tested.by_likelihood()[1]
    if is_definite and estimator.correlation != "polychoric" and estimator.missing != "pairwise" and weights is None:
        name = "two-stage" if estimator.missing == "em" else "satorra-bentler"
        return _likelihood_test(tested, traces(influences, projection, second=False, workers=workers), name)
    found = traces(influences, projection, second=True, workers=workers)
    statistic = tested.rows_left * np.vdot(*projection((tested.observed - tested.implied)[None])) / 2
    shifted = shifted_chi_square(statistic, freedom, found.first, found.second)
    return _latent_indices(tested, shifted, tested.rows_left, found.first, found.first)


def borrowed_test(
    sample: Sample, model: FactorModel, freedom: int, correction: str, scale: float, *, refit: bool
) -> ModelTest:
    """Of a dense fit, with the scaling factor of another. It takes no pass over the rows, and only its indices hold."""
    tested, mean = _Tested(sample, _standardized(sample, model, True, refit), freedom, True), scale * freedom
    if correction == "mean-and-variance":
        return _latent_indices(tested, ChiSquare(mean, freedom), tested.rows_left, mean, mean)
    return _likelihood_test(tested, Traces(mean, scale), correction)


def _standardized(sample: Sample, model: FactorModel, is_dense: bool, refit: bool) -> FactorModel:
    assert model.uniquenesses is not None
    loadings, correlations = model.standardized_loadings, model.factor_correlations
    uniquenesses = np.maximum(model.uniquenesses / sample.variances, 1e-6)
    if refit and loadings.any():
        observed = Covariances(to_correlation(sample.matrix))
        if is_dense:
            fits = fit_dense(observed, loadings.shape[1], uniquenesses, tol=1e-4)
        else:
            free = correlations[None] if np.triu(correlations, 1).any() else None
            fits = fit_pattern(observed, loadings[None], uniquenesses, free, tol=1e-4)
        loadings, uniquenesses, correlations = fits.loadings[0], fits.uniquenesses[0], fits.factor_correlations[0]
    return FactorModel(
        variables=model.variables, loadings=loadings, factor_correlations=correlations, uniquenesses=uniquenesses
    )


def _likelihood_test(tested: _Tested, found: Traces | None, correction: str | None) -> ModelTest:
    """The likelihood ratio, divided by its mean over its degrees of freedom."""
    sample, size = tested.sample, len(tested.observed)
    rows, typical = sample.rows_used, sample.require_n_obs("A test")
    baseline = -float(np.linalg.slogdet(tested.observed)[1])
    discrepancies = (max(tested.total + baseline, 0.0), baseline)
    freedoms, factors = (tested.freedom, tested.baseline_freedom), (int(tested.model.loadings.any(axis=0).sum()), 0)
    scales = (1.0, 1.0) if found is None else (found.first / tested.freedom, found.baseline)
    share = typical / rows
    # A trace is a variance about the sample's own mean, so it is too low by the usual factor.
    inflation = 1.0 if found is None else rows / (rows - 1)
    if correction == "two-stage":
        inflation *= 1 + _GAP_INFLATION * (1 - sample.size.typical / rows) * size / typical
    plain, scaled, corrected = [], [], []
    for discrepancy, freedom, count, scale in zip(discrepancies, freedoms, factors, scales, strict=True):
        plain.append(ChiSquare(rows * discrepancy, freedom))
        scaled.append(ChiSquare(rows * discrepancy / scale, freedom))
        corrected.append(small_sample_chi_square(discrepancy, freedom, size, count, typical, scale * share * inflation))
    return ModelTest(
        test=chi_square_test(corrected[0], corrected[1], typical - 1),
        correction=correction,
        scaling_factor=None if found is None else scales[0],
        uncorrected=chi_square_test(plain[0], plain[1], rows),
        scaled=None if found is None else chi_square_test(scaled[0], scaled[1], rows),
    )


def _weighted_test(tested: _Tested, influences: Influences, weights: Array, workers: Workers) -> ModelTest:
    """WLSMV's statistic: the weighted squares of the residuals, scaled and shifted."""
    loadings, rows, size = tested.model.loadings, tested.sample.rows_used, len(weights)
    free = np.ones(loadings.shape, dtype=bool)
    plain, shifted, means = [], [], []
    tangents = [Tangent(loadings, tested.model.structure, each) for each in (free, ~free)]
    projections = [Projection.by_weights(tangent, weights) for tangent in tangents]
    freedoms = tested.freedom, tested.baseline_freedom
    for projection, implied, freedom in zip(projections, (tested.implied, 0.0), freedoms, strict=True):
        found = traces(influences, projection, second=True, workers=workers)
        statistic = (rows - 1) * np.vdot(weights, (tested.observed - implied) ** 2) / 2
        plain.append(ChiSquare(statistic, freedom))
        second = found.plug_in_second(rows) if tested.sample.is_simple else found.second
        shifted.append(shifted_chi_square(statistic, freedom, found.first, second))
        means.append(found.first)

    def by_likelihood(changes: Array) -> tuple[Array, Array]:
        residuals = projections[0](changes)[1] * (1 - np.eye(size, dtype=np.float32))
        return on_both_sides(tested.precision, residuals), residuals

    noise = traces(influences_of(tested.sample), by_likelihood, second=False, workers=workers).first
    return _latent_indices(tested, shifted[0], rows, means[0], noise)._replace(
        uncorrected=chi_square_test(plain[0], plain[1], rows - 1),
        scaled=chi_square_test(shifted[0], shifted[1], rows - 1),
    )


def _latent_indices(tested: _Tested, shifted: ChiSquare, rows: int, mean: float, noise: float) -> ModelTest:
    """The indices that normal rows with these correlations would give (Savalei 2021).

    `mean` is the statistic's before it was shifted. `noise` is what sampling error adds to n times the
    likelihood discrepancy.
    """
    size, scale = len(tested.observed), noise / tested.freedom
    whitening = np.linalg.cholesky(tested.precision)
    ratios = np.linalg.eigvalsh(whitening.T @ tested.observed @ whitening)
    discrepancy = noisy_discrepancy(ratios, math.sqrt(8 * noise / (rows * size)))
    model = ChiSquare(rows * discrepancy / scale, tested.freedom, scale)
    # The baseline's discrepancy is -log|R|, which is had from the model's even where R is indefinite.
    baseline = ChiSquare(tested.baseline_freedom + max(model.excess, 0) - rows * tested.total, tested.baseline_freedom)
    return ModelTest(
        test=chi_square_test(model, baseline, rows, shifted),
        correction="mean-and-variance",
        scaling_factor=mean / tested.freedom,
    )
