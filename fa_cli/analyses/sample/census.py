"""The first pass over the rows: which cells are missing, and the moments of the complete rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.estimate import TooFewRows, UnusableColumns
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.reservoir import Reservoir
from fa_cli.core.moments.scatter import Moments
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.errors import DataError, counted, listed
from fa_cli.schema.limits import MOST_VARIABLES_IN_MATRIX

FEWEST_ROWS = 3
MOST_CELLS_HELD = 200_000_000
CONSTANT_AFTER_DELETION = "constant_after_deletion"
_HEAVY_DELETION = 0.2
_ROWS_KEPT = 10_000
_CELLS_KEPT = 1_000_000
_FEWEST_TELLING_ROWS = 100
_CELLS_KEPT_IF_RARE = 5_000_000
_NO_ROWS = Cases(np.empty((0, 0)))


@dataclass(frozen=True)
class Census:
    read: int
    complete: int
    blank: int
    """Rows with no cell at all."""
    missing: Array
    """Cells, by variable."""
    moments: Moments | Cases = _NO_ROWS
    """Of the complete rows; or those rows themselves if they do not outnumber the variables."""
    some_rows: Cases = _NO_ROWS
    """All the rows in random order, or of many a random sample. They show the items' shapes and S's variance."""
    weights: Array = field(default_factory=lambda: np.zeros((2, 2)))
    """(2, 2): the sums of the weights and of their squares, in the complete rows and in all that have a cell."""

    @property
    def partial(self) -> int:
        return self.read - self.complete - self.blank


def take_census(blocks: Iterable[Cases], width: int) -> Census:
    read = used = blank = 0
    missing, weights = np.zeros(width, dtype=int), np.zeros((2, 2))
    moments: Moments | None = None
    # Rows are held until they outnumber the variables, so that wide data never form a p x p matrix.
    held: list[Cases] = []
    reservoir = None
    for block in blocks:
        read += len(block)
        # A sample of the rows would tell too little of large clusters.
        is_clustered, answered = block.clusters is not None, block.counts
        refuse_too_many_cells(read * width * is_clustered, "--cluster")
        reservoir = reservoir or Reservoir(MOST_CELLS_HELD if is_clustered else min(_ROWS_KEPT, _CELLS_KEPT // width))
        reservoir.add(block)
        if (absent := np.isnan(block.values)).any():
            gaps = np.asarray(absent.any(axis=1))
            absent, block = absent[gaps], block[~gaps]
            missing += absent.sum(axis=0)
            is_blank = absent.all(axis=1)
            blank, answered = blank + int(is_blank.sum()), np.append(block.counts, answered[gaps][~is_blank])
        weights += [[each.sum(), each @ each] for each in (block.counts, answered)]
        used += len(block)
        held.append(block)
        if used > width:
            refuse_too_many_variables(width)
            rows = Cases.joined([piece for piece in held if len(piece)] or held[:1])
            more = Moments.of(rows.values, rows.weights)
            moments, held = more if moments is None else moments.merged(more), []
    assert reservoir is not None
    return Census(read, used, blank, missing, moments or Cases.joined(held), reservoir.rows(), weights)


def with_rare_answers(census: Census, blocks: Iterable[Cases]) -> Census:
    """With a larger sample of the rows, from a second pass, if it shows too little of a rare or seldom asked item."""
    rows, width = census.some_rows.values, len(census.missing)
    if not _ROWS_KEPT <= len(rows) < census.read:
        return census
    telling = min((rows > np.fmin.reduce(rows)).sum(axis=0).min(), (rows < np.fmax.reduce(rows)).sum(axis=0).min())
    if telling >= _FEWEST_TELLING_ROWS:
        return census
    reservoir = Reservoir(min(len(rows) * _FEWEST_TELLING_ROWS // max(telling, 1), _CELLS_KEPT_IF_RARE // width))
    for block in blocks:
        reservoir.add(block)
    return replace(census, some_rows=reservoir.rows())


def refuse_too_many_cells(cells: int, method: str) -> None:
    if cells > MOST_CELLS_HELD:
        raise DataError(
            f"{method} would hold {cells:,} cells in memory, and the limit is {MOST_CELLS_HELD:,}. "
            "Use a sample of the rows, or fewer columns."
        )


def refuse_too_many_variables(width: int) -> None:
    if width > MOST_VARIABLES_IN_MATRIX:
        raise DataError(
            f"There are {width:,} variables, and the limit is {MOST_VARIABLES_IN_MATRIX:,}. "
            "Choose fewer with --columns."
        )


def refuse_empty(variables: Sequence[str], census: Census) -> None:
    if census.read and (empty := [variables[j] for j in np.flatnonzero(census.missing == census.read).tolist()]):
        raise _unusable(empty, "empty", "empty_columns")


def report_deletion(variables: Sequence[str], census: Census, run: Run, instead: Sequence[str] = ()) -> None:
    """Say how many rows listwise deletion cost and which columns caused it. Stop if too few are left.

    `instead` are the values of --missing that would keep those rows.
    """
    read, used, missing = census.read, census.complete, census.missing
    worst = [f"{variables[j]} ({missing[j]:,})" for j in np.argsort(-missing, kind="stable")[: (missing > 0).sum()]]
    cause = f"Most cells are missing in {listed(worst, 4)}."
    methods = " or ".join(f"--missing {method}" for method in instead)
    remedy = f"{methods} would keep them." if instead else "Leave those columns out to keep more."
    if used < FEWEST_ROWS:
        if census.partial:
            raise TooFewRows(f"There are too few rows: only {used} complete of {read:,}. {cause}", remedy)
        raise DataError(f"There are too few rows: only {used} complete.")
    if not census.partial:
        report_blank_rows(census, run)
        return
    message = f"Left out {read - used:,} of {counted(read, 'row')} for missing cells. {cause}"
    if census.partial > _HEAVY_DELETION * (read - census.blank):
        run.warn("many_rows_dropped", f"{message} {remedy}")
    else:
        run.note("rows_dropped", message)


def report_blank_rows(census: Census, run: Run) -> None:
    if census.blank:
        run.note("rows_dropped", f"Left out {census.blank:,} of {counted(census.read, 'row')}: every cell is missing.")


def refuse_constant(variables: Sequence[str], spread: Array, *, after_deletion: bool = False) -> None:
    if constant := [variables[j] for j in np.flatnonzero(spread == 0).tolist()]:
        if after_deletion:
            raise _unusable(constant, "constant in the complete rows", CONSTANT_AFTER_DELETION)
        raise _unusable(constant, "constant", "constant_columns")
    if huge := [variables[j] for j in np.flatnonzero(~np.isfinite(spread)).tolist()]:
        raise DataError(f"The values of {listed(huge)} are too large to square. Rescale them.")


def _unusable(names: list[str], state: str, code: str) -> UnusableColumns:
    subject, pronoun = ("Column {} is", "it") if len(names) == 1 else ("Columns {} are", "them")
    return UnusableColumns(
        f"{subject.format(listed(names))} {state}.", f"Leave {pronoun} out with --exclude.", names, code
    )
