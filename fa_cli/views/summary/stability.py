"""How often the bootstrap kept each loading of a sparse solution."""

import numpy as np

from fa_cli.schema.results.base import ModelResult
from fa_cli.schema.results.fit import BootstrapRecord
from fa_cli.views.summary.page import Page

STABLE = 0.9


def stability_lines(result: ModelResult, facts: BootstrapRecord | None, page: Page) -> None:
    """Nothing without --bootstrap."""
    if facts is None:
        return
    table = result.tables["loading_stability"].whole()
    kept, nonzero = table["kept"], table["estimate"] != 0
    how = "resampling rows" if facts.resampled == "rows" else "assuming normal data"
    page.heading(f"Stability: the zeros chosen again in {facts.used:,} draws, {how}")
    counts = [
        f"{(shares >= STABLE).sum():,} of the {len(shares):,} {what}"
        for shares, what in ((kept[nonzero], "loadings were kept"), (1 - kept[~nonzero], "zeros stayed zero"))
        if len(shares)
    ]
    page.say(f"In at least {STABLE:.0%} of draws, {', and '.join(counts)}.")
    if len(shown := np.flatnonzero(np.where(nonzero, kept < STABLE, kept >= 0.5) | page.whole)):
        which = "All loadings" if page.whole else "Loadings kept less often, and zeros kept in half of the draws"
        page.say(f"{which}, with {100 * facts.level:g}% intervals:")
        page.table(table.take(shown), 2)
