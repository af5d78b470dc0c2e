"""Bootstrap intervals in a summary."""

from dataclasses import replace

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.results.base import ModelResult
from fa_cli.schema.results.fit import BootstrapRecord
from fa_cli.schema.table import Table
from fa_cli.views.summary.page import Page
from fa_cli.views.summary.parts import SALIENT


def bootstrap_lines(result: ModelResult, facts: BootstrapRecord | None, page: Page) -> None:
    """The intervals of the salient loadings and of the factor correlations. Nothing without --bootstrap."""
    if facts is None:
        return
    how = "resampling rows" if facts.resampled == "rows" else "assuming normal data"
    title = f"Bootstrap: {100 * facts.level:g}% intervals from {facts.used:,} draws, {how}"
    page.heading(title, "Loadings With Bootstrap Intervals")
    table, sizes = result.tables["loading_intervals"].whole(), np.abs(result.model.standardized_loadings)
    shown = (sizes.ravel().round(2) >= SALIENT) | page.whole
    loading_intervals(table.take(shown), sizes.ravel()[shown], result, facts.level, page)
    page.note(f"From {facts.used:,} draws, {how}. Loadings under .{100 * SALIENT:.0f} are left out.")
    page.hint(f"Loadings under {SALIENT} are left out; --print loading_intervals gives all." * (not page.whole))
    if "factor_correlation_intervals" in result.tables:
        page.heading("Factor correlations", "Factor Correlations With Bootstrap Intervals")
        table = result.tables["factor_correlation_intervals"].whole()
        page.table(as_estimates_of("correlation", table, page), 2, level=facts.level)
    if facts.heywood:
        page.say(f"{facts.heywood:,} draws had a Heywood case. They are included.", "dim")


def loading_intervals(
    table: Table, sizes: Array, result: ModelResult, level: float, page: Page, digits: int = 2
) -> None:
    """By any group, then by factor, and strongest first."""
    labels = {name: table[name] for name in ("group", "factor", "variable") if name in table}
    factors, strongest_first = table["factor"], np.argsort(-sizes.round(8), kind="stable")
    groups = labels.get("group", np.zeros(len(table)))
    ranked = [
        rows
        for group in dict.fromkeys(groups.tolist())
        for factor in result.model.factors
        if len(rows := strongest_first[((groups == group) & (factors == factor))[strongest_first]])
    ]
    table, is_standardized = Table.of(labels, table.values), result.settings.get("standardize", True)
    page.table(
        as_estimates_of("loading", table, page) if is_standardized else table,
        digits,
        most=80,
        ranked=ranked,
        level=level,
    )


def as_estimates_of(name: str, table: Table, page: Page) -> Table:
    """On paper, with columns that tell that the estimates cannot pass 1."""
    names = {"estimate": name, "se": "loading_se"} if page.paper else {}
    return replace(table, names=tuple(names.get(each, each) for each in table.names))
