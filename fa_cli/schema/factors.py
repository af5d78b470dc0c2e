"""A fitted factor model: the part of a result that suffices to rotate, score, compare and check."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from fa_cli.core.moments.tally import Tally
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.rotation.criteria import CRITERIA
from fa_cli.core.solution.heywood import is_heywood
from fa_cli.core.solution.scores import Scoring


def factor_names(count: int) -> list[str]:
    return [f"F{number}" for number in range(1, count + 1)]


class _Deferred:
    """A field that few callers read. It may be given a function, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, model: Any, value: Any) -> None:
        vars(model)[self.name] = value

    def __get__(self, model: Any, owner: type) -> Any:
        if model is not None and callable(make := vars(model)[self.name]):
            self.__set__(model, make())
        return model and vars(model)[self.name]


@dataclass(frozen=True, kw_only=True)
class FactorModel:
    variables: tuple[str, ...]
    loadings: Array
    """The pattern, p x m."""
    factor_correlations: Array
    names: tuple[str, ...] | None = None
    """Of the factors, if not F1, F2 and so on."""
    uniquenesses: Array | None = None
    error_covariances: Array | None = None
    """p x p with a zero diagonal, where a confirmatory model lets errors correlate."""
    variances: Array | None = None
    """The diagonal of S: all ones unless covariances were analysed."""
    covariances: Array | None = None
    """S, where it was formed and is small enough to keep."""
    invertible: bool = False
    """Whether S⁻¹ can be trusted. If not, Σ⁻¹ stands in for it in scores."""
    means: Array | None = None
    scales: Array | None = None
    """A row is analysed as (row - means) / scales. The scale of a reversed item is negative."""
    ranges: Array | None = None
    """The least and the greatest value of each variable in the rows that were read, 2 x p."""
    scoring: Scoring | None = None
    sampling_inflation: Array | None = cast(Any, _Deferred())  # noqa: RUF009
    """For the drift test: the sampling variance of each item's loadings, over that of normal theory."""
    pearson_correlations: Array | None = None
    """For the drift test, where S is not the Pearson matrix of complete rows."""
    tally: Tally | None = cast(Any, _Deferred())  # noqa: RUF009
    """For the rules on exports."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in vars(self)}

    @property
    def factors(self) -> list[str]:
        return list(self.names or factor_names(self.loadings.shape[1]))

    @property
    def is_oblique(self) -> bool:
        return bool(np.count_nonzero(self.factor_correlations) > self.loadings.shape[1])

    @property
    def structure(self) -> Array:
        structure: Array = self.loadings @ self.factor_correlations
        return structure

    @property
    def communalities(self) -> Array:
        communalities: Array = (self.structure * self.loadings).sum(axis=1)
        return communalities

    @property
    def implied_covariances(self) -> Array:
        """Σ = ΛΦΛ' + Ψ."""
        implied: Array = self.structure @ self.loadings.T
        diagonal(implied)[...] += 0.0 if self.uniquenesses is None else self.uniquenesses
        return implied if self.error_covariances is None else np.asarray(implied + self.error_covariances)

    @property
    def standardized_loadings(self) -> Array:
        return self.loadings if self.variances is None else self.loadings / np.sqrt(self.variances)[:, None]

    @property
    def heywood_cases(self) -> tuple[str, ...]:
        """The variables with next to no unique variance."""
        if self.uniquenesses is None or self.variances is None:
            return ()
        return tuple(self.variables[at] for at in np.flatnonzero(is_heywood(self.uniquenesses, self.variances)))

    def errors_as_factors(self) -> tuple[Array, Array]:
        """Loadings (p, k) of further factors that give the error covariances, and the uniquenesses that are left."""
        assert self.uniquenesses is not None
        if self.error_covariances is None:
            return np.empty((len(self.variables), 0)), self.uniquenesses
        linked, unique = np.flatnonzero(self.error_covariances.any(axis=0)), self.uniquenesses.copy()
        deviations, more = np.sqrt(unique[linked]), np.zeros((len(unique), len(linked)))
        values, vectors = np.linalg.eigh(
            self.error_covariances[np.ix_(linked, linked)] / deviations / deviations[:, None]
        )
        more[linked] = deviations[:, None] * vectors * np.sqrt(values - values[0])
        unique[linked] *= 1 + values[0]
        return more[:, 1:], unique

    def transformed(self, matrix: Array) -> Self:
        """The same model with loadings `Λ @ matrix`. Φ and the score weights follow, so ΛΦΛ' is kept."""
        to_new_factors = np.linalg.inv(matrix).T
        correlations = to_new_factors.T @ self.factor_correlations @ to_new_factors
        correlations = (correlations + correlations.T) / 2
        # Uncorrelated factors should read 0 and 1, not rounding error.
        correlations[np.abs(correlations) < 1e-12] = 0.0
        diagonal(correlations)[...] = 1.0
        return replace(
            self,
            loadings=self.loadings @ matrix + 0.0,
            factor_correlations=correlations,
            scoring=self.scoring and self.scoring.transformed(to_new_factors),
        )


def rotated_general(model: FactorModel, rotation: str | None) -> int | None:
    """Which factor a bifactor rotation made the general one. --align-to may have moved it from the first place."""
    is_bifactor = rotation in CRITERIA and CRITERIA[rotation].general and len(model.factors) > 1
    return int(np.abs(model.standardized_loadings).sum(axis=0).argmax()) if is_bifactor else None


def stated_general(model: FactorModel) -> int | None:
    """The factor, if any, that is uncorrelated with the others and has all of their items."""
    free, alone = model.loadings != 0, np.count_nonzero(model.factor_correlations, axis=0) == 1
    found = np.flatnonzero(alone & free[free.any(axis=1)].all(axis=0))
    return int(found[0]) if len(found) == 1 < len(alone) else None
