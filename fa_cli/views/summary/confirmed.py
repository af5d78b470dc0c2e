"""The parts of a summary that `cfa` and `invariance` share."""

import numpy as np

from fa_cli.schema.errors import counted, listed
from fa_cli.schema.results.confirmed import ConfirmedResult
from fa_cli.schema.table import Table
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Page

_ESTIMATORS = {
    "ml": "ML (maximum likelihood for normal data)",
    "mlr": "MLR (maximum likelihood, with robust errors and tests)",
    "wlsmv": "WLSMV (weighted least squares on polychoric correlations)",
}


def data_lines(result: ConfirmedResult, page: Page) -> None:
    parts.data_lines(result, page)
    reason = (
        f", since {result.data.correlation_reason}"
        if result.data.correlation_reason and result.fit.estimator != "ml"
        else ""
    )
    page.say(f"Estimator: {_ESTIMATORS[result.fit.estimator]}{reason}", indent=2)
    if result.fit.groups:
        sizes = [f"{group.name} ({counted(group.rows, 'row')})" for group in result.fit.groups]
        page.say(f"Groups by {result.settings['group_by']}, with the reference first: {listed(sizes, 12)}", indent=2)


def statements(table: Table) -> list[str]:
    """`x1 ~~ x2` for each row."""
    rows = zip(table["lhs"], table["op"], table["rhs"], strict=True)
    return [" ".join(part for part in row if isinstance(part, str)) for row in rows]


def by_statement(table: Table, result: ConfirmedResult, *columns: str) -> Table:
    """Some columns of a table of parameters, under the parameters' names and any groups."""
    groups = {"group": table["group"]} if result.fit.groups else {}
    return Table.of({"parameter": np.array(statements(table), dtype=object), **groups}, table.select(columns).values)
