"""Bootstrap replicates of S, on the scale on which it is analysed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fa_cli.analyses.sample.resampling import Resampler, resampler
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.moments.correlations.pairwise import rank_root
from fa_cli.core.moments.scatter import centred
from fa_cli.core.numerics.arrays import Array, diagonal, symmetric_power, to_correlation
from fa_cli.core.numerics.distributions import wishart

_MOST_PRODUCTS = 8_000_000
_NO_VARIANCE = 1e-12

Draw = Callable[[np.random.Generator, int], Array]
"""Gives a stack of S, or of roots where the sample has one. A draw that has no S is NaN."""


def replicator(sample: Sample) -> tuple[Draw, int]:
    """The way to draw replicates, and about how many cells of memory each takes."""
    cells = len(sample.variables) ** 2
    if sample.rows is None:
        return _wishart(sample), cells
    source = resampler(sample)
    estimates: Callable[[Array], Array] = source.covariances
    if sample.covariances.is_root:
        estimates, cells = partial(_roots, source), sample.covariances.values.size
    elif sample.normal_theory and len(source.rows) * cells <= 2 * _MOST_PRODUCTS:
        estimates = _pearson(sample, source)
    return lambda rng, count: estimates(source.picks(rng, count)), cells + len(source.rows)


def _wishart(sample: Sample) -> Draw:
    """As from normal rows whose covariances are S."""
    freedom = sample.require_n_obs("--bootstrap") - 1
    root = symmetric_power(to_correlation(sample.matrix), 0.5) * np.sqrt(sample.variances / freedom)

    def draw(rng: np.random.Generator, count: int) -> Array:
        stack = wishart(rng, count, freedom, root)
        return to_correlation(stack) if sample.standardized else stack

    return draw


def _pearson(sample: Sample, source: Resampler) -> Callable[[Array], Array]:
    """The same as `source.covariances`, with all draws in one product of row counts and cross-products."""
    rows = (source.rows.values - sample.means) / sample.scales
    size, width = rows.shape
    first, second = np.triu_indices(width)
    products = rows[:, first] * rows[:, second]
    place = np.empty((width, width), dtype=int)
    place[first, second] = place[second, first] = np.arange(len(first))

    def covariances(picks: Array) -> Array:
        cells = picks + source.units * np.arange(len(picks))[:, None]
        counts = np.bincount(cells.ravel(), minlength=len(picks) * source.units).reshape(len(picks), -1).astype(float)
        if not source.rows.is_simple:
            counts = source.rows.counts * (counts if source.rows.clusters is None else counts[:, source.rows.clusters])
            counts *= size / counts.sum(axis=1, keepdims=True)
        sums = counts @ rows
        stack = ((counts @ products).take(place, axis=1) - sums[:, :, None] * sums[:, None, :] / size) / (size - 1)
        stack[(diagonal(stack) < _NO_VARIANCE * sample.variances).any(axis=1)] = np.nan
        return to_correlation(stack) if sample.standardized else stack

    return covariances


def _roots(source: Resampler, picks: Array) -> Array:
    """For no more rows than variables."""
    roots = np.full((len(picks), *source.rows.values.shape), np.nan)
    for root, chosen in zip(roots, picks, strict=True):
        rows = source.rows.resampled(chosen).normalized()
        spread = centred(rows.values, rows.weights)[1] / np.sqrt(len(rows) - 1)
        if not (deviations := np.linalg.norm(spread, axis=0)).all():
            continue
        root[len(rows) :] = 0.0
        if source.estimator.correlation == "spearman":
            root[: len(rows)] = rank_root(rows)
        else:
            root[: len(rows)] = spread / deviations if source.standardize else spread
    roots *= source.signs
    return roots
