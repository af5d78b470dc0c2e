"""Plots of `fa compare` and `fa check`."""

from collections.abc import Iterator

import numpy as np

from fa_cli.schema.commands.compare import CompareResult
from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    MOST_POINTS,
    ROW_INCHES,
    SERIES,
    VERMILION,
    Drawing,
    canvas,
    label,
    label_rows,
)

_MOST_ITEMS = 40


def agreement(result: Result) -> Iterator[Drawing]:
    if not isinstance(result, CompareResult):
        return
    figure, axes = canvas("agreement", 4.5, 4.5)
    groups = result.tables["differences"].whole().groups("result")
    marks = [
        axes.scatter(
            rows["reference"][:MOST_POINTS],
            rows["value"][:MOST_POINTS],
            s=18,
            alpha=0.7,
            color=SERIES[at % len(SERIES)],
            marker=MARKERS[at % len(MARKERS)],
            rasterized=len(rows) > 1_000,
        )
        for at, rows in enumerate(groups.values())
    ]
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
    axes.set(xlabel=f"Loading in {label(result.fit.reference)}", ylabel="Matched loading")
    axes.legend(marks, list(map(label, groups)), loc="upper left")
    yield Drawing("agreement", "Each loading against the reference's. Those on the line agree.", figure)


def drift(result: Result) -> Iterator[Drawing]:
    if "drift" not in result.tables:
        return
    table = result.tables["drift"].whole()
    shown = table.head(_MOST_ITEMS)
    figure, axes = canvas("drift", 5.5, max(ROW_INCHES * len(shown), 1.5))
    rows = np.arange(len(shown))
    axes.barh(rows, shown["change"], height=0.7, color=[VERMILION if moved else BLUE for moved in shown["drifted"]])
    axes.scatter(shown["limit"], rows, marker="|", color="black", s=110, zorder=3)
    label_rows(axes, shown["variable"])
    axes.set_xlabel("Change in the item's loadings")
    caption = "Change from the baseline. An item whose bar passes its black mark has drifted."
    if len(shown) < len(table):
        caption += f" The {len(shown)} of {len(table):,} items that are furthest along are shown."
    yield Drawing("drift", caption, figure)
