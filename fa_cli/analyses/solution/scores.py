"""A model's scores and their standard errors, a chunk of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.gaps import Gaps, Normal
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.solution.categories import Categories
from fa_cli.core.solution.posterior import posterior_moments
from fa_cli.core.solution.scores import POSTERIOR_MEAN, Scoring, bartlett_from_available
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import UsageError
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.base import Result
from fa_cli.schema.table import Streamed, Table, Tables

_LEAST_UNIQUENESS = 1e-8
_MOST_ERRORS_KEPT = 5_000_000


def score_tables(rows: Rows, model: FactorModel, *, incomplete: bool) -> Tables:
    """`scores` and `score_errors` of every input row. One with gaps is scored from the rest if `incomplete`."""
    assert model.scoring is not None
    ordinal, normal = model.scoring.categories is not None, cache(lambda: _normal_model(model))
    # The errors of posterior means come with them, and are usually asked for next.
    kept_errors: dict[int, Array] = {}

    def chunks(errors: bool) -> Iterator[Table]:
        for at, chunk in enumerate(rows.chunks()):
            answered = len(model.variables) - np.count_nonzero(np.isnan(chunk.values), axis=1)
            scored = answered >= (1 if incomplete else len(model.variables))
            values = chunk.values if scored.all() else chunk.values[scored]
            cells = np.full((len(scored), len(model.factors)), np.nan)
            if errors and at in kept_errors:
                cells[scored] = kept_errors.pop(at)
            elif ordinal:
                means, covariances = _posteriors(values, model)
                deviations = np.sqrt(diagonal(covariances))
                cells[scored] = deviations if errors else means
                if not errors and at * cells.size < _MOST_ERRORS_KEPT:
                    kept_errors[at] = deviations
            else:
                cells[scored] = (_errors if errors else _weighted_sums)(values, answered[scored], model, normal)
            table = Table.of_matrix("id", chunk.ids(), model.factors, cells)
            yield table.assigned(answered=answered) if errors else table

    tables = {"scores": Streamed(lambda: chunks(errors=False))}
    # Components are defined as sums of the variables, so they have no error.
    if model.scoring.method != "component":
        tables["score_errors"] = Streamed(lambda: chunks(errors=True))
    return tables


def with_kept_columns(result: Result, kept: Callable[[], Iterator[Table]]) -> Result:
    """With the columns of --keep beside its scores, whose chunks may have other sizes."""
    if "scores" not in result.tables or result.settings.get("average_by"):
        raise UsageError("--keep needs a score for each row of the data, and this fit has none. Leave it out.")

    def chunks() -> Iterator[Table]:
        coming = kept()
        waiting = next(coming)
        for scores in result.tables["scores"].chunks():
            while len(waiting) < len(scores):
                waiting = Table.joined([waiting, next(coming)])
            yield scores.beside(waiting.head(len(scores)))
            waiting = waiting.take(slice(len(scores), None))

    return replace(result, tables={**result.tables, "scores": Streamed(chunks)})


def with_posterior_means(model: FactorModel, categories: Categories, rows: Cases) -> FactorModel:
    """The model with scores for ordinal items. Their quality is that which they have in these rows."""
    scoring = Scoring(POSTERIOR_MEAN, None, model.factor_correlations, model.factor_correlations, categories)
    # A posterior mean is uncorrelated with its error, so its covariances with the factors are its own.
    errors = _posteriors(rows.values, replace(model, scoring=scoring))[1]
    explained = model.factor_correlations - np.average(errors, axis=0, weights=rows.weights)
    return replace(model, scoring=replace(scoring, score_covariances=explained, validity=explained))


def _posteriors(rows: Array, model: FactorModel) -> tuple[Array, Array]:
    assert model.scoring is not None and model.scoring.categories is not None
    assert model.means is not None and model.scales is not None and model.uniquenesses is not None
    limits = model.scoring.categories.limits(rows, model.means, model.scales)
    # What errors share is put down to further factors, which are then left out.
    (more, unique), size = model.errors_as_factors(), len(model.factors)
    prior = np.eye(size + more.shape[1])
    prior[:size, :size] = model.factor_correlations
    means, covariances = posterior_moments(*limits, np.hstack([model.loadings, more]), unique, prior)
    return means[:, :size], covariances[:, :size, :size]


def _normal_model(model: FactorModel) -> Normal:
    """Gaps must be filled by the matrix that made the weights: S, or else Σ."""
    if model.invertible and model.covariances is not None and not (model.scoring and model.scoring.of_model):
        return Normal.of(model.covariances)
    assert model.uniquenesses is not None and model.variances is not None
    floored = np.maximum(model.uniquenesses, _LEAST_UNIQUENESS * model.variances)
    return Normal.of(replace(model, uniquenesses=floored).implied_covariances)


def _weighted_sums(rows: Array, answered: Array, model: FactorModel, normal: Callable[[], Normal]) -> Array:
    assert model.scoring is not None and model.scoring.weights is not None and model.scales is not None
    deviations = rows - model.means
    scores: Array = deviations @ (model.scoring.weights / model.scales[:, None])
    if (partial := answered < rows.shape[1]).any():
        assert model.uniquenesses is not None
        gapped = deviations[partial] / model.scales
        if model.scoring.method == "bartlett":
            scores[partial] = bartlett_from_available(gapped, model.loadings, model.uniquenesses)[0]
        else:
            scores[partial] = Gaps(np.isnan(gapped)).completed(gapped, normal()).rows @ model.scoring.weights
    return scores


def _errors(rows: Array, answered: Array, model: FactorModel, normal: Callable[[], Normal]) -> Array:
    """The prediction error of a complete row, with what each row's gaps add to its square."""
    assert model.scoring is not None and model.scoring.weights is not None and model.uniquenesses is not None
    squares = np.tile(model.scoring.prediction_error**2, (len(rows), 1))
    partial = answered < rows.shape[1]
    if partial.any() and model.scoring.method == "bartlett":
        with_complete = np.vstack([np.zeros(rows.shape[1]), rows[partial]])
        variances = bartlett_from_available(with_complete, model.loadings, model.uniquenesses)[1]
        squares[partial] += variances[1:] - variances[0]
    elif partial.any():
        # With weights w, the squared error is 1 + w'(Sw - 2ΛΦ). Filling the gaps of a row fills those of that vector.
        gaps, weights = Gaps(np.isnan(rows[partial])), model.scoring.weights
        for factor, vector in enumerate((normal().covariances @ weights - 2 * model.structure).T):
            squares[partial, factor] += (gaps.completed(vector, normal()).rows - vector) @ weights[:, factor]
    return np.asarray(np.sqrt(np.maximum(squares, 0)))
