"""The plot of `fa scale`."""

from collections.abc import Iterator

import numpy as np

from fa_cli.schema.results.base import Result
from fa_cli.views.plots.style import GREY, ROW_INCHES, SERIES, Drawing, canvas, label, label_rows

_MOST_ITEMS = 250


def item_totals(result: Result) -> Iterator[Drawing]:
    if "item_statistics" not in result.tables:
        return
    table = result.tables["item_statistics"].whole()
    shown = table.take(np.sort(np.argsort(table["item_total"], kind="stable")[:_MOST_ITEMS]))
    figure, axes = canvas("item_totals", 5.0, max(ROW_INCHES * len(shown), 1.5))
    names: list[str] = []
    for at, (scale, own) in enumerate(shown.groups("scale").items()):
        own = own.take(np.argsort(-own["item_total"], kind="stable"))
        axes.barh(len(names) + np.arange(len(own)), own["item_total"], 0.7, color=SERIES[at % len(SERIES)])
        axes.text(1.02, len(names), label(scale), transform=axes.get_yaxis_transform(), va="center", fontsize=9)
        names += own["variable"].tolist()
    label_rows(axes, names)
    axes.axvline(0.3, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="Correlation with the sum of the other items", xlim=(None, 1))
    weakest = f" The {len(shown)} weakest of {len(table):,} are shown." * (len(shown) < len(table))
    yield Drawing("item_totals", f"Corrected item-total correlations of the keyed items.{weakest}", figure)
