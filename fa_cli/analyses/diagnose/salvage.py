"""Getting a sample out of data that a fitting command would refuse, and saying what that took."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fa_cli.analyses.estimation import TooFewRows, UnusableColumns
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample import FEWEST_VARIABLES, Sample, sample_of
from fa_cli.files.reading import match_columns
from fa_cli.model.data import Chunk, Matrix, Rows
from fa_cli.model.errors import counted, listed
from fa_cli.model.settings.common import DataOptions


def salvage(opened: Rows | Matrix, settings: DataOptions, run: Run) -> tuple[Sample, dict[str, Any]]:
    """Leave out unusable columns, and fall back on pairwise deletion, until there is an estimate."""
    reverse = match_columns(settings.reverse, opened.variables, "--reverse") if settings.reverse else []
    kept, asked = list(opened.variables), settings.missing
    while True:
        # The notices of an attempt that fails are about data that are not the ones diagnosed.
        attempt = replace(run, notices=[])
        settings = replace(settings, reverse=tuple(name for name in reverse if name in kept))
        try:
            sample = sample_of(_only(opened, kept), settings, attempt, wide=True)
            _refuse_wide_by_deletion(sample, settings)
        except UnusableColumns as fault:
            kept = [name for name in kept if name not in fault.columns]
            if len(kept) < FEWEST_VARIABLES:
                raise
            run.warn(fault.code, f"{fault.cause} Going on without {listed(fault.columns)}; a fit needs --exclude.")
        except TooFewRows as fault:
            settings = replace(settings, missing="pairwise")
            run.warn("pairwise_instead", f"{fault.cause} Going on with --missing pairwise.")
        else:
            run.notices.extend(attempt.notices)
            set_aside = (
                [name for name in opened.variables if name not in sample.variables]
                if len(kept) < len(opened.variables)
                else []
            )
            return sample, {"set_aside": set_aside, "pairwise_instead": settings.missing != asked}


def _refuse_wide_by_deletion(sample: Sample, settings: DataOptions) -> None:
    record, size = sample.record, len(sample.variables)
    if settings.missing == "listwise" and sample.rows and record["rows_used"] <= min(size, record["rows_read"] // 2):
        raise TooFewRows(f"Only {record['rows_used']:,} of {counted(record['rows_read'], 'row')} are complete.", "")


def _only(opened: Rows | Matrix, names: Sequence[str]) -> Rows | Matrix:
    if len(names) == len(opened.variables):
        return opened
    columns = np.flatnonzero(np.isin(opened.variables, names))
    if isinstance(opened, Matrix):
        return replace(opened, variables=tuple(names), values=opened.values[np.ix_(columns, columns)])

    def chunks() -> Iterator[Chunk]:
        return (replace(chunk, values=chunk.values.take(columns, axis=1)) for chunk in opened.chunks())

    return replace(opened, variables=tuple(names), chunks=chunks)
