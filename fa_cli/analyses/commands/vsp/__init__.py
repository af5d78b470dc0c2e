"""Vintage sparse PCA."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fa_cli.analyses.commands.vsp import outputs, preparation
from fa_cli.analyses.commands.vsp.preparation import Prepared
from fa_cli.analyses.commands.vsp.reading import read_matrix
from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.naming import as_asked
from fa_cli.analyses.solution.rotation import rotation_record
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.rotation import Rotated, Rotation
from fa_cli.core.vsp.factors import Factors, arranged, rotate_side
from fa_cli.core.vsp.regularized import regularize, varimax_value
from fa_cli.core.vsp.svd import Svd, truncated_svd
from fa_cli.schema.commands.vsp import VspFit, VspResult, VspSettings
from fa_cli.schema.data import LabelledArray, Source
from fa_cli.schema.errors import DataError, counted
from fa_cli.schema.factors import FactorModel

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

    from fa_cli.core.vsp.link import Linked

_UNDER_THE_LINK = " once intercepts and chance are allowed for"


@dataclass(frozen=True)
class _Estimate:
    """The low-rank matrix that is to be rotated."""

    svd: Svd
    objective: float
    explained: float | None
    source: "Prepared | Linked"
    converged: bool = True
    iterations: int | None = None
    """None where the estimate is a plain SVD."""


def vsp(data: "Source | sparray | spmatrix", settings: VspSettings, run: Run) -> VspResult:
    """Fit A ≈ ZBY' by a truncated SVD whose two sides are rotated apart. Z is `scores`, Y `loadings`, B `mixing`.

    `data` is a DataFrame, an array, a scipy sparse matrix or a file name. Sparse input is never made dense.
    """
    factors = preparation.check_options(settings)
    opened = read_matrix(data, settings, run)
    return fit(opened, factors, replace(settings, nodes=run.settings.record()["nodes"]), run)


def fit(opened: LabelledArray, factors: int, settings: VspSettings, run: Run) -> VspResult:
    used = preparation.usable_rows(opened, settings, run)
    values = opened.values if used.all() else opened.values[used]
    preparation.check_matrix(values, factors)
    estimate = (_linked if settings.link else _linear)(values, opened, factors, settings, run)
    rotation = Rotation(settings.rotation, kaiser=settings.kaiser)

    def rotated(side: str, vectors: Array) -> Rotated:
        return rotate_side(vectors, rotation, run.rng(side), run.workers, starts=settings.starts, **settings.limits())

    rows = rotated("rows", estimate.svd.left)
    if settings.regularization:
        estimate, rows = _regularized(estimate, rows, settings)
    columns = rotated("columns", estimate.svd.right)
    found = arranged(estimate.svd, rows, columns)
    model = FactorModel(variables=opened.column_names, loadings=found.loadings, factor_correlations=np.eye(factors))
    model, order = as_asked(model, run)
    if model.names is not None:
        found = Factors(found.scores @ order, order.T @ found.mixing @ order, model.loadings)
    source, regularized = estimate.source, bool(settings.regularization)
    if isinstance(source, Prepared):
        model = replace(model, means=source.means, scales=source.scales)
    outputs.warn_of_faults(
        found, model.factors, estimate.svd, run, unique=rows.unique and columns.unique, regularized=regularized
    )
    search = replace(
        rows.search,
        objective=estimate.objective,
        converged=rows.search.converged and columns.search.converged and estimate.converged,
        iterations=rows.search.iterations if estimate.iterations is None else estimate.iterations,
    )
    record = VspFit(
        factors=factors,
        search=search,
        explained=estimate.explained,
        plain_objective=-1 - settings.regularization if settings.regularization else None,
        rotation=rotation_record(rotation, rows.search),
        column_rotation=rotation_record(rotation, columns.search),
        placing=outputs.placing_of(found, source, regularized=regularized),
    )
    intercepts = None if isinstance(source, Prepared) else source.intercepts
    tables = outputs.tables_of(found, model.factors, estimate.svd, intercepts, opened, used, settings.top)
    return run.result(VspResult, data=outputs.data_record(opened, used), model=model, fit=record, tables=tables)


def _linear(values: Any, opened: LabelledArray, factors: int, settings: VspSettings, run: Run) -> _Estimate:
    prepared = preparation.prepare(values, opened, settings, run)
    when = " once it is centred" if settings.center or settings.standardize else ""
    svd = _of_full_rank(truncated_svd(prepared.matrix, factors), when)
    if preparation.needs_tfidf(values, svd.left, settings):
        run.note("tfidf", "Using tf-idf, since one row would dominate a factor. --transform none keeps the counts.")
        return _linear(values, opened, factors, replace(settings, transform="tfidf"), run)
    explained = _explained(svd, prepared)
    return _Estimate(svd, 1 - explained, explained, prepared)


def _linked(values: Any, opened: LabelledArray, factors: int, settings: VspSettings, run: Run) -> _Estimate:
    from fa_cli.core.vsp.link import Binary, thresholded
    from fa_cli.core.vsp.refinement import refined

    preparation.check_binary(values, opened)
    refine = settings.refine is not False
    run.decided(scale=False, transform="none", refine=refine)
    binary = Binary(values, str(settings.link), run.workers)
    found = thresholded(binary, factors)
    _of_full_rank(found.svd, _UNDER_THE_LINK)
    if refine:
        found = refined(binary, found, **settings.limits())
    svd = _of_full_rank(found.svd, _UNDER_THE_LINK)
    iterations = found.iterations if refine else None
    return _Estimate(svd, binary.deviance(found), None, found, found.converged, iterations)


def _regularized(plain: _Estimate, rows: Rotated, settings: VspSettings) -> tuple[_Estimate, Rotated]:
    assert isinstance(plain.source, Prepared)
    count = len(rows.loadings)
    basis = rows.loadings / np.sqrt(count)
    if varimax_value(basis) * count**2 < 1e-12:
        raise DataError("Every score has the same size, so --regularization has no scale to work on. Leave it out.")
    found = regularize(plain.source.matrix, basis, settings.regularization, **settings.limits())
    rows = replace(
        rows,
        loadings=found.basis * np.sqrt(count),
        matrix=found.svd.left.T @ found.basis,
        search=replace(rows.search, objective=-varimax_value(found.basis) * count**3 / 4),
    )
    explained = _explained(found.svd, plain.source)
    return _Estimate(found.svd, -found.objective, explained, plain.source, found.converged, found.iterations), rows


def _explained(svd: Svd, prepared: Prepared) -> float:
    return min(float(svd.values @ svd.values) / prepared.matrix.sum_of_squares, 1.0)


def _of_full_rank(svd: Svd, when: str) -> Svd:
    rank = np.count_nonzero(svd.values)
    if rank == 0:
        raise DataError(f"Nothing is left of the matrix{when}, so it has no factors.")
    if rank < len(svd.values):
        raise DataError(
            f"The matrix has rank {rank}{when}, so it cannot hold {counted(len(svd.values), 'factor')}. "
            f"Use -m {rank} or fewer."
        )
    return svd
