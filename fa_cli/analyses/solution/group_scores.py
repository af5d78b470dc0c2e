"""Scores from a model with groups: each row by its own group's model, in the first group's units."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.scores import score_tables
from fa_cli.schema.data import Chunk, Rows
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import GroupRecord
from fa_cli.schema.table import Streamed, Table, Tables


def group_score_tables(
    rows: Rows, model: FactorModel, groups: Sequence[GroupRecord] | None, *, incomplete: bool
) -> Tables:
    """Any groups are in the first carried column, and a row in none of them gets no score."""
    if not groups:
        return score_tables(rows, model, incomplete=incomplete)

    def chunks(name: str) -> Iterator[Table]:
        for chunk in rows.chunks():
            cells = np.full((len(chunk.values), len(factors := model.factors)), np.nan)
            for group in groups:
                if len(at := np.flatnonzero(chunk.carried[0] == group.name)):
                    own = replace(rows, chunks=partial(iter, [Chunk(chunk.values[at], at.copy)]))
                    found = score_tables(own, group.model, incomplete=incomplete)[name].whole().select(factors).matrix
                    cells[at] = found * group.factor_deviations + np.multiply(group.factor_means, name == "scores")
            table = Table.of_matrix("id", chunk.ids(), factors, cells)
            yield table if name == "scores" else table.assigned(answered=(~np.isnan(chunk.values)).sum(axis=1))

    return {name: Streamed(partial(chunks, name)) for name in ("scores", "score_errors")}


def rows_in_no_group(rows: Rows, groups: Sequence[GroupRecord], run: Run, *, incomplete: bool) -> int:
    """How many rows could be scored but for their group, after a warning of them."""
    unknown: Counter[str | None] = Counter()
    for chunk in rows.chunks():
        missing = np.isnan(chunk.values)
        unknown.update(chunk.carried[0][~(missing.all(axis=1) if incomplete else missing.any(axis=1))].tolist())
    if not sum(unknown.pop(group.name, 0) for group in groups):
        names = listed([group.name for group in groups])
        raise DataError(f"No row can be scored: column {rows.carried[0]} has none of the fit's groups ({names}).")
    if unknown:
        tally = listed([f"{name or 'missing'} ({count:,})" for name, count in unknown.items()])
        run.warn("unknown_groups", f"Rows got no score where {rows.carried[0]} is none of the fit's groups: {tally}.")
    return unknown.total()
