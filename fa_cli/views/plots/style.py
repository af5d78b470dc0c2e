"""What all plots share: colours, labels and the making of a figure."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fa_cli.schema.errors import UsageError
from fa_cli.schema.text import printable

# Okabe and Ito's palette, and a blue to red scale: both keep their meaning for colour-blind readers.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, GREY = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#777777"),
)
SERIES = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, "#000000")
MARKERS = "os^Dv<>"
DIVERGING = "RdBu"

ROW_INCHES = 0.19
"""The height at which a row's label is easy to read."""
MOST_POINTS = 5_000
"""Scatter plots show an even selection past this."""
_LONGEST_LABEL = 40

PARAMETERS: dict[Any, Any] = {
    # A name such as $x_1$ is text, not a formula.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fa",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.bbox": "tight",
}


class Drawing(NamedTuple):
    name: str
    caption: str
    figure: Figure


@dataclass
class Easel:
    """Where the plot of this name is to be drawn, for a caller who has matplotlib open."""

    name: str
    axes: Axes | None


EASEL: ContextVar[Easel | None] = ContextVar("easel", default=None)


def canvas(name: str, width: float = 7.0, height: float = 4.0) -> tuple[Figure, Axes]:
    """A figure whose axes have this size in inches. Saving adds the room that labels need."""
    if (easel := EASEL.get()) is None or easel.name != name:
        figure = Figure(figsize=(width, height))
        return figure, figure.add_axes((0, 0, 1, 1))
    if easel.axes is None:
        easel.axes = panels(name, width + 1.5, height + 0.8).add_subplot()
    return cast(Figure, easel.axes.figure), easel.axes


def panels(name: str, width: float, height: float) -> Figure:
    """A figure for several axes, which make room for their own labels."""
    if (easel := EASEL.get()) is None or easel.name != name:
        return Figure(figsize=(width, height), layout="constrained")
    if easel.axes is not None:
        raise UsageError(f"The plot {name} has several panels, so it needs a figure of its own. Leave ax out.")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def label(text: object) -> str:
    shown = printable(text)
    return shown if len(shown) <= _LONGEST_LABEL else f"{shown[: _LONGEST_LABEL - 11]}…{shown[-10:]}"


def label_rows(axes: Axes, names: Iterable[object]) -> None:
    """Names down the left side, first at the top."""
    labels = list(map(label, names))
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
