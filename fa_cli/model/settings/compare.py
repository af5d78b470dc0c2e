from dataclasses import dataclass

from fa_cli.model.settings.common import ReportOptions


@dataclass(frozen=True, kw_only=True)
class CompareSettings(ReportOptions):
    pass
