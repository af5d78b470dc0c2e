"""The fit indices in a summary."""

from collections.abc import Mapping
from typing import Any

from fa_cli.schema.limits import MOST_VARIABLES_WITH_INFLUENCES
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.results.fit import FitIndices
from fa_cli.schema.table import Table
from fa_cli.views.summary.page import Page, number

_COLUMNS = ("chi_square", "df", "p_value", "cfi", "tli", "rmsea", "rmsea_lower", "rmsea_upper", "srmr")
_CORRECTIONS = {
    "yuan-bentler": "Yuan-Bentler",
    "satorra-bentler": "Satorra-Bentler",
    "two-stage": "two-stage, for missing cells",
    "mean-and-variance": "mean and variance corrected",
}


def fit_lines(indices: FitIndices, data: DataRecord, page: Page, plain: str = "Bartlett's correction") -> None:
    """The test and the indices that are valid, and why any are missing. `plain` describes a test for normal data."""
    test = indices.test
    correction = _CORRECTIONS[indices.correction] if indices.correction else plain
    if page.paper:
        page.table(fit_table({"": indices}), level=0.9)
        page.note(f"χ² and p: {correction}." * (test.chi_square is not None))
        found = _named({"CFI": test.cfi, "TLI": test.tli, "RMSEA": test.rmsea, "SRMR": indices.srmr}, 3, page, " = ")
        if test.chi_square is not None and test.p_value is not None:
            chance = "= " * (test.p_value >= 0.001) + page.chance(test.p_value)
            found.insert(0, f"χ²({indices.df}) = {number(test.chi_square, 2)}, p {chance}")
        page.finding(f"Fit: {', '.join(found)}." * bool(found))
    else:
        if test.chi_square is not None:
            chance = ""
            if test.p_value is not None:
                chance = ", p < 0.001" if test.p_value < 0.001 else f", p = {number(test.p_value)}"
            page.say(f"Chi-square {number(test.chi_square, 2)} on {indices.df:,} df{chance} ({correction})")
        shown = _named({"CFI": test.cfi, "TLI": test.tli, "SRMR": indices.srmr}, 3, page)
        if test.rmsea is not None:
            interval = f"90% interval {number(test.rmsea_lower)} to {number(test.rmsea_upper)}"
            shown.insert(0, f"RMSEA {number(test.rmsea)} ({interval})")
        page.say(", ".join(shown), indent=2)
        page.say(", ".join(_named({"BIC": indices.bic, "AIC": indices.aic}, 2, page)))
    page.say(_remark(indices, data), "dim")


def fit_table(models: Mapping[str, FitIndices]) -> Table:
    """A row for each model, with the columns that any has."""
    columns = {name: [each.get(name) for each in models.values()] for name in _COLUMNS}
    known: dict[str, Any] = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    return Table.of({"model": list(models)} if len(models) > 1 else {}, known)


def _named(values: dict[str, float | None], digits: int, page: Page, link: str = " ") -> list[str]:
    return [name + link + page.bounded(value, digits) for name, value in values.items() if value is not None]


def _remark(indices: FitIndices, data: DataRecord) -> str:
    if indices.df is None:
        return ""
    if indices.df <= 0:
        return "No degrees of freedom are left, so the fit cannot be tested."
    if indices.test.chi_square is None:
        return f"No chi-square, RMSEA, CFI or TLI{_obstacle(data)}."
    kind = "scaled" if indices.test == indices.scaled else "robust"
    remarks = {
        f"RMSEA, CFI and TLI are the {kind} ones.": indices.correction is not None,
        "The test is of the maximum likelihood fit of this model.": indices.test_of_refit,
        "These estimates do not maximize the likelihood, so chi-square is an upper bound.": not (
            indices.at_maximum_likelihood or indices.correction
        ),
    }
    return " ".join(remark for remark, applies in remarks.items() if applies)


def _obstacle(data: DataRecord) -> str:
    if data.n_obs is None:
        return ": they need --n-obs"
    if data.normal_theory or (data.rows_used or 0) <= data.variables:
        return ": they need more rows than variables, and no dependent columns"
    return f" past {MOST_VARIABLES_WITH_INFLUENCES} variables" * (data.variables > MOST_VARIABLES_WITH_INFLUENCES)
