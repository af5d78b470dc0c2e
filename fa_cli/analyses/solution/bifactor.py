"""The tables of a general factor, whether a rotation, a stated model or correlated factors give one."""

from functools import cache

import numpy as np

from fa_cli.analyses.solution.tables import by_variable
from fa_cli.core.bifactor import bifactor_keys, omegas, schmid_leiman, second_order
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.core.solution.reliability import Summands
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.table import Table, Tables, later

_OMEGAS = ("omega", "omega_hierarchical", "omega_general")


def bifactor_tables(model: FactorModel, summands: Summands | None, general: int | None, *, likelihood: bool) -> Tables:
    """`bifactor_indices` of the `general` factor. Without one, they are of `schmid_leiman`, if factors correlate."""
    kept = np.flatnonzero(model.loadings.any(axis=0) | (general is not None))
    phi, names = model.factor_correlations[np.ix_(kept, kept)], [model.factors[at] for at in kept]
    if summands is None or not np.isfinite(model.structure).all():
        return {}
    if general is None and not (np.triu(phi, 1).any() and np.linalg.eigvalsh(phi)[0] > 0):
        return {}
    # A stated factor of factors is the general one only if it is alone, and above all the others.
    above, second = np.delete(np.arange(len(model.factors)), kept), None
    if general is None and model.factor_correlations[np.ix_(above, kept)].any():
        second = model.factor_correlations[above[0], kept]
        if len(above) > 1 or not second.all() or np.abs(second).max() > 1:
            return {}
        names.insert(0, model.factors[above[0]])
    elif general is None:
        names.insert(0, next(name for at in range(len(names) + 1) if (name := "general" + "_" * at) not in names))

    @cache
    def orthogonal() -> Array:
        loadings = model.standardized_loadings[:, kept]
        if general is None:
            return schmid_leiman(loadings, second_order(phi, likelihood=likelihood) if second is None else second)
        # What a group factor shares with the general one counts as the general one's.
        apart: Array = loadings * np.sqrt((1 - phi[general] ** 2).clip(0))
        apart[:, general] = loadings @ phi[general]
        return apart

    def indices() -> Table:
        loadings, at = orthogonal(), general or 0
        # A subscale has the items that the fit itself gave to its factor.
        pattern = np.column_stack([loadings[:, 0], model.standardized_loadings[:, kept]])
        keys = bifactor_keys(pattern if general is None else loadings, at)
        common = model.standardized_loadings @ model.factor_correlations @ model.standardized_loadings.T
        columns = {"items": np.count_nonzero(keys, axis=0)}
        columns |= dict(zip(_OMEGAS, omegas(keys, loadings, at, common, summands), strict=True))
        columns["ecv"] = (loadings**2).sum(axis=0) / (loadings**2).sum()
        if summands.categories is not None:
            latent = omegas(keys, loadings, at, common, summands.latent)
            columns |= {f"ordinal_{name}": own for name, own in zip(_OMEGAS, latent, strict=True)}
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
