"""Each column's own distribution, and where cells are missing, in one pass over rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import chunks

_CELLS_AT_ONCE = 30_000


@dataclass(frozen=True)
class Description:
    """A figure is NaN where the column has too few distinct values to define it."""

    rows: int
    complete_rows: int
    missing: Array
    only_missing: Array
    """The rows in which this column alone is missing."""
    means: Array
    deviations: Array
    least: Array
    greatest: Array
    skew: Array
    kurtosis: Array
    """In excess of the normal's 3."""


def describe_columns(blocks: Iterable[Cases], size: int) -> Description:
    """From blocks of `size` columns. Moments are weighted, and counts are not."""
    rows = complete = 0
    missing, alone = np.zeros((2, size), dtype=int)
    origin, least, greatest = np.full((3, size), np.nan)
    sums = np.zeros((5, size))
    with np.errstate(all="ignore"):
        for cases in (whole[piece] for whole in blocks for piece in chunks(len(whole), _CELLS_AT_ONCE // size)):
            if not len(block := cases.values):
                continue
            least, greatest = np.fmin(least, np.fmin.reduce(block)), np.fmax(greatest, np.fmax.reduce(block))
            # Powers are taken about a value in the column's range, so that a huge mean costs no digits.
            origin = np.where(np.isnan(origin), (least + greatest) / 2, origin)
            shifted, gaps = block - origin, np.zeros(len(block), dtype=int)
            if (absent := np.isnan(block)).any():
                shifted[absent], gaps = 0.0, absent.sum(axis=1)
                missing += absent.sum(axis=0)
                alone += absent[gaps == 1].sum(axis=0)
            rows, complete = rows + len(block), complete + int((gaps == 0).sum())
            squares = shifted * shifted
            sums[0] += cases.total(~absent) if absent.any() else cases.counts.sum()
            sums[1:] += [cases.counts @ power for power in (shifted, squares, squares * shifted, squares * squares)]
        counts = rows - missing
        mean, second, third, fourth = sums[1:] / sums[0]
        variance = np.maximum(second - mean**2, 0)
        return Description(
            rows=rows,
            complete_rows=complete,
            missing=missing,
            only_missing=alone,
            means=origin + mean,
            deviations=np.sqrt(variance * counts / (counts - 1)),
            least=least,
            greatest=greatest,
            skew=(third - 3 * mean * second + 2 * mean**3) / variance**1.5,
            kurtosis=(fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3,
        )
