"""What each numeric rule measures."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from fa_cli.analyses.inputs.saved import Saved
from fa_cli.core.diagnostics.adequacy import kmo
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.core.solution.matching import match_factors

Measured: TypeAlias = Mapping[str, float]
"""Values by the item or factor that they belong to. One for the whole fit has an empty name."""


class Unmeasurable(Exception):
    """The result does not hold what a rule needs."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


def _recorded(value: float | None, label: str, fitted: Saved) -> float:
    if value is None:
        raise Unmeasurable(f"this fa {fitted.origin.command} result has no {label}")
    return value


def _rows(fitted: Saved) -> Measured:
    return {"": _recorded(fitted.result.data.rows_used, "number of rows (give the fit --n-obs)", fitted)}


def _index(name: str, fitted: Saved) -> Measured:
    return {"": _recorded(fitted.result.fit.get(name), name.upper(), fitted)}


def _rows_share(fitted: Saved) -> Measured:
    read = _recorded(fitted.result.data.rows_read, "count of the rows read", fitted)
    return {"": _rows(fitted)[""] / read}


def _kmo(fitted: Saved) -> tuple[float, Array]:
    covariances = fitted.model.covariances
    if covariances is None or not fitted.model.invertible:
        raise Unmeasurable("this result has no invertible correlation matrix")
    overall, by_item = kmo(to_correlation(covariances))
    return float(overall), by_item


def _by_item(fitted: Saved, values: Array) -> Measured:
    return dict(zip(fitted.model.variables, values.tolist(), strict=True))


def _communalities(fitted: Saved) -> Measured:
    model = fitted.model
    return _by_item(fitted, model.communalities / (1.0 if model.variances is None else model.variances))


def _variance(fitted: Saved) -> Measured:
    if fitted.model.variances is None:
        raise Unmeasurable("this result does not know the variables' variances")
    return {"": fitted.model.communalities.sum() / fitted.model.variances.sum()}


def _ranked_loading(rank: int, fitted: Saved) -> Measured:
    """With one factor, the second largest loading is 0."""
    sizes = np.pad(np.abs(fitted.model.standardized_loadings), ((0, 0), (0, 1)))
    return _by_item(fitted, np.sort(sizes, axis=1)[:, -rank])


def _factor_correlations(fitted: Saved) -> Measured:
    names, correlations = fitted.model.factors, np.abs(fitted.model.factor_correlations)
    return {f"{names[j]} with {name}": correlations[j, k] for k, name in enumerate(names) for j in range(k)} or {"": 0}


def _determinacy(fitted: Saved) -> Measured:
    if fitted.model.scoring is None or fitted.model.uniquenesses is None:
        raise Unmeasurable("this result has no determinacies")
    return dict(zip(fitted.model.factors, np.nan_to_num(fitted.model.scoring.determinacy), strict=True))


def congruence(baseline: Saved | None, fitted: Saved) -> Measured:
    if baseline is None:
        raise Unmeasurable("it needs --baseline")
    if set(baseline.model.variables) != set(fitted.model.variables):
        raise Unmeasurable("the baseline has other variables")
    theirs = baseline.model.standardized_loadings[baseline.positions(fitted.model.variables)]
    matching = match_factors(fitted.model.standardized_loadings, theirs)
    return dict(zip(fitted.model.factors, matching.congruence, strict=True))


MEASURES: dict[str, Callable[[Saved], Measured]] = {
    "min_rows": _rows,
    "min_rows_share": _rows_share,
    "min_kmo": lambda fitted: {"": _kmo(fitted)[0]},
    "min_item_kmo": lambda fitted: _by_item(fitted, _kmo(fitted)[1]),
    "max_rmsea": partial(_index, "rmsea"),
    "max_srmr": partial(_index, "srmr"),
    "min_cfi": partial(_index, "cfi"),
    "min_tli": partial(_index, "tli"),
    "min_variance": _variance,
    "min_communality": _communalities,
    "min_loading": partial(_ranked_loading, 1),
    "max_cross_loading": partial(_ranked_loading, 2),
    "max_factor_correlation": _factor_correlations,
    "min_determinacy": _determinacy,
}
