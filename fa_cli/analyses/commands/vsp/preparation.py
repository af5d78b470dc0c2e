"""Checking the options against the matrix, and scaling and centring it as they ask."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.vsp.matrix import Centred, column_moments, degrees, logged, weighted
from fa_cli.files.reading.columns.profile import LONGEST_SCALE
from fa_cli.schema.commands.vsp import VspSettings
from fa_cli.schema.data import LabelledArray
from fa_cli.schema.errors import DataError, UsageError, counted, listed

MOST_LINKED_CELLS = 200_000_000
MOST_LINKED_FACTORS = 30
MOST_OUTPUT_CELLS = 500_000_000
"""Of Z and Y together."""
_SIZES = (1e-100, 1e100)
_DOMINANT = 0.25


@dataclass(frozen=True)
class Prepared:
    matrix: Centred
    means: Array
    scales: Array
    """A row is transformed and weighted, and then analysed as (row - means) / scales."""
    mean_row_sum: float | None = None


def check_options(settings: VspSettings) -> int:
    """The number of factors, if the options go together."""
    if settings.factors is None:
        raise UsageError("fa vsp needs -m, the number of factors. Try a large one, and look at the singular values.")
    given = {
        "--scale": settings.scale,
        "--center": settings.center,
        "--standardize": settings.standardize,
        "--regularization": settings.regularization,
        "--link": settings.link,
        "--transform log": settings.transform == "log",
        "--transform tfidf": settings.transform == "tfidf",
        "--kaiser": settings.kaiser,
        "--rotation l1": settings.rotation == "l1",
    }
    for flag, others, reason in (
        ("--link", ("--scale", "--center", "--standardize", "--regularization"), "it models the 0s and 1s themselves"),
        ("--link", ("--transform log", "--transform tfidf"), "it models the 0s and 1s themselves"),
        ("--regularization", ("--rotation l1", "--kaiser"), "its penalty is plain varimax"),
        ("--standardize", ("--scale", "--transform tfidf"), "each sets the weights of the columns"),
    ):
        if given[flag] and (clashing := [other for other in others if given[other]]):
            raise UsageError(f"{flag} does not go with {clashing[0]}, since {reason}. Leave one out.")
    if settings.refine is not None and settings.link is None:
        raise UsageError("--refine and --no-refine apply only with --link logit or --link probit.")
    if settings.link and settings.factors > MOST_LINKED_FACTORS:
        raise UsageError(f"--link takes at most {MOST_LINKED_FACTORS} factors, not {settings.factors}. Lower -m.")
    return settings.factors


def usable_rows(opened: LabelledArray, settings: VspSettings, run: Run) -> Array:
    """Which rows can be analysed: the complete ones, or with a link all that have any cell."""
    if not isinstance(opened.values, np.ndarray):
        return np.ones(opened.values.shape[0], bool)
    missing: Any = np.isnan(opened.values)
    if len(missing) and (empty := missing.all(axis=0)).any():
        raise DataError(f"There are no values in {_names(opened, empty)}. Leave that out with --exclude.")
    used: Array = ~(missing.all(axis=1) if settings.link else missing.any(axis=1))
    if not used.all():
        worst = [opened.column_names[at] for at in np.argsort(-missing.sum(axis=0), kind="stable")[:3]]
        worst = worst[: missing.any(axis=0).sum()]
        cost = f"{counted(int((~used).sum()), 'row')} of {len(used):,} left out for missing cells"
        advice = "" if settings.link else f", most often in {listed(worst)}"
        if not settings.link and np.isin(opened.values[~missing], (0, 1)).all():
            advice += ". --link logit keeps them"
        elif not settings.link and np.nanmin(opened.values) > 0:
            advice += ". If an empty cell means 0, as in a pivot table, fill it in"
        if used.sum() < 2:
            raise DataError(f"Too few rows remain: {cost}{advice}.")
        (run.warn if used.mean() < 0.5 else run.note)("rows_left_out", f"{cost}{advice}.")
    return used


def check_matrix(values: Any, factors: int) -> None:
    rows, columns = values.shape
    if min(rows, columns) < max(factors, 2):
        fix = f"Use -m {min(rows, columns)} or fewer." if min(rows, columns) > 1 else "It needs two of each."
        raise DataError(f"A matrix of {counted(rows, 'row')} and {counted(columns, 'column')} is too small. {fix}")
    if (rows + columns) * factors > MOST_OUTPUT_CELLS:
        raise DataError(f"Z and Y would have over {MOST_OUTPUT_CELLS:,} cells. Lower -m, or drop empty rows.")
    entries = _entries(values)
    largest = max(np.nanmax(entries, initial=0), -np.nanmin(entries, initial=0))
    if largest == 0:
        raise DataError("Every entry of the matrix is 0, so it has no factors.")
    if not _SIZES[0] < largest < _SIZES[1]:
        raise DataError(f"The largest entry is {largest:g}, which cannot be squared accurately. Rescale the matrix.")


def _refuse_entries(values: Any, opened: LabelledArray, wrong: Array, need: str, remedy: str) -> None:
    if wrong.any():
        at = int(wrong.argmax())
        name = opened.column_names[at % values.shape[1] if isinstance(values, np.ndarray) else values.indices[at]]
        raise DataError(
            f"{need}, but column {name} has {_entries(values).flat[at]:g}. "
            f"Recode it, name a missing code with --na, or {remedy}."
        )


def check_counts(values: Any, opened: LabelledArray, transform: str) -> None:
    if transform != "none":
        _refuse_entries(values, opened, _entries(values) < 0, f"--transform {transform} needs counts", "fit without it")


def check_binary(values: Any, opened: LabelledArray) -> None:
    entries = _entries(values)
    other = (entries != 0) & (entries != 1) & ~np.isnan(entries)
    _refuse_entries(values, opened, other, "--link needs 0/1 data", "leave --link out")
    if (cells := values.shape[0] * values.shape[1]) > MOST_LINKED_CELLS:
        raise DataError(
            f"--link works on every cell, zeros too, and takes at most {MOST_LINKED_CELLS:,}, not {cells:,}. "
            "Use --scale instead."
        )


def needs_tfidf(values: Any, left: Array, settings: VspSettings) -> bool:
    """Whether these are counts, of which one row dominates a direction among the singular vectors `left`.

    Tf-idf is kept for that case, since counts without such rows show their topics better as they are.
    """
    if settings.transform or settings.scale is False or settings.standardize or settings.undirected:
        return False
    (rows, factors), entries = left.shape, _entries(values)
    # Among few rows, each has a large share: m/n on average.
    if np.vecdot(left, left).max() < max(_DOMINANT, 3 * factors / rows) or entries.min() < 0 or (entries % 1).any():
        return False
    if isinstance(values, np.ndarray) and (
        entries.max() <= LONGEST_SCALE or 2 * np.count_nonzero(values) > values.size
    ):
        return False
    return settings.nodes != "shared" and (rows != values.shape[1] or bool((values != values.T).sum()))


def prepare(values: Any, opened: LabelledArray, settings: VspSettings, run: Run) -> Prepared:
    (rows, columns), transform, scale = values.shape, settings.transform or "none", settings.scale
    check_counts(values, opened, transform)
    values, tfidf = logged(values) if transform == "log" else values, transform == "tfidf"
    if scale is None:
        scale = tfidf or (not (isinstance(values, np.ndarray) or settings.standardize) and bool(values.data.min() >= 0))
    run.decided(scale=scale, transform=transform)
    row_degrees, column_degrees = degrees(values)
    if zero := [
        counted(count, noun)
        for count, noun in ((int((row_degrees == 0).sum()), "row"), (int((column_degrees == 0).sum()), "column"))
        if count
    ]:
        run.note("all_zero", f"Kept, though all zero: {' and '.join(zero)}.")
    scales, mean_row_sum = np.ones(columns), float(row_degrees.mean()) if scale and not tfidf else None
    if tfidf:
        scales /= 1 + np.log((1 + rows) / (1 + (values > 0).sum(axis=0)))
        column_degrees = weighted(values, scales, unit_length=True).sum(axis=0)
    if scale:
        scales *= np.sqrt(column_degrees + column_degrees.mean())
    if settings.standardize and not (scales := column_moments(values)[1]).all():
        raise DataError(f"Constant, so cannot be standardized: {_names(opened, scales == 0)}. Use --exclude.")
    if tfidf or scale or settings.standardize:
        values = weighted(values, scales, mean_row_sum, unit_length=tfidf)
    by_column = settings.center or settings.standardize
    matrix = Centred.of(values, by_column=by_column, by_row=settings.center, workers=run.workers)
    return Prepared(
        matrix, values.sum(axis=0) / rows * scales if by_column else np.zeros(columns), scales, mean_row_sum
    )


def _entries(values: Any) -> Array:
    return np.asarray(values if isinstance(values, np.ndarray) else values.data)


def _names(opened: LabelledArray, chosen: Array) -> str:
    return listed([opened.column_names[at] for at in np.flatnonzero(chosen)])
