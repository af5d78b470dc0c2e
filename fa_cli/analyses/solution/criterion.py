"""The criterion of the sparse methods, and its choice of whether the factors correlate."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import robust_rows
from fa_cli.core.likelihood.criteria import Criteria, CriterionName
from fa_cli.core.sparse.criterion import RefitCriterion
from fa_cli.core.sparse.pilot import forecast

_TIE = 0.01


class _Path(Protocol):
    @property
    def value(self) -> float: ...


P = TypeVar("P", bound=_Path)


def criterion_of(sample: Sample, name: CriterionName, factors: int, run: Run) -> Criteria:
    """Noisier correlations than those of normal rows are worth fewer rows, or chance loadings are kept."""
    rows = robust = sample.criterion_rows
    if name == "ric" and rows is not None:
        robust = robust_rows(sample, factors, run.rng("criterion"))
    if rows is not None and not sample.normal_theory:
        run.note(
            "approximate_criterion",
            f"{name.upper()} is approximate: it treats S as Pearson correlations of {robust:,} rows.",
        )
    return Criteria(name, rows, (len(sample.variables), factors), robust)


def correlated_or_not(
    fit: Callable[[bool], P], oblique: bool | None, sample: Sample, criterion: Criteria, run: Run
) -> P:
    """`fit(oblique)`. If that is left open, pilot fits decide it, or both are searched where those are close."""
    if oblique is None and criterion.shape[1] > 1 and criterion.n_obs is None:
        oblique, run.reasons["oblique"] = False, "only --n-obs or --oblique could decide otherwise"
    if oblique is not None or criterion.shape[1] == 1:
        run.decided(oblique=bool(oblique))
        return fit(bool(oblique))
    kinds = [RefitCriterion(sample.covariances, criterion, each, run.workers) for each in (False, True)]
    values, error = forecast(kinds, run.rng("pilot"))
    oblique = values[True] < values[False]
    paths = {oblique: fit(oblique)}
    # A given penalty or cardinality may fall short of the forecast. Wide data always do, by more than Φ is worth.
    reached = values[oblique] if sample.covariances.is_root else max(values[oblique], paths[oblique].value)
    if values[not oblique] - error < reached:
        paths[not oblique] = fit(not oblique)
        values = [paths[False].value, paths[True].value]
        oblique = values[True] < values[False] - _TIE
    gap = abs(values[True] - values[False])
    reason = f"{criterion.name.upper()} favours that " + (f"by {gap:,.2f}" if len(paths) > 1 else "clearly")
    run.reasons["oblique"] = reason if gap > _TIE else "correlations would gain nothing"
    run.decided(oblique=oblique)
    return paths[oblique]
