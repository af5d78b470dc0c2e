"""Item analysis, reliability and scores of scales, by their author's key."""

from collections.abc import Iterator, Sequence

import numpy as np

from fa_cli.analyses.commands.scale.ends import with_ends
from fa_cli.analyses.commands.scale.items import items_of
from fa_cli.analyses.commands.scale.keys import read_keys_and_items
from fa_cli.analyses.commands.scale.quality import assess, one_factor_fits
from fa_cli.analyses.commands.scale.scores import Scorer
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import data_record
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.pairwise import pairwise_pearson
from fa_cli.core.moments.distribution import Distribution
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.schema.commands.scale import ScaleFit, ScaleResult, ScaleSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.results.fit import Key
from fa_cli.schema.table import ColumnLike, Streamed, Table, as_column, later

_MOST_NORMS = 1_000
_FULL_ENOUGH = 0.9
_LIMITS = ("", "_lower", "_upper")
_FIGURES = (
    *(name + limit for name in ("alpha", "omega", "sem") for limit in _LIMITS),
    *("standardized_alpha", "average_correlation", "srmr"),
)


def scale(data: Source, settings: ScaleSettings, run: Run) -> ScaleResult:
    """Analyse each scale's items, estimate the reliability of its sum, and score every row.

    `data` is a DataFrame, an array or a file name, and holds rows or a matrix. `keys` is a dict such as
    `{"Agreeable": ["-A1", "A2:A5"]}`, the same in YAML, the name of a file of that, or a result.
    """
    return fit(*read_keys_and_items(data, settings, run), run)


def fit(data: Rows | Matrix, keys: Sequence[Key], settings: ScaleSettings, run: Run) -> ScaleResult:
    items = items_of(data, keys, settings, run)
    if isinstance(data, Rows):
        keys = [with_ends(key, items.seen, data, settings.range, run) for key in keys]
    factors = one_factor_fits(keys, items)
    figures, by_item = zip(*(assess(key, items, factors.get(key.name), settings, run) for key in keys), strict=True)
    wanted = (*_FIGURES, *["ordinal_omega"] * any("ordinal_omega" in own for own in figures))
    columns = {name: np.array([own.get(name, np.nan) for own in figures]) for name in wanted}
    tables: dict[str, Table | Streamed] = {"item_statistics": Table.joined(by_item)}
    signs = np.array([np.bincount(items.positions(key), key.signs, len(items.variables)) for key in keys])
    sums, sizes = signs @ items.covariances @ signs.T, np.abs(signs).sum(axis=1)
    deviations = np.sqrt(sums.diagonal()) / (sizes if settings.scores == "mean" else 1)
    columns |= {name: columns[name] * deviations for name in columns if name.startswith("sem")}
    if items.rows is not None:
        scorer = Scorer(keys, data.variables, settings.scores, settings.min_answered)
        facts, correlations, norms = _of_scores(items.rows, scorer, run)
        tables |= {"frequencies": later(items.frequencies), **scorer.tables(items.rows, norms), "norms": norms}
        is_thin = np.abs(signs) @ np.asarray(items.estimate.answers) < _FULL_ENOUGH * sizes * facts["scored"]
        if thin := [key.name for key, applies in zip(keys, is_thin, strict=True) if applies]:
            run.warn(
                "many_gaps",
                f"Many scores on {listed(thin)} lack some items. The reliabilities and the SEM are those of a row with "
                "every answer: with k of q, the SEM is about √(q/k) times as large.",
            )
    else:
        facts, correlations = {"sd": deviations}, to_correlation(sums)
        if np.allclose(items.estimate.deviations, 1):
            run.note("standardized", "These are correlations, so every figure is that of standardized items.")
    names = as_column([key.name for key in keys])
    first: dict[str, ColumnLike] = {"items": [len(key.variables) for key in keys], "alpha": 0, "omega": 0}
    tables = {"reliability": Table.of({"scale": names}, first | columns | facts), **tables}
    if len(keys) > 1:
        tables["scale_correlations"] = _between(names, correlations, signs, columns)
    return run.result(
        ScaleResult, data=data_record(items.estimate, data), fit=ScaleFit(scales=tuple(keys)), tables=tables
    )


def _of_scores(rows: Rows, scorer: Scorer, run: Run) -> tuple[dict[str, Array], Array, Table]:
    """Columns that describe the scores, their correlations and their norms, in one pass."""
    seen, read = [Distribution() for _ in scorer.keys], []

    def scored() -> Iterator[Cases]:
        for cases in rows.counted():
            read.append(len(scores := scorer(cases.values)))
            for each, column in zip(seen, scores.T, strict=True):
                each.add(column, cases.weights)
            yield cases.having(scores)

    found = pairwise_pearson(scored(), len(seen))
    counts = found.pair_counts.diagonal().astype(int)
    if empty := [key.name for key, count in zip(scorer.keys, counts, strict=True) if not count]:
        raise DataError(f"No row has enough answers for a score on {listed(empty)}. Lower --min-answered.")
    scorer.report_unscored(sum(read), counts, run)
    norms = []
    for key, each in zip(scorer.keys, seen, strict=True):
        each.shorten(_MOST_NORMS)
        shares = {"share": each.weights / each.weights.sum(), "percentile": each.percentiles}
        norms.append(Table.of({"scale": key.name, "score": each.values}, shares))
    facts = {"scored": counts, "mean": found.means, "sd": found.deviations}
    return facts, np.where(found.undefined, np.nan, found.matrix), Table.joined(norms)


def _between(names: Array, correlations: Array, signs: Array, reliabilities: dict[str, Array]) -> Table:
    """Scales that share items share errors too, so their correlation cannot be corrected."""
    first, second = np.triu_indices(len(names), 1)
    shared, raw = (np.abs(signs) @ np.abs(signs).T)[first, second].astype(int), correlations[first, second]
    columns = {"correlation": raw}
    for column, name in (("corrected", "alpha"), ("corrected_by_omega", "omega")):
        own = np.where(reliabilities[name] > 0, reliabilities[name], np.nan)
        columns[column] = np.where(shared, np.nan, raw / np.sqrt(own[first] * own[second]))
    return Table.of({"scale": names[first], "with_scale": names[second]}, columns | {"shared_items": shared})
