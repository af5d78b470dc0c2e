"""The options of the commands that fit a stated model."""

from pathlib import Path
from typing import Literal

from fa_cli.schema.options import option, with_default
from fa_cli.schema.settings.common import DataOptions, ReportOptions, ScoreOptions, SearchOptions
from fa_cli.schema.settings.input import ColumnOptions, DesignOptions, KeepOptions


class ModelOptions(ReportOptions, ColumnOptions, DesignOptions, SearchOptions, ScoreOptions, KeepOptions):
    model: Path | None = option(
        None,
        "A file in lavaan's syntax, that text itself, or a result folder.",
        table=True,
        inline=r"=\s*~|~~|\n",
        metavar="M",
    )
    estimator: Literal["auto", "ml", "mlr", "wlsmv"] = option(
        "auto", "Auto takes WLSMV for items with few points or a strong skew, MLR for other rows, and ML for a matrix."
    )
    oblique: bool = option(True, "Let factors correlate, unless the model says otherwise.", negative="orthogonal")
    identify: Literal["marker", "variance"] = option(
        "marker", "What gives a factor its unit: a first loading of 1, or a variance of 1."
    )
    level: float = option(0.95, "Coverage of the intervals.", above=0, below=1)
    group_by: str | None = option(None, "Fit the model in each of these groups.", group="Data", metavar="COLUMN")
    reference: str | None = option(
        None, "The group that comes first. By default, that of the first row.", group="Data", metavar="GROUP"
    )
    ordered: tuple[str, ...] = option(
        (), "The ordinal items, for WLSMV. By default, those with up to 12 values.", group="Data"
    )
    reverse: tuple[str, ...] = with_default(DataOptions, "reverse", ())
    missing: Literal["auto", "listwise", "pairwise", "em"] = with_default(
        DataOptions, "missing", "auto", "Auto uses every row: by full information (em), or pairwise for WLSMV."
    )
    columns: tuple[str, ...] = with_default(
        ColumnOptions, "columns", (), "Columns that the model may use: names, A1:O5 ranges and q* globs."
    )
