from pathlib import Path
from typing import Literal

from fa_cli.schema.options import option, with_default
from fa_cli.schema.results.base import Frame, Result
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.results.fit import Fit, Key
from fa_cli.schema.settings.common import DataOptions, ReportOptions
from fa_cli.schema.settings.input import ColumnOptions, DesignOptions, KeepOptions


class ScaleSettings(ReportOptions, ColumnOptions, DesignOptions, KeepOptions):
    keys: Path | None = option(
        None,
        "YAML such as 'Agreeable: [-A1, A2:A5]', where a minus reverses, a file of it, or a result folder. "
        "By default, the columns are one scale.",
        table=True,
        inline=r":\s",
        metavar="K",
    )
    range: tuple[float, ...] = option(
        (), "Lowest and highest possible answer, such as 1,5. By default, as seen in each scale.", metavar="LOW,HIGH"
    )
    scores: Literal["mean", "sum"] = option("mean", "Kind of scale scores. A sum with gaps is prorated.")
    min_answered: float = option(0.5, "Items that a score needs: a number, or under 1 a share of the scale.", above=0)
    level: float = option(0.95, "Coverage of the intervals.", above=0, below=1)
    reverse: tuple[str, ...] = with_default(DataOptions, "reverse", ())
    n_obs: int | None = with_default(DataOptions, "n_obs", None)
    missing: Literal["pairwise", "listwise", "em"] = option(
        "pairwise", "What to do about missing cells in the items' covariances.", group="Data"
    )
    correlation: Literal["auto", "pearson", "polychoric"] = with_default(
        DataOptions,
        "correlation",
        "auto",
        "What omega rests on. Auto takes polychoric for few points or a strong skew.",
    )


class ScaleFit(Fit):
    scales: tuple[Key, ...]


class ScaleResult(Result):
    data: DataRecord
    fit: ScaleFit
    reliability: Frame
    item_statistics: Frame
    frequencies: Frame
    scale_correlations: Frame
    scores: Frame
    percentiles: Frame
    norms: Frame
