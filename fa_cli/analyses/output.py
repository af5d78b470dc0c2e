"""Writing what the output options ask for."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from fa_cli.core.numerics.workers import SERIAL, Workers
from fa_cli.files.escaping import file_names
from fa_cli.files.results.folder import RECORD
from fa_cli.files.results.writing import check_folder, write_result
from fa_cli.files.standalone import PAGE, fingerprint, refuse_foreign, remove_stale, sealed, write_files
from fa_cli.schema.data import FileName
from fa_cli.schema.errors import UsageError
from fa_cli.schema.options import Settings
from fa_cli.schema.results.base import Result
from fa_cli.schema.settings.common import OutputOptions, PlotOptions, ReportOptions

if TYPE_CHECKING:
    from fa_cli.schema.commands.check import CheckResult, Suite

_PLOTS = (".svg", ".png")


def result_folder(settings: Settings) -> Path | None:
    return settings.out if isinstance(settings, OutputOptions) else None


def check_destination(settings: Settings) -> None:
    folder = result_folder(settings)
    if isinstance(settings, ReportOptions) and settings.report and folder is None:
        raise UsageError("--report writes report.html into the result folder. Name one with -o.")
    if isinstance(settings, PlotOptions) and settings.plots is None and settings.plot_format != "svg":
        raise UsageError("--plot-format is the format of the files in --plots DIR. Name that folder.")
    for destination in filter(None, (folder, getattr(settings, "plots", None))):
        check_folder(destination)


def write_outputs(
    result: Result, settings: Settings, workers: Workers = SERIAL, suites: "Sequence[Suite]" = ()
) -> dict[str, Any] | None:
    """Write everything that was asked for, or else nothing. Gives result.json's contents if it was written."""
    if not isinstance(settings, OutputOptions):
        return None
    loose = _plots(result, settings) if isinstance(settings, ReportOptions) else {}
    if junit := getattr(settings, "junit", None):
        from fa_cli.views.junit import junit_xml

        loose[junit] = junit_xml(suites or [cast("CheckResult", result).suite])
    for path in loose:
        refuse_foreign(path, result.inputs)
    record = None
    if settings.out is not None:
        wants_page, earlier = getattr(settings, "report", False), _fingerprint_in(settings.out)
        extras = {PAGE: sealed(rendered({"": result}).encode(), fingerprint(result.record()))} if wants_page else {}
        record = write_result(result, settings.out, settings.format, workers, extras)
        if earlier not in (None, fingerprint(record)):
            below = (path for path in settings.out.glob("*/*") if _folder_of(path) == settings.out)
            remove_stale(chain(settings.out.iterdir(), below), lambda its: its == earlier)
    if loose:
        _write_sealed(loose, result, getattr(settings, "plots", None))
    return record


def _fingerprint_in(folder: Path) -> str | None:
    try:
        return fingerprint(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, AttributeError):
        return None


def _folder_of(path: Path) -> Path | None:
    """The result folder that a file lies in, or one level below."""
    return next((folder for folder in path.parents[:2] if os.path.lexists(folder / RECORD)), None)


def _write_sealed(files: dict[Path, bytes], result: Result, plots: Path | None) -> None:
    """A file that a later run may remove is sealed with its name. Plots of other results make way."""
    own, contents = fingerprint(result.record()), {}
    for path, content in files.items():
        is_removable = path.suffix in _PLOTS or (path.name != PAGE and _folder_of(path))
        contents[path] = sealed(content, own, path.name if is_removable else "")
    write_files(contents, result.inputs)
    if plots is not None:
        remove_stale((path for path in plots.iterdir() if path.suffix in _PLOTS), lambda its: its != own)


def write_views(
    results: Mapping[str, Result], settings: PlotOptions, pages: dict[Path, bytes], inputs: Sequence[Path]
) -> list[Path]:
    """Write a report and plots outside any result folder. Of several results, each has a folder of plots."""
    written: list[Path] = []
    inputs = (*inputs, *(path for each in results.values() for path in each.inputs))
    for name, result in results.items():
        own = replace(settings, plots=settings.plots / name) if settings.plots and len(results) > 1 else settings
        files, pages = pages | _plots(result, own), {}
        _write_sealed(files, replace(result, inputs=inputs), own.plots)
        written += files
    return written


def rendered(results: Mapping[str, Result], format: str = "html") -> str:
    from fa_cli.views.report import report_of

    return str(import_module(f"fa_cli.views.report.{format}").render(report_of(results)))


def _plots(result: Result, settings: PlotOptions) -> dict[Path, bytes]:
    if settings.plots is None:
        return {}
    from fa_cli.views.plots import plots

    suffix = settings.plot_format
    drawn = plots(result, suffix)
    # A plot may be called after a factor, which the user names.
    names = file_names([plot.name for plot in drawn])
    files = {settings.plots / f"{name}.{suffix}": plot.content for name, plot in zip(names, drawn, strict=True)}
    if not files:
        raise UsageError(f"This fa {result.command} result has no plots. Leave --plots out.")
    return files


def save(result: Result, folder: FileName, format: Literal["csv", "json", "parquet"] = "csv") -> None:
    """Write a result folder, as `out=` does."""
    settings = OutputOptions.of({"out": folder, "format": format})
    check_destination(settings)
    write_outputs(result, settings)
