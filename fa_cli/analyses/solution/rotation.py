"""Rotating a model as its settings ask, then ordering and signing its factors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.naming import as_asked
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.core.rotation import CRITERIA, Rotated, Rotation, rotate
from fa_cli.core.solution.ordering import standard_order
from fa_cli.schema.errors import DataError, UsageError, counted
from fa_cli.schema.factors import FactorModel, factor_names
from fa_cli.schema.results.fit import RotationRecord, RotationSearch
from fa_cli.schema.settings.common import Limits
from fa_cli.schema.settings.rotation import CriterionOptions, RotationOptions
from fa_cli.schema.table import Table, Tables

FAULTS = (
    "rotation_not_converged",
    "rotation_not_unique",
    "rotation_local_minima",
    "rotation_unbalanced",
    "factors_nearly_merged",
)
"""The codes of warnings that another rotation makes void."""
_NEARLY_MERGED = 0.95
_DWARFED = 1e-5
"""Turning two factors this much smaller than another changes a criterion by little more than rounding error."""


@dataclass(frozen=True)
class Oriented:
    model: FactorModel
    """Rotated, ordered and signed."""
    rotation: Rotation | None
    """None if nothing was rotated."""
    record: RotationRecord
    matrix: Array
    """What takes the old loadings to the new."""
    order: Array
    """The last step of that: the signed permutation that --align-to and --names ask for."""

    @classmethod
    def named(
        cls, model: FactorModel, rotation: Rotation | None, record: RotationRecord, matrix: Array, run: Run
    ) -> Self:
        model, order = as_asked(model, run)
        return cls(model, rotation, record, matrix @ order + 0.0, order)

    @property
    def tables(self) -> Tables:
        return {} if self.rotation is None else {"rotation_matrix": rotation_table(self.matrix, self.model)}

    def after(self, search: Search) -> Search:
        """The search of the fit, which counts as converged only if its rotation converged too."""
        rotated = self.record.found is None or self.record.found.search.converged
        return search if rotated else replace(search, converged=False)


def rotation_table(matrix: Array, model: FactorModel, before: Sequence[str] = ()) -> Table:
    """Its rows are the factors `before` the rotation."""
    return Table.of_matrix("factor", before or factor_names(len(matrix)), model.factors, matrix)


def rotate_model(model: FactorModel, target: Table | None, settings: RotationOptions, run: Run) -> Oriented:
    """The rotation that follows a fit."""
    return orient(model, target, settings, run, "--rotation-starts", settings.rotation_starts)


def orient(
    model: FactorModel,
    target: Table | None,
    settings: CriterionOptions,
    run: Run,
    starts_flag: str,
    starts: int | None,
    **limits: Unpack[Limits],
) -> Oriented:
    """`model` may have been rotated before, obliquely too."""
    rotation = _chosen_rotation(model, target, settings, run)
    if rotation is None and starts:
        raise UsageError(f"{starts_flag} does not apply to --rotation none. Leave it out.")
    if rotation is None or len(model.factors) == 1:
        matrix = _ordering(model.loadings, model.factor_correlations, rotation)
        return Oriented.named(model.transformed(matrix), None, RotationRecord(name="none"), matrix, run)
    root = uncorrelating_matrix(model)
    found = rotate(
        model.loadings @ root, rotation, rng=run.rng("rotation"), workers=run.workers, starts=starts, **limits
    )
    order = _ordering(found.loadings, found.factor_correlations, rotation)
    matrix = root @ found.matrix @ order
    _report_faults(found, rotation, run, starts_flag)
    # The solver's own loadings have their exact zeros.
    rotated = replace(model.transformed(matrix), loadings=found.loadings @ order + 0.0)
    return Oriented.named(rotated, rotation, rotation_record(rotation, found.search), matrix, run)


def uncorrelating_matrix(model: FactorModel) -> Array:
    """What turns the loadings into those of uncorrelated factors."""
    try:
        return np.linalg.cholesky(model.factor_correlations)
    except np.linalg.LinAlgError:
        raise DataError("The factor correlations are singular, so some factors are one. Fit fewer factors.") from None


def rotation_record(rotation: Rotation, search: Search) -> RotationRecord:
    found = RotationSearch(
        oblique=rotation.oblique, kaiser=rotation.kaiser, parameter=rotation.parameter, search=search
    )
    return RotationRecord(name=rotation.name, found=found)


def _chosen_rotation(model: FactorModel, target: Table | None, settings: CriterionOptions, run: Run) -> Rotation | None:
    name, criterion = settings.rotation, CRITERIA.get(settings.rotation)
    if name == "target" and target is None:
        raise UsageError("--rotation target needs --target, a table of the wanted loadings. An empty cell is free.")
    if name != "target" and target is not None:
        raise UsageError(f"--target does not apply to --rotation {name}. Add --rotation target.")
    if settings.rotation_parameter is not None and (criterion is None or criterion.parameter is None):
        takers = ", ".join(each for each, row in CRITERIA.items() if row.parameter)
        raise UsageError(f"--rotation {name} takes no --rotation-parameter. These do: {takers}.")
    if criterion is None:
        if settings.oblique or settings.kaiser:
            flag = "--oblique" if settings.oblique else "--kaiser"
            raise UsageError(f"{flag} does not apply to --rotation none. Choose a rotation, such as oblimin.")
        return None
    kind = criterion.kinds[0] if settings.oblique is None else "oblique" if settings.oblique else "orthogonal"
    if kind not in criterion.kinds:
        able = ", ".join(each for each, row in CRITERIA.items() if kind in row.kinds)
        raise UsageError(f"{name} is an {criterion.kinds[0]} rotation. With --{kind}, give --rotation one of {able}.")
    kaiser = criterion.kaiser if settings.kaiser is None else settings.kaiser
    rotation = Rotation(name, kind == "oblique", kaiser, settings.rotation_parameter)
    shape = model.loadings.shape
    if criterion.parameter is not None and shape[1] > 1:
        value = rotation.setting(*shape)
        if value is None or not criterion.parameter.allows(value, *shape):
            wanted = f"{name}'s {criterion.parameter.name}, a number {criterion.parameter.allowed}"
            raise UsageError(f"--rotation-parameter is {wanted}, not {value:g}.")
        rotation = replace(rotation, parameter=float(value))
    if criterion.general and shape[1] == 2:
        raise UsageError(f"--rotation {name} needs at least 3 factors: a general one and two group factors.")
    if target is not None:
        from fa_cli.analyses.solution.target import wanted_loadings

        rotation = replace(rotation, target=wanted_loadings(target, model))
    run.decided(oblique=rotation.oblique, kaiser=kaiser)
    return rotation


def _ordering(loadings: Array, factor_correlations: Array, rotation: Rotation | None) -> Array:
    """The standard order and signs, except that a target keeps its own and a general factor stays first."""
    if rotation is not None and rotation.target is not None:
        order = standard_order(loadings, factor_correlations, reorder=False)
        agreement = np.sign(np.nansum(loadings * rotation.target, axis=0))
        return np.diag(np.where(agreement == 0, order.diagonal(), agreement))
    order = standard_order(loadings, factor_correlations)
    if rotation is not None and rotation.criterion.general:
        return order[:, np.argsort(order[0] == 0, kind="stable")]
    return order


def _report_faults(found: Rotated, rotation: Rotation, run: Run, starts_flag: str) -> None:
    name, factors = rotation.name, len(found.matrix)
    if found.collapsed:
        lower = "lower --rotation-parameter, " if name == "oblimin" and rotation.parameter else ""
        raise DataError(
            f"The {name} rotation has no solution here: from every start, two factors merged into one. "
            f"Use fewer factors, {lower}or another --rotation."
        )
    if found.rank < factors:
        run.warn(
            "rotation_rank",
            f"The loadings have rank {found.rank}, so they hold only {counted(found.rank, 'factor')}, not {factors}. "
            "Fit fewer factors.",
        )
    if not found.search.converged:
        run.warn("rotation_not_converged", f"The {name} rotation did not converge, so its loadings are not final.")
    elif not found.unique:
        advice = {"target": "Fill more cells of the target", "simplimax": "Raise --rotation-parameter"}
        run.warn(
            "rotation_not_unique",
            f"Different loadings are just as good by {name}, so these are one choice among several. "
            f"{advice.get(name, 'Try another --rotation')}, or use fewer factors.",
        )
    elif found.search.starts_at_best == 1 < found.search.starts:
        run.warn(
            "rotation_local_minima",
            f"Only 1 of {found.search.starts:,} starts reached the best {name} value, so a better rotation may exist. "
            f"Raise {starts_flag}, or use fewer factors.",
        )
    sizes = np.sort((found.loadings**2).sum(axis=0))[factors - found.rank :]
    if not rotation.kaiser and len(sizes) > 2 and sizes[1] < _DWARFED * sizes[-1]:
        run.warn(
            "rotation_unbalanced",
            f"One factor has {sizes[-1] / sizes[1]:,.0f} times the variance of two others, so {name} barely tells "
            "those apart. Standardize the variables, add --kaiser, or use fewer factors.",
        )
    if (closest := np.abs(np.triu(found.factor_correlations, 1)).max()) > _NEARLY_MERGED:
        run.warn(
            "factors_nearly_merged",
            f"Two rotated factors correlate {closest:.3f}, so their loadings are unstable. Use fewer factors, "
            "or another --rotation.",
        )
