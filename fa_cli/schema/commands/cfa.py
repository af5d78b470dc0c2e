from fa_cli.schema.options import with_default
from fa_cli.schema.results.base import Frame
from fa_cli.schema.results.confirmed import ConfirmedFit, ConfirmedResult
from fa_cli.schema.settings.common import DataOptions
from fa_cli.schema.settings.model import ModelOptions


class CfaSettings(ModelOptions):
    n_obs: int | None = with_default(DataOptions, "n_obs", None)


class CfaResult(ConfirmedResult):
    fit: ConfirmedFit
    modification_indices: Frame
    parameter_covariances: Frame
    unadjusted_covariances: Frame
