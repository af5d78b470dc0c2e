"""What --each and --by sum up. It is no command of its own, but its folder is a result like any other."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fa_cli.schema.commands.check import CheckSettings
from fa_cli.schema.options import with_default
from fa_cli.schema.record import Record
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.fit import Fit
from fa_cli.schema.settings.common import OutputOptions


class BatchSettings(OutputOptions):
    junit: Path | None = with_default(CheckSettings, "junit", None)


class BatchData(Record):
    sources: tuple[str, ...]
    by: str | None


class BatchFit(Fit):
    command: str
    exit_code: int
    runs: tuple[Mapping[str, Any], ...]


class BatchResult(Result):
    """Its one table is `table("summary")`."""

    data: BatchData
    fit: BatchFit
