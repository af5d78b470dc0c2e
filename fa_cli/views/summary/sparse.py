import numpy as np

from fa_cli.schema.commands.sparse import SparseResult
from fa_cli.schema.errors import counted
from fa_cli.schema.table import Table
from fa_cli.views.summary import parts
from fa_cli.views.summary.fit_indices import fit_lines
from fa_cli.views.summary.page import Page, number
from fa_cli.views.summary.stability import stability_lines

_RIVALS_SHOWN = 3


def describe(result: SparseResult, page: Page) -> None:
    fit, settings = result.fit, result.settings
    page.heading(f"Sparse matrix decomposition factor analysis: {parts.kind_of_factors(result)}")
    parts.data_lines(result, page)
    parts.correlation_of_factors(result, page)
    parts.sparse_loadings(result, fit.sparsity.nonzero, page)
    parts.factors(result, page)
    stability_lines(result, fit.bootstrap, page)
    if settings["cardinality"] is None:
        _choice(result, page)
    page.heading("Fit")
    page.say(f"Loss {number(fit.search.objective, 6)}.")
    parts.convergence(fit.search, page)
    page.heading("Maximum likelihood refit with the same zeros")
    fit_lines(fit.indices, result.data, page)


def _choice(result: SparseResult, page: Page) -> None:
    fit, name = result.fit, result.settings["criterion"]
    page.heading(f"Number of nonzero loadings, by {name.upper()}")
    ruled_out = fit.cardinalities_ruled_out
    rest = f"; a bound ruled out {ruled_out:,} more" if ruled_out else ""
    page.say(f"Fitted {counted(fit.cardinalities_fitted, 'candidate')}{rest}. The best:")
    path = result.tables["path"].whole()
    best = path.take(np.lexsort((path[name], ~path["chosen"]))[:_RIVALS_SHOWN])
    best = best.take(~np.isnan(best[name]))
    columns = {"factors": best["factors"].astype(int), name: best[name]}
    page.table(Table.of({"cardinality": best["cardinality"]}, columns), 2)
