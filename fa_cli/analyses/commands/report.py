"""Saved results as a report and as plots."""

from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path

from fa_cli.analyses.inputs.saved import name_of
from fa_cli.analyses.output import rendered, write_views
from fa_cli.analyses.run import Run
from fa_cli.files.escaping import file_names
from fa_cli.files.results.reading import blaming, load
from fa_cli.schema.commands.report import ReportData, ReportFit, ReportResult, ReportSettings
from fa_cli.schema.data import FileName
from fa_cli.schema.errors import BadValue, DataError
from fa_cli.schema.results.base import Result

_FORMATS = {".md": "markdown", ".markdown": "markdown", ".qmd": "markdown", ".tex": "latex"}
_NOT_WRITTEN = (".doc", ".docx", ".odt", ".pdf", ".rtf", ".xlsx")


def report(result: FileName | Result, *others: FileName | Result, settings: ReportSettings, run: Run) -> ReportResult:
    """The findings, tables and method of Results or their folders: HTML, Markdown or LaTeX, as `out` ends.

    `html` has any HTML page, and `fit["written"]` lists the files.
    """
    ending, given = settings.out.suffix.lower() if settings.out else "", (result, *others)
    if ending in _NOT_WRITTEN:
        raise BadValue("out", f"cannot be a {ending} file. Use .html, whose tables paste into Word, .md or .tex.")
    given = tuple(own for each in given for own in _with_runs(each))
    sources = [load(each) for each in given]
    if not all(each.tables for each in sources):
        raise DataError("A report needs the tables of a result. Name its folder, not its result.json.")
    if settings.labels is not None:
        from fa_cli.analyses.inputs.item_texts import read_codebook, with_item_texts

        sources = with_item_texts(sources, read_codebook(settings.labels), run)
    names = file_names([each.command if isinstance(each, Result) else name_of(Path(each)) for each in given])
    results, format = dict(zip(names, sources, strict=True)), _FORMATS.get(ending, "html")
    folders = [str(each) for each in given if not isinstance(each, Result)]
    # The views read every part of a result, so they find damage that loading does not.
    with blaming(Path(" or ".join(folders))) if folders else nullcontext():
        text = "" if settings.plots and not settings.out else rendered(results, format)
        written = write_views(results, settings, {settings.out: text.encode()} if settings.out else {}, run.inputs)
    data, fit = ReportData(command=sources[0].command), ReportFit(written=tuple(map(str, written)))
    return replace(run.result(ReportResult, data=data, fit=fit, tables={}), html=text * (format == "html"))


def _with_runs(given: FileName | Result) -> list[FileName | Result]:
    """The folder of --each or --by stands for its runs too."""
    if not isinstance(given, str | PathLike) or not Path(given, "summary.csv").exists():
        return [given]
    return [given, *(Path(given, run["name"]) for run in load(given).fit.get("runs", ()) if "error" not in run)]
