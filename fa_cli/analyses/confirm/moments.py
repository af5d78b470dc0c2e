"""From each group's Sample to the moments that a likelihood or WLSMV fits."""

from collections.abc import Iterator, Sequence

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import some_rows, unsmoothed_correlations
from fa_cli.core.cfa.influences import far_from_normal, moment_influences, with_two_step_pearson
from fa_cli.core.cfa.least_squares import LeastSquares, MomentLayout
from fa_cli.core.cfa.likelihood import Likelihood
from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.limits import MOST_ORDINAL_MODEL_ITEMS

_MOST_CELLS, _MOST_WORK = 5e6, 2e11
"""Past these cells, or rows times moments², WLSMV's weights come from the sample's random rows."""


def likelihood_of(sample: Sample) -> Likelihood:
    """Its variances have the divisor n, where the sample's have n - 1."""
    rows = sample.rows_used
    widening = np.sqrt(rows / (rows - 1))

    def blocks() -> Iterator[Cases]:
        return (block.having(block.values * widening) for block in sample.usable_rows())

    units = np.sqrt(sample.estimate.variances)
    covariances = sample.matrix * units * units[:, None]
    streamed, has_gaps = blocks if sample.rows else None, not sample.normal_theory
    return Likelihood(rows, _means(sample), covariances, streamed, has_gaps, has_clusters=sample.has_clusters)


def threshold_counts(sample: Sample) -> Array:
    if (categories := sample.categories) is None:
        return np.zeros(len(sample.variables), dtype=int)
    return np.asarray(np.isfinite(categories.thresholds).sum(axis=1))


def least_squares_of(samples: Sequence[Sample], run: Run) -> list[LeastSquares]:
    if (items := len(samples[0].variables)) > MOST_ORDINAL_MODEL_ITEMS:
        raise DataError(f"WLSMV takes up to {MOST_ORDINAL_MODEL_ITEMS} items. Use fewer, or --estimator mlr.")
    layout = MomentLayout(threshold_counts(samples[0]))
    most = min(_MOST_CELLS / items, _MOST_WORK / (layout.single + len(layout.pairs[0])) ** 2)
    held = [Cases.joined(each.usable_rows()) if each.rows_used <= most else some_rows(each) for each in samples]
    is_odd = far_from_normal(Cases.joined(rows.having(rows.values[:, layout.continuous]) for rows in held))
    if odd := samples[0].names(layout.continuous[is_odd]):
        run.note(
            "not_normal",
            f"These continuous items are far from normal: {listed(odd)}. Weights, errors and tests allow for that, "
            "so they differ from those of programs whose WLSMV assumes normality.",
        )
    return [_least_squares(sample, rows, layout, normal=not odd) for sample, rows in zip(samples, held, strict=True)]


def _least_squares(sample: Sample, rows: Cases, layout: MomentLayout, *, normal: bool) -> LeastSquares:
    """`rows` are some or all of the sample's, standardized."""
    categories, correlations = sample.categories, unsmoothed_correlations(sample)
    assert categories is not None and sample.scales is not None and sample.means is not None
    values = (categories.values - (np.sign(sample.scales) * sample.means)[:, None]) / np.abs(sample.scales)[:, None]
    is_cut = np.isfinite(categories.thresholds)
    between, thresholds = (values[:, :-1] + values[:, 1:])[is_cut] / 2, categories.thresholds[is_cut]
    units = np.where(layout.is_ordinal, 1.0, np.sqrt(sample.estimate.variances))
    if len(layout.continuous) > 1 and normal and len(rows) == sample.rows_used:
        correlations = with_two_step_pearson(correlations, rows, layout.continuous)
    influences = moment_influences(rows, layout, between, thresholds, correlations, units, normal=normal)
    means, covariances = _means(sample) * ~layout.is_ordinal, correlations * units * units[:, None]
    return LeastSquares(sample.rows_used, layout, thresholds, means, covariances, influences)


def _means(sample: Sample) -> Array:
    """A reversed item is turned about the middle of its range."""
    if sample.rows is None or sample.means is None or sample.scales is None:
        return np.zeros(len(sample.variables))
    ends = 0.0 if sample.rows.ranges is None else sample.rows.ranges.sum(axis=0)
    return np.where(sample.scales < 0, ends - sample.means, sample.means)
