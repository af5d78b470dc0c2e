"""Each item by itself: its missing cells and the shape of its distribution."""

from collections.abc import Iterator

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import OrdinalLevels
from fa_cli.core.moments.description import describe_columns
from fa_cli.schema.commands.diagnose import MissingCells
from fa_cli.schema.data import Matrix, Rows
from fa_cli.schema.table import Table, as_column


def describe_items(opened: Rows | Matrix) -> tuple[Table, MissingCells | None]:
    """Over all of each item's own cells, before any deletion or reversal."""
    names = as_column(opened.variables)
    if isinstance(opened, Matrix):
        return Table.of({"variable": names}, {}), None
    ordinal = OrdinalLevels(len(names))

    def blocks() -> Iterator[Cases]:
        for rows in opened.counted():
            ordinal.add(rows.values)
            yield rows

    found = describe_columns(blocks(), len(names))
    categories = np.full(len(names), np.nan)
    categories[list(ordinal.levels)] = [len(levels) for levels in ordinal.levels.values()]
    columns = {
        "missing": found.missing,
        "missing_share": found.missing / found.rows,
        "only_missing": found.only_missing,
        "mean": found.means,
        "sd": found.deviations,
        "min": found.least,
        "max": found.greatest,
        "skew": found.skew,
        "kurtosis": found.kurtosis,
        "categories": categories,
    }
    cells = int(found.missing.sum())
    missing = MissingCells(cells=cells, share=cells / (found.rows * len(names)), complete_rows=found.complete_rows)
    return Table.of({"variable": names}, columns), missing
