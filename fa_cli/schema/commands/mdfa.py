from fa_cli.schema.results.base import DenseResult, Frame
from fa_cli.schema.results.fit import DenseFit
from fa_cli.schema.settings.common import BootstrapOptions, FitOptions, MdfaScoreOptions
from fa_cli.schema.settings.rotation import RotationOptions


class MdfaSettings(FitOptions, BootstrapOptions, MdfaScoreOptions, RotationOptions):
    pass


class MdfaResult(DenseResult):
    fit: DenseFit
    unique_scores: Frame
    common_covariances: Frame
    unique_covariances: Frame
