"""Scores and intervals for new rows from a saved fit: what `fa score` does with a result of `fa spi`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fa_cli.analyses.commands.spi.covariates import design_like
from fa_cli.analyses.commands.spi.tables import interval_columns
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.scores import bartlett_from_available
from fa_cli.core.spi.critical import bonferroni
from fa_cli.core.spi.linear import linear_posteriors
from fa_cli.schema.commands.spi import Predictor, SpiResult
from fa_cli.schema.data import Chunk, Rows
from fa_cli.schema.results.base import ModelResult
from fa_cli.schema.table import Streamed, Table, Tables, as_column, is_missing


@dataclass(frozen=True)
class Predicted:
    fit: ModelResult
    saved: Predictor
    rows: Rows
    """With the fit's covariates as their first carried columns."""
    incomplete: bool

    def usable(self) -> Rows:
        """The rows, of which one that lacks a covariate counts as empty."""

        def emptied(chunk: Chunk) -> Chunk:
            lacking = np.any([*map(is_missing, self._covariates(chunk).values())], axis=0)
            return replace(chunk, values=np.where(np.reshape(lacking, (-1, 1)), np.nan, chunk.values))

        return replace(self.rows, chunks=lambda: map(emptied, self.rows.chunks()))

    def tables(self, count: int) -> Tables:
        """The `intervals` of the `count` rows that can be scored hold all at once."""
        factors, critical_value = self.fit.model.factors, self._critical_value(count)

        def chunks(name: str) -> Iterator[Table]:
            for chunk in self.usable().chunks():
                answered = (~np.isnan(chunk.values)).sum(axis=1)
                scored = answered >= (1 if self.incomplete else len(self.rows.variables))
                columns, cells = (
                    self._columns(chunk, scored, critical_value),
                    np.full((len(scored), len(factors)), np.nan),
                )
                own = {"scores": columns.pop("score"), "score_errors": columns.pop("score_error")}
                if name in own:
                    cells[scored] = own[name]
                    table = Table.of_matrix("id", chunk.ids(), factors, cells)
                    yield table if name == "scores" else table.assigned(answered=answered)
                else:
                    flat = {key: values.ravel() for key, values in columns.items()}
                    names = np.tile(as_column(factors), scored.sum())
                    yield Table.of({"target": np.repeat(chunk.ids()[scored], len(factors))}, {"factor": names, **flat})

        names = "scores", "score_errors", "intervals"
        return {name: Streamed(partial(chunks, name), per_row=name != "intervals") for name in names}

    def _covariates(self, chunk: Chunk) -> dict[str, Array]:
        return dict(zip(self.fit.settings["covariates"], chunk.carried, strict=False))

    def _critical_value(self, count: int) -> float:
        """The fit's own serves as many rows as it had. For more, its excess over the normal one grows with log n."""
        fitted, rows, factors = self.saved.rows, max(count, self.saved.rows), len(self.fit.model.factors)
        normal, wanted = (bonferroni(self.fit.settings["level"], 2 * each * factors) for each in (fitted, rows))
        excess = self.saved.critical_value / normal
        return float(wanted * excess ** (math.log(rows) / math.log(fitted) if excess > 1 else 1))

    def _columns(self, chunk: Chunk, scored: Array, critical_value: float) -> dict[str, Array]:
        """Those of `intervals`, and the `score` and `score_error` that the fit gave its own rows."""
        model, printed, level = self.saved.model, self.fit.model, self.fit.settings["level"]
        assert model.scoring is not None and model.scales is not None and model.uniquenesses is not None
        text = {name: column[scored] for name, column in self._covariates(chunk).items()}
        basis = design_like(text, chunk.ids()[scored], self.saved.categories) @ self.saved.to_basis
        if model.scoring.categories is not None and scored.any():
            # Only this model needs scipy.
            from fa_cli.analyses.commands.spi.ordinal import predict_ordinal

            found, spread = predict_ordinal(self.saved, chunk.values[scored], basis, level)
            columns = interval_columns(
                found.means, found.standard_errors, spread.below, spread.above, critical_value, level
            )
            columns["cpi_lower"], columns["cpi_upper"] = found.single_limits(level)
            return columns | {"score": columns["estimate"], "score_error": columns["se"]}
        centred = chunk.values[scored] / model.scales - basis @ self.saved.effects
        whole = linear_posteriors(centred, model.loadings, model.uniquenesses, model.factor_correlations)
        means, variances = (each[:, : len(printed.factors)] for each in whole)
        variances = variances + (1 - variances) * np.vecdot(basis, basis)[:, None]
        errors = np.sqrt(variances)
        columns = interval_columns(means, errors, errors, errors, critical_value, level)
        if model.scoring.method == "bartlett" and printed.uniquenesses is not None:
            means, variances = bartlett_from_available(centred, printed.loadings, printed.uniquenesses)
        return columns | {"score": means, "score_error": np.sqrt(variances)}


def with_uncounted_rows(result: SpiResult, rows: Rows) -> SpiResult:
    """Rows of weight zero took no part in the fit, and are scored as new ones."""
    assert result.fit.predictor is not None
    uncounted = np.concatenate([chunk.cases.counts == 0 for chunk in rows.chunks()])
    new = Predicted(result, result.fit.predictor, rows, result.settings["missing"] != "listwise").tables(1)
    tables = dict(result.tables)
    for name in ("scores", "score_errors"):
        own, more = tables[name].whole(), new[name].whole()
        filled = own.assigned(**{each: np.where(uncounted, more[each], own[each]) for each in result.model.factors})
        tables[name] = Streamed(partial(iter, [filled]))
    return replace(result, tables=tables)
