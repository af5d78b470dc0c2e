from fa_cli.schema.commands.mdfa import MdfaResult
from fa_cli.schema.errors import counted
from fa_cli.views.summary import parts
from fa_cli.views.summary.bootstrap import bootstrap_lines
from fa_cli.views.summary.fit_indices import fit_lines
from fa_cli.views.summary.page import Page, number


def describe(result: MdfaResult, page: Page) -> None:
    model, fit = result.model, result.fit
    assert model.variances is not None
    page.heading(f"Matrix decomposition factor analysis: {counted(len(model.factors), 'factor')}")
    parts.data_lines(result, page)
    parts.rotation_line(fit.rotation, page)
    parts.loadings(result, page)
    parts.factors(result, page)
    page.heading("Fit", "Model Fit")
    unexplained = fit.search.objective / model.variances.sum()
    page.finding(
        f"Loss {number(fit.search.objective, 6)}: {unexplained:.2%} of the variance is neither common nor unique."
    )
    fit_lines(fit.indices, result.data, page)
    parts.convergence(fit.search, page)
    bootstrap_lines(result, fit.bootstrap, page)
