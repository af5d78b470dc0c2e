import numpy as np

from fa_cli.schema.commands.vsp import VspResult
from fa_cli.schema.errors import counted
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Page, number
from fa_cli.views.summary.terms import BOUNDED

_NAMES_SHOWN = 5
_MOST_FACTORS_IN_MIXING = 10


def describe(result: VspResult, page: Page) -> None:
    fit = result.fit
    page.heading(f"Vintage sparse PCA: {counted(fit.factors, 'factor')}")
    _matrix_line(result, page)
    page.say(f"Rotation: {parts.rotation_name(fit.rotation) if fit.factors > 1 else 'none'}")
    for table, label, heading in (("top_columns", "variable", "columns (Y)"), ("top_rows", "id", "rows (Z)")):
        page.heading(f"Top {heading} of each factor")
        lists = {}
        for factor, top in result.tables[table].whole().groups("factor").items():
            shown = top if page.whole or page.paper else top.head(_NAMES_SHOWN)
            entries = [f"{name} {number(size, 1)}" for name, size in zip(shown[label], shown.columns[-1], strict=True)]
            lists[factor] = ", ".join(entries)
            page.hint(f"{factor}: {lists[factor]}", "")
        if page.paper:
            page.grid(["Factor", "Largest entries"], lists.items(), labels=2)
    if fit.factors <= _MOST_FACTORS_IN_MIXING or page.whole:
        mixing = result.tables["mixing"].whole()
        largest = float(np.abs(mixing.matrix).max())
        page.heading(f"B as shares of its largest entry, {largest:.4g} (rows: Z; columns: Y)")
        page.table(
            mixing.assigned(**{name: column / largest for name, column in mixing.values.items()}), 2, kind=BOUNDED
        )
    page.heading("Fit")
    values = result.tables["singular_values"].whole()["singular_value"]
    page.say("Singular values: " + ", ".join(f"{value:.4g}" for value in values), indent=2)
    if fit.explained is None:
        page.say(f"Deviance {number(fit.search.objective, 4)} for each observed cell.")
    else:
        page.finding(f"ZBY' holds {fit.explained:.1%} of the sum of squares.")
    if fit.plain_objective is not None:
        page.say(
            f"Regularization {result.settings['regularization']:g} lowered the objective from "
            f"{fit.plain_objective:.7g} to {fit.search.objective:.7g}."
        )
    if fit.search.iterations:
        parts.convergence(fit.search, page)


def _matrix_line(result: VspResult, page: Page) -> None:
    data, settings = result.data, result.settings
    size = f"{data.rows_used:,} x {data.variables:,}"
    if data.sparse_entries is not None:
        size += f", sparse with {data.sparse_entries:,} entries"
    steps = {
        "undirected": settings.get("undirected"),
        "log(1 + count)": settings.get("transform") == "log",
        "tf-idf": settings.get("transform") == "tfidf",
        "scaled by row and column sums": settings["scale"],
        "columns standardized": settings["standardize"],
        "rows and columns centred": settings["center"],
        f"{settings['link']} link, {'refined' if settings['refine'] else 'not refined'}": settings["link"],
    }
    how = "; ".join(step for step, taken in steps.items() if taken) or "not scaled or centred"
    page.say(f"Matrix: {parts.named_rows(data.sources, result.settings)}, {size}; {how}", indent=2)
