from fa_cli.schema.commands.batch import BatchResult
from fa_cli.schema.errors import counted
from fa_cli.views.summary.page import Page, number

_SHOWN = ("exit_code", "rows_used", "factors", "rmsea", "cfi", "srmr")
_MOST_RUNS = 40


def describe(result: BatchResult, page: Page) -> None:
    runs, by = result.fit.runs, result.data.by
    page.heading(f"fa {result.fit.command} on {counted(len(runs), 'group' if by else 'file')}{f' of {by}' * bool(by)}")
    page.heading("Runs")
    worst_first = sorted(runs, key=lambda run: -run["exit_code"])[: None if page.whole else _MOST_RUNS]
    keys = [key for key in _SHOWN if key in result.tables["summary"].whole()]
    page.grid(["name", *keys], [[run["name"], *(number(run.get(key)) for key in keys)] for run in worst_first])
    if len(worst_first) < len(runs):
        page.say(*page.more(len(runs) - len(worst_first)))
    page.gap()
    for run in (run for run in worst_first if run.get("failed")):
        page.say(": ".join(filter(None, [f"{run['name']} failed {run['failed']}", run.get("cause")])), indent=2)
    done = sum(run["exit_code"] == 0 for run in runs)
    page.finding(
        f"{done:,} of {counted(len(runs), 'run')} succeeded.", "bold green" if done == len(runs) else "bold red"
    )
