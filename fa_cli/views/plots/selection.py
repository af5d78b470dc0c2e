"""How a model was chosen: among numbers of factors, cardinalities or penalties."""

from collections.abc import Iterator

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from fa_cli.schema.commands.diagnose import DiagnoseResult
from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import BLUE, GREY, VERMILION, Drawing, canvas, panels

_MOST_PANELS = 12
_MOST_TICKS = 12


def factor_count(result: Result) -> Iterator[Drawing]:
    if not isinstance(result, DiagnoseResult):
        return
    table = result.tables["criteria"].whole()
    names = [name for name in ("map", "bic") if not np.isnan(table[name]).all()]
    figure = panels("factor_count", 4.0 * len(names), 3.2)
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        least = np.nanargmin(table[name])
        shown = table.take(~np.isnan(table[name]) & (table["factors"] <= max(12, 2 * result.fit.factors, least + 2)))
        axes.plot(shown["factors"], shown[name], "o-", color=BLUE, markersize=4)
        axes.plot(least, table[name][least], "D", color=VERMILION, markersize=8)
        axes.set(xlabel="Factors", ylabel=name.upper())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    yield Drawing("factor_count", "Criteria by number of factors. The diamond marks the least.", figure)


def cardinality(result: Result) -> Iterator[Drawing]:
    if result.command != "sparse":
        return
    criterion, path = result.settings["criterion"], result.tables["path"].whole()
    shown = criterion if not np.isnan(path[criterion]).all() else "loss"
    fitted, chosen = path.take(~np.isnan(path[shown])), path.take(path["chosen"])
    figure, axes = canvas("cardinality", 6.0, 3.4)
    if "screened" in path and len(rough := path.take(~np.isnan(path["screened"]))) > len(fitted):
        axes.plot(rough["cardinality"], rough["screened"], ".-", color=GREY, linewidth=1, label="Screened")
    axes.plot(fitted["cardinality"], fitted[shown], "o-", color=BLUE, markersize=3, linewidth=1, label="Fitted")
    axes.plot(chosen["cardinality"], chosen[shown], "D", color=VERMILION, markersize=8, label="Chosen")
    if shown == criterion and len(fitted) < len(path) and "bound" in path:
        axes.plot(path["cardinality"], path["bound"], "--", color=GREY, label="No pattern can be below this")
    name = shown.upper() if shown == criterion else "Loss"
    axes.set(xlabel="Nonzero loadings", ylabel=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(useOffset=False)
    axes.legend()
    yield Drawing("cardinality", f"{name} against the number of nonzero loadings.", figure)


def penalty_path(result: Result) -> Iterator[Drawing]:
    if "loading_path" not in result.tables or result.model is None:
        return
    table, path = result.tables["loading_path"].whole(), result.tables["path"].whole()
    rho, gamma = (path[name][path["chosen"].argmax()] for name in ("rho", "gamma"))
    by_variable = list(table.take(np.argsort(table["rho"], kind="stable")).groups("variable").values())
    at_chosen = table.take(table["rho"] == rho)
    factors = result.model.factors[:_MOST_PANELS]
    columns = min(len(factors), 2 if len(factors) == 4 else 3)
    rows = -(-len(factors) // columns)
    figure = panels("penalty_path", max(3.0 * columns, 6.0), 2.4 * rows + 0.4)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes in grid.flat[len(factors) :]:
        axes.set_visible(False)
    for axes, factor in zip(grid.flat, factors, strict=False):
        lines = [np.column_stack([rows["rho"], rows[factor]]) for rows in by_variable]
        axes.add_collection(LineCollection(lines, color=BLUE, linewidth=0.9, alpha=0.6, rasterized=len(table) > 1_500))
        axes.plot(at_chosen["rho"], at_chosen[factor], ".", color=BLUE, markersize=3)
        axes.axvline(rho, color=VERMILION, linestyle="--", linewidth=1)
        axes.set_title(factor)
        axes.tick_params(labelbottom=True)
        if table["rho"].min() > 0 and table["rho"].max() > 30 * table["rho"].min():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.xaxis.set_minor_formatter(NullFormatter())
    figure.supxlabel("ρ", fontsize=10)
    figure.supylabel("Loading", fontsize=10)
    caption = f"Loadings as the penalty grows, at γ = {gamma:.3g}. The dashed line is the chosen ρ."
    yield Drawing("penalty_path", caption, figure)


def criterion_surface(result: Result) -> Iterator[Drawing]:
    if result.command != "penalized":
        return
    criterion, path = result.settings["criterion"], result.tables["path"].whole()
    if np.isfinite(path[criterion]).sum() < 2:
        return
    gammas, row = np.unique(path["gamma"], return_inverse=True)
    # Each γ has its own values of ρ, so cells are set side by side in order of ρ.
    order, column = np.lexsort((path["rho"], row)), np.empty_like(row)
    column[order] = np.arange(len(row)) - np.searchsorted(row[order], row[order])
    surface = np.full((len(gammas), column.max() + 1), np.nan)
    surface[row, column] = path[criterion] - np.nanmin(path[criterion])
    figure, axes = canvas("criterion_surface", 6.0, min(0.35 * len(gammas), 4.0) + 0.3)
    edges = np.arange(surface.shape[1] + 1) - 0.5, np.arange(len(gammas) + 1) - 0.5
    top = max(np.nanmax(surface), 1)
    norm = PowerNorm(0.35, 0, top)
    mesh = axes.pcolormesh(*edges, surface, cmap="cividis", norm=norm, rasterized=surface.size > 1_000)
    best = int(path["chosen"].argmax())
    axes.plot(column[best], row[best], "D", color="white", markeredgecolor="black", markersize=8)
    step = -(-len(gammas) // _MOST_TICKS)
    axes.set_yticks(range(0, len(gammas), step), [f"{gamma:.3g}".replace("inf", "∞") for gamma in gammas[::step]])
    rhos = np.sort(path["rho"][row == row[best]])
    step = -(-len(rhos) // 8)
    axes.set_xticks(range(0, len(rhos), step), [f"{rho:.2g}" for rho in rhos[::step]])
    axes.set(xlabel="ρ, as in the chosen row", ylabel="γ")
    ticks = [0, *(10.0**power for power in range(1, 9) if top / 1e3 < 10**power <= top)]
    beside = axes.inset_axes((1.03, 0, 0.025, 1))
    figure.colorbar(mesh, cax=beside, label=f"{criterion.upper()} above the least", ticks=ticks, format="%g")
    yield Drawing("criterion_surface", f"{criterion.upper()} over the grid. The diamond is the chosen cell.", figure)
