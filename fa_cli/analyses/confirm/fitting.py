"""Fitting a table of parameters, testing it, and saying what is wrong with a solution."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fa_cli.analyses.confirm.observed import Observed
from fa_cli.analyses.confirm.parameters import names_of
from fa_cli.analyses.run import Run
from fa_cli.core.cfa.fit import fit_structure, is_admissible
from fa_cli.core.cfa.inference import Inference, never_identified
from fa_cli.core.cfa.structure import Implied, Structure
from fa_cli.core.cfa.testing import (
    Statistics,
    root_mean_square_residual,
    scaled_difference,
    shifted_difference,
    statistics,
    unweighted_jacobian,
)
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.core.solution.indices import ChiSquare, chi_square_test
from fa_cli.schema.errors import DataError, counted, listed
from fa_cli.schema.results.fit import FitIndices
from fa_cli.schema.settings.common import SearchOptions
from fa_cli.schema.table import as_column

_CORRECTIONS = {"ml": None, "mlr": "yuan-bentler", "wlsmv": "mean-and-variance"}


@dataclass(frozen=True)
class Confirmed:
    """A fitted model with its test."""

    observed: Observed
    factors: Sequence[str]
    found: Inference
    statistics: Statistics

    @property
    def structure(self) -> Structure:
        return self.found.structure

    @property
    def names(self) -> Array:
        """Of the items, the constant and the factors."""
        return as_column([*self.observed.variables, None, *self.factors])

    @property
    def log_likelihood(self) -> float | None:
        if not self.observed.references:
            return None
        return (
            sum(each.data.log_likelihood for each in self.observed.references) - self.statistics.plain.model.value / 2
        )

    def indices(self) -> FitIndices:
        found, likelihood = self.found, self.log_likelihood
        plain, corrected, for_indices, scale = self.statistics
        groups, parameters = len(found.points), self.structure.parameters
        rows = found.rows / groups
        counted_rows = rows - (likelihood is None)
        # A shifted statistic has lost the design effect, so its RMSEA must lose it too.
        worth = sum(each.size.worth for each in self.observed.samples) / found.rows
        scaled_rows = counted_rows * (worth if likelihood is None else 1)
        residuals = sum(point.data.rows * root_mean_square_residual(point) for point in found.points)
        uncorrected = chi_square_test(plain.model, plain.independence, counted_rows)
        unscaled = corrected.model._replace(scale=1.0), corrected.independence._replace(scale=1.0)
        test = (
            uncorrected
            if for_indices is plain
            else chi_square_test(
                for_indices.model,
                for_indices.independence,
                scaled_rows if for_indices is corrected else rows,
                corrected.model,
            )
        )
        return FitIndices(
            parameters=parameters,
            df=plain.model.freedom,
            test=test,
            correction=_CORRECTIONS[self.observed.estimator],
            scaling_factor=scale if found.robust else None,
            srmr=residuals / found.rows,
            bic=None if likelihood is None else parameters * math.log(found.rows) - 2 * likelihood,
            aic=None if likelihood is None else 2 * parameters - 2 * likelihood,
            uncorrected=uncorrected,
            scaled=chi_square_test(*unscaled, scaled_rows) if found.robust else None,
            at_maximum_likelihood=likelihood is not None,
        )

    def against(self, wider: "Confirmed") -> ChiSquare:
        """The test of what this model adds to a wider one."""
        if self.observed.references:
            return scaled_difference(wider.statistics.corrected.model, self.statistics.corrected.model)
        plain = scaled_difference(wider.statistics.plain.model, self.statistics.plain.model)
        outer, inner = (unweighted_jacobian(each.structure, each.found.points) for each in (wider, self))
        return shifted_difference(plain, outer, inner, wider.found.inverse, wider.found.covariances)

    def parameter_names(self, which: Array) -> list[str]:
        """Of the entries whose parameters a mask picks, each once."""
        at = np.asarray(np.append(which, False)[self.structure.free].any(axis=0))
        columns = names_of(self.structure.entries[at], self.names)
        return [" ".join(filter(None, parts)) for parts in zip(*columns.values(), strict=True)]


def comparable_indices(indices: Mapping[str, Any]) -> dict[str, Any]:
    """Those to set beside another model's. WLSMV's robust ones are blind to thresholds and means."""
    return {**indices, **(indices["scaled"] if indices["correction"] == _CORRECTIONS["wlsmv"] else {})}


def confirm(structure: Structure, observed: Observed, factors: Sequence[str], settings: SearchOptions) -> Confirmed:
    """Refuses a model that is not identified."""
    try:
        if not structure.parameters:
            raise DataError("The model fixes every parameter, so there is nothing to estimate. Free one with NA*.")
        fitted = fit_structure(
            structure, observed.groups, seed=settings.seed, starts=settings.starts, **settings.limits()
        )
    except np.linalg.LinAlgError:
        raise DataError(
            "The model's fixed values imply covariances that no data could have. Look for a variance that is fixed "
            "to 0 or less, or a covariance that is too large for its variances."
        ) from None
    found = Inference(fitted, robust=observed.estimator != "ml")
    confirmed = Confirmed(observed, factors, found, statistics(found, observed.references))
    freedom = confirmed.statistics.plain.model.freedom
    if (found.unidentified.any() or freedom < 0) and (loose := never_identified(structure, observed.groups)).any():
        excess = f", and has {counted(-freedom, 'parameter')} more than the data have moments" * (freedom < 0)
        raise DataError(
            f"The model is not identified{excess}. These parameters can change together without changing the fit: "
            f"{listed(confirmed.parameter_names(loose), 12)}.\nFix one of them, or make two equal. A factor needs a "
            "unit, and three indicators, or two and a correlated factor. A bifactor model needs --orthogonal."
        )
    return confirmed


def review(confirmed: Confirmed, run: Run, what: str = "") -> bool:
    """Warn of estimates that cannot be right, and say whether they are admissible. `what` names the model."""
    found, observed = confirmed.found, confirmed.observed
    faults = []
    for group, point in zip(observed.names or [""], found.points, strict=True):
        if not is_admissible(point.implied):
            faults.append(_fault(point.implied, confirmed.names) + f" in group {group}" * bool(group))
    if faults:
        run.warn(
            "inadmissible",
            f"The solution{what} is not admissible: {'; '.join(faults)}. The model may be wrong or have too many "
            "factors, or there may be too few rows.",
        )
    if found.unidentified.any():
        run.warn(
            "weakly_identified",
            f"These data cannot tell some parameters{what} apart, so they have no standard errors: "
            f"{listed(confirmed.parameter_names(found.unidentified), 12)}.",
        )
    return not faults


def _fault(implied: Implied, names: Array) -> str:
    variances, items = diagonal(implied.residual), implied.entries.items
    if len(negative := np.flatnonzero(variances < 0)):
        return "a variance is negative for " + listed([f"{names[at]} ({variances[at]:.3g})" for at in negative])
    varies = np.flatnonzero(variances > 0)
    correlations = to_correlation(implied.residual[np.ix_(varies, varies)])
    weights = np.abs(np.linalg.eigh(correlations)[1][:, 0])
    involved = varies[weights > 0.3 * weights.max()]
    largest = np.abs(correlations - np.eye(len(varies)))[weights > 0.3 * weights.max()].max()
    kind = "factors" if involved[0] > items else "errors of"
    which = listed(names[involved].tolist())
    return f"the correlations of the {kind} {which} (up to {largest:.2f}) are not positive definite"
