"""The --targets table: weighted sums of scores and coefficients, one term a row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fa_cli.analyses.commands.spi.questions import Family
from fa_cli.analyses.commands.spi.tables import interval_columns
from fa_cli.analyses.commands.spi.units import Units
from fa_cli.analyses.inputs.side_tables import as_numbers, read_side_table
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.targets import Targets
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.errors import DataError, listed, suggestion
from fa_cli.schema.table import Table, as_text, is_missing

_LABELS = ("target", "id", "factor", "variable", "covariate")
MOST_TARGET_CELLS = 20_000_000
"""Of targets by coefficients."""


@dataclass(frozen=True)
class NamedTargets:
    names: list[str]
    targets: Targets

    @property
    def family(self) -> Family:
        return Family(self.targets.statistic, len(self.names), 2 * len(self.names))

    def table(self, units: Units, model: LinearModel, critical_value: float, level: float) -> Table:
        means = units.regression.projections / units.scales
        estimates = self.targets.values(means[None], model.residuals @ model.fitted.weights)[0]
        errors = self.targets.standard_errors(model.fitted)[0]
        limits = interval_columns(estimates, errors, errors, errors, critical_value, level)
        return Table.of({"target": self.names}, limits)


def targets_of(terms: Table, units: Units, factor_names: list[str]) -> NamedTargets:
    factors = len(factor_names)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(terms["target"]))}
    names, owners, weights = list(numbers), np.array([numbers[name] for name in terms["target"]]), terms["weight"]
    shape = (len(names), len(units.covariates), len(units.variables))
    if np.prod(shape) > MOST_TARGET_CELLS:
        raise DataError(
            f"--targets has too many targets: the limit here is {MOST_TARGET_CELLS // np.prod(shape[1:]):,}."
        )
    scored = ~is_missing(terms["id"])
    if factors == 1:
        terms = terms.assigned(factor=[name or factor_names[0] for name in terms["factor"]])
    scores, means = terms.take(scored), terms.take(~scored)
    on_coefficients = np.zeros(shape)
    places = _places(means, "covariate", units.covariates), _places(means, "variable", units.variables)
    np.add.at(on_coefficients, (owners[~scored], *places), weights[~scored])
    on_means = units.regression.to_coefficients.T @ on_coefficients * units.scales
    places = _places(scores, "id", as_text(units.ids).tolist()), _places(scores, "factor", factor_names)
    targets = Targets.of(on_means, units.basis, np.column_stack([owners[scored], *places]), weights[scored], factors)
    used = np.bincount(targets.owners, targets.on_factors.any(axis=1), len(names)) + on_means.any(axis=(1, 2))
    if not used.all():
        raise DataError(
            f"In --targets, the weights of {listed([names[at] for at in np.flatnonzero(used == 0)])} come to nothing."
        )
    return NamedTargets(names, targets)


def read_terms(settings: SpiSettings, run: Run) -> Table | None:
    """With every column, and the rows' numbers for messages."""
    if settings.targets is None:
        return None
    table = read_side_table(settings.targets, run, text=_LABELS)
    given = [name for at, name in enumerate(table.names) if at >= table.labels or name in _LABELS]
    if not {"target", "weight"} <= set(given) <= {*_LABELS, "weight"} or not len(table):
        raise DataError(
            "--targets needs rows with the columns target and weight, and id,factor for a score or variable,covariate "
            f"for a coefficient. It has: {listed(given)}."
        )
    labels = {name: table[name] if name in given else np.full(len(table), None) for name in _LABELS}
    terms = Table.of({"row": np.arange(1, len(table) + 1)}, {**labels, "weight": as_numbers(table["weight"])})
    has = {name: ~is_missing(column) for name, column in labels.items()}
    score, coefficient = has["id"] | has["factor"], has["variable"] | has["covariate"]
    faults = {
        "has no target": ~has["target"],
        "needs a number as its weight": ~np.isfinite(terms["weight"]),
        "must have either id and factor, or variable and covariate": (score == coefficient) | (score & ~has["id"]),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise DataError(f"Row {np.argmax(rows) + 1:,} of --targets {fault}.")
    return terms


def _places(terms: Table, column: str, known: Sequence[str]) -> Array:
    """Where each term's label stands among the known ones."""
    counts, places = Counter(known), {label: place for place, label in enumerate(known)}
    for row, label in zip(terms["row"], terms[column], strict=True):
        where = f"Row {row:,} of --targets"
        if label is None:
            raise DataError(f"{where} needs a {column}: one of {listed(known)}.")
        if counts[label] > 1:
            raise DataError(f"{where} has the id '{label}', which several rows share. Choose another --id.")
        if label not in places:
            hint = suggestion(label, known[:5000]) or f" The fit has {listed(known, 4)}."
            raise DataError(f"{where} has an unknown {column}, '{label}'.{hint}")
    return np.array([places[label] for label in terms[column]], dtype=int)
