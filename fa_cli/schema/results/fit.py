"""The parts of the `fit` section of result.json that commands share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from fa_cli.core.numerics.search import Search
from fa_cli.core.solution.indices import ChiSquareTest
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.record import Inline, Omitted, Record


class FitIndices(Record):
    """Each is None where it is not valid."""

    parameters: int | None = None
    df: int | None = None
    test: Inline[ChiSquareTest] = ChiSquareTest()
    """The test to report, with every correction, and the indices."""
    correction: str | None = None
    """`satorra-bentler`, `yuan-bentler`, `two-stage`, `mean-and-variance`, or None for data taken to be normal."""
    scaling_factor: float | None = None
    srmr: float | None = None
    bic: float | None = None
    aic: float | None = None
    ebic: float | None = None
    ric: Omitted[float] = None
    ric_rows: Omitted[int] = None
    """The n of RIC: the normal rows that would estimate a cross-loading as precisely."""
    uncorrected: ChiSquareTest | None = None
    """Of n times the discrepancy."""
    scaled: ChiSquareTest | None = None
    """With no correction for small samples, and with indices that take the corrected statistic at face value."""
    at_maximum_likelihood: bool | None = None
    """Whether the reported estimates, at which SRMR, BIC and AIC are taken, maximize the likelihood."""
    test_of_refit: bool | None = None
    """Whether the test is that of a maximum likelihood refit of the same model."""


class RotationSearch(Record):
    json_names: ClassVar[Mapping[str, str]] = {"objective": "criterion"}

    oblique: bool
    kaiser: bool
    parameter: float | None
    search: Inline[Search]


class RotationRecord(Record):
    name: str
    found: Inline[RotationSearch | None] = None
    """None where no criterion was minimized."""
    anchors: Omitted[tuple[str, ...]] = None


class BootstrapRecord(Record):
    """Counts of draws. Those that did not converge, were Heywood cases or lost a factor are among the used."""

    resampled: str
    """`rows` or `wishart`."""
    level: float
    draws: int
    used: int
    not_converged: int
    heywood: int
    unstable: int


class Sparsity(Record):
    nonzero: int
    empty_factors: tuple[str, ...]
    unloaded_variables: tuple[str, ...]


class FitSource(Record):
    """The fit that `rotate` or `score` began from."""

    command: str
    settings: Mapping[str, Any]
    objective: Omitted[float] = None
    converged: Omitted[bool] = None


class GroupRecord(Record):
    name: str
    rows: int
    model: FactorModel
    """Standardized within the group."""
    factor_means: tuple[float, ...]
    factor_deviations: tuple[float, ...]
    """Both in the first group's standard deviations, and the means from that group's."""


class Key(Record):
    """How one scale is scored."""

    name: str
    variables: tuple[str, ...]
    signs: tuple[int, ...]
    """-1 for an item that is reversed, as lowest + highest - answer."""
    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    """Both are empty for a matrix."""


class Fit(Record):
    """What any result may say. Each command's own record narrows these fields, and adds others."""

    factors: Omitted[int] = None
    factors_reason: Omitted[str] = None
    """Why that many, if the number was not given."""
    heywood: Omitted[tuple[str, ...]] = None
    search: Inline[Search | None] = None
    indices: Inline[FitIndices | None] = None
    source: Omitted[FitSource] = None
    groups: Omitted[tuple[GroupRecord, ...]] = None
    """Of a confirmatory fit with groups, whose `model` is the first one's."""
    scales: Omitted[tuple[Key, ...]] = None
    """Of `scale`, and of scores by its keys. Neither has a `model`."""


class FactorFit(Fit):
    """Of a factor model that was fitted to S."""

    factors: int
    heywood: tuple[str, ...]
    search: Inline[Search]


class DenseFit(FactorFit):
    indices: Inline[FitIndices]
    """For principal components, only SRMR is given."""
    rotation: RotationRecord
    bootstrap: Omitted[BootstrapRecord]
