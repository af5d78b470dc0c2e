import numpy as np

from fa_cli.schema.commands.cfa import CfaResult
from fa_cli.schema.errors import counted
from fa_cli.views.summary import confirmed, parts
from fa_cli.views.summary.bootstrap import as_estimates_of, loading_intervals
from fa_cli.views.summary.fit_indices import fit_lines
from fa_cli.views.summary.page import Page

_MOST_FACTORS_IN_MATRIX = 10
_MISFITS_SHOWN = 5
_TELLING_INDEX, _TELLING_RESIDUAL = 10.0, 0.1


def describe(result: CfaResult, page: Page) -> None:
    page.heading(f"Confirmatory factor analysis: {counted(result.fit.factors, 'factor')}")
    confirmed.data_lines(result, page)
    page.heading("Fit", "Model Fit")
    fit_lines(result.fit.indices, result.data, page, plain="not corrected")
    if not result.converged or result.fit.search.starts > 1:
        parts.convergence(result.fit.search, page)
    if not result.fit.admissible:
        page.finding("The solution is NOT ADMISSIBLE, so it has no scores.", "bold red")
    if page.paper and not result.fit.groups and len(result.model.factors) <= _MOST_FACTORS_IN_MATRIX:
        parts.loadings(result, page, exact_zeros=True)
    level = result.settings["level"]
    page.heading(f"Standardized loadings, with {100 * level:g}% intervals", "Standardized Loadings With Intervals")
    loadings = result.tables["loading_intervals"].whole()
    loading_intervals(loadings, np.abs(loadings["estimate"]), result, level, page, 3)
    _correlations(result, page, level)
    page.heading(
        "Reliability (omega) and average variance extracted (ave)", "Reliability and Average Variance Extracted"
    )
    page.table(result.tables["reliability"].whole())
    page.note("ω = the share of the variance of the sum of a factor's items that is due to that factor.")
    parts.general_factor(result, page)
    _misfits(result, page)
    if not result.fit.groups and result.model.loadings.any(axis=0).all():
        parts.meanings(result.model, page)


def _correlations(result: CfaResult, page: Page, level: float) -> None:
    if "factor_correlation_intervals" in result.tables:
        table = result.tables["factor_correlation_intervals"].whole()
        if len(table := table.take((table["estimate"] != 0) | (table["se"] != 0))):
            page.heading(f"Factor correlations, with {100 * level:g}% intervals", "Factor Correlations With Intervals")
            page.table(as_estimates_of("correlation", table, page), most=15, level=level)
    table = result.tables["parameters"].whole()
    is_item = np.isin(table["lhs"], result.model.variables)
    if len(errors := table.take((table["op"] == "~~") & (table["lhs"] != table["rhs"]) & is_item)):
        page.heading("Correlated errors", "Correlated Errors")
        page.table(confirmed.by_statement(errors, result, "standardized", "standardized_se"), most=15)
    if "htmt" in result.tables and np.isfinite((ratios := result.tables["htmt"].whole())["htmt"]).any():
        at = np.nanargmax(ratios["htmt"])
        page.say(
            f"The largest HTMT is {ratios['htmt'][at]:.2f}, of {ratios['factor'][at]} with {ratios['with_factor'][at]}."
        )


def _misfits(result: CfaResult, page: Page) -> None:
    if not result.fit.indices.df:
        return
    page.heading("Largest misfits", "Largest Misfits")
    indices = result.tables["modification_indices"].whole()
    if len(indices) and indices["mi"][0] >= _TELLING_INDEX:
        page.hint("Freeing one of these would lower the uncorrected chi-square by about mi, and change it by epc:", "")
        shown = indices.take(indices["mi"] >= _TELLING_INDEX).head(_MISFITS_SHOWN)
        page.table(confirmed.by_statement(shown, result, "mi", "epc", "standardized_epc"), 2)
        page.note("MI = modification index. EPC = expected change in the parameter if it were freed.")
    else:
        page.say(f"No modification index reaches {_TELLING_INDEX:g}.")
    residuals = result.tables["residuals"].whole()
    cells, names = np.nan_to_num(residuals.matrix), residuals.value_names
    cells[np.arange(len(cells))[:, None] % len(names) >= np.arange(len(names))] = 0.0
    order = np.argsort(-np.abs(cells).round(8), axis=None, kind="stable")[:_MISFITS_SHOWN]
    largest = [
        f"{names[row % len(names)]} with {names[column]}{f' in {residuals.columns[0][row]}' * bool(result.fit.groups)} "
        f"({cells[row, column]:.2f})"
        for row, column in zip(*np.unravel_index(order, cells.shape), strict=True)
        if abs(cells[row, column]) >= _TELLING_RESIDUAL
    ]
    count = int((np.abs(cells) >= _TELLING_RESIDUAL).sum())
    page.say(
        f"Residual correlations of {_TELLING_RESIDUAL} or more: {count:,}"
        + f", led by {', '.join(largest)}" * bool(count)
        + ".",
        indent=2,
    )
