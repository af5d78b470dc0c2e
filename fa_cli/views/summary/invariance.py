import math
from dataclasses import replace

from fa_cli.schema.commands.invariance import InvarianceResult
from fa_cli.schema.errors import counted
from fa_cli.schema.table import Table, as_column
from fa_cli.views.summary import confirmed, parts
from fa_cli.views.summary.page import Page, number


def describe(result: InvarianceResult, page: Page) -> None:
    page.heading(f"Measurement invariance: {counted(result.fit.factors, 'factor')}")
    confirmed.data_lines(result, page)
    page.heading("Verdict")
    page.finding(result.fit.verdict)
    _steps(result, page)
    if len(unequal := result.tables["unequal_parameters"].whole()):
        page.heading(
            "Parameters that differ (standardized in the reference group's units)",
            "Parameters That Differ Between Groups",
        )
        page.table(confirmed.by_statement(unequal, result, "estimate", "standardized", "freed"), 2, most=30)
        page.note("Standardized values are in the reference group's units.")
    assert result.fit.groups is not None
    page.heading(
        f"Latent means and variances, with {100 * result.settings['level']:g}% intervals", "Latent Means and Variances"
    )
    means = result.tables["latent_means"].whole().take(slice(result.fit.factors, None))
    dashes = " A dash cannot be compared." * any(map(math.isnan, means["mean"]))
    means = means.select(("mean", "lower", "upper", "variance", "variance_lower", "variance_upper"))
    page.table(
        replace(means, names=tuple(name.removeprefix("variance_") for name in means.names)),
        2,
        level=result.settings["level"],
    )
    page.say(f"In group {result.fit.groups[0].name} they are 0 and 1.{dashes}", "dim")
    if result.model.loadings.any(axis=0).all():
        parts.meanings(result.model, page)


def _steps(result: InvarianceResult, page: Page) -> None:
    page.heading("Steps, each tested against the one before", "Tests of Measurement Invariance")
    table, rows = result.tables["steps"].whole(), []
    shown = table.select(("chi_square", "df", "cfi", "rmsea", "srmr", "difference", "difference_df", "p_value"))
    for step, statistic, freedom, *indices, difference, added, chance in shown.rows():
        test = ["", "", ""] if math.isnan(chance) else [number(difference, 1), f"{added:.0f}", page.chance(chance)]
        rows.append([step, number(statistic, 1), number(freedom), *map(number, indices), *test])
    if page.paper:
        steps = as_column([step.replace("_", " ").capitalize() for step in table["step"]])
        page.table(Table.of({"model": steps}, shown.values | {"cfi_change": table["cfi_change"]}))
        page.note("Each model is tested against the one whose constraints it adds to.")
    else:
        page.grid(["step", "chi2", "df", "CFI", "RMSEA", "SRMR", "added", "df", "p"], rows)
    if result.fit.indices.correction:
        kind = "scaled" if result.fit.estimator == "wlsmv" else "robust"
        page.say(
            f"CFI and RMSEA are the {kind} ones. {'Δχ²' if page.paper else 'Added'} is the scaled difference test.",
            "dim",
        )
