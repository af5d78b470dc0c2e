from fa_cli.schema.record import Inline, Omitted, Record
from fa_cli.schema.results.base import Frame, Result
from fa_cli.schema.results.fit import Fit
from fa_cli.schema.settings.common import ReportOptions


class CompareSettings(ReportOptions):
    pass


class CompareData(Record):
    results: tuple[str, ...]
    variables: int


class Agreement(Record):
    """With the reference."""

    least_congruence: float
    largest_difference: float
    zero_agreement: float | None
    largest_correlation_difference: float | None


class Compared(Record):
    result: str
    command: str
    factors: int
    n_obs: int | None
    nonzero: int
    bic: float | None
    agreement: Inline[Agreement | None]


class DifferenceTest(Record):
    """Of two confirmatory fits. The changes are from the wider model to the narrower."""

    narrower: str
    wider: str
    chi_square: float
    df: int
    p_value: float
    cfi_change: float | None
    rmsea_change: float | None
    srmr_change: float | None


class CompareFit(Fit):
    reference: str
    same_data: bool
    results: tuple[Compared, ...]
    difference_tests: Omitted[tuple[DifferenceTest, ...]] = None


class CompareResult(Result):
    data: CompareData
    fit: CompareFit
    models: Frame
    difference_tests: Frame
    congruence: Frame
    differences: Frame
    factor_correlation_differences: Frame
