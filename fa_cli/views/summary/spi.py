"""The ranked units with their intervals drawn, and what differs in plain words."""

import numpy as np
from rich.cells import cell_len

from fa_cli.schema.commands.spi import Comparison, SpiResult
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.table import Table
from fa_cli.views.summary import parts
from fa_cli.views.summary.fit_indices import fit_lines
from fa_cli.views.summary.page import Cell, Page, number

_MOST_ROWS = 50
_ROWS_AT_EACH_END = 12
_MOST_DIFFERENCES = 10
_LONGEST_NAME = 20
_METHODS = {"bootstrap": "bootstrap", "monte_carlo": "Monte Carlo", "bonferroni": "Bonferroni"}


def describe(result: SpiResult, page: Page) -> None:
    model, fit = result.model, result.fit
    page.heading(
        f"Simultaneous {100 * fit.calibration.level:g}% prediction intervals: {counted(len(model.factors), 'factor')}"
    )
    parts.data_lines(result, page)
    _design_lines(result, page)
    if len(model.factors) > 1 and not result.settings.get("model"):
        parts.rotation_line(fit.rotation, page)
    if not fit.supported:
        page.finding("THIS FIT CANNOT SUPPORT INTERVALS: they may miss far more often than they claim.", "bold red")
    parts.loadings(result, page)
    parts.factors(result, page)
    _fit(result, page)
    _ranking(result, page)
    page.heading("What differs")
    _findings(result, page)
    if "target_intervals" in result.tables:
        page.heading("Targets (cpi: one at a time)")
        page.table(result.tables["target_intervals"].whole(), level=fit.calibration.level)
    _critical_values(result, page)
    parts.convergence(fit.search, page)


def _noun(result: SpiResult) -> str:
    return "group" if result.settings["group_by"] or result.settings["average_by"] else "unit"


def _average(result: SpiResult) -> str:
    """What a score of 0 is. Large groups weigh more in the average row."""
    return "the average row" if result.settings["group_by"] else "the average"


def _design_lines(result: SpiResult, page: Page) -> None:
    settings, fit = result.settings, result.fit
    if column := settings["group_by"]:
        page.say(f"Groups: {fit.units:,} by {column}, compared on their latent means", indent=2)
    if column := settings["average_by"]:
        page.say(f"Groups: {fit.units:,} by {column}, each averaged into one row before the fit", indent=2)
    if settings["covariates"]:
        page.say(f"Adjusted for: {listed(settings['covariates'])}", indent=2)
    page.say(f"Response: {fit.response}. {fit.response_reason}", indent=2)
    if fit.skewness:
        shapes = listed([f"{name} (skewness about {value:.1f})" for name, value in fit.skewness.items()])
        page.say(f"Not taken to be normal: {shapes}", indent=2)


def _fit(result: SpiResult, page: Page) -> None:
    fit = result.fit
    if fit.indices is None:
        return
    page.heading("Fit" + ", with independent errors" * bool(fit.shared_errors))
    fit_lines(fit.indices, result.data, page)
    if shared := fit.shared_errors:
        page.gap()
        page.say("These items share more than the factors, and the scores and intervals allow for that:")
        for names in shared.clusters:
            page.say(f"- {listed(names, 12)}", indent=2)
        ratios = listed(
            [f"{ratio:.2f} on {name}" for name, ratio in zip(result.model.factors, shared.widening, strict=True)]
        )
        page.say(f"It makes a row's interval this many times as wide: {ratios}.")
    if fit.grouping and fit.grouping.unequal_items:
        unequal = listed(fit.grouping.unequal_items, 12)
        page.say(f"These items work differently between groups, and are left out of their means: {unequal}.")


def _ranking(result: SpiResult, page: Page) -> None:
    ranking, ranks, intervals = result.fit.ranking, result.tables["ranks"].whole(), result.tables["intervals"].whole()
    table = intervals.take(intervals["factor"] == ranking.factor)
    unjudged, table = (table.take(np.isnan(table["se"]) == wanted) for wanted in (True, False))
    if "shrunken" not in ranks:
        # By position, since ids may repeat. Groups are already in the order of their ranks.
        table = table.take(np.argsort(table["estimate"] * (1 if ranking.direction == "low" else -1), kind="stable"))
    marks = np.where(result.tables["comparisons"].whole()["may_be_best"], "*", "") if "best" in result.tables else ""
    table = table.assigned(first=ranks["rank_lower"], last=ranks["rank_upper"], mark=marks)
    hidden = len(table) - 2 * _ROWS_AT_EACH_END if len(table) > _MOST_ROWS and not page.whole else 0
    if hidden:
        table = table.take(np.r_[:_ROWS_AT_EACH_END, -_ROWS_AT_EACH_END:0])
    header = [_noun(result), *(["rows"] if "size" in table else []), "score", "lower", "upper", "rank"]
    rows: list[list[Cell]] = [
        [
            row["mark"] + _shortened(str(row["target"]), page),
            *([f"{row['size']:,}"] if "size" in table else []),
            *(number(row[limit], 2) for limit in ("estimate", "lower", "upper")),
            f"{row['first']}-{row['last']}" if row["first"] < row["last"] else str(row["first"]),
        ]
        for row in (dict(zip(table.names, cells, strict=True)) for cells in table.rows())
    ]
    taken = sum(max(cell_len(str(cell)) for cell in column) + 2 for column in zip(header, *rows, strict=True))
    for row, bar in zip(rows, _bars(table, max(page.width - taken, 12)), strict=True) if not page.paper else ():
        row.append(bar)
    if hidden:
        rows.insert(_ROWS_AT_EACH_END, [page.more(hidden)])
    page.heading(f"Ranking on {ranking.factor} ({ranking.direction}est first)")
    page.grid([*map(str.capitalize, header)] if page.paper else [*header, ""], rows)
    star = "; * may be the best" if "best" in result.tables else ""
    page.hint(f"─ all at once, ━ one at a time, ┊ {_average(result)}{star}")
    page.note(f"The limits hold for all {_noun(result)}s at once, and 0 is {_average(result)}{star}.")
    if len(unjudged):
        names = [f"{name} ({size})" for name, size in zip(unjudged["target"], unjudged["size"], strict=True)]
        page.say(f"Too few rows for a verdict: {listed(names, len(names) if page.whole else _MOST_ROWS)}.", indent=2)


def _shortened(name: str, page: Page) -> str:
    longest = _LONGEST_NAME + max(page.width - 80, 0) // 2
    return name if len(name) <= longest or page.paper else f"{name[: longest - 6]}…{name[-5:]}"


def _bars(table: Table, width: int) -> list[Cell]:
    """Each interval on a common axis. One that leaves out the average is bold."""
    limits = table.select(["lower", "cpi_lower", "estimate", "cpi_upper", "upper"]).matrix
    least, most = min(limits.min(), 0), max(limits.max(), 0)
    step = (most - least) / (width - 1)
    bars: list[Cell] = []
    for values, places in zip(limits, np.rint((limits - least) / step).astype(int), strict=True):
        cells = np.full(width, " ")
        cells[round(-least / step)] = "┊"
        cells[places[0] : places[4] + 1] = "─"
        cells[places[1] : places[3] + 1] = "━"
        cells[places[2]] = "●"
        bars.append(("".join(cells), "bold" if values[0] > 0 or values[4] < 0 else ""))
    return bars


def _findings(result: SpiResult, page: Page) -> None:
    fit, noun = result.fit, _noun(result)
    ranking, comparison = fit.ranking, fit.comparison or Comparison(kind="none")
    factor, pairs = ranking.factor, ranking.pairs
    for name, table in result.tables["intervals"].whole().groups("factor").items():
        above, below = int((table["lower"] > 0).sum()), int((table["upper"] < 0).sum())
        page.finding(f"On {name}, {_split(above, below, fit.units, noun, _average(result))}.")
    if differing := ranking.pairs_differing:
        page.finding(f"On {factor}, {differing:,} of {counted(pairs, 'pair')} differ{'s' * (differing == 1)}.")
    else:
        page.finding(f"On {factor}, no two {noun}s can be told apart.")
    if comparison.kind == "best":
        names = [str(name) for name in result.tables["best"].whole()["target"]]
        best = "best" if ranking.direction == "high" else "best (lowest)"
        if len(names) == 1:
            page.finding(f"{names[0]} is the {best} on {factor}.", "bold")
        else:
            page.finding(f"The {best} on {factor} is one of these {len(names):,}: {listed(names, 12)}.", "bold")
        if (leaders := (result.tables["ranks"].whole()["rank_lower"] == 1).sum()) > len(names):
            page.say(f"The ranks allow {leaders:,} to be first: they hold for all pairs at once, so are wider.", "dim")
    elif comparison.kind == "against":
        counts = comparison.above or 0, comparison.below or 0, fit.units - 1
        page.finding(f"On {factor}, {_split(*counts, f'other {noun}', str(comparison.id))}.", "bold")
        page.finding("That holds if it was named before looking. If not, use --compare pairwise.", "dim")
    elif comparison.kind == "pairwise" and differing:
        first = next(result.tables["comparisons"].chunks())
        page.gap()
        shown = first.take(first["differs"]).head(_MOST_DIFFERENCES)
        page.table(shown.select(["versus", "estimate", "lower", "upper"]), 2, level=fit.calibration.level)
        if differing > _MOST_DIFFERENCES:
            page.say("... and more: the table comparisons has every pair.", "dim")


def _split(above: int, below: int, total: int, noun: str, reference: str) -> str:
    if not above and not below:
        return f"none of {counted(total, noun)} can be told from {reference}"
    return f"{above:,} of {counted(total, noun)} {'is' if above == 1 else 'are'} above {reference} and {below:,} below"


def _critical_values(result: SpiResult, page: Page) -> None:
    fit = result.fit.calibration
    used = fit.method.replace("-", "_")
    others = [method for method in _METHODS if method != used and fit.families["scores"][method] is not None]
    drawn = f", {fit.draws:,} draws" if fit.draws else ""
    page.heading(f"Critical values ({_METHODS[used]}{drawn})")
    columns = {"statements": "statements", used: "value"} | ({"monte_carlo_error": "±"} if fit.draws else {})
    columns |= {method: _METHODS[method] for method in others}
    rows = [[name, *(number(family[key], 2) for key in columns)] for name, family in fit.families.items()]
    page.grid(["family", *columns.values()], rows)
    if refits := fit.refits:
        page.say(
            f"Of {refits.draws:,} refits, {refits.floored:,} reached the uniqueness floor and "
            f"{refits.failed:,} failed. None was dropped."
        )
