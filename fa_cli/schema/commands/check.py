from pathlib import Path
from typing import NamedTuple

from fa_cli.schema.options import Settings, option
from fa_cli.schema.record import Omitted, Record
from fa_cli.schema.results.base import Frame, Result
from fa_cli.schema.results.fit import Fit
from fa_cli.schema.settings.common import ReportOptions
from fa_cli.schema.settings.input import CellOptions, DesignOptions

DRIFT_RULES = (
    *("columns", "ranges", "coding", "repeated_rows", "missing_shares"),
    *("loadings", "intercepts", "factor_correlations", "factor_means", "factor_variances"),
)


class CheckSettings(ReportOptions, CellOptions, DesignOptions):
    rules: Path | None = option(None, "YAML file of rules.", table=True, recorded=False)
    baseline: Path | None = option(
        None,
        "An approved result, to fit rows like and to test for drift from.",
        table=True,
        metavar="RESULT",
        recorded=False,
    )
    false_alarm_rate: float = option(
        0.01,
        "How often the tests of loadings and intercepts may fail when nothing has changed.",
        minimum=0.0001,
        maximum=0.5,
    )
    min_change: float = option(0.1, "Smallest change in an item's loadings that counts as drift.", minimum=0)
    junit: Path | None = option(None, "Also write the outcome as JUnit XML.", group="Output", recorded=False)


class Rules(Settings):
    """The keys of a rules file, apart from `together`."""

    converged: bool = option(False, "The fit converged.")
    no_heywood: bool = option(False, "No variable is a Heywood case.")
    no_warnings: bool = option(False, "Neither the fit nor the check has a warning.")
    min_rows: int | None = option(None, "Rows used.", minimum=0)
    min_rows_share: float | None = option(None, "Rows used, as a share of those read.", minimum=0, maximum=1)
    min_kmo: float | None = option(None, "Overall KMO.", minimum=0, maximum=1)
    min_item_kmo: float | None = option(None, "Every item's KMO.", minimum=0, maximum=1)
    max_rmsea: float | None = option(None, "RMSEA.", minimum=0, maximum=1)
    max_srmr: float | None = option(None, "SRMR.", minimum=0, maximum=1)
    min_cfi: float | None = option(None, "CFI.", minimum=0, maximum=1)
    min_tli: float | None = option(None, "TLI.", minimum=0, maximum=1)
    min_variance: float | None = option(None, "Share of the variance that is explained.", minimum=0, maximum=1)
    min_communality: float | None = option(None, "Every standardized communality.", minimum=0, maximum=1)
    min_loading: float | None = option(None, "Every item's largest absolute loading.", minimum=0, maximum=1)
    max_cross_loading: float | None = option(None, "Every item's second largest loading.", minimum=0, maximum=1)
    max_factor_correlation: float | None = option(None, "Every absolute factor correlation.", minimum=0, maximum=1)
    min_determinacy: float | None = option(None, "Every factor's determinacy.", minimum=0, maximum=1)
    min_congruence: float | None = option(None, "Every factor's congruence with the baseline.", minimum=0, maximum=1)
    max_repeated_share: float = option(0.02, "Rows that copy others.", minimum=0, maximum=1)
    max_missing_rise: float = option(0.15, "The rise in every item's share of missing cells.", minimum=0, maximum=1)
    max_loading_change: float | None = option(None, "In place of --min-change.", minimum=0)
    max_intercept_change: float = option(0.2, "Every item's, in standard deviations.", minimum=0)
    max_factor_correlation_change: float | None = option(None, "Of every pair of factors.", minimum=0, maximum=2)
    max_factor_mean_change: float | None = option(None, "Every factor's, in standard deviations.", minimum=0)
    max_factor_sd_ratio: float | None = option(None, "Every factor's larger SD over its smaller.", minimum=1)
    ignore: tuple[str, ...] = option((), "Rules against the baseline to leave out.", choices=DRIFT_RULES)


class CheckData(Record):
    result: str
    checksum: str | None
    """None, like the next three, for data that could not be read or fitted."""
    sources: Omitted[tuple[str, ...]] = None
    rows_read: Omitted[int] = None
    rows_used: Omitted[int] = None
    baseline: str | None
    baseline_checksum: str | None


class Verdict(Record):
    rule: str
    passed: bool
    value: float | None
    """None if the rule could not be evaluated, which fails it."""
    limit: float | None
    detail: str = ""


class Suite(NamedTuple):
    """One check, for the JUnit file."""

    name: str
    verdicts: tuple[Verdict, ...]
    seconds: float


class DriftRecord(Record):
    """Of the loadings."""

    p_value: float
    draws: Omitted[int] = None
    """Of release 0.1.0, whose test was simulated."""
    drifted: tuple[str, ...]
    enough_rows: bool


class CheckFit(Fit):
    passed: bool
    rules: tuple[Verdict, ...]
    drift: Omitted[DriftRecord]


class CheckResult(Result):
    data: CheckData
    fit: CheckFit
    rules: Frame
    drift: Frame
    factor_changes: Frame

    @property
    def suite(self) -> Suite:
        return Suite(self.data.result, self.fit.rules, self.seconds)
