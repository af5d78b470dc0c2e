"""Plots of `fa spi`."""

from collections.abc import Iterator

import numpy as np

from fa_cli.schema.commands.spi import SpiResult
from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import BLUE, GREY, ROW_INCHES, SKY, VERMILION, Drawing, canvas, label, label_rows

_MOST_NAMED = 70
_MOST_DRAWN = 400
_MOST_FACTORS = 10
_MOST_NAMED_ON_MAP = 12


def _even_selection(count: int) -> np.ndarray:
    """Positions in a sorted list, with both ends among them."""
    return np.unique(np.linspace(0, count - 1, min(count, _MOST_DRAWN)).round().astype(int))


def caterpillars(result: Result) -> Iterator[Drawing]:
    if not isinstance(result, SpiResult):
        return
    ranking = result.fit.ranking
    for factor, rows in list(result.tables["intervals"].whole().groups("factor").items())[:_MOST_FACTORS]:
        lowest_first = (ranking.factor, ranking.direction) == (factor, "low")
        scores = rows["estimate"]
        ranked = rows.take(np.lexsort((scores if lowest_first else -scores, np.isnan(rows["se"]))))
        places = _even_selection(len(ranked))
        shown, named = ranked.take(places), len(ranked) <= _MOST_NAMED
        figure, axes = canvas(f"intervals_{factor}", 6.0, max(ROW_INCHES * len(shown), 1.5) if named else 5.0)
        heights = places if named else places + 1
        thin, thick = (1.2, 3) if named else (0.7, 0.7)
        axes.hlines(heights, shown["lower"], shown["upper"], color=SKY, linewidth=thin, label="All at once")
        axes.hlines(heights, shown["cpi_lower"], shown["cpi_upper"], color=BLUE, linewidth=thick, label="One at a time")
        axes.plot(shown["estimate"], heights, "o", color="black", markersize=4 if named else 1.2, label="Estimate")
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
        if named:
            sizes = [f" ({size:,})" for size in shown["size"]] if "size" in shown else [""] * len(shown)
            label_rows(axes, (f"{name}{size}" for name, size in zip(shown["target"], sizes, strict=True)))
        else:
            axes.set(ylabel="Rank", ylim=(len(ranked) + 1, 0))
        axes.set_xlabel(f"Score on {factor}")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
        caption = (
            f"{100 * result.settings['level']:.4g}% intervals on {factor}. The light ones hold for all units at once."
        )
        if len(shown) < len(ranked):
            caption += f" {len(shown)} of {len(ranked):,} units are shown, evenly spaced in rank."
        yield Drawing(f"intervals_{factor}", caption, figure)


def score_map(result: Result) -> Iterator[Drawing]:
    factors = result.tables["intervals"].whole().groups("factor") if "intervals" in result.tables else {}
    if len(factors) < 2:
        return
    (across, first), (up, second) = list(factors.items())[:2]
    outermost_first = np.argsort(-np.hypot(first["estimate"], second["estimate"]), kind="stable")
    picked = outermost_first[_even_selection(len(first))]
    x, y = first.take(picked), second.take(picked)
    figure, axes = canvas("score_map", 6.0, 6.0)
    faint = {"color": SKY, "linewidth": 0.7, "alpha": 0.8 if len(x) <= _MOST_NAMED else 0.3}
    axes.hlines(y["estimate"], x["lower"], x["upper"], **faint)  # type: ignore[arg-type]
    axes.vlines(x["estimate"], y["lower"], y["upper"], **faint)  # type: ignore[arg-type]
    apart = (x["lower"] > 0) | (x["upper"] < 0) | (y["lower"] > 0) | (y["upper"] < 0)
    for which, marker, colour, name in (
        (~apart, "o", BLUE, "May be average"),
        (apart, "D", VERMILION, "Differs from the average"),
    ):
        axes.plot(x["estimate"][which], y["estimate"][which], marker, color=colour, markersize=4, label=name)
    placed: list[np.ndarray] = []
    room = np.array([np.ptp(axes.get_xlim()) / 6, np.ptp(axes.get_ylim()) / 35])
    for name, point in zip(x["target"], np.column_stack([x["estimate"], y["estimate"]]), strict=True):
        if len(placed) < _MOST_NAMED_ON_MAP and not any((np.abs(point - other) < room).all() for other in placed):
            axes.annotate(label(name), (point[0], point[1]), (4, 3), textcoords="offset points", fontsize=8.5)
            placed.append(point)
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel=f"Score on {across}", ylabel=f"Score on {up}")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    caption = f"Scores on {across} and {up}, with simultaneous intervals. Some outer units are named."
    if len(x) < len(first):
        caption += f" {len(x)} of {len(first):,} units are shown."
    yield Drawing("score_map", caption, figure)
