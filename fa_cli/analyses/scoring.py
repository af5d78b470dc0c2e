"""Applying a model's weights to rows, a chunk at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.scores import bartlett_from_available, expected_cells
from fa_cli.model.data import Rows
from fa_cli.model.factors import FactorModel
from fa_cli.model.result import Streamed


def score_table(rows: Rows, model: FactorModel, *, incomplete: bool) -> Streamed:
    """One row for every input row. A row with missing cells is scored from the rest if `incomplete`."""

    def chunks() -> Iterator[pd.DataFrame]:
        assert model.scoring is not None and model.means is not None and model.scales is not None
        weights = model.scoring.weights / model.scales[:, None]
        precision = _precision(model) if incomplete else None
        for chunk in rows.chunks():
            deviations = chunk.values - model.means
            scores = deviations @ weights
            missing = np.isnan(deviations)
            gaps = missing.any(axis=1)
            scores[gaps] = np.nan
            if precision is not None and (partial := gaps & ~missing.all(axis=1)).any():
                scores[partial] = _from_available(deviations[partial] / model.scales, model, precision)
            yield pd.DataFrame(scores, index=chunk.ids.rename("id"), columns=model.factors, copy=False)

    return Streamed(chunks)


def _precision(model: FactorModel) -> Array:
    """S⁻¹, or Σ⁻¹ where S is singular or was not kept."""
    if model.covariances is not None and np.linalg.matrix_rank(model.covariances) == len(model.variables):
        return np.linalg.inv(model.covariances)
    assert model.uniquenesses is not None
    implied = model.structure @ model.loadings.T
    diagonal(implied)[...] += model.uniquenesses
    return np.linalg.pinv(implied, hermitian=True)


def _from_available(rows: Array, model: FactorModel, precision: Array) -> Array:
    assert model.scoring is not None and model.uniquenesses is not None
    if model.scoring.method == "bartlett":
        return bartlett_from_available(rows, model.loadings, model.uniquenesses)
    scores: Array = expected_cells(rows, precision) @ model.scoring.weights
    return scores
