"""What the results of `cfa` and `invariance` share."""

from fa_cli.schema.record import Inline
from fa_cli.schema.results.base import FactorResult, Frame
from fa_cli.schema.results.fit import FactorFit, FitIndices


class ConfirmedFit(FactorFit):
    estimator: str
    indices: Inline[FitIndices]
    log_likelihood: float | None
    admissible: bool
    """Whether no variance is negative, and no correlations are impossible."""


class ConfirmedResult(FactorResult):
    """With groups, `model` is the first group's, and each usual table has all of them, by a first column `group`."""

    fit: ConfirmedFit
    parameters: Frame
    loading_intervals: Frame
    uniqueness_intervals: Frame
    factor_correlation_intervals: Frame
    reliability: Frame
    htmt: Frame
