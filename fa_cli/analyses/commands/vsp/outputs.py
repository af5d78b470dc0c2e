"""The model, tables and warnings of a `vsp` fit."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fa_cli.analyses.commands.vsp.preparation import Prepared
from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.tables import by_factor, by_variable
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.vsp.factors import Factors
from fa_cli.core.vsp.svd import Svd
from fa_cli.schema.commands.vsp import Placing, VspData
from fa_cli.schema.data import LabelledArray
from fa_cli.schema.errors import listed
from fa_cli.schema.table import Streamed, Table, Tables, as_text

if TYPE_CHECKING:
    from fa_cli.core.vsp.link import Linked

_CELLS_IN_CHUNK = 500_000
_TIED = 1e-6


def data_record(opened: LabelledArray, used: Array) -> VspData:
    return VspData(
        kind="rows",
        sources=opened.origin.names,
        checksum=opened.origin.checksum(),
        variables=len(opened.column_names),
        columns_left_out=opened.origin.left_out,
        item_texts=opened.origin.item_texts,
        answers=opened.origin.answers,
        n_obs=int(used.sum()),
        normal_theory=False,
        rows_read=len(used),
        rows_used=int(used.sum()),
        sparse_entries=None if isinstance(opened.values, np.ndarray) else opened.values.size,
        listed_by=opened.listed_by or None,
    )


def placing_of(found: Factors, source: "Prepared | Linked", *, regularized: bool) -> Placing:
    """What gives a row its Z, so that `fa score` can do so for new ones."""
    (columns, factors), scores = found.loadings.shape, found.scores
    if isinstance(source, Prepared):
        placing = Placing(to_weights=np.linalg.inv(found.mixing) / columns, mean_row_sum=source.mean_row_sum)
        if not regularized:
            return placing
        # At the optimum, Z is exactly a combination of ÃY and of its own cubes.
        linear = source.matrix.times(found.loadings @ placing.to_weights)
        turn, cubic = np.vsplit(np.linalg.lstsq(np.hstack([linear, scores**3]), scores)[0], 2)
        return replace(placing, to_weights=placing.to_weights @ turn, matrix=cubic, largest_score=abs(scores).max())
    if source.items is None or source.modes is None:
        return Placing(to_weights=found.mixing.T, intercepts=source.intercepts, matrix=np.eye(factors + 1)[:, 1:])
    slopes, matrix = source.items[:, 1:], np.linalg.lstsq(np.insert(source.modes, 0, 1, axis=1), scores)[0]
    return Placing(to_weights=found.loadings.T @ slopes / columns, intercepts=source.items[:, 0], matrix=matrix)


def score_table(scores: Array, names: list[str], ids: Array, used: Array) -> Streamed:
    """With an empty row for each that was not `used`."""
    whole = scores
    if not used.all():
        whole = np.full((len(used), len(names)), np.nan)
        whole[used] = scores
    parts = chunks(len(whole), _CELLS_IN_CHUNK // len(names))
    return Streamed(lambda: (Table.of_matrix("id", ids[part], names, whole[part]) for part in parts))


def tables_of(
    found: Factors, names: list[str], svd: Svd, intercepts: Array | None, opened: LabelledArray, used: Array, top: int
) -> Tables:
    loadings = by_variable(found.loadings, opened.column_names, names)
    tables: dict[str, Table | Streamed] = {
        "loadings": loadings,
        "scores": score_table(found.scores, names, opened.row_names, used),
        "mixing": by_factor(found.mixing, names),
        "factor_correlations": by_factor(np.eye(len(names)), names),
        "singular_values": Table.of({"number": np.arange(1, len(names) + 1)}, {"singular_value": svd.values}),
        "top_rows": _top(found.scores, names, opened.row_names[used], top, "id", "score"),
        "top_columns": _top(found.loadings, names, loadings["variable"], top, "variable", "loading"),
    }
    if intercepts is not None:
        tables["intercepts"] = Table.of({"variable": opened.column_names}, {"intercept": intercepts})
    return tables


def _top(values: Array, names: list[str], labels: Array, count: int, label: str, quantity: str) -> Table:
    """Each factor's largest entries in size. Ties go to the earliest."""
    count = min(count, len(values))
    places = []
    for sizes in np.abs(values.T, order="C"):
        leading = np.flatnonzero(sizes >= np.partition(sizes, -count)[-count] - 1e-8)
        places.append(leading[np.argsort(-sizes[leading].round(8), kind="stable")[:count]])
    rows, factors = np.concatenate(places), np.arange(len(names)).repeat(count)
    ranks = np.tile(np.arange(1, count + 1), len(names))
    columns = {"rank": ranks, label: as_text(labels[rows]), quantity: values[rows, factors]}
    return Table.of({"factor": np.array(names)[factors]}, columns)


def warn_of_faults(found: Factors, names: list[str], svd: Svd, run: Run, *, unique: bool, regularized: bool) -> None:
    factors = len(found.mixing)
    if svd.following > svd.values[-1] * (1 - _TIED):
        run.warn(
            "tied_singular_values",
            f"Singular values {factors} and {factors + 1} are equal, so these factors are one choice among many. "
            "Use another -m.",
        )
    if not unique:
        run.warn("rotation_not_unique", "Other rotations are just as simple, so these factors are one choice of them.")
    for noun, side in (("row", found.scores), ("column", found.loadings)):
        # Among few rows or columns, a factor may rightly belong to one.
        spikes = np.maximum(side.max(axis=0), -side.min(axis=0)) ** 2 > len(side) / 2
        if len(side) >= 20 * factors and spikes.any():
            remedy = "--regularization" if regularized else "-m"
            run.warn(
                "localized_factor",
                f"One {noun} holds over half of {listed(list(np.array(names)[spikes]))}, which then "
                f"describes that {noun} and no group. Lower {remedy}, or leave it out.",
            )
