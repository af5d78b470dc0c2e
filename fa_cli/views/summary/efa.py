from fa_cli.core.solution.reliability import LEAST_LOADING
from fa_cli.schema.commands.efa import EfaResult
from fa_cli.schema.errors import counted, listed
from fa_cli.views.summary import parts
from fa_cli.views.summary.bootstrap import bootstrap_lines
from fa_cli.views.summary.fit_indices import fit_lines
from fa_cli.views.summary.page import Page

_TITLES = {
    "ml": "Maximum likelihood factor analysis",
    "minres": "Minimum residual factor analysis",
    "paf": "Principal axis factoring",
    "wlsmv": "Weighted least squares factor analysis (WLSMV)",
    "pca": "Principal components",
}


def describe(result: EfaResult, page: Page) -> None:
    model, method = result.model, result.fit.method
    page.heading(f"{_TITLES[method]}: {counted(len(model.factors), 'component' if method == 'pca' else 'factor')}")
    parts.data_lines(result, page)
    parts.rotation_line(result.fit.rotation, page)
    parts.loadings(result, page)
    parts.factors(result, page)
    _reliability(result, page)
    bootstrap_lines(result, result.fit.bootstrap, page)
    page.heading("Fit", "Model Fit")
    fit_lines(result.fit.indices, result.data, page)
    if method != "pca" or not result.converged:
        parts.convergence(result.fit.search, page)


def _reliability(result: EfaResult, page: Page) -> None:
    table, keys = result.tables["reliability"].whole(), result.tables["item_keys"].whole()
    which = "largest group loading" if "omega_hierarchical" in table else f"largest loading, {LEAST_LOADING} or more"
    page.heading(f"Reliability of each factor's items ({which})", "Reliability of Each Factor's Items")
    # The general factor's own table has the omegas of a bifactor solution.
    has_omega = result.fit.method != "pca" and "omega_hierarchical" not in table
    page.table(table.select(name for name in table.value_names if has_omega or "omega" not in name))
    page.note(f"Each item counts for the factor of its {which}.")
    if negative := list(keys["variable"][(keys.matrix < 0).any(axis=1)]):
        page.say(f"Keyed negatively: {listed(negative, 20)}.", "dim")
    if result.settings["correlation"] == "polychoric":
        page.say("Omega and alpha are of the summed answers. The ordinal ones are of latent responses.", "dim")
        page.hint("Report the first two.")
    parts.general_factor(result, page)
