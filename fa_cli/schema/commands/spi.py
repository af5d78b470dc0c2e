from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.limits import MOST_DRAWS
from fa_cli.schema.options import option, with_default
from fa_cli.schema.record import Inline, Omitted, Record
from fa_cli.schema.results.base import FactorResult, Frame
from fa_cli.schema.results.fit import FactorFit, RotationRecord
from fa_cli.schema.settings.common import FitOptions
from fa_cli.schema.settings.model import ModelOptions
from fa_cli.schema.settings.rotation import ROTATIONS, RotationOptions


class SpiSettings(FitOptions, RotationOptions):
    model: Path | None = with_default(
        ModelOptions,
        "model",
        None,
        "A confirmatory model, in place of -m: a file in lavaan's syntax, that text, or a result.",
    )
    compare: str | None = option(
        None,
        "Differences to write: 'pairwise', 'best' (who may be the best), or the id of one unit to hold all against.",
        metavar="WHAT",
    )
    rank_by: str | None = option(None, "Factor that ranks and compares units. By default, F1.", metavar="FACTOR")
    direction: Literal["high", "low"] | None = option(
        None, "Which end of that factor is the best. Needed for --compare best if its loadings have mixed signs."
    )
    targets: Path | None = option(
        None, "Table of weighted sums of scores and coefficients to give intervals for.", table=True
    )
    level: float = option(0.95, "Chance that all intervals of a family hold at once.", minimum=0.5, below=1)
    method: Literal["bootstrap", "monte-carlo", "bonferroni"] = option(
        "bootstrap", "How to find the critical value. Only the bootstrap counts the error in the loadings."
    )
    response: Literal["auto", "normal", "resample", "ordinal"] = option(
        "auto", "Model of the data: Gaussian, continuous of any shape, or Likert and binary items. Auto looks at them."
    )
    draws: int | None = option(
        None, "Simulated data sets. By default 1,000; 500 past 100,000 ordinal scores.", minimum=20, maximum=MOST_DRAWS
    )
    correlated_errors: bool = option(
        True, "Look for items that share more than the factors, and allow for that.", negative="independent-errors"
    )
    force: bool = option(False, "Give intervals even where the fit cannot support them.")
    rotation: str = option(
        "oblimin",
        "Rotation criterion. Corner makes the anchors' loadings triangular.",
        choices=(*ROTATIONS, "corner"),
        null="none",
    )
    anchors: tuple[str, ...] = option((), "One variable a factor, for --rotation corner. By default, the first ones.")
    covariates: tuple[str, ...] = option((), "Columns to adjust for, numeric or categorical.", group="Data")
    categorical: tuple[str, ...] = option((), "Covariates whose numbers are codes of categories.", group="Data")
    group_by: str | None = option(
        None, "Give intervals for these groups, from a fit to their rows.", group="Data", metavar="COLUMN"
    )
    average_by: str | None = option(
        None, "Average rows by this column, and fit the averages. Group sizes are lost.", group="Data", metavar="COLUMN"
    )


class FamilyRecord(Record):
    """The critical value of one family of statements: as used, and by each method that was run."""

    statements: int
    critical_value: float
    monte_carlo_error: float
    bootstrap: float | None
    monte_carlo: float | None
    bonferroni: float


class RefitCounts(Record):
    draws: int
    floored: int
    failed: int


class CalibrationRecord(Record):
    method: str
    level: float
    critical_value: float
    """That of the family `scores`."""
    monte_carlo_error: float
    draws: int | None
    refits: RefitCounts | None
    families: Mapping[str, FamilyRecord]


class Ranking(Record):
    factor: str
    direction: str
    pairs: int
    pairs_differing: int


class Comparison(Record):
    kind: str
    """`pairwise`, `best` (with `candidates`) or `against` (with the unit's `id`, and how many differ from it)."""
    candidates: Omitted[int] = None
    id: Omitted[str] = None
    above: Omitted[int] = None
    below: Omitted[int] = None


class SharedErrors(Record):
    """Items that share more than the factors."""

    clusters: tuple[tuple[str, ...], ...]
    widening: tuple[float, ...]
    """For each factor, its prediction error over what independent errors would have claimed."""


class GroupsRecord(Record):
    too_small: tuple[str, ...]
    lost: tuple[str, ...]
    """Groups that had no usable row."""
    unequal_items: tuple[str, ...]
    """Items that work differently between groups, and are left out of their means."""


class Predictor(Record):
    """What `fa score` needs to give new rows intervals."""

    model: FactorModel
    """With the nuisance factors after the printed ones."""
    categories: Mapping[str, tuple[str, ...]]
    """Of each covariate that is not a number."""
    to_basis: Array
    """Takes the intercept and the covariates to their orthonormal basis."""
    effects: Array
    """Of that basis on the variables as they are analysed."""
    rows: int
    critical_value: float
    """For the scores of that many rows."""
    noise: Array | None = None
    skews: Array | None = None
    """Both of the ordinal model: each factor's variance from refits, and the parameters of its skew, or NaN."""


class SpiFit(FactorFit):
    rotation: RotationRecord
    response: str
    response_reason: str
    units: int
    supported: bool
    calibration: Inline[CalibrationRecord]
    ranking: Ranking
    comparison: Comparison | None
    shared_errors: SharedErrors | None = None
    skewness: Omitted[Mapping[str, float]] = None
    """Of the factors behind ordinal items that are not taken to be normal."""
    grouping: Omitted[GroupsRecord] = None
    predictor: Omitted[Predictor] = None


class SpiResult(FactorResult):
    fit: SpiFit
    rotation_matrix: Frame
    coefficients: Frame
    thresholds: Frame
    intervals: Frame
    ranks: Frame
    comparisons: Frame
    best: Frame
    target_intervals: Frame
