"""`fa score` from a `vsp` fit: the place of new rows among its factors."""

from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.analyses.commands.vsp import outputs, preparation
from fa_cli.analyses.inputs.saved import Saved, warn_if_unconverged, with_codes_of
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.scores import Scoring
from fa_cli.core.vsp.matrix import degrees, logged, weighted
from fa_cli.core.vsp.regularized import with_penalty
from fa_cli.files.reading import open_array
from fa_cli.files.reading.matrices import labels
from fa_cli.schema.commands.score import ScoreFit, ScoreResult, ScoreSettings
from fa_cli.schema.commands.vsp import Placing, VspResult
from fa_cli.schema.data import LabelledArray
from fa_cli.schema.errors import DataError, UsageError, counted, listed


def score_new_rows(saved: Saved, data: Any, settings: ScoreSettings, run: Run) -> ScoreResult:
    fit, earlier = saved.result, saved.result.settings
    if not isinstance(fit, VspResult):
        raise DataError(f"{saved.name} holds scores from a fit of fa vsp. Name that fit itself.")
    if placing := fit.fit.placing:
        # Z is not an estimate of a modelled factor, so it has no determinacy.
        unit, weights = fit.model.factor_correlations, fit.model.loadings @ placing.to_weights
        fit = replace(fit, model=replace(fit.model, scoring=Scoring("vsp", weights, unit, np.nan * unit)))
    elif fit.model.scoring is None:
        raise DataError(f"{saved.name} is a vsp fit of fa 0.1.0, which cannot score new rows. Fit it again.")
    with_gaps = settings.missing != "listwise" if settings.missing else bool(earlier["link"])
    if with_gaps and not earlier["link"]:
        raise UsageError("A fit of fa vsp scores rows with missing cells only if it has a --link. Leave --missing out.")
    warn_if_unconverged(saved, run)
    if earlier["regularization"] and any(each.code == "localized_factor" for each in fit.warnings):
        run.warn("localized_factor", "The fit made a factor of one row, which scoring cannot repeat. Lower its λ.")
    inherited = earlier.get("id") if settings.id is None and settings.row_names is None else settings.id
    run.settings = settings = replace(with_codes_of(settings, earlier), id=inherited)
    # Given names replace a table's own, so those cannot be matched with the fit's.
    known = fit if settings.column_names is None else None
    array = open_array(data, replace(settings, id=settings.id or None), run.workers, known)
    array, is_undirected = labels.with_names(array, settings), earlier.get("undirected")
    if array.listed_by and (is_undirected or earlier.get("nodes") == "shared"):
        array = labels.with_nodes(array, "shared" if is_undirected else None)[0]
    if is_undirected and (array.listed_by or array.values.shape == (fit.data.variables,) * 2):
        array = labels.undirected(array)
    run.read(array.origin)
    values, used = _in_fitted_columns(array, fit, run)
    if isinstance(values, np.ndarray):
        used &= ~(np.all if with_gaps else np.any)(np.isnan(values), axis=1)
    cause = "for missing cells, or for entries only in columns that the fit lacks"
    if not used.any():
        raise DataError(f"No row can be scored, {cause}.")
    if not used.all():
        run.note("rows_unscored", f"{(~used).sum():,} of {counted(len(used), 'row')} got no score, {cause}.")
    array = replace(array, values=values if used.all() else values[used], column_names=fit.model.variables)
    tables = {"scores": outputs.score_table(_scores(array, fit, run), fit.model.factors, array.row_names, used)}
    record = ScoreFit(source=saved.origin, factors=fit.fit.factors)
    return run.result(ScoreResult, data=outputs.data_record(array, used), model=fit.model, fit=record, tables=tables)


def _in_fitted_columns(array: LabelledArray, fit: VspResult, run: Run) -> tuple[Any, Array]:
    """The values under the fit's columns, and which rows do not lose all their entries by that."""
    values, names, variables = array.values, array.column_names, fit.model.variables
    left_out, is_unnamed = fit.data.columns_left_out or (), not array.listed_by and labels.is_unlabelled(names)
    is_in_order = is_unnamed and fit.settings.get("column_names") and not left_out and len(names) == len(variables)
    if names == variables or is_in_order:
        return values, np.ones(values.shape[0], bool)
    known, absent = {*variables, *left_out}, sorted(set(variables) - set(names))
    if len(absent) == len(variables) or (is_unnamed and set(names) != known):
        raise DataError(
            f"Cannot match {counted(len(names), 'column')} to the fit's {len(known):,}. See --column-names."
        )
    # A table of counts has no column for a word that its documents lack. One of measurements must be whole.
    is_counts = fit.data.sparse_entries is not None or fit.settings.get("transform") in ("log", "tfidf")
    if absent and isinstance(values, np.ndarray) and not is_counts:
        raise DataError(f"The table lacks columns that the model has: {listed(absent)}.")
    if unknown := [name for name in names if name not in known]:
        run.note("columns_unknown", f"Left out {counted(len(unknown), 'column')} new to the fit: {listed(unknown)}.")
    matched = values @ labels.moving(names, variables)
    return matched, (degrees(matched)[0] != 0) | (degrees(values)[0] == 0)


def _scores(array: LabelledArray, fit: VspResult, run: Run) -> Array:
    model, placing, link = fit.model, fit.fit.placing or Placing(to_weights=np.empty(0)), fit.settings["link"]
    assert model.scoring is not None and model.scoring.weights is not None
    if link:
        from fa_cli.core.vsp.link import Binary
        from fa_cli.core.vsp.refinement import modes

        assert placing.matrix is not None and placing.intercepts is not None
        preparation.check_binary(array.values, array)
        if not fit.settings["refine"]:
            run.note("posterior_modes", "Rows get posterior modes, which differ from an unrefined fit's scores.")
        found = modes(Binary(array.values, link, run.workers), np.c_[placing.intercepts, model.scoring.weights])
        return np.asarray(placing.matrix[0] + found @ placing.matrix[1:])
    assert model.means is not None and model.scales is not None
    transform = fit.settings.get("transform", "none")
    preparation.check_counts(array.values, array, transform)
    values = logged(array.values) if transform == "log" else array.values
    rows = weighted(values, model.scales, placing.mean_row_sum, unit_length=transform == "tfidf")
    scores = rows @ model.scoring.weights - model.means / model.scales @ model.scoring.weights
    return np.asarray(scores) if placing.matrix is None else with_penalty(scores, placing.matrix, placing.largest_score)
