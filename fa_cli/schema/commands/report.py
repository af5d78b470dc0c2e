from dataclasses import dataclass
from html import escape
from pathlib import Path

from fa_cli.schema.options import option
from fa_cli.schema.record import Record
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.fit import Fit
from fa_cli.schema.settings.common import PlotOptions


class ReportSettings(PlotOptions):
    out: Path | None = option(
        None,
        "The file: .html, .md or .tex. On the command line it is report.html by default, unless --plots is given.",
        short="-o",
        group="Output",
        recorded=False,
    )


class ReportData(Record):
    command: str


class ReportFit(Fit):
    written: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ReportResult(Result):
    data: ReportData
    fit: ReportFit
    html: str = ""
    """The page. Empty if only plots or another format were asked for."""

    def _repr_html_(self) -> str:
        """For notebooks. The frame keeps the page's styles to itself."""
        return (
            f'<iframe srcdoc="{escape(self.html)}" width="100%" height="600"></iframe>'
            if self.html
            else escape(repr(self))
        )
