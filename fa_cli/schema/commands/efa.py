from typing import Literal

from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR
from fa_cli.schema.options import option, with_default
from fa_cli.schema.results.base import DenseResult, Frame
from fa_cli.schema.results.fit import DenseFit
from fa_cli.schema.settings.common import BootstrapOptions, FitOptions, ScoreOptions
from fa_cli.schema.settings.rotation import RotationOptions


class EfaSettings(FitOptions, BootstrapOptions, ScoreOptions, RotationOptions):
    method: Literal["ml", "minres", "paf", "wlsmv", "pca"] = option(
        "ml",
        "Maximum likelihood, minimum residual, principal axis factoring, weighted least squares for ordinal items, "
        "or principal components.",
    )
    rotation: str = with_default(RotationOptions, "rotation", "oblimin")
    min_uniqueness: float = option(
        UNIQUENESS_FLOOR, "For --method ml: the least share of a variance that is unique.", minimum=1e-6, maximum=0.005
    )


class EfaFit(DenseFit):
    method: str


class EfaResult(DenseResult):
    fit: EfaFit
    item_keys: Frame
    reliability: Frame
    eigenvalues: Frame
