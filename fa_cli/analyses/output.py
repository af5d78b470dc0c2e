"""Writing what the output options ask for."""

from pathlib import Path
from typing import Any, Literal

from fa_cli.files.results.writing import check_folder, write_result
from fa_cli.model.data import FileName
from fa_cli.model.errors import UsageError
from fa_cli.model.options import Settings
from fa_cli.model.result import Result
from fa_cli.model.settings.common import OutputOptions, ReportOptions


def check_destination(settings: Settings) -> None:
    if isinstance(settings, ReportOptions) and settings.report and settings.out is None:
        raise UsageError("--report writes report.html into the result folder. Name one with -o.")
    if isinstance(settings, OutputOptions) and settings.out is not None:
        check_folder(settings.out)


def write_outputs(result: Result, settings: Settings) -> dict[str, Any]:
    """Write everything that was asked for. Gives the contents of result.json."""
    if isinstance(settings, OutputOptions) and settings.out is not None:
        return write_result(result, settings.out, settings.format)
    return result.record()


def save(result: Result, folder: FileName, format: Literal["csv", "json"] = "csv") -> None:
    """Write a result folder, as `out=` does."""
    write_outputs(result, OutputOptions.of({"out": Path(folder), "format": format}))
