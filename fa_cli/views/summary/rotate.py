from fa_cli.schema.commands.rotate import RotateResult
from fa_cli.schema.errors import counted, listed
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Page, number
from fa_cli.views.summary.terms import PLAIN


def describe(result: RotateResult, page: Page) -> None:
    model, fit = result.model, result.fit
    fitted = "" if fit.source is None else f" from fa {fit.source.command}"
    page.heading(f"Rotation of {counted(len(model.factors), 'factor')}{fitted}")
    if result.data.kind == "loadings":
        names = listed(result.data.sources) or "the input"
        page.say(f"Loadings: {names}, {counted(len(model.variables), 'variable')}", indent=2)
    else:
        parts.data_lines(result, page)
    page.say(f"Rotation: {parts.rotation_name(fit.rotation)}", indent=2)
    parts.loadings(result, page, exact_zeros=fit.rotation.name in ("l1", "lp"))
    parts.factors(result, page)
    page.heading("Rotation matrix (new loadings = old loadings x this)")
    page.table(result.tables["rotation_matrix"].whole(), kind=PLAIN)
    if fit.rotation.found is not None:
        page.gap()
        page.say(f"Criterion {number(fit.search.objective, 6)} (lower is simpler).")
        parts.convergence(fit.search, page)
