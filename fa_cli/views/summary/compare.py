import math
from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.schema.commands.compare import CompareResult
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.table import Table
from fa_cli.views.summary.page import Page, number
from fa_cli.views.summary.terms import PLAIN

_LARGEST_SHOWN = 6
_TIE = 0.005
# The bands of Lorenzo-Seva and ten Berge (2006).
_EQUAL, _SIMILAR = 0.95, 0.85


def describe(result: CompareResult, page: Page) -> None:
    reference, models = result.fit.reference, result.fit.results
    page.heading(f"Comparison with {reference}, on {counted(result.data.variables, 'variable')}")
    page.heading("Results")
    header = ("result", "command", "factors", "n_obs", "nonzero", "bic")
    page.grid(header, ([number(each[key], 2) for key in header] for each in models))
    ranked = sorted((each.bic, at) for at, each in enumerate(models) if each.bic is not None)
    if result.fit.same_data and len(ranked) > 1:
        if len(tied := [models[at].result for bic, at in ranked if bic < ranked[0][0] + _TIE]) > 1:
            page.finding(f"The lowest BIC is shared by {listed(tied)}.")
        else:
            page.finding(f"{tied[0]} has the lowest BIC, by {ranked[1][0] - ranked[0][0]:.2f}.")
    for test in result.fit.difference_tests or ():
        chance = "p < 0.001" if test.p_value < 0.001 else f"p = {number(test.p_value)}"
        page.finding(
            f"{test.narrower} is a special case of {test.wider}, and is {'not ' * (test.p_value >= 0.05)}detectably "
            f"worse: difference test {number(test.chi_square, 2)} on {test.df:,} df, {chance}. CFI changes by "
            f"{number(test.cfi_change)}, and RMSEA by {number(test.rmsea_change)}."
        )
    for other in models[1:]:
        page.heading(f"{other.result} against {reference}")
        pairs = _of(result, "congruence", other.result).rows()
        page.grid(["factor", "matches", "verdict", "congruence"], map(_pair, pairs), labels=3)
        if other.agreement is not None and (share := other.agreement.zero_agreement) is not None:
            page.say(f"They agree on zero or nonzero for {share:.1%} of the paired loadings.")
        if page.paper and other.agreement is not None:
            page.finding(
                f"Least congruence with {reference}: {page.bounded(other.agreement.least_congruence)} ({other.result})."
            )
        for name, title in (("differences", "loadings"), ("factor_correlation_differences", "factor correlations")):
            rows = _of(result, name, other.result)
            if len(rows) and np.abs(rows["difference"]).max() >= 5e-4:
                page.heading(f"Largest differences in {title}")
                rows = replace(rows, names=tuple("this" if each == "value" else each for each in rows.names), labels=2)
                page.table(rows if page.whole else rows.head(_LARGEST_SHOWN), kind=PLAIN)


def _of(result: CompareResult, name: str, compared: str) -> Table:
    """One result's rows, without the column that names it."""
    table = result.tables[name].whole()
    # An empty table that was saved as JSON has lost its columns.
    return Table(table.names[1:], table.columns[1:]).take(table["result"] == compared) if len(table) else table


def _pair(row: tuple[Any, ...]) -> list[str]:
    factor, matched, sign, congruence = row
    if math.isnan(congruence):
        return [name if isinstance(name, str) else "-" for name in (factor, matched)] + ["unpaired", "-"]
    verdict = "equal" if congruence >= _EQUAL else "similar" if congruence >= _SIMILAR else "different"
    return [str(factor), f"{matched}{' reflected' if sign == -1 else ''}", verdict, number(congruence)]
