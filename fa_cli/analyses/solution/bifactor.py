"""The tables of a general factor, whether a rotation, a stated model or correlated factors give one."""

from functools import cache

import numpy as np

from fa_cli.analyses.solution.tables import by_variable
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.core.rotation import CRITERIA
from fa_cli.core.solution.bifactor import bifactor_keys, omegas, schmid_leiman
from fa_cli.core.solution.reliability import Summands
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.table import Table, Tables, later


def rotated_general(model: FactorModel, rotation: str | None) -> int | None:
    """Which factor a bifactor rotation made the general one. --align-to may have moved it from the first place."""
    is_bifactor = rotation in CRITERIA and CRITERIA[rotation].general and len(model.factors) > 1
    return int(np.abs(model.standardized_loadings).sum(axis=0).argmax()) if is_bifactor else None


def stated_general(model: FactorModel) -> int | None:
    """The factor, if any, that is uncorrelated with the others and has all of their items."""
    free, alone = model.loadings != 0, np.count_nonzero(model.factor_correlations, axis=0) == 1
    found = np.flatnonzero(alone & free[free.any(axis=1)].all(axis=0))
    return int(found[0]) if len(found) == 1 < len(alone) else None


def bifactor_tables(model: FactorModel, summands: Summands | None, general: int | None, *, likelihood: bool) -> Tables:
    """`bifactor_indices` of the `general` factor. Without one, they are of `schmid_leiman`, if factors correlate."""
    kept = np.flatnonzero(model.loadings.any(axis=0) | (general is not None))
    phi, names = model.factor_correlations[np.ix_(kept, kept)], [model.factors[at] for at in kept]
    if summands is None or not np.isfinite(model.structure).all():
        return {}
    if general is None and not (np.triu(phi, 1).any() and np.linalg.eigvalsh(phi)[0] > 0):
        return {}
    if general is None:
        names.insert(0, next(name for at in range(len(names) + 1) if (name := "general" + "_" * at) not in names))

    @cache
    def orthogonal() -> Array:
        loadings = model.standardized_loadings[:, kept]
        if general is None:
            return schmid_leiman(loadings, phi, likelihood=likelihood)
        # What a group factor shares with the general one counts as the general one's.
        apart: Array = loadings * np.sqrt((1 - phi[general] ** 2).clip(0))
        apart[:, general] = loadings @ phi[general]
        return apart

    def indices() -> Table:
        loadings, at = orthogonal(), general or 0
        # A subscale has the items that the fit itself gave to its factor.
        pattern = np.column_stack([loadings[:, 0], model.standardized_loadings[:, kept]])
        keys = bifactor_keys(pattern if general is None else loadings, at)
        implied = model.standardized_loadings @ model.factor_correlations @ model.standardized_loadings.T
        errors = np.diag(1 - diagonal(implied)) + (0 if model.error_covariances is None else model.error_covariances)
        latent, labels = summands.correlations - errors, ("omega", "omega_hierarchical", "omega_general")
        shares = omegas(keys, loadings, at, latent if summands.categories is None else implied, summands)
        columns = {"items": np.count_nonzero(keys, axis=0)}
        columns |= dict(zip(labels, shares, strict=True)) | {"ecv": (loadings**2).sum(axis=0) / (loadings**2).sum()}
        if summands.categories is not None:
            columns |= zip(
                (f"ordinal_{name}" for name in labels), omegas(keys, loadings, at, latent, summands.latent), strict=True
            )
        return Table.of({"factor": names}, columns)

    tables = {"bifactor_indices": later(cache(indices))}
    if general is None:
        tables["schmid_leiman"] = later(lambda: by_variable(orthogonal(), model.variables, names))
    return tables


def saved_summands(model: FactorModel, rows: int | None, *, polychoric: bool) -> Summands | None:
    """From a model alone. None where that does not hold enough to tell the variance of a sum."""
    categories = model.scoring.categories if model.scoring and polychoric else None
    if model.covariances is None or (polychoric and categories is None):
        return None
    deviations = np.ones(len(model.variables))
    if categories is not None and model.scales is not None and rows:
        deviations = np.abs(model.scales) * np.sqrt(1 - 1 / rows)
    return Summands(to_correlation(model.covariances), deviations, categories)
