"""How often the bootstrap kept each loading of a sparse solution."""

from collections.abc import Iterator

import numpy as np

from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import BLUE, GREY, ROW_INCHES, VERMILION, Drawing, canvas, label_rows
from fa_cli.views.summary.stability import STABLE

_MOST_ROWS = 70


def kept_loadings(result: Result) -> Iterator[Drawing]:
    if "loading_stability" not in result.tables:
        return
    table = result.tables["loading_stability"].whole()
    nonzero = table["estimate"] != 0
    agreement = np.where(nonzero, table["kept"], 1 - table["kept"])
    if not len(rows := np.flatnonzero(nonzero | (agreement < STABLE))):
        return
    least_stable = rows[np.lexsort((np.abs(table["estimate"][rows]), agreement[rows]))[:_MOST_ROWS]]
    shown = table.take(least_stable[np.argsort(-table["kept"][least_stable], kind="stable")])
    figure, axes = canvas(4.0, max(ROW_INCHES * len(shown), 1.5))
    heights, colours = np.arange(len(shown)), np.where(shown["kept"] >= STABLE, BLUE, VERMILION).tolist()
    axes.hlines(heights, shown["lower"], shown["upper"], colors=colours)
    axes.plot(shown["estimate"], heights, "o", color="black", markersize=4)
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_xlabel("Loading")
    label_rows(axes, map("{} on {}".format, shown["variable"], shown["factor"]))
    shares = axes.inset_axes((1.08, 0, 0.4, 1), xlim=(0, 1), ylim=axes.get_ylim(), yticks=[], xlabel="Share kept")
    shares.barh(heights, shown["kept"], color=colours)
    shares.axvline(STABLE, color="black", linewidth=0.8, linestyle=":")
    caption = (
        f"Loadings with their {100 * result.settings['level']:.4g}% intervals, and the share of draws that kept each. "
        f"Zeros that stayed zero in {STABLE:.0%} of draws are left out."
    )
    if len(shown) < len(rows):
        caption += f" The {len(shown)} least stable of the other {len(rows):,} are shown."
    yield Drawing("loading_stability", caption, figure)
