"""What estimation gives: an estimate, or a refusal that says what would get round it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import Estimator
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import DataError
from fa_cli.schema.results.data import DesignRecord, EstimateRecord


class SampleSize(NamedTuple):
    rows: int
    """The rows that entered S. They bound its rank, and are what a bootstrap resamples."""
    typical: int
    """Those behind a typical entry of S: the harmonic mean over the pairs."""
    weighting_effect: float = 1.0
    cluster_effect: float = 1.0
    """How many times unequal weights (Kish 1965), and then clusters, multiply a correlation's variance."""
    cluster_effect_on_means: float = 1.0
    mean_weight: float = 1.0

    @property
    def design_effect(self) -> float:
        return self.weighting_effect * self.cluster_effect

    @property
    def effect_on_means(self) -> float:
        return self.weighting_effect * self.cluster_effect_on_means

    @property
    def worth(self) -> float:
        """The independent rows that all the rows used are worth."""
        return self.rows / self.design_effect

    @property
    def effective(self) -> int:
        """The independent rows that a typical entry of S is worth: the n of tests and criteria."""
        return max(round(self.typical / self.design_effect), 2)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    correlations: Covariances
    """A root where there are no more complete rows than variables."""
    deviations: Array
    answers: Array | None = None
    """The rows behind each of those, whose divisor is one less. None where that is all the rows."""
    means: Array | None
    size: SampleSize | None
    """None only for a matrix given without --n-obs."""
    rows_read: int | None
    normal_theory: bool
    """Whether S is a Pearson matrix of complete rows, so that χ² and its kin hold."""
    record: EstimateRecord | None = None
    design: DesignRecord | None = None
    missing: str = "listwise"
    """As asked for or chosen, even if no cell is missing."""
    reason: str | None = None
    """Why the kind of correlation suits the data, if it does."""
    steered: bool = False
    """Whether the method's need gave another S than the data alone would have."""
    some_rows: Cases | None = None
    """As `Census.some_rows`."""
    estimator: Estimator | None = None
    """None for a matrix."""
    thresholds: Array | None = None
    pearson: Array | None = None
    """Both only for polychoric correlations, as in `EstimatedCorrelations`."""
    unsmoothed: Array | None = None
    """The indefinite estimate, where `correlations` had to be smoothed."""
    effective_rows: Array | None = None
    """For each pair, the complete continuous rows that it is worth. None where that is the same for all."""
    dependent: Sequence[Array] = ()
    """Sets of linearly dependent columns. Not looked for where there are no more rows than variables."""
    invertible: bool = True
    """False where S is singular, or an estimate whose least eigenvalues are mostly error."""

    @property
    def variances(self) -> Array:
        """With the divisor n."""
        assert self.size is not None
        return np.asarray(self.deviations**2 * (1 - 1 / (self.size.rows if self.answers is None else self.answers)))


class _Avoidable(DataError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause


class UnusableColumns(_Avoidable):
    """The analysis could go on without `columns`. `code` is that of the warning, if it does."""

    def __init__(self, cause: str, remedy: str, columns: Sequence[str], code: str) -> None:
        super().__init__(cause, remedy)
        self.columns, self.code = list(columns), code


class TooFewRows(_Avoidable):
    """This treatment of missing cells leaves too little to go on, and --missing pairwise may not."""


class NoMaximum(TooFewRows):
    """EM did not converge."""
