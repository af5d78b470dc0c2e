"""The loadings as a heat map."""

from collections.abc import Iterator

import numpy as np

from fa_cli.core.solution.ordering import rows_by_factor
from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import DIVERGING, ROW_INCHES, Drawing, canvas, label_rows

_MOST_ROWS = 250
_MOST_NUMBERS = 400
"""Past this many cells, only the large loadings are printed in them."""
_MOST_NUMBERED_FACTORS = 16
_WIDEST_INCHES = 7.5


def heat_map(result: Result) -> Iterator[Drawing]:
    if result.model is None or "loadings" not in result.tables:
        return
    model = result.model
    loadings = model.standardized_loadings
    groups = rows_by_factor(loadings)
    cut = len(loadings) > _MOST_ROWS
    order = np.concatenate([group[: max(_MOST_ROWS // len(groups), 1) if cut else None] for group in groups])
    shown = loadings[order]
    rows, columns = shown.shape
    width = min(0.6 * columns, _WIDEST_INCHES)
    height = rows * (0.3 if rows <= 30 else ROW_INCHES)
    figure, axes = canvas("loadings", width, height)
    top = max(1.0, np.abs(shown).max())
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    # Thousands of cells as shapes would make the page large and slow.
    mesh = axes.pcolormesh(*edges, shown, cmap=DIVERGING, vmin=-top, vmax=top, rasterized=shown.size > 3_000)
    label_rows(axes, (model.variables[row] for row in order))
    crowded = columns > _MOST_NUMBERED_FACTORS
    step = -(-columns // 50)
    axes.set_xticks(
        range(0, columns, step), model.factors[::step], rotation=90 * crowded, fontsize=8 if crowded else 10
    )
    axes.tick_params(axis="x", length=0, labeltop=True, labelbottom=rows > 30)
    axes.spines[:].set_visible(False)
    smallest = 0 if shown.size <= _MOST_NUMBERS else 0.3 * top
    for row, column in np.argwhere((np.abs(shown) > smallest) & (not crowded)).tolist():
        value = shown[row, column]
        colour = "white" if abs(value) > 0.6 * top else "black"
        axes.text(column, row, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=8.5, in_layout=False)
    bar = min(1.0, 2.5 / height)
    figure.colorbar(mesh, cax=axes.inset_axes((1 + 0.25 / width, 1 - bar, 0.15 / width, bar)), label="Loading")
    caption = "Loadings, with variables sorted by their largest one."
    if result.fit.groups:
        caption += f" They are those of {result.fit.groups[0].name}."
    if not loadings.all() and not smallest:
        caption += " An empty cell is exactly zero."
    if cut:
        caption += f" Each factor's strongest are shown: {rows} of {len(loadings):,} variables."
    yield Drawing("loadings", caption, figure)
