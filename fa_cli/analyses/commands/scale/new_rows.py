"""`fa score` with a saved key."""

import numpy as np

from fa_cli.analyses.commands.scale.ends import check_ends
from fa_cli.analyses.commands.scale.items import complete_rows
from fa_cli.analyses.commands.scale.scores import Scorer
from fa_cli.analyses.inputs.saved import Saved
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.commands.score import ScoreFit, ScoreResult, ScoreSettings
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import DataError


def keyed_items(saved: Saved) -> tuple[tuple[str, ...], Array]:
    """The items of all the scales, and their ends (2, p)."""
    keys = saved.result.fit.scales or ()
    if not keys[0].lowest:
        raise DataError(
            f"{saved.name} is of a matrix, which does not tell how to reverse an answer. Give it as --keys to fa scale."
        )
    ends = {item: own for key in keys for item, *own in zip(key.variables, key.lowest, key.highest, strict=True)}
    return tuple(ends), np.array(list(ends.values())).T


def score_by_keys(saved: Saved, rows: Rows, ends: Array, settings: ScoreSettings, run: Run) -> ScoreResult:
    """Items are reversed about the saved ends, and percentiles are those of the saved sample."""
    keys, earlier = saved.result.fit.scales or (), saved.origin.settings
    rows = complete_rows(rows) if (settings.missing or earlier["missing"]) == "listwise" else rows
    scorer = Scorer(keys, rows.variables, earlier["scores"], earlier["min_answered"])
    read, used, scored = 0, 0, np.zeros(len(keys), dtype=int)
    for chunk in rows.chunks():
        has_score = ~np.isnan(scorer(chunk.values))
        read, used, scored = read + len(has_score), used + has_score.any(axis=1).sum(), scored + has_score.sum(axis=0)
    scorer.report_unscored(read, scored, run)
    assert rows.ranges is not None
    check_ends(rows.variables, ends.T, rows.ranges.T, run)
    norms = saved.result.tables["norms"].whole() if "norms" in saved.result.tables else None
    data = saved.record_of(rows, read, int(used))
    fit = ScoreFit(source=saved.origin, factors=len(keys), scales=keys)
    return run.result(ScoreResult, data=data, fit=fit, tables=scorer.tables(rows, norms))
