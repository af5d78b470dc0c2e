"""From a matrix or from rows to an Estimate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample import census as first_pass
from fa_cli.analyses.sample.census import Census, refuse_too_many_cells, take_census
from fa_cli.analyses.sample.choice import Need, suitable_correlation, suitable_missing
from fa_cli.analyses.sample.design import under_design
from fa_cli.analyses.sample.estimate import Estimate, NoMaximum, SampleSize
from fa_cli.analyses.sample.review import choose_levels, review, smooth
from fa_cli.core.diagnostics.dependence import dependent_sets
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import Estimator
from fa_cli.core.moments.correlations.pairwise import rank_root, typical_rows
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.moments.scatter import Moments, centred
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.schema.data import Matrix, Rows
from fa_cli.schema.errors import UsageError
from fa_cli.schema.settings.common import DataOptions

_UNSTABLE_EIGENVALUE = 0.05
"""Correlations that are estimated pair by pair can err by this much in an eigenvalue, and S⁻¹ magnifies that."""


def estimate(opened: Rows | Matrix, settings: DataOptions, run: Run, need: Need | None = None) -> Estimate:
    """`need` steers the choices that the settings leave open. What they come to is recorded."""
    refuse_senseless(opened, settings)
    if isinstance(opened, Matrix):
        run.decided(correlation="pearson", missing="listwise")
        return _from_matrix(opened, settings.n_obs)
    # Values too large to square are refused by name, once their squares are seen not to be finite.
    with np.errstate(over="ignore", invalid="ignore"):
        return _from_rows(opened, settings, run, need)


def refuse_senseless(opened: Rows | Matrix, settings: DataOptions) -> None:
    kind = "pearson" if settings.correlation == "auto" else settings.correlation
    if isinstance(opened, Matrix):
        if settings.missing not in ("auto", "listwise") or kind != "pearson":
            raise UsageError("--missing and --correlation need rows of data, and this is already a matrix.")
    elif settings.n_obs is not None:
        raise UsageError("--n-obs is for a correlation or covariance matrix, and these are rows of data.")
    if kind != "pearson" and settings.missing == "em":
        raise UsageError(f"--missing em estimates Pearson correlations, not {kind} ones. Use --missing pairwise.")
    if kind != "pearson" and not settings.standardize:
        raise UsageError(f"--no-standardize asks for covariances, and --correlation {kind} has none. Drop one of them.")


def _from_matrix(matrix: Matrix, n_obs: int | None) -> Estimate:
    correlations = to_correlation(matrix.values)
    wide = n_obs is not None and n_obs <= len(correlations)
    dependent = [] if wide else dependent_sets(correlations)
    return Estimate(
        correlations=Covariances(correlations),
        deviations=np.sqrt(diagonal(matrix.values)),
        means=None,
        size=None if n_obs is None else SampleSize(n_obs, n_obs),
        rows_read=None,
        normal_theory=True,
        dependent=dependent,
        invertible=not (wide or dependent),
    )


def _from_rows(rows: Rows, settings: DataOptions, run: Run, need: Need | None) -> Estimate:
    width = len(rows.variables)
    census = take_census(rows.counted(), width)
    first_pass.refuse_empty(rows.variables, census)
    census = first_pass.with_rare_answers(census, rows.counted())
    stated, need = (need, None) if need is not None and need.has_model else (None, need)
    suitable, reason = suitable_correlation(census, need)
    kind = suitable if settings.correlation == "auto" else settings.correlation
    if settings.correlation == "auto" and (settings.missing == "em" or not settings.standardize):
        kind = "pearson"
    missing = suitable_missing(census, kind, stated or need) if settings.missing == "auto" else settings.missing
    estimator = Estimator(width, kind, missing if census.partial else "listwise", {})
    if stated is not None:
        estimator = replace(estimator, allows_unpaired=True, continuous=stated.continuous)
    try:
        found = _estimated(rows, census, estimator, run)
    except NoMaximum:
        if settings.missing != "auto" or stated is not None:
            raise
        missing = "pairwise"
        found = _estimated(rows, census, replace(estimator, missing=missing), run)
    run.decided(correlation=kind, missing=missing)
    found = replace(
        under_design(found, census, rows.design, run) if rows.design else found,
        missing=missing,
        reason=reason if kind == suitable else None,
        some_rows=census.some_rows,
    )
    if need is not None and ((need.complete_rows and census.partial) or kind != suitable_correlation(census, None)[0]):
        return replace(found, steered=True)
    return found


def _estimated(rows: Rows, census: Census, estimator: Estimator, run: Run) -> Estimate:
    if estimator.missing == "listwise":
        instead = ("pairwise", "em") if estimator.correlation == "pearson" else ("pairwise",)
        first_pass.report_deletion(rows.variables, census, run, instead)
        pearson = _complete_pearson(rows, census, estimator)
        if estimator.correlation == "pearson":
            return pearson
        if estimator.correlation == "spearman":
            return _complete_spearman(rows, census, estimator, pearson)
    else:
        first_pass.report_blank_rows(census, run)
    return _pair_by_pair(rows, census, estimator, run)


def usable_rows(rows: Rows, estimator: Estimator) -> Iterator[Cases]:
    return map(estimator.usable, rows.counted())


def _complete_pearson(rows: Rows, census: Census, estimator: Estimator) -> Estimate:
    if isinstance(census.moments, Moments):
        means, scatter = census.moments.means, Covariances(census.moments.scatter)
    else:
        means, root = centred(census.moments.values, census.moments.weights)
        scatter = Covariances(root, is_root=True)
    first_pass.refuse_constant(rows.variables, scatter.variances, after_deletion=census.partial > 0)
    wide = scatter.is_root
    correlations = scatter.values / np.sqrt(scatter.variances) if wide else to_correlation(scatter.values)
    dependent = [] if wide else dependent_sets(correlations)
    return Estimate(
        correlations=Covariances(correlations, wide),
        deviations=np.sqrt(scatter.variances / (census.weights[0, 0] / census.complete) / (census.complete - 1)),
        means=means,
        size=SampleSize(census.complete, census.complete),
        rows_read=census.read,
        normal_theory=True,
        estimator=estimator,
        dependent=dependent,
        invertible=not (wide or dependent),
    )


def _complete_spearman(rows: Rows, census: Census, estimator: Estimator, pearson: Estimate) -> Estimate:
    refuse_too_many_cells(census.complete * estimator.size, "--correlation spearman")
    root = rank_root(Cases.joined(usable_rows(rows, estimator)))
    if pearson.correlations.is_root:
        return replace(pearson, correlations=Covariances(root, is_root=True), normal_theory=False)
    correlations = to_correlation(root.T @ root)
    dependent = pearson.dependent or dependent_sets(correlations)
    return replace(
        pearson,
        correlations=Covariances(correlations),
        normal_theory=False,
        dependent=dependent,
        invertible=not dependent,
    )


def _pair_by_pair(rows: Rows, census: Census, estimator: Estimator, run: Run) -> Estimate:
    """Polychoric, pairwise and EM estimates."""
    width = estimator.size
    first_pass.refuse_too_many_variables(width)
    used = census.complete + (0 if estimator.missing == "listwise" else census.partial)
    if estimator.correlation == "polychoric":
        levels = choose_levels(rows.variables, usable_rows(rows, estimator), used, estimator.continuous, run)
        estimator = replace(estimator, levels=levels)
    elif estimator.correlation == "spearman":
        refuse_too_many_cells(used * width, "--correlation spearman")
    elif estimator.missing == "em":
        refuse_too_many_cells(census.partial * width, "--missing em")
    found = estimator(lambda: usable_rows(rows, estimator), run.workers)
    record = review(rows.variables, found, estimator, census.complete, run)
    matrix, least, smoothing = smooth(rows.variables, found.matrix, run)
    return Estimate(
        correlations=Covariances(matrix),
        deviations=found.deviations,
        answers=None if estimator.missing == "em" else diagonal(found.pair_counts),
        means=found.means,
        size=SampleSize(used, round(typical_rows(found.pair_counts))),
        rows_read=census.read,
        normal_theory=False,
        record=replace(record, smoothing=smoothing),
        estimator=estimator,
        thresholds=found.thresholds,
        pearson=found.pearson,
        unsmoothed=found.matrix if smoothing else None,
        effective_rows=found.pair_counts * np.outer(found.information, found.information),
        dependent=_dependent_in_rows(rows, census),
        invertible=least > _UNSTABLE_EIGENVALUE,
    )


def _dependent_in_rows(rows: Rows, census: Census) -> list[Array]:
    """Dependences among the raw values, which smoothing would hide.

    They are sought in the complete rows, and then confirmed in every row that has the columns concerned.
    With few rows to spare, a repeated row or a coincidence of ratings makes any columns dependent.
    """

    def within(seen: Census) -> list[Array]:
        if not isinstance(seen.moments, Moments):
            return []
        variances = diagonal(seen.moments.scatter)
        varying = np.flatnonzero((variances > 0) & np.isfinite(variances))
        scatter = seen.moments.scatter[np.ix_(varying, varying)]
        return [varying[members] for members in dependent_sets(to_correlation(scatter))]

    if not (suspected := within(census)):
        return []
    suspects = np.unique(np.concatenate(suspected))
    again = take_census((each.having(each.values[:, suspects]) for each in rows.counted()), len(suspects))
    return [suspects[members] for members in within(again) if again.complete >= 2 * len(members)]
