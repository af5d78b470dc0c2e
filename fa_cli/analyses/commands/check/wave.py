"""What is to be checked: a saved result, or new rows that are fitted as the baseline's were."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fa_cli.analyses.inputs.saved import Saved, name_of, open_saved, with_codes_of
from fa_cli.analyses.run import Run
from fa_cli.files.results.folder import RECORD
from fa_cli.files.results.reading import loads
from fa_cli.schema.commands import settings_type
from fa_cli.schema.commands.check import CheckSettings
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import DataError, ResultAsData, UsageError, listed
from fa_cli.schema.options import Settings
from fa_cli.schema.results.base import Result
from fa_cli.schema.settings.input import CellOptions, DesignOptions, FileOptions, ReaderOptions
from fa_cli.schema.settings.rotation import CriterionOptions

_OF_THOSE_ROWS = {*ReaderOptions.options(), "n_obs", "bootstrap", "level", "names", "targets", "compare"} - {"seed"}


class NewRows(NamedTuple):
    rows: Rows
    settings: Settings
    """Of the baseline's command."""


def open_fit(source: Any, run: Run) -> Saved:
    """Scores carry the model that made them, whose verdict would say nothing of the rows that were scored."""
    saved = open_saved(source, run)
    if saved.result.command == "score":
        raise DataError(f"{saved.name} holds scores from an earlier fit. To check those rows, fit a model to them.")
    return saved


def files_of(source: Any) -> list[Path]:
    names = source if isinstance(source, list | tuple) else [source]
    return [Path(name) for name in names] if names and isinstance(names[0], str | Path) else []


def open_wave(source: Any, baseline: Saved | None, settings: CheckSettings, run: Run) -> Saved | NewRows:
    files = files_of(source)
    is_saved = len(files) == 1 and ((files[0] / RECORD).exists() or (baseline is None and not _is_table(files[0])))
    if isinstance(source, Result) or is_saved:
        saved = open_fit(source if isinstance(source, Result) else files[0], run)
    elif baseline is None:
        raise UsageError("Rows of data are checked against a fit. Give --baseline RESULT, or fit them first.")
    else:
        try:
            return _new_rows(source, baseline, settings, run)
        except ResultAsData as found:
            saved = replace(open_fit(loads(found.content, files[0]), run), name=name_of(files[0]))
    if flags := settings.given(name for name in (*CellOptions.options(), *DesignOptions.options()) if name != "seed"):
        raise UsageError(f"{flags[0]} is for rows of data, and {saved.name} is a result. Leave it out.")
    return saved


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix not in ("", ".json")


def _new_rows(source: Any, baseline: Saved, settings: CheckSettings, run: Run) -> NewRows:
    from fa_cli.files.reading import open_data

    earlier, data, model = baseline.origin.settings, baseline.result.data, baseline.model
    if baseline.origin.command in ("rotate", "vsp"):
        raise UsageError(f"{baseline.name} has no correlations of items to check rows against. Name a factor model.")
    # How the baseline's file was laid out says nothing of a file of another kind.
    is_alike = {path.suffix for path in files_of(source)} == {Path(name).suffix for name in data.sources} != set()
    layout: dict[str, Any] = {
        name: earlier.get(name) for name in FileOptions.options() if is_alike and getattr(settings, name) is None
    }
    design: dict[str, Any] = {
        name: earlier.get(name) or "" for name in ("weights", "cluster") if getattr(settings, name) is None
    }
    if "weights" in design:
        design["frequency_weights"] = settings.frequency_weights or earlier.get("frequency_weights", False)
    reading = replace(with_codes_of(settings, earlier), **layout, **design)
    carry = [*earlier.get("covariates", ()), *filter(None, map(earlier.get, ("group_by", "average_by")))]
    rows = open_data(
        source,
        reading,
        carry=carry,
        variables=model.variables,
        answers=data.answers,
        ranges=model.ranges,
        workers=run.workers,
    )
    assert isinstance(rows, Rows)
    if earlier.get("where") and not settings.where:
        run.note("where_not_inherited", f"The baseline has the rows where {earlier['where']}. These are all the rows.")
    return NewRows(rows, _settings_of(baseline))


def _settings_of(baseline: Saved) -> Settings:
    """Those of its model. The baseline itself stands in for a target, since that file may be gone."""
    kind, given = settings_type(baseline.origin.command), dict(baseline.origin.settings)
    # A later rotation's settings replace those of the fit.
    given |= {key: value for key, value in baseline.result.settings.items() if key in CriterionOptions.options()}
    given |= {"align_to": baseline.result, "target": baseline.result if given.get("target") else None}
    given["grid"] = given["grid"] if Path(given.get("grid") or "").is_file() else None
    return kind.of({key: given[key] for key in given.keys() & kind.options().keys() - _OF_THOSE_ROWS})


def fit_wave(new: NewRows, baseline: Saved, run: Run) -> Saved:
    from fa_cli.analyses.api import execute

    result = execute(baseline.origin.command, (new.rows,), new.settings, run.workers)
    # Aligning was only for the names. How far the factors differ is for the rules to say.
    result = replace(result, notices=tuple(each for each in result.notices if each.code != "poor_alignment"))
    return replace(open_fit(result, run), name=listed(new.rows.origin.names, 3) or "the input")
