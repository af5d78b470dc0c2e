import shlex

import numpy as np

from fa_cli.schema.commands.diagnose import DiagnoseResult
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.table import Table
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Cell, Page, number

_KMO_WORDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "mediocre"), (0.5, "poor"), (0.0, "unacceptable"))
_NULLS = {
    "normal": "independent normal variables",
    "rescaled": "independent variables, with each pair's own sampling error",
    "permuted": "shuffled columns",
}
_MOST_ITEMS = 30
_FEWEST_EIGENVALUES = 8


def describe(result: DiagnoseResult, page: Page) -> None:
    page.heading("Diagnosis")
    parts.data_lines(result, page)
    if result.fit.set_aside:
        page.finding(f"Set aside as unusable: {listed(result.fit.set_aside, 30)}", "yellow", indent=2)
    _missing(result, page)
    _adequacy(result, page)
    _items(result, page)
    _rows(result, page)
    _scree(result, page)
    _criteria(result, page)
    _recommendation(result, page)


def _missing(result: DiagnoseResult, page: Page) -> None:
    if (missing := result.fit.missing) is None:
        return
    if not missing.cells:
        page.say("No cell is missing.")
        return
    sentence = f"Missing: {counted(missing.cells, 'cell')} ({missing.share:.1%}); "
    sentence += f"{missing.complete_rows:,} of {result.data.rows_read:,} rows are complete."
    items = result.tables["items"].whole()
    regained = items["only_missing"]
    if regained.max() > max(0.1 * missing.complete_rows, 1):
        sentence += f" Without {items['variable'][regained.argmax()]}, {regained.max():,} more would be."
    page.say(sentence, indent=2)


def _adequacy(result: DiagnoseResult, page: Page) -> None:
    fit = result.fit.adequacy
    page.heading("Adequacy")
    if fit.kmo is not None:
        page.finding(f"KMO {number(fit.kmo)}: {next(word for least, word in _KMO_WORDS if fit.kmo >= least)}.")
    if test := fit.bartlett:
        chance = "p < 0.0001" if test.p_value < 1e-4 else f"p = {test.p_value:.4f}"
        kind = "" if result.data.normal_theory else " (approximate)"
        page.say(f"Bartlett's test of no correlation{kind}: χ² = {test.chi_square:,.3f}, {test.df:,} df, {chance}.")
    if fit.near_duplicates is not None and len(pairs := result.tables["similar_items"].whole()):
        closest = [f"{first} with {second} ({r:.2f})" for first, second, r, _ in pairs.head(3).rows()]
        found = counted(fit.near_duplicates, "near-duplicate pair") if fit.near_duplicates else "No near-duplicates"
        page.say(f"{found}. Closest: {', '.join(closest)}.", indent=2)


def _items(result: DiagnoseResult, page: Page) -> None:
    items = result.tables["items"].whole()
    wanted = ["missing", "mean", "sd", "skew", "kurtosis", "kmo", "smc"]
    table = items.select(name for name in wanted if name in items and not np.isnan(items[name]).all())
    title = "Items"
    if len(table) > _MOST_ITEMS and not page.whole:
        by = "kmo" if "kmo" in table else "largest_correlation"
        table = table.take(np.nan_to_num(items[by], nan=-1).argsort(kind="stable"))
        title += ", weakest first"
    if table.value_names:
        page.heading(title + " (smc: share of variance that the other items explain)" * ("smc" in table), "Items")
        page.table(table, 2, most=len(table) if len(table) <= _MOST_ITEMS else 10)
        page.note("SMC = the share of variance that the other items explain." * ("smc" in table))


def _rows(result: DiagnoseResult, page: Page) -> None:
    if (outlying := result.fit.outlying_rows) is None:
        return
    page.heading("Influential rows")
    if not outlying:
        page.say("No row lies farther from the rest than normal data would have it.")
        return
    page.say(f"Farther from the rest than normal data would have them: {counted(outlying, 'row')}.")
    farthest = result.tables["influential_rows"].whole().head(outlying if page.whole else min(outlying, 5))
    columns = farthest.select(["first", "second", "squared_distance", "largest_change"]).rows()
    rows = [
        [str(name), f"{a} with {b}", number(float(far), 1), f"{change:+.3f}"] for name, a, b, far, change in columns
    ]
    page.grid(["row", "correlation most moved", "squared distance", "change without it"], rows, labels=2)


def _scree(result: DiagnoseResult, page: Page) -> None:
    parallel, table = result.fit.retention.parallel, result.tables["eigenvalues"].whole()
    if parallel and parallel.variant == "reduced":
        page.heading(
            "Scree plot: eigenvalues with squared multiple correlations on the diagonal", "Reduced Eigenvalues"
        )
        observed, chance = table["smc_eigenvalue"], table["smc_parallel_threshold"]
    else:
        page.heading("Scree plot: eigenvalues of the correlation matrix", "Eigenvalues")
        observed, chance = table["correlation_eigenvalue"], table["parallel_threshold"]
    kept = result.fit.factors
    shown = len(table) if page.whole else max(kept + 3, parallel.factors + 1 if parallel else 0, _FEWEST_EIGENVALUES)
    if page.paper:
        page.table(Table.of({"number": table["number"]}, {"eigenvalue": observed, "by_chance": chance}).head(shown))
        return
    room = page.width - 26
    unit = (room - 1) / max(observed.max(), np.nan_to_num(chance).max(), 1e-9)
    page.draw(("  #  eigenvalue   chance", "underline"))
    for at, (value, limit) in enumerate(zip(observed[:shown], chance, strict=False), start=1):
        bar = list((("█" if at <= kept else "░") * round(max(value, 0) * unit)).ljust(room))
        if not np.isnan(limit):
            bar[round(max(limit, 0) * unit)] = "|"
        figures = f"{at:>3} {number(float(value)):>11} {number(float(limit)):>8}  "
        page.draw(figures, ("".join(bar), "" if at <= kept else "dim"))
    if parallel:
        page.say(
            f"█ recommended. | chance: the {parallel.quantile:g} quantile of {parallel.draws:,} draws of "
            f"{_NULLS[parallel.null]} (parallel analysis of {_variant(parallel.variant)}).",
            "dim",
            indent=2,
        )


def _variant(name: str) -> str:
    return "components" if name == "components" else "the reduced matrix"


def _criteria(result: DiagnoseResult, page: Page) -> None:
    chosen, table = result.fit.retention.criteria, result.tables["criteria"].whole()
    counts = [count for count in (result.fit.factors, *chosen.values()) if count is not None]
    if not page.whole:
        table = table.take(slice(max(min(counts) - 3, 0), max(counts) + 3))
    digits = {
        name: places
        for name, places in {"map": 4, "bic": 1, "rmsea": 3, "tli": 3, "srmr": 3}.items()
        if not np.isnan(table[name]).all()
    }
    rows: list[list[Cell]] = []
    for at, count in enumerate(table["factors"]):
        cells = [
            number(table[name][at], places) + " *"[bool(chosen.get(name) == count)] for name, places in digits.items()
        ]
        remarks = ["Heywood"] * bool(table["heywood_cases"][at] > 0)
        remarks += ["not converged"] * bool(table["converged"][at] == 0)
        rows.append([str(count), *cells, ", ".join(remarks)])
    page.heading("By number of factors (* least; fits by maximum likelihood)")
    page.grid(["factors", *(f"{name.upper()} " for name in digits), ""], rows, labels=0)
    if "bic" in digits and not result.data.normal_theory:
        page.say("BIC is approximate: it takes these for Pearson correlations of fewer, complete rows.", "dim")


def _recommendation(result: DiagnoseResult, page: Page) -> None:
    fit = result.fit
    advice = counted(fit.factors, "factor") if fit.factors else "do not factor these data"
    page.heading(f"Recommendation: {advice}")
    page.finding(f"Recommendation: {advice}. " * page.paper + fit.retention.reason)
    if fit.factors:
        options = ["-m", str(fit.factors)]
        options += ["--exclude", ",".join([*result.settings["exclude"], *fit.set_aside])] * bool(fit.set_aside)
        options += ["--missing", "pairwise"] * fit.pairwise_instead
        gone = [name for name in fit.set_aside if name in result.settings["reverse"]]
        but = f" but without {listed(gone, 30)} in --reverse" * bool(gone)
        page.hint(f"Next: fa efa on the same data and options{but}, with {shlex.join(options)}", "")
