"""The scores of `mdfa` and `sparse`.

MDFA's rows X have X'X/n = S, while a Sample's S has divisor n - 1. So X is the analysed rows times √(n/(n - 1)):
for standardized variables, z-scores with divisor n. Determinate and exact scores are both made from that X.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.choice import Need
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.solution.result import fitted_model
from fa_cli.analyses.solution.scores import score_tables
from fa_cli.core.mdfa import ExactWeights, exact_weights, mdfa_scoring
from fa_cli.core.moments.scatter import Moments
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.data import Chunk
from fa_cli.schema.errors import DataError, UsageError
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.table import Streamed, Table, Tables


def mdfa_model(
    sample: Sample, loadings: Array, uniquenesses: Array, scores: str, factor_correlations: Array | None = None
) -> FactorModel:
    """The model of an MDFA fit. Exact scores keep the determinate weights, which are all that new rows can get."""
    if scores not in ("determinate", "exact"):
        return fitted_model(sample, loadings, uniquenesses, scores, factor_correlations)
    if not sample.estimate.invertible:
        # S⁻¹ would only magnify noise. With Σ in its place, the determinate part is the regression score.
        return fitted_model(sample, loadings, uniquenesses, "regression", factor_correlations)
    scoring = mdfa_scoring(sample.matrix, loadings, uniquenesses, factor_correlations)
    assert scoring.weights is not None
    scoring = replace(scoring, weights=scoring.weights * _to_divisor_n(sample))
    return fitted_model(sample, loadings, uniquenesses, scoring, factor_correlations)


def need_of_scores(scores: str) -> Need | None:
    return Need("pearson", "exact scores reproduce no others", complete_rows=True) if scores == "exact" else None


def require_exact_scores(sample: Sample, factors: int) -> None:
    """Refuse data for which no scores can meet the constraints and attain the loss."""
    sample.require_rows("--scores exact")
    if not sample.normal_theory:
        raise UsageError(
            "--scores exact needs Pearson correlations of complete rows: no scores reproduce any other matrix. "
            "Use --scores determinate, or leave --missing and --correlation at their defaults."
        )
    needed = len(sample.variables) + factors
    if (n_obs := sample.require_n_obs("--scores exact")) <= needed:
        raise DataError(
            f"--scores exact needs more rows than variables plus factors ({needed:,}), and there are {n_obs:,}. "
            "Use --scores determinate."
        )


def exact_score_tables(sample: Sample, model: FactorModel, run: Run) -> Tables:
    """F and U for the final (rotated, ordered) model, with an empty row for each row that was left out."""
    factors = len(model.factors)

    def with_noise() -> Iterator[tuple[Chunk, Array, Array]]:
        # Every pass draws the same numbers, whatever the size of the chunks.
        rng = run.rng("exact scores")
        for chunk in sample.analysed_chunks():
            complete = np.flatnonzero(~np.isnan(chunk.values).any(axis=1))
            rows = chunk.values[complete] * _to_divisor_n(sample)
            yield chunk, complete, np.hstack([rows, rng.standard_normal((len(rows), factors))])

    @cache
    def weights() -> ExactWeights:
        assert model.uniquenesses is not None
        parts = ((chunk.cases[complete].having(joined)) for chunk, complete, joined in with_noise())
        counted = (each[each.counts > 0] for each in parts)
        moments = reduce(Moments.merged, (Moments.of(each.values, each.weights) for each in counted))
        return exact_weights(moments, model.loadings, model.uniquenesses, model.factor_correlations)

    def table(columns: slice, names: list[str]) -> Streamed:
        def chunks() -> Iterator[Table]:
            own = replace(weights(), weights=weights().weights[:, columns])
            for chunk, complete, joined in with_noise():
                scores = np.full((len(chunk.values), len(names)), np.nan)
                scores[complete] = own.scores(joined)
                yield Table.of_matrix("id", chunk.ids(), names, scores)

        return Streamed(chunks)

    def errors() -> Iterator[Table]:
        assert sample.rows is not None
        for chunk in score_tables(sample.rows, model, incomplete=False)["score_errors"].chunks():
            # The drawn part has the variance of the part that it stands for, and is independent of it.
            yield chunk.assigned(**{name: np.sqrt(2) * chunk[name] for name in model.factors})

    return {
        "score_errors": Streamed(errors),
        "scores": table(slice(factors), model.factors),
        "unique_scores": table(slice(factors, None), list(model.variables)),
    }


def _to_divisor_n(sample: Sample) -> float:
    size = sample.estimate.size
    return 1.0 if size is None else float(np.sqrt(size.typical / (size.typical - 1)))
