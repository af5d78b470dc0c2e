from dataclasses import dataclass

from fa_cli.model.settings.common import BootstrapOptions, FitOptions, MdfaScoreOptions
from fa_cli.model.settings.rotation import RotationOptions


@dataclass(frozen=True, kw_only=True)
class MdfaSettings(FitOptions, BootstrapOptions, MdfaScoreOptions, RotationOptions):
    pass
