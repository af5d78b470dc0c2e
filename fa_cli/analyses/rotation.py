"""Rotating a model as its settings ask, then ordering and signing its factors."""

from dataclasses import dataclass
from typing import Any

from fa_cli.analyses.run import Run
from fa_cli.analyses.solution import by_factor
from fa_cli.core.ordering import standard_order
from fa_cli.core.rotation import CRITERIA, Rotation, rotate
from fa_cli.model.factors import FactorModel
from fa_cli.model.result import Table
from fa_cli.model.settings.rotation import RotationOptions


@dataclass(frozen=True)
class Oriented:
    model: FactorModel
    rotation: Rotation | None
    fit: dict[str, Any]
    tables: dict[str, Table]


def rotate_model(model: FactorModel, settings: RotationOptions, run: Run) -> Oriented:
    if settings.rotation == "none" or len(model.factors) == 1:
        ordered = model.transformed(standard_order(model.loadings, model.factor_correlations))
        return Oriented(ordered, None, {"rotation": {"name": "none"}}, {})
    criterion = CRITERIA[settings.rotation]
    oblique = criterion.kinds[0] == "oblique" if settings.oblique is None else settings.oblique
    kaiser = criterion.kaiser if settings.kaiser is None else settings.kaiser
    run.decided(oblique=oblique, kaiser=kaiser)
    rotation = Rotation(settings.rotation, oblique, kaiser, settings.rotation_parameter)
    found = rotate(model.loadings, rotation, rng=run.rng("rotation"), starts=settings.rotation_starts or 30)
    matrix = found.matrix @ standard_order(found.loadings, found.factor_correlations)
    facts = {"name": rotation.name, "oblique": oblique, "kaiser": kaiser, "criterion": found.criterion}
    return Oriented(model.transformed(matrix), rotation, {"rotation": facts}, {"rotation_matrix": by_factor(matrix)})
