import math

from fa_cli.schema.commands.check import DRIFT_RULES, CheckResult, Verdict
from fa_cli.schema.errors import counted
from fa_cli.views.summary.page import Page, number
from fa_cli.views.summary.parts import named_rows


def against_limit(verdict: Verdict) -> str:
    """`0.849, at least 0.7`."""
    if verdict.value is None:
        return "no value" + ("" if verdict.limit is None else f", limit {verdict.limit:.3g}")
    if verdict.rule == "converged":
        return f"{'yes' if verdict.passed else 'no'}, must be yes"
    bound = "at least" if verdict.rule.startswith("min_") else "at most"
    if verdict.limit is None or math.isinf(verdict.limit):
        return f"{number(verdict.value)}, no limit"
    limit = f"{round(verdict.limit, 3) if verdict.rule in ('drift', *DRIFT_RULES) else verdict.limit:,}"
    return f"{number(verdict.value)}, {bound} {limit}"


def describe(result: CheckResult, page: Page) -> None:
    verdicts = result.fit.rules
    baseline = f" against the baseline {result.data.baseline}" if result.data.baseline else ""
    page.heading(f"Check of {result.data.result}{baseline}")
    if (rows := result.data.rows_used) is not None:
        page.say(f"Data: {named_rows(result.data.sources or (), result.settings)}, {counted(rows, 'row')}", indent=2)
    page.gap()
    width = min(max(len(verdict.rule) for verdict in verdicts), 28)
    if page.paper:
        page.heading("Rules")
        cells = (
            [each.rule, "pass" if each.passed else ("FAIL", "bold"), against_limit(each), each.detail or ""]
            for each in verdicts
        )
        page.grid(["Rule", "Outcome", "Value and limit", "Detail"], cells, labels=4)
    for verdict in verdicts if not page.paper else ():
        mark = ("pass", "green") if verdict.passed else ("FAIL", "bold red")
        line = f"  {verdict.rule:<{width}}  {against_limit(verdict)}"
        detail = verdict.detail
        if detail and len(f"pass{line}  ({detail})") <= page.width:
            page.draw(mark, line, (f"  ({detail})", "dim"))
        else:
            page.draw(mark, line)
            page.say(detail and " " * 8 + detail, indent=8)
    page.gap()
    failed = sum(not verdict.passed for verdict in verdicts)
    if failed:
        page.finding(f"{failed} of {counted(len(verdicts), 'rule')} failed.", "bold red")
    else:
        page.finding(f"Passed: {counted(len(verdicts), 'rule')}.", "bold green")
