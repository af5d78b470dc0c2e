from fa_cli.schema.commands.penalized import PenalizedResult
from fa_cli.schema.errors import counted
from fa_cli.views.summary import parts
from fa_cli.views.summary.fit_indices import fit_lines
from fa_cli.views.summary.page import Page, number
from fa_cli.views.summary.stability import stability_lines

_NAMES = {"mcp": "MC+", "lasso": "lasso", "scad": "SCAD", "enet": "elastic net", "prenet": "prenet"}


def describe(result: PenalizedResult, page: Page) -> None:
    model, fit, settings = result.model, result.fit, result.settings
    page.heading(f"Penalized likelihood factor analysis: {parts.kind_of_factors(result)}")
    parts.data_lines(result, page)
    parts.correlation_of_factors(result, page)
    shape = "" if settings["penalty"] == "lasso" else f", gamma {float(fit.gamma):.4g}"
    choice = f", the lowest {settings['criterion'].upper()} of {fit.cells:,} cells" if fit.cells > 1 else ""
    page.say(f"Penalty: {_NAMES[settings['penalty']]} with rho {fit.rho:.4g}{shape}{choice}", indent=2)
    parts.sparse_loadings(model, fit.sparsity.nonzero, page)
    parts.factors(result, page)
    stability_lines(result, fit.bootstrap, page)
    page.heading("Fit")
    fit_lines(fit.indices, result.data, page)
    page.say(f"Objective {number(fit.search.objective, 6)}, with {counted(fit.indices.parameters or 0, 'parameter')}.")
    parts.convergence(fit.search, page)
