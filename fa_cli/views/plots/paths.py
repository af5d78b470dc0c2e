"""A confirmatory model as a path diagram, with its standardized estimates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from fa_cli.schema.results.base import Result
from fa_cli.schema.results.confirmed import ConfirmedResult
from fa_cli.views.plots.style import BLUE, GREY, VERMILION, Drawing, canvas, label

_MOST_ITEMS = 250
_MOST_CORRELATIONS, _MOST_CROSS_LOADINGS = 15, 6
_ROW, _COLUMN = 0.32, 2.4
"""In inches, as all places are."""


def path_diagram(result: Result) -> Iterator[Drawing]:
    """Items stand in a column, with their factors to the left, and any factor of all of them to the right."""
    if not isinstance(result, ConfirmedResult) or len(result.model.variables) > _MOST_ITEMS:
        return
    table, variables = result.tables["parameters"].whole(), result.model.variables
    table = table.take((table["group"] == table["group"][0]) & (table["standardized"] != 0))
    rows = list(zip(table["lhs"], table["op"], table["rhs"], table["standardized"].tolist(), strict=True))
    paths = [(lhs, rhs, value) for lhs, op, rhs, value in rows if op == "=~"]
    below = {name: [rhs for lhs, rhs, _ in paths if lhs == name] for name in result.model.factors}
    general = [name for name, own in below.items() if any(set(own) > set(other) for other in below.values())]
    ranked = sorted(paths, key=lambda path: (path[0] not in general, abs(path[2])))
    home = {target: source for source, target, _ in ranked}
    order = [*(item for name, own in below.items() for item in own if home[item] == name), *variables]
    items = [name for name in dict.fromkeys(order) if name in variables]
    half = 0.15 + 0.04 * max(len(label(name)) for name in items)
    places = {name: (0.0, -_ROW * at) for at, name in enumerate(items)}

    def place(name: str) -> tuple[float, float]:
        if name not in places:
            own = [each for each in below[name] if home[each] == name and name not in general] or below[name]
            x, y = np.array([place(each) for each in own] or [(0.0, _ROW)]).T
            spot = half + _COLUMN if name in general else min(x.min(), -half) - _COLUMN, float(np.median(y))
            while any(spot[0] == other[0] and abs(spot[1] - other[1]) < 1.5 * _ROW for other in places.values()):
                spot = spot[0], spot[1] - _ROW
            places[name] = spot
        return places[name]

    x, y = np.array([place(name) for name in (*items, *below)]).T
    figure, axes = canvas("path_diagram", np.ptp(x) + half + 3, np.ptp(y) + 1)
    axes.set(xlim=(x.min() - 1.5, x.max() + half + 1.5), ylim=(y.min() - 0.5, y.max() + 0.5))
    axes.set_axis_off()
    for name, spot in places.items():
        box = {"boxstyle": "ellipse,pad=0.4" if name in below else "square,pad=0.25", "fc": "white", "ec": "black"}
        axes.text(*spot, label(name), ha="center", va="center", fontsize=9, bbox=box, zorder=4)
    reach = {name: half if name in variables else 0.2 + 0.055 * len(label(name)) for name in places}
    crossing = {(source, target) for source, target, _ in paths if home[target] != source and source not in general}
    for source, target, value in paths:
        end = places[target][0] + np.sign(places[source][0] - places[target][0]) * reach[target], places[target][1]
        is_faint = (source, target) in crossing and len(crossing) > _MOST_CROSS_LOADINGS
        _arrow(
            axes, places[source], end, value, share=0.0 if is_faint else 0.35 if (source, target) in crossing else 0.72
        )
    pairs = [(lhs, rhs, value) for lhs, op, rhs, value in rows if op == "~~" and lhs != rhs]
    is_crowded = sum(lhs in below for lhs, _, _ in pairs) > _MOST_CORRELATIONS
    for first, second, value in (pair for pair in pairs if not (is_crowded and pair[0] in below)):
        side = half if first in variables else -max(reach[first], reach[second])
        upper, lower = sorted(
            ((places[name][0] + side, places[name][1]) for name in (first, second)), key=lambda at: -at[1]
        )
        _arrow(axes, upper, lower, value, 0.5, -np.sign(side) * min(0.9, 1.1 / np.sqrt(upper[1] - lower[1] + 1e-9)))
    caption = "The model, with standardized loadings on the arrows and correlations on the arcs."
    caption += " Cross-loadings are faint, and the table has their values." * (len(crossing) > _MOST_CROSS_LOADINGS)
    caption += f" It is that of {result.fit.groups[0].name}." if result.fit.groups else ""
    yield Drawing("path_diagram", caption + " The factors' many correlations are left out." * is_crowded, figure)


def _arrow(
    axes: Axes, start: tuple[float, float], end: tuple[float, float], value: float, share: float, bend: float = 0.0
) -> None:
    """The value stands at this `share` of the way. With none, the arrow is faint and has no value."""
    colour = GREY if bend else BLUE if value >= 0 else VERMILION
    style: dict[str, Any] = {
        "arrowstyle": "<|-|>" if bend else "-|>",
        "connectionstyle": f"arc3,rad={bend}",
        "mutation_scale": 9,
    }
    axes.add_patch(
        FancyArrowPatch(
            start, end, color=colour, linewidth=0.9, alpha=1 if share else 0.25, shrinkA=0, shrinkB=0, **style
        )
    )
    if not share:
        return
    (x, y), (across, up) = start, np.subtract(end, start)
    spot, box = (
        (x + share * across + bend * up / 2, y + share * up - bend * across / 2),
        {"fc": "white", "ec": "none", "pad": 0.6},
    )
    axes.text(*spot, f"{value:z.2f}", ha="center", va="center", fontsize=7.5, bbox=box)
