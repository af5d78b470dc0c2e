"""The sampling variance of a Sample's S, for whichever way it was estimated."""

from dataclasses import replace

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.likelihood import best_dense
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.pairwise import midranks, pairwise_pearson
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.moments.inflation import cross_loading_inflation
from fa_cli.core.moments.sampling import (
    Influences,
    by_unit,
    em_influences,
    in_clusters,
    latent_influences,
    pairwise_influences,
)
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.schema.limits import MOST_VARIABLES_WITH_INFLUENCES

_ROWS_A_VARIABLE = 10
_LEAST_VARIANCE = 1e-4
_MOST_WORK = 4e10
"""Rows times p³. Past it, Γ is estimated from a random sample of the rows."""


def influences_of(sample: Sample, *, classical: bool = False) -> Influences:
    """Independent ones, on the correlation scale, with reversed items turned. `classical` is for WLSMV's statistic."""
    influences, rows = row_influences(sample, classical=classical)
    return influences if rows.is_simple else by_unit(influences, rows)


def row_influences(sample: Sample, *, classical: bool = False) -> tuple[Influences, Cases]:
    """What each of some rows would do with a weight of 1, and those rows."""
    estimator, correlations = sample.estimate.estimator, unsmoothed_correlations(sample)
    assert estimator is not None
    rows = in_clusters(some_rows(sample, None if sample.has_clusters else int(_MOST_WORK / estimator.size**3)))
    if estimator.correlation == "polychoric":
        return latent_influences(rows, list(estimator.levels), correlations, classical), rows
    if estimator.missing == "em":
        return em_influences(rows, to_correlation(sample.matrix)), rows
    # That ranks are estimated too only rescales each variable, to first order, and a factor model absorbs that.
    values = rows.having(midranks(rows)) if estimator.correlation == "spearman" else rows
    return pairwise_influences(values, correlations), rows


def wlsmv_weights(sample: Sample) -> Array:
    """(p, p): the reciprocal of n times each correlation's variance."""
    influences, rows = row_influences(sample, classical=True)
    variances = influences.variances(rows)
    if sample.estimate.effective_rows is not None:
        # A sample of the rows can miss every row that tells of a pair, which must not make that pair seem exact.
        usual = sample.size.worth / sample.estimate.effective_rows
        variances = np.where(variances > _LEAST_VARIANCE, variances, usual)
    return np.asarray((1 - np.eye(len(variances))) / variances.clip(_LEAST_VARIANCE))


def for_testing(sample: Sample) -> Sample:
    """The sample itself, or where EM's errors are too far from linear for a test, its pairwise correlations."""
    estimate, size, typical = sample.estimate, len(sample.variables), sample.require_n_obs("A test")
    if estimate.estimator is None or estimate.estimator.missing != "em":
        return sample
    assert sample.scales is not None and estimate.effective_rows is not None
    # EM regresses each variable on all the others, in the rows that have it.
    if min(typical, estimate.effective_rows.diagonal().min()) >= _ROWS_A_VARIABLE * size:
        return sample
    found = pairwise_pearson(sample.usable_rows(), size).matrix
    unturned = found * np.sign(np.outer(sample.scales, sample.scales))
    pairwise = replace(estimate, estimator=replace(estimate.estimator, missing="pairwise"), unsmoothed=unturned)
    return replace(sample, covariances=Covariances(smoothed(found)).scaled(sample.variances**0.5), estimate=pairwise)


def robust_rows(sample: Sample, factors: int, rng: np.random.Generator) -> int:
    """The normal rows that would estimate a cross-loading as precisely. It is never above `criterion_rows`."""
    rows, has_influences = sample.criterion_rows, len(sample.variables) <= MOST_VARIABLES_WITH_INFLUENCES
    assert rows is not None
    is_plain = sample.normal_theory and sample.is_simple
    if sample.rows is None or factors == 1 or not (is_plain or has_influences):
        return rows
    dense = best_dense(sample.covariances, factors, rng=rng, starts=1, tol=1e-3)
    model = dense.loadings / np.sqrt(sample.variances)[:, None], dense.uniquenesses / sample.variances
    inflation = cross_loading_inflation(*model, some_rows(sample).values if is_plain else influences_of(sample))
    return min(rows, max(round(sample.rows_used / inflation), 2))


def some_rows(sample: Sample, most: int | None = None) -> Cases:
    """Standardized, with reversed items turned."""
    estimate = sample.estimate
    assert estimate.estimator is not None and estimate.some_rows is not None and sample.scales is not None
    rows = estimate.estimator.usable(estimate.some_rows)[:most].normalized()
    if rows.weights is not None and len(rows) < sample.rows_used:
        thinning = np.ones(len(rows)) if rows.thinning is None else rows.thinning
        excess = np.mean((rows.weights * thinning) ** 2) / sample.size.weighting_effect
        rows = replace(rows, thinning=thinning / np.sqrt(excess))
    return rows.having((rows.values - sample.means) / (np.sign(sample.scales) * estimate.deviations))


def unsmoothed_correlations(sample: Sample) -> Array:
    """As they were estimated, with reversed items turned. They may be indefinite."""
    if sample.estimate.unsmoothed is None or sample.scales is None:
        return to_correlation(sample.matrix)
    return np.asarray(sample.estimate.unsmoothed * np.sign(np.outer(sample.scales, sample.scales)))
