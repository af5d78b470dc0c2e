"""What a fit saves so that it can later be a baseline of the drift test, with no rows kept."""

from dataclasses import replace
from typing import Any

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
    read, count = sample.rows.as_read or sample.rows, sample.record.rows_read
    pearson = None if sample.normal_theory else pairwise_pearson(sample.usable_rows(), width)

    def inflation() -> Array:
        rows = _first_rows(sample, max(_CELLS // width, _FEWEST_ROWS)) / np.sqrt(sample.variances)
        missingness = 1 if pearson is None else sample.size.typical * (1 / pearson.pair_counts.clip(1)).mean(axis=1)
        return np.asarray(sampling_inflation(rows, model.standardized_loadings).clip(1) * missingness)

    assert count is not None
    deferred: dict[str, Any] = {"sampling_inflation": inflation}
    if (ranges := read.ranges) is not None:
        deferred["tally"] = lambda: tally((chunk.cases for chunk in read.chunks()), count, ranges)
    return replace(model, pearson_correlations=None if pearson is None else pearson.matrix, **deferred)


def _first_rows(sample: Sample, most: int) -> Array:
    pieces = []
    for rows in sample.usable_rows():
        pieces.append(rows.values[:most])
        if sum(map(len, pieces)) >= most:
            break
    return np.concatenate(pieces)[:most]
