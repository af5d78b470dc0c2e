"""What a fit saves so that it can later be a baseline of the drift test, with no rows kept."""

from dataclasses import replace

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.moments.correlations.pairwise import pairwise_pearson
from fa_cli.core.moments.inflation import sampling_inflation
from fa_cli.core.moments.tally import tally
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.factors import FactorModel

# Fourth moments need far fewer rows than the fit has, so a large file gives only its first ones.
_CELLS = 100_000
_FEWEST_ROWS = 500


def with_drift_reference(model: FactorModel, sample: Sample) -> FactorModel:
    width = len(model.variables)
    if sample.rows is None or sample.covariances.is_root or model.covariances is None or not model.loadings.any():
        return model
    assert sample.n_obs is not None and sample.record.rows_read is not None
    if (read := sample.rows.as_read or sample.rows).ranges is not None:
        model = replace(
            model, tally=tally((chunk.cases for chunk in read.chunks()), sample.record.rows_read, read.ranges)
        )
    rows = _first_rows(sample, max(_CELLS // width, _FEWEST_ROWS)) / np.sqrt(sample.variances)
    inflation = sampling_inflation(rows, model.standardized_loadings).clip(1)
    if sample.normal_theory:
        return replace(model, sampling_inflation=inflation)
    pearson = pairwise_pearson(sample.usable_rows(), width)
    missingness = sample.size.typical * (1 / np.maximum(pearson.pair_counts, 1)).mean(axis=1)
    return replace(model, sampling_inflation=inflation * missingness, pearson_correlations=pearson.matrix)


def _first_rows(sample: Sample, most: int) -> Array:
    pieces = []
    for rows in sample.usable_rows():
        pieces.append(rows.values[:most])
        if sum(map(len, pieces)) >= most:
            break
    return np.concatenate(pieces)[:most]
