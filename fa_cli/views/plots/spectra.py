"""Eigenvalues, singular values, and the directions that `fa vsp` finds."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from fa_cli.schema.commands.vsp import VspResult
from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import BLUE, GREY, MOST_POINTS, VERMILION, Drawing, canvas, panels

_MOST_VALUES = 30
_MOST_PAIRED = 6


def scree(result: Result) -> Iterator[Drawing]:
    name = next((name for name in ("eigenvalues", "singular_values") if name in result.tables), None)
    if name is None:
        return
    table = result.tables[name].whole().head(max(_MOST_VALUES, (result.fit.factors or 0) + 5))
    quantity = table.value_names[0].replace("_", " ")
    numbers = np.arange(1, len(table) + 1)
    figure, axes = canvas("scree", 6.0, 3.4)
    axes.plot(numbers, table[table.value_names[0]], "o-", color=BLUE, markersize=5, label="Observed")
    caption = f"The largest {quantity}s."
    if "parallel_threshold" in table and not np.isnan(table["parallel_threshold"]).all():
        axes.plot(numbers, table["parallel_threshold"], "--", color=VERMILION, label="Parallel analysis")
        axes.legend()
        caption += " Those above the dashed line are larger than chance."
    axes.set(xlabel="Number", ylabel=quantity.capitalize(), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    yield Drawing("scree", caption, figure)


def pair_plots(result: Result) -> Iterator[Drawing]:
    if not isinstance(result, VspResult) or len(result.model.factors) < 2:
        return
    for letter, name, unit in (("Z", "scores", "row"), ("Y", "loadings", "column")):
        factors = result.model.factors[:_MOST_PAIRED]
        values = result.tables[name].whole().select(factors).matrix
        values = values[~np.isnan(values).any(axis=1)]
        points, size = values[:: -(-len(values) // MOST_POINTS)], len(factors) - 1
        figure = panels(f"pairs_{letter}", side := max(1.6 * size, 4.0), side)
        grid = figure.subplots(size, size, sharex="col", sharey="row", squeeze=False)
        dots = {"markersize": 2.5, "alpha": 0.5, "rasterized": True} if len(points) > 100 else {"markersize": 6}
        for row, column in np.ndindex(size, size):
            axes = grid.item(row, column)
            axes.set_visible(column <= row)
            axes.axhline(0, color=GREY, linewidth=0.5)
            axes.axvline(0, color=GREY, linewidth=0.5)
            axes.plot(points[:, column], points[:, row + 1], ".", color=BLUE, **dots)
            axes.set(xlabel=factors[column] * (row == size - 1), ylabel=factors[row + 1] * (column == 0))
        caption = (
            f"{letter}: a point for each {unit}. Streaks along the axes mean that the rotation found real structure."
        )
        if len(points) < len(values) or len(result.model.factors) > _MOST_PAIRED:
            caption += f" Shown: {len(points):,} of {len(values):,} {unit}s, and the first {size + 1} factors."
        yield Drawing(f"pairs_{letter}", caption, figure)
