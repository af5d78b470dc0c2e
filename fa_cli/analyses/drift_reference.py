"""What a fit saves so that it can later be a baseline of the drift test, with no rows kept."""

from dataclasses import replace

import numpy as np

from fa_cli.analyses.sample import Sample
from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.inflation import sampling_inflation
from fa_cli.model.factors import FactorModel

# Fourth moments need far fewer rows than the fit has, so a large file gives only its first ones.
_CELLS = 100_000
_FEWEST_ROWS = 500


def with_drift_reference(model: FactorModel, sample: Sample) -> FactorModel:
    width = len(model.variables)
    if sample.rows is None or sample.matrix is None or model.covariances is None or not model.loadings.any():
        return model
    assert sample.n_obs is not None
    rows = _first_rows(sample, max(_CELLS // width, _FEWEST_ROWS)) / np.sqrt(sample.variances)
    inflation = sampling_inflation(rows, model.standardized_loadings)
    if sample.normal_theory:
        return replace(model, sampling_inflation=inflation)
    correlations, pair_counts = _pairwise_pearson(sample)
    return replace(
        model,
        sampling_inflation=inflation * sample.n_obs * (1 / pair_counts).mean(axis=1),
        pearson_correlations=correlations,
    )


def _usable(values: Array, sample: Sample) -> Array:
    missing = np.isnan(values)
    usable: Array = values[~(missing.all(axis=1) if sample.scores_incomplete_rows else missing.any(axis=1))]
    return usable


def _first_rows(sample: Sample, most: int) -> Array:
    pieces = []
    for chunk in sample.analysed_chunks():
        pieces.append(_usable(chunk.values, sample))
        if sum(map(len, pieces)) >= most:
            break
    return np.concatenate(pieces)[:most]


def _pairwise_pearson(sample: Sample) -> tuple[Array, Array]:
    """Each pair's correlation about the overall means, and the number of rows that have both."""
    products, squares, counts = np.zeros((3, len(sample.variables), len(sample.variables)))
    for chunk in sample.analysed_chunks():
        rows = _usable(chunk.values, sample)
        present, filled = (~np.isnan(rows)).astype(float), np.nan_to_num(rows)
        products += filled.T @ filled
        squares += (filled**2).T @ present
        counts += present.T @ present
    correlations = products / np.sqrt(np.maximum(squares * squares.T, 1e-300))
    diagonal(correlations)[...] = 1.0
    return correlations, np.maximum(counts, 1)
