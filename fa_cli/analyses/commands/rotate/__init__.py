"""Rotating a table of loadings or a saved result."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from fa_cli.analyses.commands.rotate.table import Loadings, open_loadings
from fa_cli.analyses.inputs.data import read_target
from fa_cli.analyses.inputs.saved import Saved, open_saved
from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.bifactor import bifactor_tables, saved_summands
from fa_cli.analyses.solution.rotation import FAULTS, Oriented, orient, rotation_table, uncorrelating_matrix
from fa_cli.analyses.solution.tables import by_variable, model_tables, variance_table
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.core.rotation import principal_axes
from fa_cli.core.solution.reliability import Summands
from fa_cli.files.results.reading import is_result
from fa_cli.schema.commands.rotate import RotateFit, RotateResult, RotateSettings, TableOptions
from fa_cli.schema.data import Source
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.factors import FactorModel, rotated_general
from fa_cli.schema.limits import MOST_VARIABLES_WRITTEN_SQUARE
from fa_cli.schema.results.base import Result
from fa_cli.schema.table import Streamed, Table

_SAME_IN_ANY_ORIENTATION = ("unique_scores", "unique_covariances", "thresholds", "eigenvalues", "residuals")
_OF_THE_OLD_FACTORS = (
    *FAULTS,
    "not_converged",
    "empty_factor",
    "thin_factor",
    "estimation_error",
    "not_normal",
    "poor_alignment",
    "factors_unmatched",
)


def rotate(data: Source | Result, settings: RotateSettings, run: Run) -> RotateResult:
    """Rotate loadings to a simpler structure, leaving ΛΦΛ' as it is.

    `data` is a table of loadings (a DataFrame, an array or a file name) or a result (a Result, its folder or
    its result.json). A result's factor correlations, weights and scores are rotated with it.
    """
    source = open_saved(cast(Result, data), run) if is_result(data) else open_loadings(data, settings, run)
    return fit(source, read_target(settings, run), settings, run)


def fit(source: Saved | Loadings, target: Table | None, settings: RotateSettings, run: Run) -> RotateResult:
    if isinstance(source, Saved):
        return _rotate_result(source, target, settings, run)
    oriented = orient(source.model, target, settings, run, "--starts", settings.starts, **settings.limits())
    model = oriented.model
    tables = {**model_tables(model), "rotation_matrix": rotation_table(oriented.matrix, model)}
    if source.data.unstandardized:
        # The total variance is not known, so neither is any share of it.
        tables["variance"] = variance_table(model).select(["variance"])
    elif len(model.variables) <= MOST_VARIABLES_WRITTEN_SQUARE:
        implied = replace(model, uniquenesses=1 - model.communalities).implied_covariances
        summands, general = Summands(implied, np.ones(len(implied))), rotated_general(model, settings.rotation)
        tables |= bifactor_tables(model, summands, general, likelihood=False)
    record = RotateFit(factors=len(model.factors), search=_search(oriented), rotation=oriented.record)
    return run.result(RotateResult, data=source.data, model=model, fit=record, tables=tables)


def _rotate_result(saved: Saved, target: Table | None, settings: RotateSettings, run: Run) -> RotateResult:
    source, command = saved.result, saved.origin.command
    if flags := settings.given(TableOptions.options()):
        raise UsageError(f"{flags[0]} is for a table of loadings, and {saved.name} is a result. Leave it out.")
    if command in ("cfa", "invariance"):
        raise UsageError(f"{saved.name} is a confirmatory fit, whose zeros fix its factors. Rotate an exploratory one.")
    if command == "vsp":
        raise DataError(f"{saved.name} is from fa vsp, which rotates Z and Y apart. Run fa vsp again with --rotation.")
    if command in ("sparse", "penalized"):
        run.warn("zeros_lost", f"Rotation undoes the zeros that fa {command} chose. The fit indices are still its own.")
    run.notices += [notice for notice in source.warnings if notice.code not in _OF_THE_OLD_FACTORS]

    start = _unrotating_matrix(saved.model) if settings.rotation == "none" else np.eye(len(saved.model.factors))
    unrotated = saved.model.transformed(start)
    oriented = orient(unrotated, target, settings, run, "--starts", settings.starts, **settings.limits())
    matrix = start @ oriented.matrix
    tables = {name: source.tables[name] for name in _SAME_IN_ANY_ORIENTATION if name in source.tables}
    tables = {
        **model_tables(oriented.model),
        **tables,
        "rotation_matrix": rotation_table(matrix, oriented.model, saved.model.factors),
    }
    if (method := (earlier := saved.origin.settings).get("method")) != "pca":
        summands = saved_summands(
            oriented.model, source.data.n_obs, polychoric=earlier.get("correlation") == "polychoric"
        )
        general = rotated_general(oriented.model, settings.rotation)
        tables |= bifactor_tables(oriented.model, summands, general, likelihood=method == "ml")
    if "scores" in source.tables:
        tables["scores"] = _rotated_scores(saved, oriented.model.factors, np.linalg.inv(matrix).T)
    if "common_covariances" in source.tables:
        common = source.tables["common_covariances"].whole().matrix @ np.linalg.inv(matrix).T
        tables["common_covariances"] = by_variable(common, saved.model.variables, oriented.model.factors)
    if dropped := [name for name in source.tables if name not in tables]:
        hint = " fa score gives the errors of the rotated scores." * ("score_errors" in dropped)
        run.note("tables_dropped", f"Left out, since they belong to the fit before rotation: {listed(dropped)}.{hint}")

    origin, search = saved.origin, _search(oriented)
    if source.fit.source is None and source.fit.search is not None:
        origin = replace(origin, objective=source.fit.search.objective, converged=source.converged)
    if origin.converged is False:
        search = replace(search, converged=False)
        run.warn("source_not_converged", f"The fit in {saved.name} did not converge, and rotation does not mend that.")
    record = RotateFit(
        factors=len(matrix),
        heywood=source.fit.heywood,
        search=search,
        indices=source.fit.indices,
        rotation=oriented.record,
        source=origin,
    )
    return run.result(RotateResult, data=source.data, model=oriented.model, fit=record, tables=tables)


def _unrotating_matrix(model: FactorModel) -> Array:
    root = uncorrelating_matrix(model)
    return np.asarray(root @ principal_axes(model.loadings @ root)[1])


def _search(oriented: Oriented) -> Search:
    return Search(math.nan) if oriented.record.found is None else oriented.record.found.search


def _rotated_scores(saved: Saved, factors: list[str], to_new_factors: Array) -> Streamed:
    def rotated(chunk: Table) -> Table:
        scores = Table.of_matrix("id", chunk["id"], factors, chunk.select(saved.model.factors).matrix @ to_new_factors)
        return scores.beside(chunk.select(chunk.value_names[len(factors) :]))

    return Streamed(lambda: map(rotated, saved.result.tables["scores"].chunks()))
