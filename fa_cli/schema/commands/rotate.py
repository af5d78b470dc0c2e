from pathlib import Path

from fa_cli.core.numerics.search import Search
from fa_cli.schema.options import option, with_default
from fa_cli.schema.record import Inline
from fa_cli.schema.results.base import FactorResult, Frame
from fa_cli.schema.results.fit import Fit, RotationRecord
from fa_cli.schema.settings.common import NamingOptions, ReportOptions, SearchOptions
from fa_cli.schema.settings.input import ColumnOptions, FileOptions
from fa_cli.schema.settings.rotation import CriterionOptions


class TableOptions(FileOptions):
    """What only a bare table of loadings needs."""

    columns: tuple[str, ...] = with_default(ColumnOptions, "columns", (), "Columns of the table that are factors.")
    exclude: tuple[str, ...] = with_default(ColumnOptions, "exclude", ())
    factor_correlations: Path | None = option(
        None, "Table of factor correlations, if the loadings are an oblique pattern.", group="Data", table=True
    )
    unstandardized: bool = option(
        False, "The table holds loadings of covariances, however much it looks like rows of data.", group="Data"
    )


class RotateSettings(ReportOptions, TableOptions, SearchOptions, CriterionOptions, NamingOptions):
    pass


class RotateFit(Fit):
    factors: int
    search: Inline[Search]
    """Here the rotation is the fit. Without one, the objective is NaN."""
    rotation: RotationRecord


class RotateResult(FactorResult):
    fit: RotateFit
    rotation_matrix: Frame
    unique_scores: Frame
    common_covariances: Frame
    unique_covariances: Frame
    thresholds: Frame
    eigenvalues: Frame
