"""What a user should know about the zeros of a sparse solution."""

from typing import Any

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.model.errors import listed
from fa_cli.model.factors import FactorModel


def sparsity_facts(model: FactorModel, run: Run) -> dict[str, Any]:
    """Entries for `fit` on the pattern of an ordered model, after warnings of empty or thin columns and empty rows."""
    pattern = model.loadings != 0
    sizes = pattern.sum(axis=0)
    empty = [model.factors[k] for k in np.flatnonzero(sizes == 0)]
    linked = np.count_nonzero(model.factor_correlations[:, sizes > 0], axis=1) > 1
    # Two loadings give only their product, unless a correlation with another factor tells them apart.
    thin = [model.factors[k] for k in np.flatnonzero((sizes > 0) & (sizes < np.where(linked, 2, 3)))]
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
            f"Too few variables load on {listed(thin)} to determine the size of those loadings: read them as "
            "shared residual variance, not as a factor.",
        )
    if unloaded and pattern.any():
        run.warn("unloaded_variable", f"No factor loads on {listed(unloaded)}: the chosen model leaves them unrelated.")
    return {"nonzero": int(pattern.sum()), "empty_factors": empty, "unloaded_variables": unloaded}
