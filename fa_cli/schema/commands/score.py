from typing import Literal

from fa_cli.schema.options import option
from fa_cli.schema.results.base import Frame, ModelResult
from fa_cli.schema.results.fit import Fit, FitSource
from fa_cli.schema.settings.common import OutputOptions
from fa_cli.schema.settings.input import CellOptions, DesignOptions, KeepOptions, LabelOptions


class ScoreSettings(OutputOptions, CellOptions, KeepOptions, DesignOptions, LabelOptions):
    missing: Literal["listwise", "pairwise", "em"] | None = option(
        None,
        "Listwise leaves an incomplete row unscored; the others score it from its items. By default, as in the fit.",
        group="Data",
    )


class ScoreFit(Fit):
    factors: int
    source: FitSource


class ScoreResult(ModelResult):
    fit: ScoreFit
    scores: Frame
    score_errors: Frame
    intervals: Frame
    percentiles: Frame
