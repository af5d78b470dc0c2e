"""The traits that get intervals: fitted, tested, freed of what else the items share, and oriented."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.factor_count import major_count
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.solution.fit_indices import fit_indices
from fa_cli.analyses.solution.result import fitted_model
from fa_cli.analyses.solution.rotation import Oriented, rotate_model
from fa_cli.core.diagnostics.identification import most_identified
from fa_cli.core.likelihood import best_dense, dense_parameters
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.sampling import Influences
from fa_cli.core.numerics.arrays import Array, diagonal, nearest_orthonormal, to_correlation
from fa_cli.core.numerics.search import Search
from fa_cli.core.solution.scores import woodbury_terms
from fa_cli.core.spi.clusters import Allowance, allow_for_clusters
from fa_cli.core.spi.orientation import Orientation, corner_rotation
from fa_cli.files.columns import match_columns
from fa_cli.schema.commands.spi import SharedErrors, SpiSettings
from fa_cli.schema.errors import DataError, UsageError, counted, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import FitIndices, RotationRecord
from fa_cli.schema.table import Table

_MOST_SEARCHED = 300
_SUSPECT = 0.1
"""The p value under which clusters are looked for. It is generous, since missing one costs more than a false one."""
_CLOSE_FIT = 0.05
_MOST_UNEXPLAINED = 0.07
_LEAST_DETERMINED = 0.4
"""The share of a trait's variance that the items must still explain, once their clusters are allowed for."""
_LEAST_TRAIT_SHARE = 0.1
"""Of what the items of a large cluster have in common."""


@dataclass(frozen=True)
class Traits:
    oriented: Oriented
    orientation: Orientation
    uniquenesses: Array
    """Beside the nuisance factors. Those of the printed model include them."""
    search: Search
    indices: FitIndices
    shared: SharedErrors | None = None
    fault: tuple[str, str] | None = None
    """Why no common trait can be defended, and what to fit instead."""


@dataclass(frozen=True)
class Evidence:
    """S, and how it varies by chance."""

    sample: Sample
    rows: Cases
    """Its rows, as residuals or as codes of categories, with reversed items turned."""
    residual_noise: Callable[[Array, Array], Array]
    """The `noise` of `allow_for_clusters`, from standardized loadings and uniquenesses."""
    coarseness: Array | float = 0.0
    """The error variance that cutting each item into categories amounts to."""
    influences: Influences | None = None
    """Where they are not those of the sample's own rows."""


def explore(evidence: Evidence, factors: int, target: Table | None, settings: SpiSettings, run: Run) -> Traits:
    """Maximum likelihood factors or, where those do not fit, the factors between clusters of items."""
    sample, size, limits = evidence.sample, len(evidence.sample.variables), settings.limits()
    found = best_dense(
        sample.covariances, factors, rng=run.rng("starts"), workers=run.workers, starts=settings.starts, **limits
    )
    if (loaded := np.linalg.matrix_rank(found.loadings)) < factors and sample.categories is not None:
        raise DataError(f"The items support only {counted(int(loaded), 'factor')}, and the rest are empty. Fit fewer.")
    plain = fitted_model(sample, found.loadings, found.uniquenesses, "regression")
    indices = fit_indices(sample, plain, dense_parameters(size, factors), run.workers, influences=evidence.influences)
    searched = settings.correlated_errors and loaded == factors and size <= _MOST_SEARCHED
    allowance = _allowance(evidence, plain, indices) if searched else None
    if allowance is None:
        warn_of_misfit(indices, "no cluster of items explains that" if searched else "is taken as it is", run)
        oriented, orientation = _orient(plain, np.empty((size, 0)), target, settings, run)
        return Traits(oriented, orientation, found.uniquenesses, found.search, indices)

    loadings, shared = (part * np.sqrt(sample.variances)[:, None] for part in (allowance.loadings, allowance.shared))
    errors = sample.variances - np.vecdot(loadings, loadings)
    uniquenesses, in_common = errors - np.vecdot(shared, shared), shared @ shared.T * (1 - np.eye(size))
    model = replace(plain, loadings=loadings, uniquenesses=errors, error_covariances=in_common, scoring=None)
    oriented, orientation = _orient(model, shared, target, settings, run)

    before = found.loadings @ nearest_orthonormal(found.loadings.T @ orientation.loadings[:, :factors])
    unknown = [
        woodbury_terms(each, unique + evidence.coarseness, np.eye(each.shape[1]))[1][:factors, :factors]
        for each, unique in ((before, found.uniquenesses), (orientation.loadings, uniquenesses))
    ]
    turn = orientation.to_printed[:factors, :factors]
    claimed, allowed = (diagonal(turn.T @ each @ turn) for each in unknown)
    record = SharedErrors(
        clusters=tuple(tuple(sample.names(members)) for members in allowance.clusters),
        widening=tuple(np.sqrt(allowed / claimed).tolist()),
    )
    determined = [1 - np.linalg.eigvalsh(each)[-1] for each in unknown]
    fault = _fault(sample, allowance, determined[0], determined[1], run)
    if not fault and allowance.unexplained > _MOST_UNEXPLAINED:
        run.warn(
            "model_misfit",
            f"Even with its clusters of items, the model does not fit: errors still correlate by about "
            f"{allowance.unexplained:.2f}. Other clusters would give other scores, so the intervals may be too short. "
            f"{_more_factors(sample, factors, run)}, or state the structure with --model.",
        )
    return Traits(oriented, orientation, uniquenesses, found.search, indices, record, fault)


def warn_of_misfit(indices: FitIndices, cause: str, run: Run) -> None:
    """For a model that is used as it stands."""
    if (indices.test.rmsea_lower or 0) > _CLOSE_FIT:
        run.warn(
            "model_misfit",
            f"The model does not fit (RMSEA {indices.test.rmsea:.3f}), and {cause}. Its intervals may be too short.",
        )


def _allowance(evidence: Evidence, plain: FactorModel, indices: FitIndices) -> Allowance | None:
    sample, p_value = evidence.sample, indices.test.p_value
    assert plain.uniquenesses is not None
    standardized = plain.standardized_loadings, plain.uniquenesses / sample.variances
    noise, rejected = evidence.residual_noise(*standardized), None if p_value is None else p_value < _SUSPECT
    return allow_for_clusters(to_correlation(sample.matrix), *standardized, noise, rejected)


def _fault(sample: Sample, allowance: Allowance, before: float, after: float, run: Run) -> tuple[str, str] | None:
    """`before` and `after` are the shares of the least determined trait's variance that the items explain."""
    size, factors = allowance.loadings.shape
    on_traits, on_rest = (np.vecdot(part, part) for part in (allowance.loadings, allowance.shared))
    apart = [
        members
        for members in allowance.clusters
        if len(members) >= max(3, size / factors / 4)
        and on_traits[members].sum() < _LEAST_TRAIT_SHARE * (on_traits + on_rest)[members].sum()
    ]
    if not apart and after >= min(_LEAST_DETERMINED, 0.8 * before):
        return None
    names = listed(sample.names(max(apart or allowance.clusters, key=len)), 6)
    return (
        f"{names} have much in common with each other and too little with the other items, so no common trait can be "
        "defended",
        f"{_more_factors(sample, factors, run)}, or score those items apart with --columns",
    )


def _more_factors(sample: Sample, factors: int, run: Run) -> str:
    major = major_count(sample, most_identified(len(sample.variables)), replace(run, notices=[]))[0]
    return f"Fit more factors (-m {max(major, factors + 1)})"


def _orient(
    model: FactorModel, shared: Array, target: Table | None, settings: SpiSettings, run: Run
) -> tuple[Oriented, Orientation]:
    """Rotate an orthogonal fit as the settings ask, and say how its refits are to follow."""
    if settings.rotation != "corner":
        oriented = rotate_model(model, target, settings, run)
        root = np.linalg.cholesky(oriented.model.factor_correlations)
        return oriented, Orientation.of(oriented.model.loadings, root.T, shared)
    factors = len(model.factors)
    names = [name for each in settings.anchors for name in match_columns([each], model.variables, "--anchors")]
    names = names or list(model.variables[:factors])
    if not len(names) == len(set(names)) == factors:
        raise UsageError(f"--anchors must name {counted(factors, 'different variable')}, one for each factor.")
    run.decided(anchors=tuple(names))
    anchors = np.array([model.variables.index(name) for name in names])
    matrix = corner_rotation(model.loadings, anchors)
    model = model.transformed(matrix)
    model.loadings[anchors] = np.tril(model.loadings[anchors])
    oriented = Oriented.named(model, None, RotationRecord(name="corner", anchors=tuple(names)), matrix, run)
    return oriented, Orientation.of(oriented.model.loadings, oriented.order, shared, anchors)
