"""Scores for new rows from a saved fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from fa_cli.analyses.inputs.data import named_by_position
from fa_cli.analyses.inputs.saved import Saved, open_saved, warn_if_unconverged, with_codes_of
from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.group_scores import group_score_tables, rows_in_no_group
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.solution.categories import Categories
from fa_cli.core.solution.scores import POSTERIOR_MEAN, Scoring
from fa_cli.files.reading import USUAL_CODES, open_data
from fa_cli.files.reading.cells import numbers_among
from fa_cli.files.reading.columns.profile import LONGEST_SCALE
from fa_cli.schema.commands.score import ScoreFit, ScoreResult, ScoreSettings
from fa_cli.schema.data import Chunk, FileName, NamedRows, Rows, Source
from fa_cli.schema.errors import DataError, UnknownColumn, UsageError, counted, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.fit import FitSource

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

    from fa_cli.schema.commands.spi import Predictor

_FAR_DEVIATIONS = 10
"""A value this many of the fit's standard deviations from its mean was hardly measured on the same scale."""
_FAR_MEAN = 0.5


def score(
    result: FileName | Result, data: "Source | sparray | spmatrix", settings: ScoreSettings, run: Run
) -> ScoreResult:
    """Score `data` as the rows of `result` were scored. Columns are matched by name, and an array's by position."""
    saved = open_saved(result, run, or_keys=True)
    # A key does not say in which order an array has its items.
    by_name = saved.result.fit.scales or settings.column_names
    if not by_name and isinstance(
        named := named_by_position(cast(Source, data), saved.model.variables, run), NamedRows
    ):
        data, settings = named, replace(settings, id=settings.id or "")
    if saved.origin.command == "vsp":
        from fa_cli.analyses.commands.vsp.new_rows import score_new_rows

        return score_new_rows(saved, data, settings, run)
    if flags := settings.given(("row_names", "column_names")):
        raise UsageError(f"{flags[0]} is only for a fit of fa vsp. Leave it out.")
    data = cast(Source, data)
    if saved.result.fit.scales:
        from fa_cli.analyses.commands.scale.new_rows import keyed_items, score_by_keys

        items, ends = keyed_items(saved)
        return score_by_keys(saved, _new_rows(data, saved, settings, run, items, ends), ends, settings, run)
    fitted = _with_saved_thresholds(saved)
    carry = [fitted.origin.settings["group_by"]] if fitted.result.fit.groups else []
    if predictor := _predictor(saved):
        model, carry = replace(saved.model, scoring=predictor.model.scoring), saved.result.settings["covariates"]
        fitted = replace(saved, result=replace(saved.result, model=model))
    settings = _with_fitted_missing(fitted, settings, run)
    rows = _new_rows(data, fitted, settings, run, fitted.model.variables, fitted.model.ranges, carry)
    if groups := saved.result.fit.groups:
        means = np.average([each.model.means for each in groups], 0, [each.rows for each in groups])
    _warn_if_unlike(
        rows, replace(saved.model, means=means) if groups else saved.model, saved.result.data.n_obs or 1, run
    )
    return fit(fitted, rows, cast(ScoreSettings, run.settings), run)


def _new_rows(
    data: Source,
    saved: Saved,
    settings: ScoreSettings,
    run: Run,
    variables: Sequence[str],
    ranges: Array | None,
    carry: Sequence[str] = (),
) -> Rows:
    """Read with the ids and codes of the saved result."""
    earlier = saved.origin.settings
    own = replace(with_codes_of(settings, earlier), id=earlier.get("id") if settings.id is None else settings.id)
    run.settings = own
    try:
        rows = open_data(
            data,
            # No score depends on a weight, so a file's own is left alone.
            replace(own, id=own.id or None, weights=own.weights or "", cluster=own.cluster or ""),
            carry=carry,
            variables=variables,
            answers=saved.result.data.answers,
            ranges=ranges,
            workers=run.workers,
        )
    except UnknownColumn as error:
        if settings.id is None and error.flag == "--id":
            raise DataError(
                f"The fit's rows are named by the column '{own.id}', which these data lack. Name another with "
                "--id, or give --id '' to do without."
            ) from error
        raise
    assert isinstance(rows, Rows)
    run.read(rows.origin)
    return rows


def fit(fitted: Saved, rows: Rows, settings: ScoreSettings, run: Run) -> ScoreResult:
    model, groups, incomplete = fitted.model, fitted.result.fit.groups, settings.missing != "listwise"
    predicted = None
    if predictor := _predictor(fitted):
        from fa_cli.analyses.commands.spi.new_rows import Predicted

        predicted = Predicted(fitted.result, predictor, rows, incomplete)
    read, scored = _survey(predicted.usable() if predicted else rows, model, settings, run)
    scored -= rows_in_no_group(rows, groups, run, incomplete=incomplete) if groups else 0
    data = fitted.record_of(rows, read, scored)
    source = FitSource(command=fitted.origin.command, settings=fitted.origin.settings)
    tables = predicted.tables(scored) if predicted else group_score_tables(rows, model, groups, incomplete=incomplete)
    record = ScoreFit(source=source, factors=len(model.factors), groups=groups)
    return run.result(ScoreResult, data=data, model=model, fit=record, tables=tables)


def _predictor(fitted: Saved) -> "Predictor | None":
    """What an `spi` fit to rows keeps, so that new rows get intervals."""
    return getattr(fitted.result.fit, "predictor", None)


def _with_saved_thresholds(fitted: Saved) -> Saved:
    """Release 0.1.0 kept the categories of an ordinal `spi` fit only in a table, which lacks each item's last."""
    model, origin = fitted.model, fitted.origin
    if origin.command != "spi" or model.means is not None or origin.settings.get("covariates"):
        return fitted
    if "thresholds" not in fitted.result.tables:
        raise DataError(f"{fitted.name} is an ordinal fit of fa 0.1.0, so scoring needs its whole folder. Name that.")
    signs = np.where(np.isin(model.variables, fitted.reversed_items), -1.0, 1.0)
    items = {}
    for item, own in enumerate(fitted.result.tables["thresholds"].whole().groups("variable").values()):
        tops = own["after"] * signs[item]
        items[item] = np.append(tops, tops[-1] + (np.ptp(tops) or 1.0)), own["threshold"]
    categories = Categories.of(len(signs), items, grouped=True)
    unknown = np.full_like(model.factor_correlations, np.nan)
    # Means and scales serve only to find far values, so rough ones do.
    means, scales = signs * np.nanmedian(categories.values, axis=1), signs * np.nanstd(categories.values, axis=1)
    model = replace(
        model, means=means, scales=scales, scoring=Scoring(POSTERIOR_MEAN, None, unknown, unknown, categories)
    )
    return replace(fitted, result=replace(fitted.result, model=model))


def _with_fitted_missing(fitted: Saved, settings: ScoreSettings, run: Run) -> ScoreSettings:
    """The settings with the fit's treatment of gaps, if the fit can score rows."""
    model, command, earlier = fitted.model, fitted.origin.command, fitted.origin.settings
    if fitted.result.fit.get("admissible") is False:
        raise DataError(f"The solution in {fitted.name} is not admissible, so it cannot score rows. Mend its model.")
    if model.scoring is None or (earlier.get("covariates") and not _predictor(fitted)):
        cause = (
            "it is of averages, or lacks the effects of its covariates"
            if command == "spi"
            else "it has no score weights"
        )
        raise DataError(f"{fitted.name} is a fa {command} fit that cannot score new rows: {cause}.")
    if model.means is None or model.scales is None:
        raise DataError(f"{fitted.name} was fitted to a matrix, so it has no means to score rows by. Fit it to rows.")
    if earlier.get("scores") == "exact":
        run.note("determinate_scores", "New rows get the determinate part of exact scores, since the rest is a draw.")
    warn_if_unconverged(fitted, run)
    missing = settings.missing or earlier.get("missing", "listwise")
    if missing != "listwise" and model.uniquenesses is None:
        raise UsageError(f"A fit of fa {command} cannot score rows with missing cells. Leave --missing out.")
    return replace(settings, missing=missing)


def _survey(rows: Rows, model: FactorModel, settings: ScoreSettings, run: Run) -> tuple[int, int]:
    """How many rows there are and how many can be scored, after a word on those that cannot and on odd values."""
    incomplete = settings.missing != "listwise"
    assert model.means is not None and model.scales is not None and model.scoring is not None
    read = unscored = 0
    far, unseen = np.zeros((2, len(model.variables)), dtype=int)
    for chunk in rows.chunks():
        missing = np.isnan(chunk.values)
        read += len(missing)
        unscored += int((missing.all(axis=1) if incomplete else missing.any(axis=1)).sum())
        seen = np.zeros_like(missing)
        if model.scoring.categories is not None:
            seen, strange = model.scoring.categories.recognised(chunk.values, model.scales)
            unseen += strange.sum(axis=0)
        if model.ranges is not None:
            seen |= (model.ranges[0] <= chunk.values) & (chunk.values <= model.ranges[1])
        if model.variances is not None:
            reach = _FAR_DEVIATIONS * np.abs(model.scales) * np.sqrt(model.variances)
            if (beyond := (np.abs(chunk.values - model.means) > reach) & ~seen).any():
                if not settings.as_is:
                    _refuse_codes(chunk, beyond, model, settings)
                far += beyond.sum(axis=0)
    if unscored:
        offered = not incomplete and model.uniquenesses is not None
        remedy = " --missing pairwise scores a row from the items that it has." * offered
        if unscored == read:
            raise DataError(f"No row can be scored: each has a missing cell.{remedy}")
        run.note("rows_unscored", f"{unscored:,} of {counted(read, 'row')} got no score, for missing cells.{remedy}")
    if far.any():
        run.warn(
            "far_values",
            f"Some values lie over {_FAR_DEVIATIONS} of the fit's standard deviations from its mean, in "
            f"{_tally(model, far)}. Check the units, or name a missing code with --na.",
        )
    if unseen.any():
        run.warn(
            "unseen_categories",
            f"Some answers are no category of the fit, in {_tally(model, unseen)}. Each counts as either of the two "
            "around it, or as the nearer end of the scale. Check the coding, or name a missing code with --na.",
        )
    return read, read - unscored


def _warn_if_unlike(rows: Rows, model: FactorModel, fitted_rows: int, run: Run) -> None:
    """Recoded answers give scores that look sound, so compare each variable's range and mean with the fit's."""
    if model.variances is None or model.means is None or model.scales is None or rows.ranges is None:
        return
    low, high = rows.ranges if model.ranges is None else model.ranges
    counts, totals, outside = np.zeros((3, len(low)))
    for chunk in rows.chunks():
        present = ~np.isnan(chunk.values)
        counts += chunk.cases.total(present)
        totals += chunk.cases.weighted(chunk.values).sum(axis=0, where=present)
        outside += ((chunk.values < low) | (chunk.values > high)).sum(axis=0)
    # A rating has ends. A measurement sets new records, but only by a little, and about twice in as many rows again.
    is_rating = (low % 1 == 0) & (high % 1 == 0) & (high - low <= LONGEST_SCALE)
    is_odd = is_rating | (np.fmax(low - rows.ranges[0], rows.ranges[1] - high) > 0.75 * (high - low))
    if (outside := outside.astype(int) * (is_odd | (outside > 5 + 16 * counts / fitted_rows))).any():
        run.warn(
            "outside_range",
            f"Some values lie outside the range of the fit, in {_tally(model, outside)}. Check the coding.",
        )
    shifts = (totals / counts.clip(1) - model.means) / (np.abs(model.scales) * np.sqrt(model.variances))
    is_far = (np.abs(shifts) > np.maximum(_FAR_MEAN, 4 * np.sqrt(1 / counts.clip(1) + 1 / fitted_rows))) & (
        counts >= 10
    )
    if far := [f"{model.variables[at]} ({shifts[at]:+.1f} SD)" for at in np.argsort(-np.abs(shifts)) if is_far[at]]:
        run.warn(
            "far_means",
            f"These means are far from the fit's: {listed(far)}. Check the coding, unless the people differ so much.",
        )


def _tally(model: FactorModel, counts: Array) -> str:
    return listed([f"{name} ({count:,})" for name, count in zip(model.variables, counts, strict=True) if count])


def _refuse_codes(chunk: Chunk, beyond: Array, model: FactorModel, settings: ScoreSettings) -> None:
    """The reader needs many rows to tell a missing code from a value. The fit's scale tells it from one."""
    kept = numbers_among(settings.not_na)
    for row, column in np.argwhere(beyond & np.isin(chunk.values, np.setdiff1d(USUAL_CODES, kept))).tolist():
        code = f"{chunk.values[row, column]:.12g}"
        raise DataError(
            f"{code} looks like a code for missing: {model.variables[column]} has it in row {chunk.ids()[row]}, "
            f"far from the fitted data.\n"
            f"Give --na {code} to treat it as missing, or --not-na {code} to keep it as a value."
        )
