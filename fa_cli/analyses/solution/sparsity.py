"""What a user should know about the zeros of a sparse solution."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.likelihood.criteria import Criteria
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import FitIndices, Sparsity


def sparsity_of(model: FactorModel, run: Run) -> Sparsity:
    """The pattern of an ordered model, after warnings of empty or thin columns and empty rows."""
    pattern = model.loadings != 0
    sizes = pattern.sum(axis=0)
    empty = [model.factors[k] for k in np.flatnonzero(sizes == 0)]
    thin = [model.factors[k] for k in np.flatnonzero((sizes > 0) & (sizes < 3))]
    unloaded = [model.variables[j] for j in np.flatnonzero(~pattern.any(axis=1))]
    if not pattern.any():
        run.warn("empty_factor", "Every loading is zero: the chosen model has no common factor.")
    elif empty:
        run.warn(
            "empty_factor",
            f"{listed(empty)} {'has' if len(empty) == 1 else 'have'} no loading left: the chosen model uses "
            f"{len(sizes) - len(empty)} of the {len(sizes)} factors.",
        )
    if thin:
        run.warn(
            "thin_factor",
            f"Fewer than three variables load on {listed(thin)}, so the size of those loadings is poorly determined "
            "or not at all. They may be shared residual variance rather than a factor.",
        )
    if unloaded and pattern.any():
        run.warn("unloaded_variable", f"No factor loads on {listed(unloaded)}: the chosen model leaves them unrelated.")
    _note_if_not_sparse(pattern[:, sizes > 0], run)
    return Sparsity(nonzero=int(pattern.sum()), empty_factors=tuple(empty), unloaded_variables=tuple(unloaded))


def _note_if_not_sparse(pattern: Array, run: Run) -> None:
    """With one factor or two, even simple structure keeps half of the loadings, so the limit is that of three."""
    imposed = run.settings.given({"cardinality", "rho", "grid"} & run.settings.options().keys())
    if pattern.sum() > len(pattern) * max(pattern.shape[1], 3) / 2 and not imposed:
        fewer = "a smaller --cardinality" if run.command == "sparse" else "--penalty prenet --gamma 1 or a larger --rho"
        run.note(
            "not_sparse",
            f"{pattern.sum():,} of {pattern.size:,} loadings are kept, so these data are not sparse at this n: small "
            "loadings are detected too, and the zeros may differ in another sample. --bootstrap shows which hold. For "
            f"a simpler pattern that fits less well, try {fewer}; or read a rotation from fa efa.",
        )


def warn_of_collinear_factors(model: FactorModel, criterion: Criteria, run: Run, remedy: str) -> None:
    collinear, cancelling = criterion.limits
    if (least := np.linalg.eigvalsh(model.factor_correlations)[0]) < collinear:
        run.warn(
            "collinear_factors",
            f"The factors are all but linearly dependent (their correlations have an eigenvalue of {abs(least):.3f}),"
            f" so they cannot be read apart. {remedy}",
        )
    elif (sizes := np.abs(model.standardized_loadings).max(axis=1)).max() > cancelling:
        names = [model.variables[j] for j in np.flatnonzero(sizes > cancelling)]
        run.warn(
            "collinear_factors",
            f"The standardized loadings of {listed(names)} reach {sizes.max():.2f} and cancel through the factor "
            f"correlations, so their sizes mean little. {remedy}",
        )


def with_criteria(indices: FitIndices, criterion: Criteria, criteria: Mapping[Any, Array], chosen: int) -> FitIndices:
    """The criteria as the search compared them, where a likelihood is valid."""
    if indices.bic is None:
        return indices
    values = {name: each[chosen] for name, each in criteria.items()}
    return replace(indices, **values, ric_rows=criterion.robust_rows if "ric" in values else None)
