"""S, the matrix that is factored, with the rows that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fa_cli.analyses.sample.estimate import Estimate, SampleSize
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.pairwise import typical_rows
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.core.solution.categories import Categories
from fa_cli.core.solution.reliability import Summands
from fa_cli.schema.data import Chunk, Rows
from fa_cli.schema.errors import DataError, UsageError
from fa_cli.schema.limits import MOST_VARIABLES_IN_MATRIX
from fa_cli.schema.results.data import DataRecord


@dataclass(frozen=True, kw_only=True)
class Sample:
    """The data as a fit sees them: standardized (unless told not to) and with reversed items turned."""

    variables: tuple[str, ...]
    covariances: Covariances
    """S. It is held as a root where there are no more rows than variables."""
    scales: Array | None
    """A row is analysed as (row - means) / scales. Both are None for a matrix."""
    rows: Rows | None
    scores_incomplete_rows: bool
    standardized: bool
    estimate: Estimate
    """How S was arrived at, before scaling and reversing."""
    record: DataRecord

    @property
    def means(self) -> Array | None:
        return self.estimate.means

    @property
    def normal_theory(self) -> bool:
        return self.estimate.normal_theory

    @property
    def n_obs(self) -> int | None:
        """The effective n. None only for a matrix given without --n-obs."""
        return None if self.estimate.size is None else self.estimate.size.effective

    @property
    def criterion_rows(self) -> int | None:
        """The n of BIC and its kin. Noisier correlations than Pearson's are worth fewer rows."""
        effective = self.estimate.effective_rows
        return self.n_obs if effective is None else max(round(typical_rows(effective)), 2)

    @property
    def size(self) -> SampleSize:
        assert self.estimate.size is not None
        return self.estimate.size

    @property
    def rows_used(self) -> int:
        return self.size.rows

    @property
    def is_simple(self) -> bool:
        """Whether the rows have equal weights and no clusters."""
        return self.estimate.some_rows is None or self.estimate.some_rows.is_simple

    @property
    def has_clusters(self) -> bool:
        return self.estimate.some_rows is not None and self.estimate.some_rows.clusters is not None

    @property
    def matrix(self) -> Array:
        """S itself, (p, p)."""
        if self.covariances.is_root and len(self.variables) > MOST_VARIABLES_IN_MATRIX:
            raise DataError(
                f"This needs the covariances of {len(self.variables):,} variables, and the limit is "
                f"{MOST_VARIABLES_IN_MATRIX:,}. Choose fewer with --columns, or use fa vsp or fa penalized."
            )
        return self.covariances.matrix

    @property
    def variances(self) -> Array:
        return self.covariances.variances

    @property
    def variance_ratio(self) -> float:
        return float(self.variances.max() / self.variances.min())

    @property
    def categories(self) -> Categories | None:
        """Of the ordinal items, where S is polychoric."""
        if self.estimate.thresholds is None or self.estimate.estimator is None or self.scales is None:
            return None
        items = {}
        for (item, values), cuts in zip(self.estimate.estimator.levels.items(), self.estimate.thresholds, strict=True):
            items[item] = (values, cuts) if self.scales[item] > 0 else (-values[::-1], -cuts[len(values) - 2 :: -1])
        return Categories.of(len(self.variables), items)

    @property
    def summands(self) -> Summands:
        """The standardized variables, or for ordinal items the answers."""
        categories = self.categories
        deviations = np.ones(len(self.variables)) if categories is None else np.sqrt(self.estimate.variances)
        return Summands(to_correlation(self.matrix), deviations, categories)

    def names(self, which: Array) -> list[str]:
        """The variables that a mask or an array of indices picks."""
        return [self.variables[index] for index in np.arange(len(self.variables))[which]]

    def analysed_chunks(self) -> Iterator[Chunk]:
        """Every input row on the scale of S, with NaN where a cell is missing."""
        assert self.rows is not None and self.means is not None and self.scales is not None
        for chunk in self.rows.chunks():
            values = chunk.values - self.means
            values /= self.scales
            yield replace(chunk, values=values)

    def usable_rows(self) -> Iterator[Cases]:
        """The rows that S was estimated from, on its scale, and with any weights at a mean of 1."""
        assert self.rows is not None and self.estimate.estimator is not None
        for rows in map(self.estimate.estimator.usable, self.rows.counted()):
            values = rows.values - self.means
            values /= self.scales
            yield Cases(values, None if rows.weights is None else rows.weights / self.size.mean_weight, rows.clusters)

    def require_n_obs(self, purpose: str) -> int:
        if self.n_obs is None:
            raise UsageError(f"{purpose} needs the number of rows behind this matrix. Give it with --n-obs.")
        return self.n_obs

    def require_rows(self, purpose: str) -> Rows:
        if self.rows is None:
            raise DataError(f"{purpose} needs the rows of data, and this is a correlation or covariance matrix.")
        return self.rows
